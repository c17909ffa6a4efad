"""Placing patches in a field."""

import math

import numpy as np

from medfeat.errors import InputError
from medfeat.samplers.circles import Circle
from medfeat.samplers.field import Field
from medfeat.samplers.patches import SMALLEST
from medfeat.samplers.regions import bounding_box

MAX_PATCHES = 100_000


def patch_grid(field: Field, size: int, overlap: float) -> np.ndarray:
    """The (plane, top row, left column) of each patch, int32, row by row.

    In a round field this is the grid of Vo et al. (2017): 52 patches of 105 pixels in 576.
    """
    tops, lefts, fits = _candidates(field, size, overlap)
    if not fits.any():
        raise InputError(_too_small(field, size, overlap))
    if field.marks is not None:
        marked = _counts(field.marks, tops, lefts, size)
        clean = fits & (marked == 0)
        if clean.sum() >= fits.sum() / 4:  # Otherwise the marks are only blacked out.
            fits = clean
    rows, columns = np.nonzero(fits)
    if len(rows) > MAX_PATCHES:
        raise InputError(
            f"The grid has {len(rows):,} patches a frame, over the limit of {MAX_PATCHES:,}. "
            "Raise sampler.size or lower sampler.overlap."
        )
    return np.array([np.zeros_like(rows), tops[rows], lefts[columns]], np.int32).T.copy()


def whole_window(field: Field) -> tuple[np.ndarray, tuple[int, int]]:
    """One window around the field, and its size."""
    rows, columns = bounding_box(field.mask)
    return np.array([[0, rows.start, columns.start]], np.int32), (len(rows), len(columns))


def _candidates(field: Field, size: int, overlap: float) -> tuple[np.ndarray, ...]:
    """The grid's tops and lefts, and which of their pairs lie in the field."""
    stride = max(1, math.floor(size * (1 - overlap) + 1e-9))
    if field.circle is not None:
        return _in_circle(field.mask.shape, field.circle, size, stride)
    tops, lefts = (
        _centred(span, length, size, stride)
        for span, length in zip(bounding_box(field.mask), field.mask.shape, strict=True)
    )
    if field.mask.all():
        return tops, lefts, np.ones((len(tops), len(lefts)), bool)
    outline = field.mask if field.marks is None else field.mask | field.marks
    covered = _counts(outline, tops, lefts, size)
    # Where no patch lies inside a narrow field, those that come nearest are used.
    return tops, lefts, covered >= max(0.95 * covered.max(initial=0), size**2 / 4)


def _in_circle(
    shape: tuple[int, ...], circle: Circle, size: int, stride: int
) -> tuple[np.ndarray, ...]:
    origins, reaches = [], []
    for length, centre in zip(shape, circle[:2], strict=True):
        first = math.floor(centre - (size - 1) / 2 + stride / 2) % stride
        starts = np.arange(first, length - size + 1, stride)
        origins.append(starts)
        reaches.append(np.maximum(abs(starts - centre), abs(starts + size - 1 - centre)))
    return *origins, reaches[0][:, None] ** 2 + reaches[1] ** 2 <= circle[2] ** 2


def _centred(span: range, length: int, size: int, stride: int) -> np.ndarray:
    if size > length:
        return np.empty(0, int)
    steps = max(0, len(span) - size) // stride
    first = span.start + (len(span) - size - steps * stride) // 2
    return min(max(first, 0), length - size) + stride * np.arange(steps + 1)


def _counts(mask: np.ndarray, tops: np.ndarray, lefts: np.ndarray, size: int) -> np.ndarray:
    """How many pixels of the mask each patch holds."""
    running = np.zeros((len(tops), mask.shape[1] + 1), np.int32)
    for row, top in zip(running, tops, strict=True):
        row[1:] = mask[top : top + size].sum(axis=0, dtype=np.int32).cumsum()
    return running[:, lefts + size] - running[:, lefts]


def _too_small(field: Field, size: int, overlap: float) -> str:
    rows, columns = field.mask.shape
    place = f"the picture of {columns} x {rows} pixels"
    if not field.mask.all():
        place = f"the {'round ' if field.circle else ''}field of {place}"
    for smaller in range(min(size - 1, rows, columns), SMALLEST - 1, -1):
        if _candidates(field, smaller, overlap)[2].any():
            return (
                f"No patch of {size} pixels fits {place}. The largest that fits is {smaller}: "
                f"use --set sampler.size={smaller} or less."
            )
    return f"No patch fits {place}. Use --set sampler.size=whole."
