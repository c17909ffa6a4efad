"""Where the windows lie in an image, in a form that plans can be cached by."""

from dataclasses import dataclass, field, replace
from typing import Self

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from medfeat.data.bag import Bag
from medfeat.errors import InputError


@dataclass(frozen=True)
class Windows:
    """Equal for the frames of one video. Build it with `at` or `of`.

    The kernels see all planes and channels as one tall image, with a box for each channel of each
    window.
    """

    shape: tuple[int, ...]
    """Planes, channels, rows and columns."""
    size: tuple[int, int]
    corner_bytes: bytes = field(repr=False)
    mask_bits: bytes | None = field(hash=False, repr=False)
    circle: tuple[float, ...] | None

    @classmethod
    def at(
        cls,
        shape: tuple[int, ...],
        corners: ArrayLike = ((0, 0),),
        size: tuple[int, int] | None = None,
        mask: np.ndarray | None = None,
        circle: tuple[float, ...] | None = None,
    ) -> Self:
        """Windows of `size` at (top, left) or (plane, top, left); by default the whole image.

        `shape` is (rows, columns), (channels, rows, columns) or (planes, channels, rows, columns).
        """
        corners = np.asarray(corners, np.int64)
        if not 2 <= len(shape) <= 4 or corners.shape[1:] not in ((2,), (3,)) or not len(corners):
            raise InputError("Give an image of two to four axes and at least one window on it.")
        if mask is not None and mask.shape != shape[-2:]:
            raise InputError(f"The mask is {mask.shape} but the image is {shape[-2:]}.")
        if corners.shape[1] == 2:
            corners = np.insert(corners, 0, 0, axis=1)
        rows, columns = size or shape[-2:]
        return cls(
            (1, 1, *shape)[-4:],
            (int(rows), int(columns)),
            corners.tobytes(),
            None if mask is None else np.packbits(mask.astype(bool, copy=False)).tobytes(),
            None if circle is None else tuple(circle),
        )

    @classmethod
    def of(cls, bag: Bag, masked: bool = True) -> Self:
        """A bag's windows; with its field and circle if `masked`."""
        limits = (bag.field, bag.circle) if masked else (None, None)
        return cls.at(bag.planes.shape, bag.windows, bag.size, *limits)

    def __len__(self) -> int:
        return len(self.corners())

    def corners(self) -> np.ndarray:
        return np.frombuffer(self.corner_bytes, np.int64).reshape(-1, 3)

    def part(self, start: int, stop: int) -> Self:
        return replace(self, corner_bytes=self.corners()[start:stop].tobytes())

    def origins(self) -> np.ndarray:
        """(windows * channels, 2): the top and left of every box in the tall image."""
        planes, channels, rows, columns = self.shape
        corners = self.corners()
        last = (planes - 1, rows - self.size[0], columns - self.size[1])
        if (corners < 0).any() or (corners > last).any():
            raise InputError(f"A window of {self.size} lies outside the image of {self.shape}.")
        plane, top, left = corners.T
        tops = (plane[:, None] * channels + np.arange(channels)) * rows + top[:, None]
        return np.array([tops.ravel(), left.repeat(channels)]).T.copy()

    def inside(self, margin: int = 0) -> np.ndarray:
        """(rows, columns) bool: pixels whose square of this margin is in the image and field."""
        rows, columns = self.shape[2:]
        inside = np.ones((rows, columns), bool)
        if self.mask_bits is not None:
            bits = np.unpackbits(np.frombuffer(self.mask_bits, np.uint8), count=rows * columns)
            inside = bits.view(bool).reshape(rows, columns)
        for _ in range(margin):
            inside[1:-1] = inside[:-2] & inside[1:-1] & inside[2:]
            inside[:, 1:-1] = inside[:, :-2] & inside[:, 1:-1] & inside[:, 2:]
            inside[[0, -1]] = inside[:, [0, -1]] = False
        if self.circle is not None:
            centre_row, centre_column, radius = self.circle
            squared = (radius - margin * np.sqrt(2)) ** 2 * (radius > margin * np.sqrt(2))
            room = squared - (np.arange(rows) - centre_row) ** 2
            inside &= (np.arange(columns) - centre_column) ** 2 <= room[:, None]
        return inside

    def pixels(self, image: np.ndarray, dtype: DTypeLike) -> np.ndarray:
        """The image as the kernels take it: flat and read-only, so that they compile once."""
        if (1, 1, *image.shape)[-4:] != self.shape:
            raise InputError(f"These windows are for an image of {self.shape}, not {image.shape}.")
        if dtype == np.uint8 and image.dtype != np.uint8:
            raise InputError(f"This descriptor takes uint8 pixels, not {image.dtype}.")
        flat = np.ascontiguousarray(image, dtype).reshape(-1)
        flat.flags.writeable = False
        return flat

    def require(self, side: int, method: str, setting: str | None) -> None:
        """Refuse windows under `side` pixels, naming the setting that fits if there is one."""
        if min(self.size) < side:
            remedy = f"Set {setting}, or use" if setting else "Use"
            raise InputError(
                f"{method} needs windows of at least {side} pixels a side, but these are "
                f"{self.size[0]} x {self.size[1]}. {remedy} a larger sampler.size."
            )
