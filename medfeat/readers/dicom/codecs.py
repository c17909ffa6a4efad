"""Decoding one compressed frame, with imagecodecs."""

import math
import re
import zlib
from typing import Any

import imagecodecs
import numpy as np

from medfeat.errors import InputError
from medfeat.readers.dicom.header import Header, damaged

_ROOT = "1.2.840.10008.1.2."
_CODECS = {
    _ROOT + ending: codec
    for codec, endings in {
        "jpeg": ("4.50", "4.51", "4.53", "4.55"),
        "lossless jpeg": ("4.57", "4.70"),
        "jpegls": ("4.80", "4.81"),
        "jpeg2k": ("4.90", "4.91", "4.92", "4.93", "4.201", "4.202", "4.203"),
        "jpegxl": ("4.110", "4.111", "4.112"),
        "rle": ("5",),
        "deflate": ("8.1",),
        "none": ("1.98",),
    }.items()
    for ending in endings
}
_LOSSY = {_ROOT + end for end in ("4.50", "4.51", "4.53", "4.55", "4.81", "4.111")}
_MAYBE_LOSSY = {_ROOT + end for end in ("4.91", "4.93", "4.203", "4.112")}
_MARKED = ("jpeg", "lossless jpeg", "jpegls", "jpeg2k")
_FRAME_MARKERS = {*range(0xC0, 0xD0), 0xF7} - {0xC4, 0xC8, 0xCC}
_END_MARKER = b"\xff\xd9"
_SEGMENT = re.compile(rb"\xff([\xc0-\xcf\xda-\xfe])")
# A stream with one of these markers is YCbCr, whatever the DICOM header says.
_SAYS_YBR = re.compile(rb"\xff\xe0..JFIF\0|\xff\xee\0\x0eAdobe.{6}\x01", re.DOTALL)


def is_movie(header: Header) -> bool:
    """Whether the pixels are an MPEG-2, H.264 or H.265 stream."""
    return header.syntax.removesuffix(".1") in {f"{_ROOT}4.{n}" for n in range(100, 109)}


def is_lossy(header: Header) -> bool:
    flag = header.tags.code("LossyImageCompression")
    return (
        flag == "01" or header.syntax in _LOSSY or (header.syntax in _MAYBE_LOSSY and flag != "00")
    )


def check_supported(header: Header) -> None:
    if header.encapsulated and header.syntax not in _CODECS:
        raise InputError(
            f"{header.file} is compressed as {header.syntax_name}, which medfeat cannot decode. "
            "Export it uncompressed, or convert it with 'gdcmconv --raw' (package python-gdcm)."
        )


def gives_rgb(header: Header) -> bool:
    """Whether the decoder itself turns YBR into RGB."""
    return header.encapsulated and _CODECS.get(header.syntax) in ("jpeg", "jpegxl")


def is_planar(header: Header) -> bool:
    """Whether bytes hold one colour after another."""
    return header.syntax == _ROOT + "5" or header.tags.integer("PlanarConfiguration") == 1


def decode(header: Header, frame: bytes, stored_bytes: int) -> np.ndarray | bytes:
    """An array from an image codec, or the bytes that an uncompressed frame would hold."""
    codec = _CODECS[header.syntax]
    # Some JPEG decoders invent the rest of a cut stream without complaint.
    if codec in _MARKED and _END_MARKER not in frame[-16:]:
        frame = frame.rstrip(b"\0")
        if not frame.endswith(_END_MARKER):
            raise damaged(header.file)
    # A decoder takes the memory that the stream asks for, whatever the header says.
    if codec in _MARKED and _stated_shape(codec, frame) != header.shape:
        raise damaged(header.file)
    try:
        return _decode(codec, header, frame, stored_bytes)
    except (RuntimeError, ValueError, IndexError, zlib.error):
        raise InputError(
            f"{header.file} is damaged: its pixels cannot be decoded as {header.syntax_name}. "
            "Copy it again, or export it uncompressed."
        ) from None


def _stated_shape(codec: str, frame: bytes) -> tuple[int, int] | None:
    """Rows and columns, from the SIZ segment of JPEG 2000 or the SOF segment of the others."""
    if codec == "jpeg2k":
        at = frame.find(b"\xff\x4f\xff\x51") + 8
        right, bottom, left, top = (int.from_bytes(frame[n : n + 4]) for n in range(at, at + 16, 4))
        return bottom - top, right - left
    at = 2
    while found := _SEGMENT.search(frame, at):
        at = found.end()
        if found[1][0] in _FRAME_MARKERS:
            return int.from_bytes(frame[at + 3 : at + 5]), int.from_bytes(frame[at + 5 : at + 7])
        at += int.from_bytes(frame[at : at + 2])
    return None


def _decode(codec: str, header: Header, frame: bytes, stored_bytes: int) -> np.ndarray | bytes:
    colour = header.tags.integer("SamplesPerPixel") == 3
    match codec:
        case "jpeg" if colour:
            rgb = header.tags.code("PhotometricInterpretation") == "RGB"
            space = "RGB" if rgb and not _SAYS_YBR.search(frame[:128]) else None
            return imagecodecs.jpeg8_decode(frame, colorspace=space, outcolorspace="RGB")
        case "lossless jpeg" if colour:
            return imagecodecs.jpeg8_decode(frame, colorspace="RGB", outcolorspace="RGB")
        case "jpeg" | "lossless jpeg":
            return imagecodecs.jpeg8_decode(frame)
        case "jpegls":
            return imagecodecs.jpegls_decode(frame)
        case "jpeg2k":
            return imagecodecs.jpeg2k_decode(frame, numthreads=1)
        case "jpegxl":
            room: Any = bytearray(max(stored_bytes, math.prod(header.shape)))  # It takes no more.
            return imagecodecs.jpegxl_decode(frame, numthreads=1, out=room)
        case "rle":
            count, *starts = np.frombuffer(frame, "<u4", 16).tolist()
            if (np.diff([*starts[:count], len(frame)]) <= 0).any():
                raise ValueError("The decoder would crash on a segment outside the frame")
            size = max(1, (header.tags.integer("BitsAllocated") or 8) // 8)
            return bytes(imagecodecs.dicomrle_decode(frame, f"<u{size}"))
        case "deflate":
            return zlib.decompressobj(-zlib.MAX_WBITS).decompress(frame, stored_bytes)
    return frame
