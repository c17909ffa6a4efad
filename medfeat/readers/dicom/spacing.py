"""The regular grid that a stack of slices lies on, or must be resampled to."""

import itertools
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from medfeat.readers.dicom.slices import Slice

SAME_MM = 0.011
"""Positions this close are one position."""
_ROUNDING_MM = 0.11


@dataclass(frozen=True)
class Gap:
    after: int
    millimetres: float
    usual: float


@dataclass(frozen=True)
class Grid:
    affine: np.ndarray
    shape: tuple[int, int, int]
    places: np.ndarray
    """(slices, 3): the array index at which each stored slice's first pixel lies."""
    even: bool
    aligned: bool
    """No slice is shifted within its own plane."""


def offsets(slices: Sequence[Slice]) -> np.ndarray:
    """Millimetres along the normal."""
    return np.array([item.position for item in slices]) @ slices[0].normal


def is_even(along: np.ndarray) -> bool:
    if len(along) < 3:
        return True
    expected, step = np.linspace(along[0], along[-1], len(along), retstep=True)
    return bool(np.abs(along - expected).max() <= min(_ROUNDING_MM, 0.15 * abs(step)))


def grid_of(slices: Sequence[Slice]) -> Grid:
    """The slices are sorted and distinct. Their positions alone give spacing and tilt."""
    first, along = slices[0], offsets(slices)
    positions = np.array([item.position for item in slices])
    count, even = len(slices), is_even(along)
    if not even:
        count = round((along[-1] - along[0]) / _finest(np.diff(along))) + 1
    if count > 1:
        step = (positions[-1] - positions[0]) / (count - 1)
    else:
        step = first.normal * (first.thickness or 1.0)
    affine = np.eye(4)
    affine[:3] = np.column_stack([step, *first.steps, positions[0]])
    places = np.linalg.solve(affine[:3, :3], (positions - positions[0]).T).T
    if even:
        places[:, 0] = np.arange(count)
    aligned = np.abs(places[:, 1:] * first.pixel_spacing).max() <= _ROUNDING_MM
    return Grid(affine, (count, *first.header.shape), places, even, bool(aligned))


def missing_slices(slices: Sequence[Slice]) -> list[Gap]:
    """Gaps that look like lost slices, as against a protocol that changes its spacing."""
    along = offsets(slices)
    if is_even(along):
        return []
    gaps = np.diff(along)
    runs = _runs(gaps)
    numbers = [item.instance for item in slices]
    skips = np.abs(np.diff(np.array(numbers, float)))
    found = []
    for place, run in enumerate(runs):
        gap = gaps[run].mean()
        beside = [runs[other] for other in (place - 1, place + 1) if 0 <= other < len(runs)]
        smaller = [other for other in beside if gaps[other].mean() < gap]
        for other in smaller:
            usual = gaps[other].mean()
            ratio = gap / usual
            multiple = ratio > 1.5 and abs(ratio - round(ratio)) < 0.04 * ratio
            counted = multiple and np.allclose(skips[run], round(ratio) * skips[other].min())
            counted = counted and skips[run].min() > 0
            established = _alike(gaps, usual).sum() > 1 or len(gaps) == 2
            alone = len(smaller) == len(beside) and len(run) <= len(beside)
            wide = alone and gap > 4 * max(gaps[other].mean() for other in beside)
            if counted or (alone and multiple and established) or (wide and len(run) == 1):
                found += [Gap(int(after), float(gaps[after]), float(usual)) for after in run]
                break
    return found


def _alike(gaps: np.ndarray, gap: float) -> np.ndarray:
    return np.abs(gaps - gap) <= max(0.02 * gap, min(_ROUNDING_MM, 0.2 * gap))


def _runs(gaps: np.ndarray) -> list[np.ndarray]:
    """The indices of each run of equal gaps."""
    breaks = [n for n, pair in enumerate(itertools.pairwise(gaps), 1) if not _alike(*pair)]
    return np.split(np.arange(len(gaps)), breaks)


def _finest(gaps: np.ndarray) -> float:
    """The smallest spacing that is kept up for a while; one odd small gap does not count."""
    lasting = [gaps[run].mean() for run in _runs(gaps) if len(run) > 1]
    finest = min(lasting) if lasting else max(gaps.min(), np.median(gaps) / 4)
    return float(gaps[_alike(gaps, finest)].mean()) if lasting else float(finest)
