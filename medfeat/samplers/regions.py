"""Connected regions and convex hulls of masks, without the import time of scipy."""

import numpy as np

from medfeat.compiled import kernel


def regions(mask: np.ndarray) -> np.ndarray:
    """The 8-connected regions, each with a number of its own above 0; the background is 0."""
    return _label(np.pad(mask.astype(np.int32) * -1, 1))[1:-1, 1:-1]


def grow(mask: np.ndarray, reach: int = 1) -> np.ndarray:
    """Dilate by a square of side 2 * reach + 1."""
    grown = mask.copy()
    for view in (grown, grown.T):
        for _ in range(reach):
            view[1:] |= view[:-1]
            view[:-1] |= view[1:]
    return grown


def bounding_box(mask: np.ndarray) -> tuple[range, range]:
    """The rows and the columns that a mask with at least one pixel spans."""
    rows, columns = np.flatnonzero(mask.any(axis=1)), np.flatnonzero(mask.any(axis=0))
    return range(rows[0], rows[-1] + 1), range(columns[0], columns[-1] + 1)


def hull(mask: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The (row, column) vertices of the convex hull's left and right side, from the top."""
    rows = np.flatnonzero(mask.any(axis=1))
    first = mask.argmax(axis=1)[rows]
    last = mask.shape[1] - 1 - mask[:, ::-1].argmax(axis=1)[rows]
    left, right = _lower_chain(rows, first), _lower_chain(rows, -last)
    return np.column_stack([rows, first])[left], np.column_stack([rows, last])[right]


def fill_hull(shape: tuple[int, ...], left: np.ndarray, right: np.ndarray) -> np.ndarray:
    """The pixels whose centres lie in the hull."""
    rows, columns = np.arange(shape[0]), np.arange(shape[1], dtype=np.int32)
    start = np.ceil(np.interp(rows, *left.T, shape[1], shape[1]) - 1e-9).astype(np.int32)
    stop = np.floor(np.interp(rows, *right.T) + 1e-9).astype(np.int32)
    return (columns >= start[:, None]) & (columns <= stop[:, None])


@kernel
def _lower_chain(along: np.ndarray, across: np.ndarray) -> np.ndarray:
    """Andrew's (1979) monotone chain: the indices of the vertices on the side of low `across`."""
    chain, count = np.empty(len(along), np.int64), 0
    for new in range(len(along)):
        while count > 1:
            first, middle = chain[count - 2], chain[count - 1]
            rise = (across[middle] - across[first]) * (along[new] - along[first])
            if rise < (across[new] - across[first]) * (along[middle] - along[first]):
                break
            count -= 1
        chain[count] = new
        count += 1
    return chain[:count]


@kernel
def _label(labels: np.ndarray) -> np.ndarray:
    """Flood the pixels that are -1, a run at a time. The border must be 0."""
    width, flat = labels.shape[1], labels.reshape(-1)
    pending = np.empty(len(flat), np.int32)
    number = 0
    for seed in range(len(flat)):
        if flat[seed] != -1:
            continue
        number += 1
        pending[0], count, flat[seed] = seed, 1, number
        while count:
            count -= 1
            start = stop = pending[count]
            while flat[start - 1] == -1:
                start -= 1
            while flat[stop + 1] == -1:
                stop += 1
            for at in range(start, stop + 1):
                flat[at] = number
            for shift in (-width, width):
                in_run = False
                for at in range(start - 1 + shift, stop + 2 + shift):
                    is_open = flat[at] == -1
                    if is_open and not in_run:
                        pending[count], flat[at] = at, number
                        count += 1
                    in_run = is_open
    return labels
