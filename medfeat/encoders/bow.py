"""Bag of visual words."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from medfeat.data.training import State
from medfeat.encoders.blocks import by_pieces
from medfeat.encoders.clustering import membership, nearest_centres
from medfeat.encoders.codebook import Codebook
from medfeat.numerics import standardised


def word_shares(descriptors: np.ndarray, centres: np.ndarray) -> np.ndarray:
    """The share of descriptors nearest each centre (Csurka et al., 2004): (..., T, D) to K."""
    return membership(nearest_centres(descriptors, centres), len(centres)).mean(axis=-1)


@dataclass(frozen=True)
class BagOfWords(Codebook):
    """Share of the windows nearest to each word of a k-means codebook."""

    citation = "Csurka et al. (2004)"

    def encode(self, block: np.ndarray, state: State) -> np.ndarray:
        centres = self.centres(block, state)
        return by_pieces(lambda bags: word_shares(standardised(bags, state), centres), block)

    def names(self, inputs: Sequence[str]) -> list[str]:
        return [f"bow_word{word}" for word in range(self.words)]
