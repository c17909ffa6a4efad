"""The mean and deviation of each feature over a bag's windows."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from medfeat.encoders.blocks import as_block


def mean_std(descriptors: np.ndarray) -> np.ndarray:
    """Means, then population deviations (Jaremenko et al., 2015): (..., T, D) to (..., 2D)."""
    from medfeat.encoders.loops import fill_moments

    block = as_block(descriptors, np.result_type(descriptors, np.float32))
    moments = np.empty((len(block), 2 * block.shape[2]))
    fill_moments(block, moments)
    return moments.reshape(*descriptors.shape[:-2], moments.shape[1])


@dataclass(frozen=True)
class MeanStd:
    """Mean and standard deviation of each feature over the windows."""

    citation = "Jaremenko et al. (2015)"
    normalised = False

    def encode(self, block: np.ndarray) -> np.ndarray:
        return mean_std(block).astype(np.float32)

    def names(self, inputs: Sequence[str]) -> list[str]:
        return [f"{name}_{moment}" for moment in ("mean", "std") for name in inputs]
