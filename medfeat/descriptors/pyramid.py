"""A Gaussian pyramid of the part of a picture that lies in a mask."""

import math
from collections.abc import Iterator
from functools import lru_cache

import numpy as np

from medfeat.compiled import kernel

_BAND = 16


def grid_shape(shape: tuple[int, ...], side: int) -> tuple[int, int]:
    """The area of a square of `side`, in the picture's proportions up to 4 to 1."""
    stretch = min(max(math.sqrt(shape[0] / shape[1]), 0.5), 2)
    return round(side * stretch), round(side / stretch)


def resample(plane: np.ndarray, shape: tuple[int, int]) -> np.ndarray:
    """To float32 by linear interpolation, widened when shrinking so that nothing aliases."""
    for length in shape:
        plane = _mix_rows_and_turn(np.ascontiguousarray(plane), *_taps(len(plane), length))
    return plane


def smoothed_levels(plane: np.ndarray, levels: int) -> Iterator[np.ndarray]:
    """Each level of Burt and Adelson (1983) before it is halved, with zero beyond the edges.

    Dividing a masked picture's levels by its mask's takes the surround out of them again
    (Knutsson and Westin, 1993).
    """
    for _ in range(levels):
        plane = _smooth(np.ascontiguousarray(plane, np.float32))
        yield plane
        plane = plane[::2, ::2]


@lru_cache(maxsize=64)
def _taps(given: int, wanted: int) -> tuple[np.ndarray, np.ndarray]:
    """For each new row, the first old one that it draws on, and the weights from there on."""
    step = given / wanted
    reach = max(step, 1)
    centres = (np.arange(wanted) + 0.5) * step - 0.5
    count = min(math.ceil(2 * reach), given)
    starts = (np.floor(centres - reach).astype(np.int64) + 1).clip(0, given - count)
    weights = (1 - abs(starts[:, None] + np.arange(count) - centres[:, None]) / reach).clip(0)
    return starts, (weights / weights.sum(axis=1, keepdims=True)).astype(np.float32)


@kernel
def _mix_rows_and_turn(plane: np.ndarray, starts: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Transposed a band at a time, which is in the cache and fills whole lines of it."""
    columns = plane.shape[1]
    turned = np.empty((columns, len(starts)), np.float32)
    band = np.empty((_BAND, columns + 8), np.float32)
    for top in range(0, len(starts), _BAND):
        rows = min(_BAND, len(starts) - top)
        for y in range(rows):
            total = band[y]
            for x in range(columns):
                total[x] = 0
            for tap in range(weights.shape[1]):
                row, weight = plane[starts[top + y] + tap], weights[top + y, tap]
                for x in range(columns):
                    total[x] += weight * np.float32(row[x])
        for x in range(columns):
            for y in range(rows):
                turned[x, np.uint64(top + y)] = band[y, x]
    return turned


@kernel
def _smooth(plane: np.ndarray) -> np.ndarray:
    rows, columns = plane.shape
    smooth = np.empty((rows, columns), np.float32)
    blank, line = np.zeros(columns, np.float32), np.zeros(columns + 4, np.float32)
    far, near, own = np.float32(1 / 16), np.float32(4 / 16), np.float32(6 / 16)
    for y in range(rows):
        a, b = plane[y - 2] if y > 1 else blank, plane[y - 1] if y > 0 else blank
        d, e = plane[y + 1] if y + 1 < rows else blank, plane[y + 2] if y + 2 < rows else blank
        c, out = plane[y], smooth[y]
        for x in range(columns):
            line[x + 2] = far * (a[x] + e[x]) + near * (b[x] + d[x]) + own * c[x]
        for x in range(columns):
            sides = far * (line[x] + line[x + 4]) + near * (line[x + 1] + line[x + 3])
            out[x] = sides + own * line[x + 2]
    return smooth
