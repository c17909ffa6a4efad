"""Bag of visual words."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from medfeat.data.training import State
from medfeat.encoders.blocks import as_block, by_pieces
from medfeat.encoders.clustering import nearest_centres, word_counts
from medfeat.encoders.codebook import Codebook


def word_shares(descriptors: np.ndarray, centres: np.ndarray) -> np.ndarray:
    """The share of descriptors nearest each centre (Csurka et al., 2004): (..., T, D) to K."""
    block = as_block(descriptors, np.result_type(descriptors, centres, np.float32))
    counts = word_counts(nearest_centres(block, centres), len(centres))
    return counts.reshape(*descriptors.shape[:-2], len(centres)) / block.shape[1]


@dataclass(frozen=True)
class BagOfWords(Codebook):
    """Share of the windows nearest to each word of a k-means codebook."""

    citation = "Csurka et al. (2004)"

    def encode(self, block: np.ndarray, state: State) -> np.ndarray:
        centres = self.centres(block, state)
        return by_pieces(lambda bags: word_shares(bags, centres), block, state)

    def names(self, inputs: Sequence[str]) -> list[str]:
        return [f"bow_word{word}" for word in range(self.words)]
