"""Filling polygons on a grid of pixels."""

from collections.abc import Sequence

import numpy as np

# Puts a centre that lies on an edge on the same side everywhere, whatever the rounding.
_NUDGE = 1e-6


def fill_even_odd(polygons: Sequence[np.ndarray]) -> tuple[tuple[int, int], np.ndarray]:
    """The pixel centres that lie inside an odd number of polygons, each (n, 2) rows and columns.

    Returns the index of the first pixel of their bounding box, and that box.
    """
    starts = np.concatenate(polygons) - _NUDGE
    stops = np.concatenate([np.roll(polygon, -1, axis=0) for polygon in polygons]) - _NUDGE
    corner = np.ceil(starts.min(axis=0)).astype(int)
    rows, columns = np.ceil(starts.max(axis=0)).astype(int) - corner
    first, beyond = np.sort(np.ceil([starts[:, 0], stops[:, 0]]).astype(int), axis=0)
    counts = beyond - first
    edge = np.repeat(np.arange(len(starts)), counts)
    row = first[edge] + np.arange(len(edge)) - (np.cumsum(counts) - counts)[edge]
    start, along = starts[edge], (stops - starts)[edge]
    crossing = np.ceil(start[:, 1] + (row - start[:, 0]) * along[:, 1] / along[:, 0]).astype(int)
    flips = np.zeros((rows, columns + 1), np.uint8)
    np.bitwise_xor.at(flips, (row - corner[0], np.clip(crossing - corner[1], 0, columns)), 1)
    inside = np.bitwise_xor.accumulate(flips, axis=1)[:, :-1].astype(bool)
    return (int(corner[0]), int(corner[1])), inside
