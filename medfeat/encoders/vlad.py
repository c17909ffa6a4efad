"""Vectors of locally aggregated descriptors."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from medfeat.data.training import State
from medfeat.encoders.blocks import as_block, by_pieces
from medfeat.encoders.clustering import nearest_centres, word_counts
from medfeat.encoders.codebook import Codebook


def vlad(descriptors: np.ndarray, centres: np.ndarray) -> np.ndarray:
    """VLAD (Jegou et al., 2010), normalised by word and then whole: (..., T, D) to (..., K * D)."""
    from medfeat.encoders.loops import add_residuals

    block = as_block(descriptors, np.result_type(descriptors, centres, np.float32))
    nearest = nearest_centres(block, centres)
    residuals = np.zeros((len(block), *centres.shape), block.dtype)
    add_residuals(block, nearest, centres, residuals)
    squares = np.vecdot(residuals, residuals)
    # Descriptors that sit on their centre leave only rounding, which must not be scaled up.
    rounding = 1e-10 * word_counts(nearest, len(centres)) ** 2 * np.vecdot(centres, centres)
    kept = squares > rounding
    lengths = np.sqrt(squares * kept.sum(axis=1, keepdims=True, dtype=block.dtype))
    residuals *= (kept / np.where(kept, lengths, 1))[..., None]
    return residuals.reshape(*descriptors.shape[:-2], centres.size)


@dataclass(frozen=True)
class Vlad(Codebook):
    """Sums of the windows' differences from their nearest words (VLAD)."""

    citation = "Jegou et al. (2010)"

    def encode(self, block: np.ndarray, state: State) -> np.ndarray:
        centres = self.centres(block, state)
        return by_pieces(lambda bags: vlad(bags, centres), block, state)

    def names(self, inputs: Sequence[str]) -> list[str]:
        return [f"vlad_word{word}_{name}" for word in range(self.words) for name in inputs]
