"""Cine loops, stills and MPEG streams that are stored as DICOM."""

import bisect
import io
import itertools
import warnings
from collections.abc import Iterator
from typing import Any, BinaryIO

import numpy as np
import pydicom
from pydicom.pixels import apply_color_lut, convert_color_space

from medfeat.data.pixels import Levels, luma
from medfeat.data.video import Frame, Video
from medfeat.errors import InputError
from medfeat.readers.dicom import codecs
from medfeat.readers.dicom.header import Header, damaged
from medfeat.readers.dicom.pixels import Layout, check_whole, fragments, stored_frames
from medfeat.readers.rates import frame_rate

_GREY = ("MONOCHROME1", "MONOCHROME2", "PALETTE COLOR")
_COLOUR = ("RGB", "YBR_FULL", "YBR_FULL_422", "YBR_ICT", "YBR_RCT")


def open_video(header: Header) -> Video:
    check_whole(header)
    if not codecs.is_movie(header):
        return DicomVideo(header)
    from medfeat.readers.container import ContainerVideo

    with header.open() as stream:
        stream.seek(header.pixel_offset or 0)
        spans = fragments(header, stream)

    def opened() -> BinaryIO:
        return io.BufferedReader(_Joined(header, spans))

    return ContainerVideo(opened, str(header.file))


class DicomVideo(Video):
    def __init__(self, header: Header) -> None:
        self._header, layout = header, Layout.of(header)
        self._colours = header.tags.code("PhotometricInterpretation")
        if self._colours not in (_COLOUR if layout.samples == 3 else _GREY):
            raise InputError(
                f"{header.file} stores its colours in a way that medfeat does not know. "
                "Export it as RGB or as a video file."
            )
        self._palette = _palette(header, layout) if self._colours == "PALETTE COLOR" else None
        self._levels = None
        if self._palette is not None:
            bits = 8
        elif layout.signed or layout.allocated > 16:
            every = (frame.decode() for frame in stored_frames(header))
            self._levels = Levels.of(layout.dtype, every, str(header.file))
            bits = self._levels.bits
        else:
            bits = layout.stored
        self._seconds = _times(header)
        span = self._seconds[-1] if self._seconds is not None else 0
        fps = float((header.frames - 1) / span) if span else None
        super().__init__(fps=fps, bits=bits, still=header.frames == 1)
        self.fills_range = bits < 16
        if self._levels and self._levels.note:
            self.note(self._levels.note)
        if codecs.is_lossy(header):
            self.note("The images went through lossy compression, which alters texture.")

    def frames(self, *, grey: bool = False) -> Iterator[Frame]:
        for frame in stored_frames(self._header):
            pixels = self._shown(frame.decode())
            seconds = None if self._seconds is None else float(self._seconds[frame.number])
            yield Frame(
                np.require(luma(pixels) if grey else pixels, requirements=("C", "W")), seconds
            )

    def _shown(self, stored: np.ndarray) -> np.ndarray:
        if self._palette is not None:
            return self._palette.take(stored, axis=0, mode="clip")
        pixels = self._levels.apply(stored) if self._levels else stored
        if self._colours.startswith("YBR_FULL") and not codecs.gives_rgb(self._header):
            pixels = convert_color_space(pixels, "YBR_FULL", "RGB")
        pixels = pixels.astype(np.uint8 if self.bits <= 8 else np.uint16, copy=False)
        return (1 << self.bits) - 1 - pixels if self._colours == "MONOCHROME1" else pixels


def _times(header: Header) -> np.ndarray | None:
    tags, count = header.tags, header.frames
    steps = np.array(tags.numbers("FrameTimeVector"))
    if len(steps) == count and all(frame_rate(1000, step) for step in steps[1:].tolist()):
        return (np.cumsum(steps) - steps[0]) / 1000
    if frame_rate(1000, milliseconds := tags.number("FrameTime") or 0):
        return np.arange(count) * milliseconds / 1000
    rate = tags.number("CineRate") or tags.number("RecommendedDisplayFrameRate") or 0
    return np.arange(count) / rate if frame_rate(rate) else None


def _palette(header: Header, layout: Layout) -> np.ndarray:
    """(values, 3): the colour of each stored value."""
    values = np.arange(1 << min(layout.stored, 16), dtype=np.uint16)
    try:
        with header.file.open() as stream, warnings.catch_warnings(action="ignore"):
            source: Any = stream
            dataset = pydicom.dcmread(source, stop_before_pixels=True, force=True)
            dataset.file_meta.setdefault("TransferSyntaxUID", header.syntax)
            table = apply_color_lut(values[None], dataset)[0, :, :3]
    except Exception:  # A damaged table trips pydicom in many ways.
        raise damaged(header.file) from None
    # Many devices put 8-bit colours into 16-bit entries.
    return (table if table.max() < 256 else table >> 8).astype(np.uint8)


class _Joined(io.RawIOBase):
    """The fragments of a file's pixel data as one file."""

    def __init__(self, header: Header, spans: list[tuple[int, int]]) -> None:
        self._stream, self._spans, self._position = header.file.open(), spans, 0
        self._starts = [0, *itertools.accumulate(length for _, length in spans)]

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = 0) -> int:
        self._position = max(0, offset + (0, self._position, self._starts[-1])[whence])
        return self._position

    def readinto(self, buffer: Any) -> int:
        number = bisect.bisect_right(self._starts, self._position) - 1
        if number >= len(self._spans):
            return 0
        (offset, length), within = self._spans[number], self._position - self._starts[number]
        self._stream.seek(offset + within)
        content = self._stream.read(min(len(buffer), length - within))
        buffer[: len(content)] = content
        self._position += len(content)
        return len(content)

    def close(self) -> None:
        self._stream.close()
        super().close()
