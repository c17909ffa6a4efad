"""One vector from the axial, coronal and sagittal views of a candidate."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from medfeat.encoders.blocks import as_block

_PARTS = ("axial_middle", "axial_mean", "axial_std", "middle_min", "middle_max", "mean", "std")


def pool_planes(views: np.ndarray) -> np.ndarray:
    """(bags, views, D) to (bags, 7D), for views that come as three runs, the axial one first.

    Axial views stand apart since scanners resolve them best. A vessel is round in at most one of
    the three middle views, which their least and greatest values show whichever way it runs.
    """
    from medfeat.encoders.loops import fill_three_planes

    views = as_block(views, np.float32)
    pooled = np.empty((len(views), len(_PARTS) * views.shape[2]), np.float32)
    fill_three_planes(views, pooled)
    return pooled


@dataclass(frozen=True)
class ThreePlanes:
    """Compares each feature across a candidate's axial, coronal and sagittal views."""

    normalised = False

    def encode(self, block: np.ndarray) -> np.ndarray:
        return pool_planes(block)

    def names(self, inputs: Sequence[str]) -> list[str]:
        return [f"{name}_{part}" for part in _PARTS for name in inputs]
