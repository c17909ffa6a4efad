"""Connected regions and convex hulls of masks, without the import time of scipy."""

import numpy as np

from medfeat.compiled import kernel


def regions(mask: np.ndarray) -> tuple[np.ndarray, int]:
    """The 8-connected regions numbered from 1 on a ground of 0, and the number of the largest."""
    labels = np.zeros((mask.shape[0] + 2, mask.shape[1] + 2), np.int32)
    np.copyto(labels[1:-1, 1:-1], -1, where=mask)
    return labels[1:-1, 1:-1], _flood(labels.ravel(), labels.shape[1])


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
    rows = np.arange(shape[0])
    start = np.interp(rows, left[:, 0], left[:, 1], left=shape[1], right=shape[1])
    return between(start, np.interp(rows, right[:, 0], right[:, 1]), shape[1])


def between(start: np.ndarray, stop: np.ndarray, width: int) -> np.ndarray:
    """A mask of the columns from `start` to `stop` inclusive, which are fractions for each row."""
    narrow = np.min_scalar_type(width)  # Narrow integers compare several times faster.
    first = np.ceil(start - 1e-9).clip(0, width).astype(narrow)
    after = np.floor(stop + 1 + 1e-9).clip(0, width).astype(narrow)
    columns = np.arange(width, dtype=narrow)
    return (columns >= first[:, None]) & (columns < after[:, None])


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
def _flood(flat: np.ndarray, width: int) -> int:
    """Number the pixels that are -1, a run at a time. The border must be 0."""
    pending = np.empty(len(flat), np.int32)
    number = largest = largest_area = 0
    for seed in range(len(flat)):
        if flat[seed] != -1:
            continue
        number, area = number + 1, 0
        pending[0], count, flat[seed] = seed, 1, number
        while count:
            count -= 1
            start = stop = pending[count]
            while flat[start - 1] == -1:
                start -= 1
            while flat[stop + 1] == -1:
                stop += 1
            flat[start : stop + 1] = number
            area += stop + 1 - start
            for shift in (-width, width):
                in_run = False
                for at in range(start - 1 + shift, stop + 2 + shift):
                    is_open = flat[at] == -1
                    if is_open and not in_run:
                        pending[count], flat[at] = at, number
                        count += 1
                    in_run = is_open
        if area > largest_area:
            largest, largest_area = number, area
    return largest
