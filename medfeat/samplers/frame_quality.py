"""Setting aside frames that are plainly empty or repeated. No rule sees a label.

Brightness is in levels, of which white has 255 at any bit depth.
"""

from collections import Counter, deque
from collections.abc import Iterable, Iterator
from itertools import count, islice
from typing import NamedTuple

import numpy as np

from medfeat.compiled import kernel
from medfeat.data.video import Video

DARK_LEVEL, LIT_SHARE = 20, 0.01
SATURATED_LEVEL, SATURATED_SHARE = 250, 0.9
SHOWN_SHARE = 0.05
REPEAT_CHANGE = 2.0
"""The most that a repeat differs from the frame before it, on average."""
NEW_CHANGE, NEW_RATIO = 1.5, 5
"""A new picture differs by at least this, and by this many times more than its repeat."""
LONGEST_RUN = 5
"""A picture that stays for more frames after its first is a still scene."""
ROW_STEP = 3


class Shot(NamedTuple):
    number: int
    seconds: float | None
    pixels: np.ndarray
    grey: np.ndarray


class Limits(NamedTuple):
    """Stored values: the brightest that is dark, the darkest that is saturated, and white."""

    dark: int
    saturated: int
    white: int


def limits_of(video: Video, pixels: np.ndarray) -> Limits:
    """Where the file leaves white open, it is the top of the fewest bits that hold the pixels."""
    if video.fills_range:
        white = 2**video.bits - 1
        saturated = white * SATURATED_LEVEL // 255
    else:
        top = np.percentile(pixels[::ROW_STEP, ::ROW_STEP], 99.5)
        white = 2 ** max(8, int(top).bit_length()) - 1
        saturated = white - white // 1024  # Only clipping shows that this white is real.
    return Limits(white * DARK_LEVEL // 255, saturated, white)


def shows_something(grey: np.ndarray, video: Video) -> bool:
    """Whether more than a logo is lit, and not all is white, judged before the field is known."""
    sample, limits = grey[::ROW_STEP], limits_of(video, grey)
    lit = np.count_nonzero(sample > limits.dark)
    saturated = np.count_nonzero(sample >= limits.saturated)
    return bool(lit >= SHOWN_SHARE * sample.size and saturated < SATURATED_SHARE * sample.size)


def usable(
    shots: Iterable[Shot], mask: np.ndarray, limits: Limits, set_aside: Counter[str]
) -> Iterator[Shot]:
    """The shots that are neither dark, saturated nor repeated. The others are counted."""
    for shot, reason in judged(shots, mask, limits):
        if reason is None:
            yield shot
        else:
            set_aside[reason] += 1


def judged(
    shots: Iterable[Shot], mask: np.ndarray, limits: Limits
) -> Iterator[tuple[Shot, str | None]]:
    """Each shot, with the reason to set it aside if there is one.

    It reads ahead only from a possible repeat, so that a live stream is not held up.
    """
    surveys = _surveys(shots, mask, limits)
    ahead: deque[tuple[Shot, str | None, float] | None] = deque()

    def later() -> Iterator[float]:
        for place in count():
            if place == len(ahead):
                ahead.append(next(surveys, None))
            entry = ahead[place]
            yield np.nan if entry is None else entry[2]

    behind = deque([np.nan], maxlen=LONGEST_RUN)
    while current := ahead.popleft() if ahead else next(surveys, None):
        shot, reason, change = current
        # It is no repeat if it would be none even with a new picture straight after it.
        possible = change <= REPEAT_CHANGE and is_repeat(change, behind, [np.inf])
        if reason is None and possible and is_repeat(change, behind, later()):
            reason = "repeated"
        behind.appendleft(change)
        yield shot, reason


def is_repeat(change: float, earlier: Iterable[float], later: Iterable[float]) -> bool:
    """Whether a small change lies in a short run between two new pictures.

    `earlier` and `later` hold the neighbouring changes, nearest first, with NaN for an end of the
    recording. One end may stand in for a new picture.
    """
    new = max(NEW_CHANGE, NEW_RATIO * change)
    run, bounds = 1, []
    for changes in (earlier, later):
        for other in islice(changes, LONGEST_RUN):
            if not other < new:
                bounds.append(other)
                break
            run += 1
    return run <= LONGEST_RUN and not np.isnan(bounds).all()


def _surveys(
    shots: Iterable[Shot], mask: np.ndarray, limits: Limits
) -> Iterator[tuple[Shot, str | None, float]]:
    """Each shot, why it is empty if it is, and its mean change from the one before (or NaN)."""
    step = ROW_STEP if mask[::ROW_STEP].any() else 1
    area, level, previous = np.count_nonzero(mask[::step]), limits.white / 255, None
    for shot in shots:
        grey, narrow = shot.grey, map(shot.grey.dtype.type, limits)
        before = grey if previous is None else previous
        lit, saturated, change = _survey(grey, before, mask.view(np.uint8), step, *narrow)
        reason = None
        if lit < LIT_SHARE * area:
            reason = "dark"
        elif saturated >= SATURATED_SHARE * area:
            reason = "saturated"
        yield shot, reason, np.nan if previous is None else change / (area * level)
        previous = grey


@kernel
def _survey(
    grey: np.ndarray,
    before: np.ndarray,
    mask: np.ndarray,
    step: int,
    dark: int,
    nearly_white: int,
    white: int,
) -> tuple[int, int, int]:
    lit = saturated = change = 0
    for y in range(0, grey.shape[0], step):
        row, row_before, inside = grey[y], before[y], mask[y]
        for x in range(len(row)):
            value, weight = row[x], inside[x]
            lit += weight & (value > dark)
            saturated += weight & (value >= nearly_white) & (value <= white)
            change += weight * abs(np.int32(value) - np.int32(row_before[x]))
    return lit, saturated, change
