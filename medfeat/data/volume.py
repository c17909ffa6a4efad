"""A scan or a mask, placed in the patient."""

from dataclasses import dataclass, field

import numpy as np

PREDICTED = "MEDFEAT_FINDINGS"
"""The ContentLabel of a SEG that `predict` wrote, which `scan` must never take for the truth."""


@dataclass(eq=False)
class Volume:
    """`affine @ [i, j, k, 1]` is the LPS position in millimetres of `array[i, j, k]`.

    The affine may be sheared (gantry tilt) and the axes may lie in any order.
    """

    array: np.ndarray
    """Hounsfield units for CT; integer labels for a mask."""
    affine: np.ndarray
    notes: list[str] = field(default_factory=list)
    """Repairs and warnings, free of paths and identifiers."""
    modality: str | None = None
    """As DICOM names it, where the file says."""
    frame_of_reference: str | None = field(default=None, repr=False)
    instance_uids: tuple[str, ...] = field(default=(), repr=False)
    """The DICOM images that it was read from, for matching masks."""
    segments: dict[int, str] = field(default_factory=dict)
    """The name of each label of a mask, where the file has names."""

    @property
    def spacing(self) -> np.ndarray:
        """Millimetres between neighbours along each axis of the array."""
        return np.linalg.norm(self.affine[:3, :3], axis=0)

    def index_to_lps(self, indices: np.ndarray) -> np.ndarray:
        """Positions (..., 3) of array indices (..., 3); whole indices are voxel centres."""
        return np.asarray(indices) @ self.affine[:3, :3].T + self.affine[:3, 3]

    def lps_to_index(self, positions: np.ndarray) -> np.ndarray:
        """Fractional array indices (..., 3) of positions (..., 3)."""
        return (np.asarray(positions) - self.affine[:3, 3]) @ np.linalg.inv(self.affine[:3, :3]).T

    def nearest(self, positions: np.ndarray) -> np.ndarray:
        """The value of the voxel that holds each position (..., 3); zero outside the volume."""
        indices = np.floor(self.lps_to_index(positions) + 0.5).astype(np.intp)
        clipped = np.clip(indices, 0, np.array(self.array.shape) - 1)
        values = self.array[clipped[..., 0], clipped[..., 1], clipped[..., 2]]
        return values * (indices == clipped).all(axis=-1)
