"""A recording or a still picture, streamed frame by frame."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from medfeat.errors import InputError

MAX_PIXELS = 125_000_000
"""The largest frame that is read. Phones take pictures of 108 million pixels."""


class Frame(NamedTuple):
    pixels: np.ndarray
    """uint8 or uint16, (rows, columns) or (rows, columns, 3)."""
    seconds: float | None
    """Time since the first frame, where the file says."""


class Video(ABC):
    """Iterating gives each frame as an array, rows by columns, with a last axis for colour.

    Frames are decoded as they are asked for, and every iteration starts from the first.
    """

    def __init__(self, *, fps: float | None = None, bits: int = 8, still: bool = False) -> None:
        self.fps = fps
        self.bits = bits
        """White is 2**bits - 1."""
        self.fills_range = bits <= 8
        """Whether that white is sure. Cameras often put 12 bits into 16 without saying so."""
        self.still = still
        """One picture that the user chose, which no rule may set aside."""
        self.notes: list[str] = []
        """Repairs and warnings, free of paths and identifiers. Some appear only after reading."""

    @abstractmethod
    def frames(self, *, grey: bool = False) -> Iterator[Frame]:
        """The frames with their times; with `grey`, their luma alone."""

    def __iter__(self) -> Iterator[np.ndarray]:
        return (frame.pixels for frame in self.frames())

    def note(self, text: str) -> None:
        if text not in self.notes:
            self.notes.append(text)


def check_frame_size(rows: int, columns: int, name: str) -> None:
    if rows * columns > MAX_PIXELS:
        raise InputError(
            f"{name} has {columns} x {rows} pixels, over the limit of {MAX_PIXELS:,} a frame. "
            "Crop it or export it smaller."
        )
