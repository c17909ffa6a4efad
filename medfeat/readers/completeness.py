"""Telling from a container's own lengths whether its file was cut. FFmpeg just stops early."""

import io
import re
from collections.abc import Callable
from typing import BinaryIO


def is_cut(file: BinaryIO, demuxer: str) -> bool:
    """Raw streams state no lengths: only their decoder can tell."""
    check = _CHECKS.get(demuxer)
    return check is not None and check(file, file.seek(0, io.SEEK_END))


def _read(file: BinaryIO, start: int, count: int) -> bytes:
    file.seek(max(start, 0))
    return file.read(count)


def _boxes(file: BinaryIO, size: int) -> bool:
    at, kind = 0, b""
    while at < size:
        head = _read(file, at, 16)
        if len(head) < 8:
            return any(head[:4]) and kind == b"mdat"
        length, kind = int.from_bytes(head[:4]), head[4:8]
        if length == 1:
            length = int.from_bytes(head[8:])
        if length < 8:  # Padding, or a box that runs to the end of the file.
            return False
        at += length
    # Some devices append bytes of their own, which only look like an overlong box.
    return kind == b"moof" or (at > size and kind in (b"mdat", b"moov"))


def _riff(file: BinaryIO, size: int) -> bool:
    at = 0
    while (head := _read(file, at, 8)).startswith(b"RIFF"):
        length = int.from_bytes(head[4:], "little")
        if length == 0 or at + 8 + length > size:  # Zero: the recorder never finished.
            return True
        at += 8 + length + length % 2
    return False


def _ebml(file: BinaryIO, size: int) -> bool:
    at = 0
    while at < size:
        head = _read(file, at, 12)
        name_bytes = 9 - head[0].bit_length()
        if name_bytes > 4:
            return False
        if len(head) <= name_bytes:
            return True
        length_bytes = 9 - head[name_bytes].bit_length()
        unknown = (1 << 7 * length_bytes) - 1
        length = int.from_bytes(head[name_bytes : name_bytes + length_bytes]) & unknown
        # A live recording's segment and clusters have no length: step into them.
        at += name_bytes + length_bytes + (0 if length == unknown else length)
        if head.startswith(b"\x18\x53\x80\x67") and length != unknown:
            break
    return at > size


def _asf(file: BinaryIO, size: int) -> bool:
    header = int.from_bytes(_read(file, 16, 8), "little")
    return header >= size or header + int.from_bytes(_read(file, header + 16, 8), "little") > size


def _gif(file: BinaryIO, size: int) -> bool:
    def past_palette(at: int, flags: bytes) -> int:
        return at + (6 << (flags[0] & 7) if flags and flags[0] & 0x80 else 0)

    at = past_palette(13, _read(file, 10, 1))
    while (block := _read(file, at, 10))[:1] in (b"!", b","):
        at = at + 2 if block[:1] == b"!" else past_palette(at + 11, block[9:])
        while (length := _read(file, at, 1)) not in (b"", b"\0"):
            at += length[0] + 1
        at += 1
    return not block.startswith(b";")


def _program_stream(file: BinaryIO, size: int) -> bool:
    tail = _read(file, size - (1 << 17), 1 << 17)
    at = max(tail.find(b"\0\0\1\xba"), 0)
    packet = re.compile(rb"\x00\x00\x01[\xbb-\xff](..)", re.DOTALL)
    while found := packet.search(tail, at):
        at = found.end() + int.from_bytes(found[1])
    return at > len(tail)


def _transport_stream(file: BinaryIO, size: int) -> bool:
    head = _read(file, 0, 400)
    return size % (188 if head[0:377:188] == b"GGG" else 192) > 1  # DICOM may add a byte.


_CHECKS: dict[str, Callable[[BinaryIO, int], bool]] = {
    "mov": _boxes,
    "avi": _riff,
    "matroska": _ebml,
    "asf": _asf,
    "gif": _gif,
    "mpeg": _program_stream,
    "mpegts": _transport_stream,
}
