"""What every reader of volumes checks, and the types that it returns."""

import math
from collections.abc import Sequence

import numpy as np

from medfeat.data.volume import Volume
from medfeat.errors import InputError

MAX_VOXELS = 2**31
"""8,192 slices of 512 x 512, or 2,048 of 1,024 x 1,024."""
AIR = -1000


def check_size(shape: Sequence[int], name: object) -> None:
    """Refuse, from the header alone, a scan that is too large to hold."""
    if math.prod(map(int, shape)) > MAX_VOXELS:
        raise InputError(
            f"{name} has {' x '.join(map(str, shape))} voxels; the limit is {MAX_VOXELS:,}. "
            "Crop it or split it."
        )


def check_affine(affine: np.ndarray, name: object) -> None:
    steps = affine[:3, :3]
    lengths = np.linalg.norm(steps, axis=0)
    if not np.isfinite(affine).all() or abs(np.linalg.det(steps)) <= 1e-3 * lengths.prod():
        raise InputError(
            f"{name} has no usable voxel size or orientation. Export it again from the original."
        )


def stand_in(shape: Sequence[int]) -> np.ndarray:
    """Zeros that take no memory, for a volume of which only the header was read."""
    return np.broadcast_to(np.int16(0), shape)


def slowest_axis_first(array: np.ndarray, affine: np.ndarray) -> Volume:
    """Turn a file's (x, y, z) array to (z, y, x), as DICOM has it, which needs no copy."""
    return Volume(array.T, affine[:, [2, 1, 0, 3]])


def as_scan(volume: Volume, name: object) -> Volume:
    """Hold the values as int16 where that is exact, and otherwise as float32."""
    array = volume.array
    if array.dtype.kind == "f" and not all(np.isfinite(plane).all() for plane in array):
        unknown = ~np.isfinite(array)
        if unknown.all():
            raise InputError(f"{name} holds no finite values. Export it again.")
        array = np.where(unknown, array[~unknown].min(), array)
        volume.notes.append(
            f"{unknown.sum():,} voxels were not finite and were given the scan's lowest value."
        )
    exact = array.dtype == np.int16 or all(map(_fits_int16, array))
    volume.array = np.ascontiguousarray(array, np.int16 if exact else np.float32)
    return volume


def _fits_int16(plane: np.ndarray) -> bool:
    in_range = plane.min() >= -(2**15) and plane.max() < 2**15
    return bool(in_range and (plane.dtype.kind != "f" or (plane == np.rint(plane)).all()))
