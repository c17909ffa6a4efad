"""Moving labels onto another grid through patient coordinates."""

from dataclasses import dataclass

import numpy as np

from medfeat.data.volume import Volume

# Breaks the tie, one way everywhere, for a voxel centre that lies on the border between two voxels.
_HALF = 0.5 + 1e-4
_CORNERS = np.indices((2, 2, 2)).reshape(3, -1).T


def occupied_box(array: np.ndarray) -> tuple[slice, ...] | None:
    """The smallest box that holds all that is not zero."""
    box: list[slice] = []
    for axis in range(array.ndim):
        others = tuple(other for other in range(array.ndim) if other != axis)
        used = np.flatnonzero(array[tuple(box)].any(axis=others))
        if not len(used):
            return None
        box.append(slice(int(used[0]), int(used[-1]) + 1))
    return tuple(box)


def cropped(volume: Volume) -> Volume | None:
    """The occupied part of a volume, in its place; None if it is empty."""
    box = occupied_box(volume.array)
    if box is None:
        return None
    affine = volume.affine.astype(float)
    affine[:3, 3] = volume.index_to_lps(np.array([part.start for part in box]))
    return Volume(volume.array[box], affine)


def place(labels: Volume, like: Volume) -> tuple[tuple[slice, ...], np.ndarray]:
    """A box of `like`, and the label nearest to each of its voxel centres."""
    shape = np.array(labels.array.shape)
    corners = _CORNERS * shape - 0.5
    reach = like.lps_to_index(labels.index_to_lps(corners))
    start = np.clip(np.ceil(reach.min(axis=0) - 0.01), 0, like.array.shape).astype(int)
    stop = np.clip(np.floor(reach.max(axis=0) + 0.01) + 1, start, like.array.shape).astype(int)
    box = tuple(map(slice, start.tolist(), stop.tolist()))
    to_labels = np.linalg.inv(labels.affine) @ like.affine
    steps, first = to_labels[:3, :3], to_labels[:3] @ [*start, 1] + _HALF
    size = stop - start
    if not size.all():
        return box, np.zeros(size, labels.array.dtype)
    follows = np.abs(steps).argmax(axis=1)
    askew = np.abs(steps) * (size - 1)
    askew[range(3), follows] = 0
    if len(set(follows)) == 3 and askew.max() < 5e-5:
        values = labels.array
        for axis, other in enumerate(follows):
            wanted = np.floor(first[axis] + steps[axis, other] * np.arange(size[other])).astype(int)
            if np.array_equal(wanted, np.arange(shape[axis])):
                continue
            values = values.take(wanted, axis, mode="clip")
            np.moveaxis(values, axis, 0)[(wanted < 0) | (wanted >= shape[axis])] = 0
        return box, values.transpose(np.argsort(follows))
    values = np.zeros(size, labels.array.dtype)
    in_plane = np.tensordot(steps[:, 1:], np.indices(size[1:]), 1)
    for number, plane in enumerate(values):
        wanted = np.floor(in_plane + (first + steps[:, 0] * number)[:, None, None]).astype(int)
        inside = ((wanted >= 0) & (wanted < shape[:, None, None])).all(axis=0)
        plane[inside] = labels.array[tuple(wanted[:, inside])]
    return box, values


@dataclass(frozen=True)
class Overhang:
    label: int
    millimetres: float
    is_rounding: bool
    """No more than the difference between two grids can explain."""


def overhang(labels: Volume, like: Volume) -> Overhang | None:
    """The labelled voxel that lies farthest outside the voxels of `like`, if any does."""
    to_like = (np.linalg.inv(like.affine) @ labels.affine)[:3]
    last = np.array(like.array.shape) - 1

    def excess(indices: np.ndarray) -> np.ndarray:
        reach = indices @ to_like[:, :3].T + to_like[:, 3]
        return reach - np.clip(reach, -0.501, last + 0.501)

    if not excess(_CORNERS * (np.array(labels.array.shape) - 1)).any():
        return None
    # The farthest voxel is the first or last of its row.
    used = labels.array != 0
    planes, rows = np.nonzero(used.any(axis=2))
    ends = (used.argmax(axis=2), used.shape[2] - 1 - used[:, :, ::-1].argmax(axis=2))
    indices = np.concatenate([np.column_stack([planes, rows, end[planes, rows]]) for end in ends])
    beyond = excess(indices)
    if not beyond.any():
        return None
    millimetres = np.linalg.norm(beyond @ like.affine[:3, :3].T, axis=1)
    slack = np.maximum(1, np.abs(to_like[:, :3]).sum(axis=1)) / 2 - 0.01
    label = labels.array[tuple(indices[millimetres.argmax()])]
    return Overhang(int(label), float(millimetres.max()), bool((np.abs(beyond) < slack).all()))


def labels_in(array: np.ndarray) -> set[int]:
    """The values other than zero. Looks only at the first of each run, since masks have few."""
    flat = array.ravel()
    return set(np.unique(np.append(flat[:1], flat[1:][flat[1:] != flat[:-1]])).tolist()) - {0}
