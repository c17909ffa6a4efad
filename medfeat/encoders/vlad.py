"""Vectors of locally aggregated descriptors."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from medfeat.data.training import State
from medfeat.encoders.blocks import by_pieces, unit_length
from medfeat.encoders.clustering import membership, nearest_centres
from medfeat.encoders.codebook import Codebook
from medfeat.numerics import standardised


def vlad(descriptors: np.ndarray, centres: np.ndarray) -> np.ndarray:
    """VLAD (Jegou et al., 2010), normalised by word and then whole: (..., T, D) to (..., K * D)."""
    members = membership(nearest_centres(descriptors, centres), len(centres))
    members = members.astype(np.result_type(descriptors, centres, np.float32))
    expected = members.sum(axis=-1, keepdims=True) * centres
    residuals = members @ descriptors - expected
    # Descriptors that sit on their centre leave only rounding, which must not be scaled up.
    residuals[np.vecdot(residuals, residuals) < 1e-10 * np.vecdot(expected, expected)] = 0
    return unit_length(unit_length(residuals).reshape(*residuals.shape[:-2], centres.size))


@dataclass(frozen=True)
class Vlad(Codebook):
    """Sums of the windows' differences from their nearest words (VLAD)."""

    citation = "Jegou et al. (2010)"

    def encode(self, block: np.ndarray, state: State) -> np.ndarray:
        centres = self.centres(block, state)
        return by_pieces(lambda bags: vlad(standardised(bags, state), centres), block)

    def names(self, inputs: Sequence[str]) -> list[str]:
        return [f"vlad_word{word}_{name}" for word in range(self.words) for name in inputs]
