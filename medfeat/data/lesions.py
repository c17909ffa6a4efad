"""Known lesions, and where their outlines fall in a bag."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from medfeat.data.bag import Bag
from medfeat.data.volume import Volume


@dataclass(frozen=True, eq=False)
class Lesion:
    name: str
    """Unique within its case."""
    centre: np.ndarray
    """LPS millimetres."""
    short_axis_mm: float = float("nan")
    label: str | None = None
    outline: Volume | None = None
    """A cropped boolean volume; None for a lesion annotated only as a point."""


def outline_planes(bag: Bag, outlines: Sequence[Volume]) -> np.ndarray:
    """(planes, rows, columns) int16: 0 for background, n + 1 inside `outlines[n]`."""
    positions = bag.pixel_positions()
    corners = positions[:, [0, 0, -1, -1], [0, -1, 0, -1]].reshape(-1, 3)
    numbers = np.zeros(positions.shape[:3], np.int16)
    for number, outline in enumerate(outlines, start=1):
        reach = outline.lps_to_index(corners)
        if (reach.max(axis=0) >= -0.5).all() and (reach.min(axis=0) < outline.array.shape).all():
            numbers[outline.nearest(positions)] = number
    return numbers
