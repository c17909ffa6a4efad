"""Turning features into one byte each, for growing trees."""

from collections.abc import Iterator

import numpy as np

from medfeat.compiled import kernel
from medfeat.numerics import refuse_not_finite

_COLUMNS = 64


def column_pieces(x: np.ndarray) -> Iterator[tuple[slice, np.ndarray]]:
    """A few features at a time, each as a contiguous float32 row."""
    for at in range(0, x.shape[1], _COLUMNS):
        part = slice(at, at + _COLUMNS)
        columns = np.array(np.ascontiguousarray(x[:, part]).T, np.float32, order="C")
        refuse_not_finite(columns)
        yield part, columns


@kernel
def count_edges_below(columns: np.ndarray, edges: np.ndarray, codes: np.ndarray) -> None:
    """Fill `codes`. Each column has sorted edges, 2**n of them, of which the last is not read."""
    levels = int(np.log2(edges.shape[1]))
    for f in range(len(columns)):
        for i in range(codes.shape[1]):
            codes[f, i] = 0
        # A binary search for all rows in step. A product in place of the shift would be compiled
        # to a branch, and mispredicted.
        for level in range(levels - 1, -1, -1):
            for i in range(codes.shape[1]):
                edge = edges[f, np.uint64(codes[f, i] + (1 << level) - 1)]
                codes[f, i] += (edge < columns[f, i]) << level
