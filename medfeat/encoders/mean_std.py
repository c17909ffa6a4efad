"""The mean and deviation of each feature over a bag's windows."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from medfeat.encoders.blocks import by_pieces


def mean_std(descriptors: np.ndarray) -> np.ndarray:
    """Means, then population deviations (Jaremenko et al., 2015): (..., T, D) to (..., 2D)."""
    values = descriptors.astype(np.float64)
    means = values.mean(axis=-2, keepdims=True)
    values -= means
    variances = np.square(values, out=values).mean(axis=-2)
    return np.concatenate([means[..., 0, :], np.sqrt(variances)], axis=-1)


@dataclass(frozen=True)
class MeanStd:
    """Mean and standard deviation of each feature over the windows."""

    citation = "Jaremenko et al. (2015)"
    normalised = False

    def encode(self, block: np.ndarray) -> np.ndarray:
        return by_pieces(mean_std, block)

    def names(self, inputs: Sequence[str]) -> list[str]:
        return [f"{name}_{moment}" for moment in ("mean", "std") for name in inputs]
