"""What every reader of volumes checks, and the types that it returns."""

import math
from collections.abc import Sequence

import numpy as np

from medfeat.data.volume import Volume
from medfeat.errors import InputError

MAX_VOXELS = 2**31
"""8,192 slices of 512 x 512, or 2,048 of 1,024 x 1,024."""
AIR = -1000
_BLOCK = 2**16


def check_size(shape: Sequence[int], name: object) -> None:
    """Refuse, from the header alone, a scan that is too large to hold."""
    if math.prod(map(int, shape)) > MAX_VOXELS:
        raise InputError(
            f"{name} has {' x '.join(map(str, shape))} voxels; the limit is {MAX_VOXELS:,}. "
            "Crop it or split it."
        )


def is_plausible(steps: Sequence[float], position: Sequence[float] = ()) -> bool:
    """Whether voxel sizes and a position, in millimetres, could be those of any scan."""
    return all(1e-5 < step < 1e4 for step in steps) and sum(map(abs, position)) < 1e7


def check_affine(affine: np.ndarray, name: object) -> None:
    steps = affine[:3, :3]
    lengths = [math.hypot(*step) for step in steps.T]
    plausible = is_plausible(lengths, affine[:3, 3].tolist())
    if not plausible or abs(np.linalg.det(steps)) <= 1e-3 * math.prod(lengths):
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
    array = narrowed(volume.array)
    if array.dtype.kind == "f" and not np.isfinite([array.min(), array.max()]).all():
        unknown = ~np.isfinite(array)
        if unknown.all():
            raise InputError(f"{name} holds no finite values. Export it again.")
        array = narrowed(np.where(unknown, array[~unknown].min(), array))
        volume.notes.append(
            f"{unknown.sum():,} voxels were not finite and were given the scan's lowest value."
        )
    volume.array = array
    return volume


def narrowed(stored: np.ndarray, slope: float = 1.0, intercept: float = 0.0) -> np.ndarray:
    """`stored * slope + intercept` as int16 where that is exact, and otherwise as float32."""
    plain, flat = (slope, intercept) == (1, 0), stored.reshape(-1)
    for dtype in (np.int16, np.float32):
        if plain and stored.dtype == dtype:
            return np.require(stored, requirements=("C", "A"))
        result: np.ndarray = np.empty(len(flat), dtype)
        with np.errstate(all="ignore"):
            for start in range(0, len(flat), _BLOCK):
                values, out = flat[start : start + _BLOCK], result[start : start + _BLOCK]
                out[...] = values = values if plain else values * np.float64(slope) + intercept
                if dtype is np.int16 and not np.array_equal(out, values):
                    break
            else:
                break
    return result.reshape(stored.shape)
