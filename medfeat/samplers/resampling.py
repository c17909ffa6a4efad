"""Planes cut from a volume at any position and angle."""

from collections.abc import Sequence

import numpy as np
from numpy.lib.stride_tricks import as_strided

from medfeat.compiled import kernel
from medfeat.data.volume import Volume

# The LPS axis across the plane, down its rows and along its columns: axial, coronal, sagittal.
_ORIENTATIONS = ((2, 1, 0), (1, 2, 0), (0, 2, 1))
_READ_IN_PLACE = (np.int16, np.float32, np.float64)
"""Each costs a compilation. Of any other type, the box around the samples is converted."""


def view_geometry(
    point: np.ndarray, size: int, spacing: float, offsets: Sequence[float]
) -> np.ndarray:
    """Axial, coronal and sagittal squares centred on a point, as `Bag.geometry` holds them.

    Each orientation is repeated at every offset, in millimetres (Seff et al. 2015).
    """
    across, down, along = np.eye(3)[np.repeat(_ORIENTATIONS, len(offsets), axis=0).T]
    corner = point + across * np.tile(offsets, 3)[:, None]
    corner -= (down + along) * spacing * (size - 1) / 2
    return np.stack([corner, down * spacing, along * spacing], axis=1)


def cut_planes(
    volume: Volume, geometry: np.ndarray, shape: tuple[int, int], window: tuple[float, float]
) -> np.ndarray:
    """Trilinear samples (planes, rows, columns), with `window` mapped to float32 0 to 1.

    `geometry` is as in `Bag.geometry`. The volume's edge repeats beyond it, and NaN becomes 0.
    """
    inverse = np.linalg.inv(volume.affine[:3, :3]).T
    starts = (geometry[:, 0] - volume.affine[:3, 3]) @ inverse
    down, along = geometry[:, 1] @ inverse, geometry[:, 2] @ inverse
    row_starts = starts[..., None] + down[..., None] * np.arange(shape[0])
    planes = _sample(volume.array, row_starts, along[..., None] * np.arange(shape[1]))
    _to_unit_range(planes.reshape(-1), np.float32(window[0]), np.float32(window[1] - window[0]))
    return planes


def sample_around(array: np.ndarray, points: np.ndarray, offsets: np.ndarray) -> np.ndarray:
    """Trilinear float32 samples (points, offsets) of a 3D array, at each index plus each offset."""
    return _sample(array, points.T[None], offsets.T[None])[0]


def _sample(array: np.ndarray, points: np.ndarray, offsets: np.ndarray) -> np.ndarray:
    """(groups, points, offsets), for indices (groups, 3, points) and (groups, 3, offsets)."""
    if not (array.size and np.isfinite(points).all() and np.isfinite(offsets).all()):
        raise ValueError("Samples need finite positions and an array with at least one voxel.")
    if array.dtype not in _READ_IN_PLACE or not array.flags.aligned:
        last = np.array(array.shape) - 1
        low = np.floor((points.min(2) + offsets.min(2)).min(0)).clip(0, last).astype(int)
        high = np.ceil((points.max(2) + offsets.max(2)).max(0)).clip(0, last).astype(int)
        array = array[tuple(map(slice, low, high + 1))].astype(np.float32)
        points = points - low[:, None]
    # The memory that the array spans, as one run, serves every layout with one kernel.
    strides = [stride // array.itemsize for stride in array.strides]
    spans = [stride * (count - 1) for stride, count in zip(strides, array.shape, strict=True)]
    lowest = array[tuple(slice(-1, None) if span < 0 else slice(1) for span in spans)]
    memory = as_strided(lowest, (sum(map(abs, spans)) + 1,), (array.itemsize,), writeable=False)
    origin = -sum(span for span in spans if span < 0)
    order = sorted(range(3), key=lambda axis: -abs(strides[axis]))
    axes = np.array([(axis, array.shape[axis], strides[axis]) for axis in order])
    points, offsets = (np.ascontiguousarray(part, float) for part in (points, offsets))
    return _trilinear(memory, origin, axes, points, offsets)


@kernel
def _trilinear(
    memory: np.ndarray, origin: int, axes: np.ndarray, points: np.ndarray, offsets: np.ndarray
) -> np.ndarray:
    """Each row of `axes` is an axis's number, length and stride."""
    count, index = offsets.shape[2], np.uint64
    samples = np.empty((len(points), points.shape[2], count), np.float32)
    places, steps = np.empty(count, np.int64), np.empty((3, count), np.int64)
    shares = np.empty((3, count), np.float32)
    for g in range(len(points)):
        for p in range(points.shape[2]):
            # Finding the voxels apart from reading them lets this part run in vectors.
            for o in range(count):
                places[o] = origin
            for n in range(3):
                axis, last, stride = axes[n, 0], axes[n, 1] - 1.0, axes[n, 2]
                start = points[g, axis, p]
                for o in range(count):
                    position = start + offsets[g, axis, o]
                    position = position if position > 0 else 0.0
                    position = position if position < last else last
                    below = np.int32(position)
                    places[o] += below * stride
                    steps[n, o] = stride if position < last else 0
                    shares[n, o] = position - below
            for o in range(count):
                at, i, j, k = places[o], steps[0, o], steps[1, o], steps[2, o]
                u, v, w = shares[0, o], shares[1, o], shares[2, o]
                a = _mix(memory[index(at)], memory[index(at + k)], w)
                b = _mix(memory[index(at + j)], memory[index(at + j + k)], w)
                c = _mix(memory[index(at + i)], memory[index(at + i + k)], w)
                d = _mix(memory[index(at + i + j)], memory[index(at + i + j + k)], w)
                samples[g, p, o] = _mix(_mix(a, b, v), _mix(c, d, v), u)
    return samples


@kernel
def _mix(first: np.float32, second: np.float32, share: np.float32) -> np.float32:
    return np.float32(first) + share * (np.float32(second) - np.float32(first))


@kernel
def _to_unit_range(values: np.ndarray, low: np.float32, width: np.float32) -> None:
    zero, one = np.float32(0), np.float32(1)
    for n in range(len(values)):
        value = (values[n] - low) / width
        value = value if value > zero else zero
        values[n] = value if value < one else one
