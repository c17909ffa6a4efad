"""Picture files, still or animated, decoded by Pillow."""

import importlib
import struct
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from medfeat.data.pixels import luma, opaque
from medfeat.data.video import MAX_PIXELS, Frame, Video, check_frame_size
from medfeat.errors import InputError
from medfeat.readers.signatures import picture_format

if TYPE_CHECKING:
    from PIL.Image import Image

ORIENTATION_TAG = 274
_PLUGINS = {"PNG": "Png", "JPEG": "Jpeg", "BMP": "Bmp", "WEBP": "WebP", "PPM": "Ppm"}
_DAMAGE = (OSError, SyntaxError, ValueError, EOFError, RuntimeError, IndexError, struct.error)


def open_picture(path: Path, head: bytes) -> Video:
    """A picture file or a TIFF stack, whose first bytes are `head`."""
    kind = picture_format(head)
    if kind is None:
        raise InputError(f"{path} is empty, damaged or no picture. Copy or export it again.")
    if kind == "TIFF":
        from medfeat.readers.tiff import TiffVideo

        return TiffVideo(path)
    if head[12:16] == b"IHDR":  # Pillow makes an animation's canvas as it opens the file.
        check_frame_size(int.from_bytes(head[20:24]), int.from_bytes(head[16:20]), str(path))
    return Picture(path, kind, deep=kind == "PNG" and head[24:25] == b"\x10")


def upright(pixels: np.ndarray, orientation: object) -> np.ndarray:
    """Apply the orientation tag of EXIF and TIFF."""
    if orientation in (5, 6, 7, 8):
        pixels = pixels.swapaxes(0, 1)
    if orientation in (2, 3, 6, 7):
        pixels = pixels[:, ::-1]
    if orientation in (3, 4, 7, 8):
        pixels = pixels[::-1]
    return np.ascontiguousarray(pixels)


class Picture(Video):
    """A still is decoded at once, which spares reading its header twice."""

    def __init__(self, path: Path, kind: str, *, deep: bool) -> None:
        self._path, self._kind, self._deep_png = path, kind, deep
        with self._open() as image:
            check_frame_size(image.height, image.width, str(path))
            self._count = getattr(image, "n_frames", 1)
            bits = 16 if deep or image.mode.startswith("I") else 8
            self._loaded = self._load(image, 0) if self._count == 1 else None
        super().__init__(bits=bits, still=self._count == 1)

    def frames(self, *, grey: bool = False) -> Iterator[Frame]:
        if self._loaded is not None:
            yield Frame(self._shown(*self._loaded, grey), None)
            return
        with self._open() as image:
            seconds = 0.0
            for number in range(self._count):
                yield Frame(self._shown(*self._load(image, number), grey), seconds)
                seconds += image.info.get("duration", 0) / 1000

    def _load(self, image: "Image", number: int) -> tuple["Image | np.ndarray", object]:
        """A decoded picture and its orientation."""
        with warnings.catch_warnings(action="ignore"):
            image.seek(number)
            image.load()  # Refuses a cut file.
            orientation = image.getexif().get(ORIENTATION_TAG)
        if self._deep_png and self._count == 1:  # Pillow would reduce its colours to 8 bits.
            from imagecodecs import png_decode

            return opaque(png_decode(self._path.read_bytes())), orientation
        return image, orientation

    def _shown(self, image: "Image | np.ndarray", orientation: object, grey: bool) -> np.ndarray:
        pixels = image.copy() if isinstance(image, np.ndarray) else self._pixels(image, grey)
        return upright(luma(pixels) if grey else pixels, orientation)

    def _pixels(self, image: "Image", grey: bool) -> np.ndarray:
        if image.mode.startswith("I"):
            return np.array(image).astype(np.uint16)
        mode = "L" if grey or image.mode in ("1", "L", "LA") else "RGB"
        if image.has_transparency_data:
            mode = "LA" if image.mode in ("1", "L", "LA") else "RGBA"
        pixels = opaque(np.array(image if image.mode == mode else image.convert(mode)))
        return pixels * np.uint16(257) if self._deep_png else pixels

    @contextmanager
    def _open(self) -> Iterator["Image"]:
        """`Image.open` would warn by a size limit of its own, and count a JPEG's previews."""
        from PIL.Image import DecompressionBombError

        name = _PLUGINS[self._kind]
        plugin = getattr(importlib.import_module(f"PIL.{name}ImagePlugin"), f"{name}ImageFile")
        with self._path.open("rb") as file:
            try:
                with warnings.catch_warnings(action="ignore"):
                    image = plugin(file)
                yield image
            except DecompressionBombError as error:  # WebP's decoder is guarded before it is made.
                raise InputError(
                    f"{self._path} is over the limit of {MAX_PIXELS:,} pixels a frame. "
                    "Crop it or export it smaller."
                ) from error
            except InputError:
                raise
            except _DAMAGE as error:
                raise InputError(
                    f"{self._path} is incomplete or damaged. Copy or export it again."
                ) from error
