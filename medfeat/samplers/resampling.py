"""Planes cut from a volume at any position and angle."""

from collections.abc import Sequence

import numpy as np

from medfeat.compiled import kernel
from medfeat.data.volume import Volume

# The LPS axis across the plane, down its rows and along its columns: axial, coronal, sagittal.
_ORIENTATIONS = ((2, 1, 0), (1, 2, 0), (0, 2, 1))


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
    starts = volume.lps_to_index(geometry[:, 0])
    down, along = geometry[:, 1] @ inverse, geometry[:, 2] @ inverse
    corners = np.concatenate(
        [starts + y * down + x * along for y in (0, shape[0] - 1) for x in (0, shape[1] - 1)]
    )
    if not np.isfinite(corners).all() or not volume.array.size:
        raise ValueError("Planes need finite positions and a volume with at least one voxel.")
    last = np.array(volume.array.shape) - 1
    low = np.floor(corners.min(axis=0)).clip(0, last).astype(int)
    high = np.ceil(corners.max(axis=0)).clip(0, last).astype(int)
    box = volume.array[tuple(map(slice, low, high + 1))]
    # Converting only the box, in its own memory order, serves every type and layout in one kernel.
    order = np.argsort(-np.abs(box.strides), kind="stable")
    box = np.array(box.transpose(order), np.float32, order="C")
    row_starts = (starts - low)[:, None] + np.arange(shape[0])[:, None] * down[:, None]
    along_row = np.arange(shape[1])[:, None] * along[:, None]
    planes = _trilinear(box, row_starts.take(order, axis=2), along_row.take(order, axis=2))
    planes -= window[0]
    planes /= window[1] - window[0]
    return np.minimum(np.fmax(planes, 0, out=planes), 1, out=planes)


def sample_around(array: np.ndarray, points: np.ndarray, offsets: np.ndarray) -> np.ndarray:
    """Trilinear samples (points, offsets) of a float32 array, at each index plus each offset."""
    if not (array.size and np.isfinite(points).all() and np.isfinite(offsets).all()):
        raise ValueError("Samples need finite positions and an array with at least one voxel.")
    return _trilinear(array, *(np.array(x[None], float, order="C") for x in (points, offsets)))[0]


@kernel
def _neighbours(position: float, count: int) -> tuple[np.uint64, np.uint64, np.float32]:
    position = min(max(position, 0.0), count - 1.0)
    below = int(position)
    return np.uint64(below), np.uint64(min(below + 1, count - 1)), np.float32(position - below)


@kernel
def _trilinear(box: np.ndarray, points: np.ndarray, offsets: np.ndarray) -> np.ndarray:
    """(groups, points, offsets), for indices (groups, points, 3) and (groups, offsets, 3)."""
    samples = np.empty((len(points), points.shape[1], offsets.shape[1]), np.float32)
    for g in range(len(points)):
        for p in range(points.shape[1]):
            i, j, k = points[g, p, 0], points[g, p, 1], points[g, p, 2]
            for o in range(offsets.shape[1]):
                i0, i1, u = _neighbours(i + offsets[g, o, 0], box.shape[0])
                j0, j1, v = _neighbours(j + offsets[g, o, 1], box.shape[1])
                k0, k1, w = _neighbours(k + offsets[g, o, 2], box.shape[2])
                a = box[i0, j0, k0] + w * (box[i0, j0, k1] - box[i0, j0, k0])
                b = box[i0, j1, k0] + w * (box[i0, j1, k1] - box[i0, j1, k0])
                c = box[i1, j0, k0] + w * (box[i1, j0, k1] - box[i1, j0, k0])
                d = box[i1, j1, k0] + w * (box[i1, j1, k1] - box[i1, j1, k0])
                a += v * (b - a)
                c += v * (d - c)
                samples[g, p, o] = a + u * (c - a)
    return samples
