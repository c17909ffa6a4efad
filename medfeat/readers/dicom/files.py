"""The files of an export, on disk or in a zip, and which of them are DICOM.

This module is light: it judges every input, before pydicom is imported.
"""

import io
import os
import struct
import zipfile
import zlib
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import IO, Any

from medfeat.errors import InputError

MAX_ZIP_BYTES = 64 * 2**30
MAX_ZIP_RATIO = 100
"""How many times its own size a zip may expand to, once that is more than `SMALL_ZIP_BYTES`."""
SMALL_ZIP_BYTES = 2**30

ZIP_DAMAGE = (zipfile.BadZipFile, zlib.error, EOFError, NotImplementedError)
PREAMBLE = 132
_HELD_BYTES = 2**24
_PICTURES = (".png", ".jpg", ".jpeg", ".bmp", ".tif", ".tiff")


@dataclass(frozen=True, slots=True)
class File:
    name: str
    """The path; for a member of a zip, the zip's path followed by the member's."""
    archive: zipfile.ZipFile | None = field(default=None, compare=False)
    member: zipfile.ZipInfo | None = field(default=None, compare=False)
    fault: str = field(default="", compare=False)
    """Why it cannot be read, where that is not damage."""

    def open(self) -> IO[bytes]:
        if self.archive and self.member:
            return self.archive.open(self.member)
        return open(self.name, "rb")  # noqa: PTH123 (no Path is made, for speed)

    def open_checked(self) -> IO[bytes]:
        """zipfile compares a member's checksum only if it is read to its end without a seek."""
        if not self.member:
            return self.open()
        with self.open() as stream:
            if self.member.file_size <= _HELD_BYTES:
                return io.BytesIO(stream.read(_HELD_BYTES))
            while stream.read(_HELD_BYTES):
                pass
        return self.open()

    def size(self, stream: IO[bytes]) -> int:
        return self.member.file_size if self.member else os.fstat(stream.fileno()).st_size

    @property
    def folder(self) -> str:
        return self.name.rpartition(os.sep)[0]

    def __str__(self) -> str:
        return self.name


def is_dicom(head: bytes) -> bool:
    """Whether a file's first bytes are DICOM, with a preamble or without."""
    if head[128:PREAMBLE] == b"DICM" or head[:6] == b"DICM\x02\x00":
        return True
    if len(head) < 12:
        return False
    for order in "<>":
        group, element, length = struct.unpack_from(f"{order}HHI", head)
        if head[4:6] in (b"UL", b"CS", b"UI", b"DA", b"TM", b"OB"):
            (length,) = struct.unpack_from(f"{order}H", head, 6)
        if group in (2, 8) and element <= 0x20 and length <= 128:
            following = head[8 + length : 10 + length]
            if head[4:6] == b"OB" or following in (struct.pack(f"{order}H", group), b""):
                return True
    return False


def is_zip(head: bytes) -> bool:
    return head.startswith(b"PK\x03\x04") and not is_dicom(head)


def holds_dicom(path: Path) -> bool:
    """Whether there is DICOM anywhere in a folder or a zip."""
    for file in walk(path) if path.is_dir() else members(path):
        if not file.name.lower().endswith(_PICTURES):
            try:
                with file.open() as stream:
                    if is_dicom(stream.read(256)):
                        return True
            except (OSError, *ZIP_DAMAGE):
                continue
    return False


def walk(
    folder: Path, changed: dict[str, int] | None = None, closed: list[str] | None = None
) -> Iterator[File]:
    """The files below a folder, less hidden ones. Links are followed, each folder once.

    `changed` receives each folder's time of change, and `closed` those that cannot be listed.
    """
    seen, waiting = set(), [str(folder)]
    while waiting:
        current = waiting.pop()
        below = []
        try:
            status = Path(current).stat()
            if (identity := (status.st_dev, status.st_ino or current)) in seen:
                continue
            seen.add(identity)
            if changed is not None:
                changed[current] = status.st_mtime_ns
            with os.scandir(current) as entries:
                for entry in entries:
                    if _is_hidden(entry.name):
                        continue
                    if entry.is_dir():
                        below.append(entry.path)
                    elif entry.is_file() or not Path(entry.path).exists():
                        yield File(entry.path)
        except OSError:
            if current == str(folder):
                raise
            if closed is not None:
                closed.append(current)
        waiting += sorted(below, reverse=True)


def members(path: Path) -> list[File]:
    """The files in a zip, which are read in memory and never written out."""
    try:
        archive = zipfile.ZipFile(_Reopening(path))
    except (*ZIP_DAMAGE, ValueError):
        raise InputError(f"{path} is an incomplete or damaged zip. Copy it again.") from None
    listed = [member for member in archive.infolist() if not member.is_dir()]
    expanded = sum(member.file_size for member in listed)
    limit = min(MAX_ZIP_BYTES, max(SMALL_ZIP_BYTES, MAX_ZIP_RATIO * path.stat().st_size))
    if expanded > limit:
        raise InputError(
            f"{path} expands to {expanded / 2**30:,.1f} GiB; the limit for a zip of its size is "
            f"{limit / 2**30:,.1f} GiB. If you trust it, unpack it and give the folder."
        )
    if any(m.flag_bits & 1 or m.compress_type not in (0, zipfile.ZIP_DEFLATED) for m in listed):
        raise InputError(
            f"{path} is encrypted or packed by an unusual method. Unpack it and give the folder."
        )
    named = ((member.filename.replace("\\", "/").split("/"), member) for member in listed)
    return [
        File(f"{path}{os.sep}{os.sep.join(parts)}", archive, member)  # noqa: PTH118
        for parts, member in named
        if not _is_hidden(parts[-1]) and "__MACOSX" not in parts
    ]


def _is_hidden(name: str) -> bool:
    return name.startswith(".") or name == "__MACOSX"


class _Reopening(io.RawIOBase):
    """A file that is open only during a read, so that a listed zip can be kept between reads."""

    def __init__(self, path: Path) -> None:
        self._path, self._size, self._position = path.absolute(), path.stat().st_size, 0

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = 0) -> int:
        position = offset + (0, self._position, self._size)[whence]
        if position < 0:
            raise OSError("The file is too short")
        self._position = position
        return position

    def read(self, size: Any = -1) -> bytes:
        with self._path.open("rb") as file:
            file.seek(self._position)
            content = file.read(size)
        self._position += len(content)
        return content
