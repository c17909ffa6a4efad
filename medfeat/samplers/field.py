"""Finding where a recording shows tissue.

Brightness is in levels, of which white has 255 at any bit depth.
"""

from typing import NamedTuple

import numpy as np

from medfeat.samplers.circles import Circle, disc, find_circle
from medfeat.samplers.regions import fill_hull, grow, hull, regions

FIELD_FRAMES = 16
CORNER = 8
MOVING_LEVELS = 8
MARK_CONTRAST, FEWEST_MARK_PIXELS = 140, 20


class Field(NamedTuple):
    mask: np.ndarray
    """(rows, columns) bool, without burnt-in marks."""
    circle: Circle | None = None
    marks: np.ndarray | None = None
    """Burnt-in text and lines that lie over the tissue."""
    note: str | None = None


def find_field(high: np.ndarray, low: np.ndarray, white: int = 255) -> Field:
    """A disc, or else the picture without its blank borders and what is burnt into them.

    `high` and `low` are the brightest and darkest value of each pixel over some frames; for a
    still, both are the picture.
    """
    level = white / 255
    moving = high - low > int(MOVING_LEVELS * level)
    circle = find_circle(high, float(np.median(_corners(high))), _top(high))
    mask = _picture(high, low, moving, level) if circle is None else disc(high.shape, circle)
    marks = _marks(high, low, moving, mask, level)
    if marks is None:
        return Field(mask, circle)
    return Field(mask & ~marks, circle, marks, "Burnt-in marks over the tissue were left out.")


def _corners(picture: np.ndarray) -> np.ndarray:
    ends = slice(CORNER), slice(-CORNER, None)
    return np.array([picture[rows, columns].ravel() for rows in ends for columns in ends])


def _top(picture: np.ndarray) -> float:
    """The 99.5th percentile, from a ninth of the pixels."""
    sample = picture[::3, ::3].ravel()
    return float(np.bincount(sample).cumsum().searchsorted(0.995 * sample.size))


def _picture(high: np.ndarray, low: np.ndarray, moving: np.ndarray, level: float) -> np.ndarray:
    """The convex hull of the large regions that are not blank, so that shadows stay inside."""
    everything = np.ones(high.shape, bool)
    moves = bool(np.count_nonzero(moving) > 0.02 * moving.size)
    shown = everything
    for darkest, brightest in _blank_ranges(high, low, level, moves):
        shown = shown & ((low < darkest) | (high > brightest))
    if shown.all():
        return everything
    side = max(1, min(high.shape) // 64)
    solid = _cell_shares(shown, side) > 0.5
    solid = grow(~grow(~solid))  # Lines of text and grey scales are thinner than three cells.
    labels, _ = regions(solid)
    # Tissue moves and toolbars do not; in a still, tissue is at least thicker than they are.
    tissue = _cell_shares(moving, side) * solid if moves else _cores(solid)
    weights = np.bincount(labels.ravel(), tissue.ravel())
    if weights.max() < 0.002 * solid.size:
        return everything
    kept = grow((weights >= 0.1 * weights.max())[labels])
    shown &= kept.repeat(side, 0).repeat(side, 1)[: high.shape[0], : high.shape[1]]
    return fill_hull(high.shape, *hull(shown))


def _blank_ranges(
    high: np.ndarray, low: np.ndarray, level: float, moves: bool
) -> set[tuple[int, int]]:
    """The values of a blank border, read from corners that are flat and dark, or all alike.

    Without movement, only exact flatness tells a border from a dark part of a photograph.
    """
    darkest, brightest = _corners(low).min(axis=1), _corners(high).max(axis=1)
    flatness, dark, slack = (8, 64, 2) if moves else (1, 24, 1)
    alike = brightest.max() - darkest.min() <= level
    blank = (brightest - darkest <= flatness * level) & (alike | (brightest <= dark * level))
    margin = round(slack * level)
    ranges = zip(darkest[blank].tolist(), brightest[blank].tolist(), strict=True)
    return {(start - margin, stop + margin) for start, stop in ranges}


def _cores(solid: np.ndarray) -> np.ndarray:
    return ~grow(~np.pad(solid, 1), 4)[1:-1, 1:-1]


def _cell_shares(mask: np.ndarray, side: int) -> np.ndarray:
    padded = np.pad(mask, [(0, -length % side) for length in mask.shape], "edge")
    rows = padded.reshape(-1, side, padded.shape[1]).sum(axis=1, dtype=np.int32)
    return rows.reshape(len(rows), -1, side).sum(axis=2) / side**2


def _marks(
    high: np.ndarray, low: np.ndarray, moving: np.ndarray, mask: np.ndarray, level: float
) -> np.ndarray | None:
    """Bright pixels that stay put, with a sharp edge in every frame, where the tissue moves.

    Skin under an ultrasound probe is bright and steady too, but has no upright strokes.
    """
    area = np.count_nonzero(mask)
    if np.count_nonzero(moving & mask) < area / 5:
        return None
    steady = (high - low <= int(16 * level)) & (low >= int(160 * level)) & mask
    if np.count_nonzero(steady) < FEWEST_MARK_PIXELS:
        return None
    # The rim of the field is sharp as well, and lies up to a cell inside the mask.
    ground = np.where(grow(~mask, 4 + min(mask.shape) // 64), np.iinfo(low.dtype).max, low)
    floor = np.maximum(low, int(MARK_CONTRAST * level)) - int(MARK_CONTRAST * level)
    upright, lying = np.zeros((2, *mask.shape), bool)
    for here, there in ((slice(2, None), slice(-2)), (slice(-2), slice(2, None))):
        lying[here] |= ground[there] < floor[here]
        upright[:, here] |= ground[:, there] < floor[:, here]
    strokes = steady & upright
    if np.count_nonzero(strokes) < FEWEST_MARK_PIXELS:
        return None
    marks = grow(strokes | (steady & lying & grow(strokes, 12)), 4) & mask
    return marks if np.count_nonzero(marks) < area / 5 else None
