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
    steps = np.ascontiguousarray(np.stack([starts - low, down, along], axis=1)[:, :, order])
    planes = np.empty((len(geometry), *shape), np.float32)
    _interpolate(box, steps, float(window[0]), 1 / (window[1] - window[0]), planes)
    return planes


@kernel
def _neighbours(position: float, count: int) -> tuple[np.uint64, np.uint64, float]:
    position = min(max(position, 0.0), count - 1.0)
    below = int(position)
    return np.uint64(below), np.uint64(min(below + 1, count - 1)), position - below


@kernel
def _interpolate(
    box: np.ndarray, steps: np.ndarray, low: float, scale: float, planes: np.ndarray
) -> None:
    for plane in range(planes.shape[0]):
        di, dj, dk = steps[plane, 2, 0], steps[plane, 2, 1], steps[plane, 2, 2]
        for y in range(planes.shape[1]):
            i = steps[plane, 0, 0] + y * steps[plane, 1, 0]
            j = steps[plane, 0, 1] + y * steps[plane, 1, 1]
            k = steps[plane, 0, 2] + y * steps[plane, 1, 2]
            for x in range(planes.shape[2]):
                i0, i1, u = _neighbours(i + x * di, box.shape[0])
                j0, j1, v = _neighbours(j + x * dj, box.shape[1])
                k0, k1, w = _neighbours(k + x * dk, box.shape[2])
                a = box[i0, j0, k0] + w * (box[i0, j0, k1] - box[i0, j0, k0])
                b = box[i0, j1, k0] + w * (box[i0, j1, k1] - box[i0, j1, k0])
                c = box[i1, j0, k0] + w * (box[i1, j0, k1] - box[i1, j0, k0])
                d = box[i1, j1, k0] + w * (box[i1, j1, k1] - box[i1, j1, k0])
                a += v * (b - a)
                c += v * (d - c)
                value = (a + u * (c - a) - low) * scale
                planes[plane, y, x] = min(value, 1.0) if value > 0 else 0.0
