"""One DICOM file's header, and where its pixels are."""

import io
import warnings
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from typing import IO

from medfeat.errors import InputError
from medfeat.readers.dicom.dictionary import TAGS
from medfeat.readers.dicom.elements import (
    PARSING_FAULTS,
    UNDEFINED_LENGTH,
    ShortError,
    has_vr,
    read_elements,
)
from medfeat.readers.dicom.files import PREAMBLE, ZIP_DAMAGE, File, is_dicom
from medfeat.readers.dicom.tags import NO_TAGS, DamagedSequenceError, Tags

MAX_HEADER_BYTES = 2**29
MAX_INFLATED_BYTES = 2**31
_FIRST_READ = 2**14

_IMPLICIT, _EXPLICIT, _BIG_ENDIAN = (
    "1.2.840.10008.1.2",
    "1.2.840.10008.1.2.1",
    "1.2.840.10008.1.2.2",
)
_DEFLATED = "1.2.840.10008.1.2.1.99"

_PIXEL_DATA, _AFTER_META = TAGS["PixelData"], 3 << 16
_LONG = frozenset(
    TAGS[keyword]
    for keyword in (
        "DirectoryRecordSequence",
        "ROIContourSequence",
        "PerFrameFunctionalGroupsSequence",
    )
)


@dataclass(slots=True, eq=False)
class Header:
    file: File
    tags: Tags = NO_TAGS
    sop_class: str = ""
    syntax: str = ""
    implementation: str = ""
    pixel_offset: int | None = None
    pixel_length: int = 0
    in_words: bool = False
    """The pixels have the value representation OW."""
    deflated_from: int | None = None
    skipped: bool = False
    """Reading stopped at a long sequence; `in_full` goes on."""
    cut: bool = False
    checked: bool = False
    """Its checksum in a zip was right."""

    @property
    def uid(self) -> str:
        return self.tags.code("SOPInstanceUID")

    @property
    def series_uid(self) -> str:
        return self.tags.code("SeriesInstanceUID")

    @property
    def frames(self) -> int:
        return max(1, int(self.tags.number("NumberOfFrames") or 1))

    @property
    def shape(self) -> tuple[int, int]:
        return self.tags.integer("Rows") or 0, self.tags.integer("Columns") or 0

    @property
    def encapsulated(self) -> bool:
        return self.pixel_length == UNDEFINED_LENGTH

    @property
    def syntax_name(self) -> str:
        from pydicom.uid import UID

        with warnings.catch_warnings(action="ignore"):
            name = UID(self.syntax).name
        return self.syntax if name == self.syntax else f"{name} ({self.syntax})"

    def text(self, keyword: str, within: Tags | None = None) -> str:
        tags = self.tags if within is None else within
        return tags.text(keyword, self.tags.code("SpecificCharacterSet"))

    def in_full(self) -> "Header":
        if not self.skipped:
            return self
        return read_header(self.file, in_full=True) or Header(self.file, cut=True)

    @contextmanager
    def open(self) -> Iterator[IO[bytes]]:
        """The content, in which `pixel_offset` counts."""
        opening = self.file.open if self.checked else self.file.open_checked
        with refusing_damage(self.file), opening() as stream:
            self.checked = True
            if self.deflated_from is None:
                yield stream
            else:
                end = (self.pixel_offset or 0) + self.pixel_length
                yield io.BytesIO(_inflate(stream, self.deflated_from, end))


def damaged(file: File) -> InputError:
    return InputError(f"{file} {file.fault or 'is cut short or damaged. Copy or export it again'}.")


@contextmanager
def refusing_damage(file: File) -> Iterator[None]:
    try:
        yield
    except (*ZIP_DAMAGE, DamagedSequenceError):
        raise damaged(file) from None


def read_header(file: File, in_full: bool = False) -> Header | None:
    """None if the file is not DICOM. A damaged file gives what could be read, marked as `cut`."""
    header = Header(file)
    try:
        with file.open() as stream:
            content = stream.read(_FIRST_READ)
            if not is_dicom(content):
                return None
            start = _read_meta(header, content)
            size = file.size(stream)
            if not header.cut:
                _read_dataset(header, stream, content, start, size, in_full)
    except ZIP_DAMAGE:
        header.cut = True
        return header
    header.sop_class = header.tags.code("SOPClassUID") or header.sop_class
    if header.pixel_offset:
        end = header.pixel_offset + header.pixel_length
        if header.deflated_from is None:
            header.cut |= end > size and not header.encapsulated
        elif end > MAX_INFLATED_BYTES:
            limit = f"the limit for deflated DICOM is {MAX_INFLATED_BYTES >> 30} GiB"
            _refuse(header, f"expands to {end / 2**30:.1f} GiB; {limit}. Export it uncompressed")
    return header


def _refuse(header: Header, fault: str) -> None:
    header.cut, header.file = True, replace(header.file, fault=fault)


def _read_meta(header: Header, content: bytes) -> int:
    """Read the file meta group, if there is one, and say where the data set starts."""
    start = PREAMBLE if content[128:PREAMBLE] == b"DICM" else 4 * content.startswith(b"DICM")
    meta = Tags({}, not has_vr(content, start), True)
    try:
        start, _ = read_elements(content, start, meta.implicit, True, meta.values, (), _AFTER_META)
    except PARSING_FAULTS:
        header.cut = True
    header.sop_class = meta.code("MediaStorageSOPClassUID")
    header.syntax = meta.code("TransferSyntaxUID")
    header.implementation = meta.code("ImplementationClassUID")
    return start


def _read_dataset(
    header: Header, stream: IO[bytes], content: bytes, start: int, size: int, in_full: bool
) -> None:
    """Parse ever longer beginnings of the file, until one holds the whole header."""
    if header.syntax == _DEFLATED:
        header.deflated_from, start = start, 0
    wanted = _FIRST_READ
    while True:
        if header.deflated_from is None:
            content += stream.read(min(wanted, size) - len(content))
        else:
            content = _inflate(stream, header.deflated_from, wanted)
        needed = _parse(header, content, start, in_full)
        if not needed or len(content) < wanted or (header.deflated_from is None and needed > size):
            return
        if needed > MAX_HEADER_BYTES:
            limit = f"the limit of {MAX_HEADER_BYTES >> 20} MiB"
            _refuse(header, f"has a header over {limit}. Export it in parts")
            return
        wanted = min(max(8 * wanted, needed + _FIRST_READ), MAX_HEADER_BYTES)


def _parse(header: Header, content: bytes, start: int, in_full: bool) -> int:
    """Fill in the header from the bytes at hand. Gives how many it needs at least; 0 if done."""
    implicit = not has_vr(content, start)
    little = implicit or (header.syntax != _BIG_ENDIAN and content[start : start + 2] != b"\0\x08")
    header.syntax = header.syntax or (_IMPLICIT if implicit else _EXPLICIT)
    header.tags = Tags({}, implicit, little)
    values, stops = header.tags.values, () if in_full else _LONG
    try:
        _, stop = read_elements(content, start, implicit, little, values, stops, _PIXEL_DATA)
    except PARSING_FAULTS as fault:
        header.cut = True
        return fault.needed if isinstance(fault, ShortError) else 0
    header.cut = False
    if stop:
        header.skipped = stop.tag in stops
        if stop.tag == _PIXEL_DATA:
            header.pixel_offset, header.pixel_length = stop.offset, stop.length
            header.in_words = content[stop.offset - 8 : stop.offset - 6] == b"OW"
    return 0 if stop else len(content) + 1


def _inflate(stream: IO[bytes], start: int, limit: int) -> bytes:
    stream.seek(start)
    packed = stream.read(limit + limit // 4 + _FIRST_READ)  # Deflate can enlarge noise a little.
    return zlib.decompressobj(-zlib.MAX_WBITS).decompress(packed, limit)
