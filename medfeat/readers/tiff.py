"""TIFF pictures and stacks, a page at a time."""

import logging
import math
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np
import tifffile
from tifffile import PHOTOMETRIC

from medfeat.data.pixels import Levels, luma, opaque
from medfeat.data.video import MAX_PIXELS, Frame, Video, check_frame_size
from medfeat.errors import InputError
from medfeat.readers.pictures import ORIENTATION_TAG, upright
from medfeat.readers.rates import frame_rate

# What tifffile would print about a damaged file is raised here instead.
logging.getLogger("tifffile").addHandler(logging.NullHandler())

ALPHA = (tifffile.EXTRASAMPLE.ASSOCALPHA, tifffile.EXTRASAMPLE.UNASSALPHA)
_MOST_SAMPLES = 8
SPLIT = "Export one channel, with time as its only further axis."


class TiffVideo(Video):
    """Pages are frames, unless the file's metadata says that they are something else."""

    def __init__(self, path: Path) -> None:
        self._path = path
        with self._open() as tiff:
            first = tiff.pages.first
            check_frame_size(first.imagelength, first.imagewidth, str(path))
            self._check_complete(tiff)
            still = self._is_still(tiff)
            self.levels = Levels.of(first.dtype, self._stored(tiff), str(path))
            bits = self.levels.bits
            if first.photometric == PHOTOMETRIC.PALETTE:
                bits = 8
            elif first.dtype.kind == "u" and first.bitspersample in range(9, 16):
                bits = first.bitspersample
            elif first.dtype.kind == "u" and first.bitspersample in (2, 4):
                self.levels = Levels(8, 255 / (2**first.bitspersample - 1))
            imagej = tiff.imagej_metadata or {}
            in_seconds = str(imagej.get("tunit", "sec")).startswith("s")
            fps = frame_rate(in_seconds, imagej.get("finterval")) or frame_rate(imagej.get("fps"))
            super().__init__(fps=fps, bits=bits, still=still)
            # A still is decoded at once and handed over, which spares parsing the file twice.
            self._loaded = list(self._pictures(tiff)) if self.still else []
        self.fills_range |= self.levels.fills_range
        if self.levels.note:
            self.note(self.levels.note)

    def frames(self, *, grey: bool = False) -> Iterator[Frame]:
        if self._loaded:
            pixels = self._loaded.pop()
            yield Frame(luma(pixels) if grey else pixels, None)
            return
        with self._open() as tiff:
            for number, pixels in enumerate(self._pictures(tiff)):
                seconds = number / self.fps if self.fps else None
                yield Frame(luma(pixels) if grey else pixels, seconds)

    def _pictures(self, tiff: Any) -> Iterator[np.ndarray]:
        first = tiff.pages.first
        for stored in self._stored(tiff):
            yield upright(self._shown(stored, first), first.tags.valueof(ORIENTATION_TAG))

    def _stored(self, tiff: Any) -> Iterator[np.ndarray]:
        first, series = tiff.pages.first, tiff.series[0]
        if series.is_truncated:  # ImageJ's large stacks: one page, then bare frames.
            for start in range(series.dataoffset, series.dataoffset + series.nbytes, first.nbytes):
                tiff.filehandle.seek(start)
                values = tiff.filehandle.read_array(tiff.byteorder + first.dtype.char, first.size)
                yield values.reshape(first.shape)
            return
        for number, page in enumerate(_full_pages(tiff)):
            if _layout(page) != _layout(first):
                raise InputError(
                    f"{self._path}: page {number + 1} differs in size or type from the first. "
                    "Export each part as a file of its own."
                )
            self._check_pieces(page, tiff.filehandle.size)
            yield page.asarray(maxworkers=1)

    def _shown(self, stored: np.ndarray, page: Any) -> np.ndarray:
        if page.axes == "SYX":
            stored = np.moveaxis(stored, 0, -1)
        if page.photometric == PHOTOMETRIC.PALETTE:
            colours = page.colormap.T  # 16 bits by the standard; some programs write 8.
            return (
                (colours >> 8 if colours.max() > 255 else colours).astype(np.uint8).take(stored, 0)
            )
        if page.extrasamples and page.extrasamples != (tifffile.EXTRASAMPLE.UNASSALPHA,):
            stored = stored[..., : -len(page.extrasamples)]  # Padding, or alpha already applied.
        pixels = self.levels.apply(stored)
        if page.photometric == PHOTOMETRIC.MINISWHITE:
            pixels = 2**self.bits - 1 - pixels
        return opaque(pixels)

    def _is_still(self, tiff: Any) -> bool:
        """Refuses a file whose frames are unclear."""
        first, series = tiff.pages.first, tiff.series[0]
        decoded_as_rgb = first.photometric == PHOTOMETRIC.YCBCR and first.compression in (6, 7)
        if first.photometric > PHOTOMETRIC.PALETTE and not decoded_as_rgb:
            raise InputError(f"{self._path} is neither grey nor RGB. Export it as one of them.")
        has_alpha = len(first.extrasamples) == 1 and first.extrasamples[0] in ALPHA
        if first.photometric < PHOTOMETRIC.RGB and first.samplesperpixel > 1 + has_alpha:
            raise InputError(
                f"{self._path} has {first.samplesperpixel} values a pixel, which may be colours, "
                f"channels or frames. {SPLIT}"
            )
        sizes = zip(series.axes, series.shape, strict=True)
        further = {axis: size for axis, size in sizes if size > 1 and axis not in "YXS"}
        unclear = series.size > first.size * max(further.values(), default=1)
        if unclear or "C" in further or first.imagedepth > 1:
            raise InputError(
                f"{self._path} has the axes {series.axes} {series.shape}, so it is unclear which "
                f"are the frames. {SPLIT}"
            )
        if tiff.is_ome and (len(tiff.series) > 1 or series.is_multifile):
            raise InputError(
                f"{self._path} is part of a set of several images. Export each as one file."
            )
        if series.is_truncated:
            return not further
        return len(list(islice(_full_pages(tiff), 2))) == 1

    def _check_pieces(self, page: Any, file_size: int) -> None:
        """tifffile takes whatever memory a strip or tile claims, and makes up absent ones."""
        if page.samplesperpixel > _MOST_SAMPLES or math.prod(page.chunks[:2]) > 2 * MAX_PIXELS:
            raise self._damaged()
        if len(page.dataoffsets) < math.prod(page.chunked) or _end(page) > file_size:
            raise self._damaged()

    def _check_complete(self, tiff: Any) -> None:
        """tifffile reads a cut stack as a shorter one."""
        file, pages = tiff.filehandle, len(tiff.pages)
        end = _end(tiff.pages[pages - 1])
        file.seek(tiff.pages.next_page_offset)
        next_page = file.read(tiff.tiff.offsetsize)
        series = tiff.series[0]
        listed = (tiff.imagej_metadata or {}).get("images", 1)
        if series.is_truncated:
            end = series.dataoffset + series.nbytes
        elif listed > pages:
            raise self._damaged()
        if next_page != bytes(tiff.tiff.offsetsize) or end > file.size:
            raise self._damaged()

    @contextmanager
    def _open(self) -> Iterator[Any]:
        with self._path.open("rb") as file:
            try:
                with tifffile.TiffFile(file, _multifile=False) as tiff:
                    yield tiff
            except InputError:
                raise
            except Exception as error:  # A damaged header trips tifffile in many ways.
                raise self._damaged() from error

    def _damaged(self) -> InputError:
        return InputError(f"{self._path} is incomplete or damaged. Copy or export it again.")


def _full_pages(tiff: Any) -> Iterator[Any]:
    """The pages that are neither previews nor masks."""
    for number in range(len(tiff.pages)):
        page = tiff.pages.get(number, cache=False)
        if number == 0 or not (page.is_reduced or page.is_mask):
            yield page


def _end(page: Any) -> int:
    return max(map(sum, zip(page.dataoffsets, page.databytecounts, strict=True)))


def _layout(page: Any) -> tuple[object, ...]:
    return page.shape, page.dtype, page.photometric
