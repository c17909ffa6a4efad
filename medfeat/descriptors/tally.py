"""Histograms of many overlapping boxes, with each pixel visited once.

The image is cut into strips at every box's left and right edge. A sweep down the rows keeps a
running histogram for each strip; a box's histogram is its strips' totals at its bottom minus those
at its top. The totals are integers, so a box's result does not depend on the other boxes.
"""

from functools import lru_cache
from typing import NamedTuple

import numpy as np

from medfeat.compiled import kernel
from medfeat.descriptors.windows import Windows
from medfeat.errors import InputError

RUN = 1024
"""The longest run, so that a coder's working arrays stay in the first cache."""
_VECTOR = 32


class Plan(NamedTuple):
    runs: np.ndarray
    """(runs, 2) flat start and stop of what to code: a few pixels more than are counted, to fill
    vector registers, but none before the first counted pixel or after the last."""
    segments: np.ndarray
    """(segments, 3) flat start, first column and length of what to count."""
    edges: np.ndarray
    """(2 * boxes, 5) segments above the edge, box, first strip, stop strip, and -1 for a top."""
    offsets: np.ndarray
    """For each column, where its strip's histogram starts."""
    bins: int


def plan_boxes(shape: tuple[int, ...], boxes: np.ndarray, bins: int, covered: np.ndarray) -> Plan:
    """Plan for boxes (top, left, bottom, right) of which only the `covered` pixels count."""
    columns, (left, right) = shape[-1], boxes.T[1::2]
    rows, segments = _stretches(covered)
    is_cut = np.zeros(columns + 1, bool)
    is_cut[left] = is_cut[right] = True
    # A lone window is cut in eight too, to give `_sweep` independent counters.
    if len(cuts := is_cut.nonzero()[0]) < 9:
        is_cut[cuts[0] : cuts[-1] : (cuts[-1] - cuts[0]) // 8 + 1] = True
    strip = is_cut.cumsum()
    edges = np.empty((5, 2, len(boxes)), np.int64)
    edges[0], edges[1] = rows.searchsorted(boxes.T[::2]), np.arange(len(boxes))
    edges[2], edges[3], edges[4, 0], edges[4, 1] = strip[left], strip[right], -1, 1
    ordered = edges.reshape(5, -1).T.take(edges[0].argsort(axis=None, kind="stable"), axis=0)
    return Plan(_runs(segments), segments, ordered, (strip[:-1] * bins).astype(np.uint32), bins)


def cover(windows: Windows, inset: tuple[int, int, int, int]) -> tuple[np.ndarray, np.ndarray]:
    """The windows as boxes cut back at (top, left, bottom, right), and the pixels in any box."""
    origins, (rows, columns), (top, left, bottom, right) = windows.origins(), windows.size, inset
    box = np.array([top, left, rows - bottom, columns - right])
    boxes = origins.take((0, 1, 0, 1), axis=1) + box
    covered = np.zeros(windows.shape, bool)
    tall = covered.reshape(-1, windows.shape[3])
    for top, left, bottom, right in boxes.tolist():
        tall[top:bottom, left:right] = True
    return boxes, covered


@lru_cache(maxsize=32)
def plan_patterns(windows: Windows, margin: int, border: str, bins: int) -> Plan:
    """Plan for codes that look `margin` pixels around, in the border mode 'patch' or 'frame'."""
    if border not in ("patch", "frame"):
        raise InputError(f"The border is 'patch' or 'frame', not '{border}'.")
    inset = margin if border == "patch" else 0
    boxes, covered = cover(windows, (inset, inset, inset, inset))
    if border == "frame":
        covered &= windows.inside(margin)
        tall = covered.reshape(-1, windows.shape[3])
        if not all(tall[t:b, left:right].any() for t, left, b, right in boxes.tolist()):
            raise InputError(
                f"A window has no pixel that is {margin} pixels inside the field. Use a smaller "
                "radius, a larger sampler.size, or the border 'patch'."
            )
    return plan_boxes(windows.shape, boxes, bins, covered)


def tally(codes: np.ndarray, plan: Plan, weights: np.ndarray | None = None) -> np.ndarray:
    """(boxes, bins): how often each flat uint16 code occurs, or the sum of its int32 weights."""
    dtype = np.int32 if weights is None else np.int64
    running = np.zeros(int(plan.offsets[-1]) + plan.bins, dtype)
    totals = np.zeros((len(plan.edges) // 2, plan.bins), dtype)
    _sweep(codes, weights, plan.segments, plan.edges, plan.offsets, running, totals)
    return totals


def as_shares(counts: np.ndarray) -> np.ndarray:
    shares = counts.astype(np.float32)
    shares /= counts.sum(axis=-1, keepdims=True, dtype=np.int32).astype(np.float32)
    return shares


def _stretches(flags: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The row and the segment of every stretch of true values along the last axis."""
    columns = flags.shape[-1]
    padded = np.zeros((flags.size // columns, columns + 2), bool)
    padded[:, 1:-1] = flags.reshape(len(padded), -1)
    flat = padded.ravel()
    changes = (flat[1:] != flat[:-1]).nonzero()[0]
    rows, starts = np.divmod(changes[::2], columns + 2)
    segments = [rows * columns + starts, starts, changes[1::2] - changes[::2]]
    return rows, np.array(segments, np.int64).T.copy()


@kernel
def _runs(segments: np.ndarray) -> np.ndarray:
    end = segments[-1, 0] + segments[-1, 2] if len(segments) else 0
    runs = np.empty((len(segments) + end // RUN, 2), np.int64)
    count = segment = 0
    while segment < len(segments):
        start = stop = segments[segment, 0]
        while segment < len(segments) and segments[segment, 0] <= stop + _VECTOR:
            stop = segments[segment, 0] + segments[segment, 2]
            stop += (start - stop) % _VECTOR
            segment += 1
        for at in range(start, stop, RUN):
            runs[count, 0], runs[count, 1] = at, min(at + RUN, stop, end)
            count += 1
    return runs[:count]


@kernel
def _sweep(
    codes: np.ndarray,
    weights: np.ndarray | None,
    segments: np.ndarray,
    edges: np.ndarray,
    offsets: np.ndarray,
    running: np.ndarray,
    totals: np.ndarray,
) -> None:
    # Unsigned indices spare Numba's test for negative ones.
    index = np.uint64
    bins = totals.shape[1]
    done = 0
    for edge in range(len(edges)):
        for segment in range(done, edges[edge, 0]):
            start, column, length = segments[segment, 0], segments[segment, 1], segments[segment, 2]
            # Neighbours often share a counter, and would wait for each other: take eight
            # parts of the row in turn.
            eighth = length // 8
            for step in range(eighth):
                for part in range(8):
                    x = step + part * eighth
                    at = index(offsets[index(column + x)]) + codes[index(start + x)]
                    running[at] += 1 if weights is None else weights[index(start + x)]
            for x in range(8 * eighth, length):
                at = index(offsets[index(column + x)]) + codes[index(start + x)]
                running[at] += 1 if weights is None else weights[index(start + x)]
        done = edges[edge, 0]
        box = index(edges[edge, 1])
        for strip in range(edges[edge, 2], edges[edge, 3]):
            if edges[edge, 4] < 0:
                for b in range(bins):
                    totals[box, b] -= running[index(strip * bins + b)]
            else:
                for b in range(bins):
                    totals[box, b] += running[index(strip * bins + b)]
