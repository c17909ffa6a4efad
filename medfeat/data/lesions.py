"""Known lesions, and where their outlines fall in a bag."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from medfeat.data.bag import Bag
from medfeat.data.volume import Volume
from medfeat.errors import InputError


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
    if bag.geometry is None:
        raise InputError("This step needs views of a scan. Use the sampler 'views'.")
    rows, columns = bag.planes.shape[2:]
    numbers = np.zeros((len(bag.planes), rows, columns), np.int16)
    for number, outline in enumerate(outlines, start=1):
        # In the outline's own indices, and only for the planes that come near it.
        origin = outline.lps_to_index(bag.geometry[:, 0])
        steps = bag.geometry[:, 1:] @ np.linalg.inv(outline.affine[:3, :3]).T
        spans = steps * [[rows - 1], [columns - 1]]
        low, high = origin + spans.clip(max=0).sum(axis=1), origin + spans.clip(min=0).sum(axis=1)
        near = np.flatnonzero(((high >= -0.5) & (low < outline.array.shape)).all(axis=1))
        if len(near):
            start, down, across = (
                part.T[..., None, None] for part in (origin[near], *steps[near].swapaxes(0, 1))
            )
            places = start + 1.5 + down * np.arange(rows)[:, None] + across * np.arange(columns)
            padded = np.pad(outline.array, 1)
            flat = np.ravel_multi_index(tuple(places.astype(np.intp)), padded.shape, mode="clip")
            numbers[near] = np.where(padded.take(flat), number, numbers[near])
    return numbers
