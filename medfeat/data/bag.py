"""A frame or a candidate: planes, and the windows to describe in them."""

import dataclasses
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from medfeat.errors import InputError, suggest

MOST_VALUES = 2**30


def check_window_values(windows: int, each: int) -> None:
    """For the pixels or features of one bag: parameters that are each in range multiply."""
    if windows * each > MOST_VALUES:
        raise InputError(
            f"{windows:,} windows of {each:,} values each are over the limit of {MOST_VALUES:,} "
            "a frame or candidate. Lower sampler.overlap, or make the descriptor coarser."
        )


@dataclass(frozen=True, eq=False)
class Bag:
    """Holds no label, mask or identity: those reach only a component's `fit`."""

    planes: np.ndarray
    """(planes, channels, rows, columns), C-contiguous: uint8 from 0 to 255, or float32 0 to 1."""
    windows: np.ndarray
    """(windows, 3) int32: the plane, top row and left column of each."""
    size: tuple[int, int]
    """Rows and columns of every window."""
    channels: tuple[str, ...] = ("intensity",)
    unit: int = 0
    """The frame's number in its file, or the point's in its case; from zero."""
    seconds: float | None = None
    field: np.ndarray | None = None
    """(rows, columns) bool: where the planes show tissue. None means everywhere."""
    circle: tuple[float, float, float] | None = None
    """Centre row, centre column and radius of a round field."""
    position: np.ndarray | None = None
    """The LPS position in millimetres of a candidate or lesion."""
    geometry: np.ndarray | None = None
    """(planes, 3, 3) in LPS millimetres: pixel (0, 0), the step down a row, and along a column."""

    def tiles(self) -> np.ndarray:
        """The windows cut out: (windows, channels, rows, columns)."""
        rows, columns = self.size
        check_window_values(len(self.windows), self.planes.shape[1] * rows * columns)
        if self.size == self.planes.shape[2:]:
            return self.planes[self.windows[:, 0]]
        return np.stack(
            [self.planes[p, :, y : y + rows, x : x + columns] for p, y, x in self.windows]
        )

    def select(self, channels: Sequence[str] | None) -> Self:
        """The same bag with these channels only; None keeps all."""
        if channels is None or tuple(channels) == self.channels:
            return self
        for name in channels:
            if name not in self.channels:
                raise InputError(f"There is no channel '{name}'. {suggest(name, self.channels)}")
        planes = self.planes.take([self.channels.index(name) for name in channels], axis=1)
        return replace(self, planes=planes, channels=tuple(channels))

    def as_uint8(self) -> Self:
        """The same bag with values from 0 to 255."""
        if self.planes.dtype == np.uint8:
            return self
        return replace(self, planes=np.rint(self.planes.clip(0, 1) * 255).astype(np.uint8))

    def as_float(self) -> Self:
        """The same bag with float32 values from 0 to 1."""
        if self.planes.dtype == np.float32:
            return self
        return replace(self, planes=self.planes / np.float32(255))

    def pixel_positions(self) -> np.ndarray:
        """The LPS position of every pixel of a scan's bag: (planes, rows, columns, 3)."""
        if self.geometry is None:
            raise InputError("This step needs views of a scan. Use the sampler 'views'.")
        origin, down, across = (self.geometry[:, None, None, part] for part in range(3))
        rows, columns = self.planes.shape[2:]
        return origin + np.arange(rows)[:, None, None] * down + np.arange(columns)[:, None] * across


@dataclass
class Sampling:
    """What a sampler is told about one case, and where it records what it left out."""

    frames: range | None = None
    """The frames of a video to use, numbered from zero; None means all."""
    points: np.ndarray | None = None
    """(points, 3) LPS millimetres: the given candidates, or the known lesions if the sampler's
    `at` is "lesions". None means that none were given."""
    threads: int = 1
    """Cores that this case may use. Results must not depend on it."""
    set_aside: Counter[str] = dataclasses.field(default_factory=Counter)
    """How many frames were left out, by reason."""
    notes: list[str] = dataclasses.field(default_factory=list)
    """Remarks for the run's record, free of paths and identifiers."""
    field: np.ndarray | None = None
    """(rows, columns) bool: the part of a video's frames to use, where the user drew one."""
    survey: dict[str, Any] | None = None
    """What the sampler's own `survey` gave for this image, where the engine has kept it."""
