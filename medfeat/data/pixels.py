"""Bringing pixels of any type into the form that a `Video` yields."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Self

import numpy as np

from medfeat.errors import InputError

LUMA_WEIGHTS = np.array([0.299, 0.587, 0.114])


def luma(pixels: np.ndarray) -> np.ndarray:
    """0.299 R + 0.587 G + 0.114 B (ITU-R BT.601) of one frame, in its type. Grey stays as it is."""
    if pixels.ndim == 2:
        return pixels
    if pixels.dtype not in (np.uint8, np.uint16):
        return pixels @ LUMA_WEIGHTS
    from medfeat.data.colours import planar_and_grey

    return planar_and_grey(pixels[..., :3])[1]


def opaque(pixels: np.ndarray) -> np.ndarray:
    """A uint8 or uint16 frame as grey or RGB. The last of 2 or 4 samples is alpha, over black."""
    if pixels.ndim == 3 and pixels.shape[2] in (2, 4):
        white = np.iinfo(pixels.dtype).max
        pixels, alpha = pixels[..., :-1], pixels[..., -1:]
        if alpha.min() < white:
            pixels = ((pixels * alpha.astype(np.uint32) + white // 2) // white).astype(pixels.dtype)
    if pixels.ndim == 3 and pixels.shape[2] == 1:
        pixels = pixels[..., 0]
    return np.ascontiguousarray(pixels)


@dataclass(frozen=True)
class Levels:
    """One linear map to uint8 or uint16 for all the frames of a recording."""

    bits: int
    gain: float = 1.0
    offset: float = 0.0
    note: str | None = None

    @classmethod
    def of(cls, dtype: np.dtype, frames: Iterable[np.ndarray], name: str) -> Self:
        """Looks at the frames only if their type does not settle the matter."""
        if dtype.kind == "b":
            return cls(8, 255)
        if dtype.kind == "u" and dtype.itemsize <= 2:
            return cls(8 * dtype.itemsize)
        if dtype.kind not in "iuf":
            raise InputError(f"{name} holds values of type {dtype}. Give real numbers.")
        low, high, whole = np.inf, -np.inf, True
        for frame in frames:
            if not np.isfinite(frame).all():
                raise InputError(f"{name} holds NaN or infinite values. Replace them first.")
            low, high = min(low, float(frame.min())), max(high, float(frame.max()))
            whole = whole and (dtype.kind != "f" or not (frame % 1).any())
        if low < 0 or high > 65535:
            note = f"Values from {low:g} to {high:g} were mapped to 16 bits, from black to white."
            return cls(16, 65535 / ((high - low) or 1), low, note)
        if dtype.kind == "f" and high <= 1:
            return cls(16, 65535)
        if high <= 255:
            return cls(8) if whole else cls(16, 257)
        return cls(16)

    @property
    def fills_range(self) -> bool:
        """Whether the values had a white of their own: 1, or 255."""
        return self.bits == 8 or (self.gain != 1 and not self.note)

    def apply(self, frame: np.ndarray) -> np.ndarray:
        if self.gain != 1 or self.offset or frame.dtype.kind == "f":
            frame = np.rint((frame.astype(np.float64) - self.offset) * self.gain)
        return frame.astype(np.uint8 if self.bits == 8 else np.uint16, copy=False)
