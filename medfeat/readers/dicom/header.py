"""One DICOM file's header, and where its pixels are."""

import io
import struct
import warnings
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import IO, Any

from pydicom.filereader import data_element_generator
from pydicom.uid import UID

from medfeat.errors import InputError
from medfeat.readers.dicom.files import PREAMBLE, ZIP_DAMAGE, File, is_dicom
from medfeat.readers.dicom.tags import NO_TAGS, PARSING_FAULTS, DamagedSequenceError, Tags, tag

MAX_HEADER_BYTES = 2**29
MAX_INFLATED_BYTES = 2**31
UNDEFINED_LENGTH = 0xFFFFFFFF
_FIRST_READ = 2**14

_IMPLICIT, _EXPLICIT, _BIG_ENDIAN = (
    "1.2.840.10008.1.2",
    "1.2.840.10008.1.2.1",
    "1.2.840.10008.1.2.2",
)
_DEFLATED = "1.2.840.10008.1.2.1.99"

_KEYWORDS = """
    SpecificCharacterSet ImageType SOPClassUID SOPInstanceUID AcquisitionTime AccessionNumber
    Modality ReferencedSeriesSequence PatientName PatientID PatientBirthDate CineRate
    RecommendedDisplayFrameRate SliceThickness SpacingBetweenSlices FrameTime FrameTimeVector
    ConvolutionKernel StudyInstanceUID SeriesInstanceUID SeriesNumber AcquisitionNumber
    InstanceNumber ImagePositionPatient ImageOrientationPatient FrameOfReferenceUID
    TemporalPositionIdentifier SamplesPerPixel PhotometricInterpretation PlanarConfiguration
    NumberOfFrames Rows Columns PixelSpacing PixelAspectRatio BitsAllocated BitsStored HighBit
    PixelRepresentation PixelPaddingValue PixelPaddingRangeLimit RescaleIntercept RescaleSlope
    RescaleType LossyImageCompression ModalityLUTSequence SegmentationType SegmentSequence
    MaximumFractionalValue ReferencedFrameOfReferenceSequence StructureSetROISequence
    ROIContourSequence SharedFunctionalGroupsSequence PerFrameFunctionalGroupsSequence
"""
_WANTED: Any = frozenset(map(tag, _KEYWORDS.split()))
_PIXEL_DATA, _FIRST_PIXEL_TAG = tag("PixelData"), tag("FloatPixelData")
_LONG = frozenset(
    map(tag, ("DirectoryRecordSequence", "ROIContourSequence", "PerFrameFunctionalGroupsSequence"))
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
    deflated_from: int | None = None
    skipped: bool = False
    """Reading stopped at a long sequence; `in_full` goes on."""
    cut: bool = False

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
        with warnings.catch_warnings(action="ignore"):
            name = UID(self.syntax).name
        return self.syntax if name == self.syntax else f"{name} ({self.syntax})"

    def text(self, keyword: str, within: Tags | None = None) -> str:
        tags = self.tags if within is None else within
        return tags.text(keyword, self.tags.raw("SpecificCharacterSet"))

    def in_full(self) -> "Header":
        if not self.skipped:
            return self
        return read_header(self.file, in_full=True) or Header(self.file, cut=True)

    @contextmanager
    def open(self) -> Iterator[IO[bytes]]:
        """The content, in which `pixel_offset` counts."""
        with refusing_damage(self.file), self.file.open() as stream:
            if self.deflated_from is None:
                yield stream
            else:
                yield io.BytesIO(_inflate(stream, self.deflated_from, MAX_INFLATED_BYTES))


def damaged(file: File) -> InputError:
    return InputError(f"{file} is cut short or damaged. Copy or export it again.")


@contextmanager
def refusing_damage(file: File) -> Iterator[None]:
    try:
        yield
    except (*ZIP_DAMAGE, struct.error, DamagedSequenceError):
        raise damaged(file) from None


def read_header(file: File, in_full: bool = False) -> Header | None:
    """None if the file is not DICOM. A damaged file gives what could be read, marked as `cut`."""
    header = Header(file)
    try:
        with file.open() as stream, warnings.catch_warnings(action="ignore"):
            content = stream.read(_FIRST_READ)
            if not is_dicom(content):
                return None
            start = _read_meta(header, content)
            size = file.size(stream)
            _read_dataset(header, stream, content, start, in_full)
    except (*ZIP_DAMAGE, struct.error):
        header.cut = True
        return header
    header.sop_class = header.tags.code("SOPClassUID") or header.sop_class
    if header.pixel_offset and not header.encapsulated and header.deflated_from is None:
        header.cut |= header.pixel_offset + header.pixel_length > size
    return header


def _read_meta(header: Header, content: bytes) -> int:
    """Read the file meta group, if there is one, and say where the data set starts."""
    start = PREAMBLE if content[128:PREAMBLE] == b"DICM" else 4 * content.startswith(b"DICM")
    stream = io.BytesIO(content)
    stream.seek(start)
    implicit = not _has_vr(content, start)
    elements, _ = _elements(stream, implicit, True, lambda tag, vr, length: tag >> 16 != 2, None)
    meta = Tags(elements, implicit, True)
    header.sop_class = meta.code("MediaStorageSOPClassUID")
    header.syntax = meta.code("TransferSyntaxUID")
    header.implementation = meta.code("ImplementationClassUID")
    return stream.tell()


def _read_dataset(
    header: Header, stream: IO[bytes], content: bytes, start: int, in_full: bool
) -> None:
    """Parse ever longer beginnings of the file, until one holds the whole header."""
    if header.syntax == _DEFLATED:
        header.deflated_from, start = start, 0
    wanted = _FIRST_READ
    while wanted <= MAX_HEADER_BYTES:
        if header.deflated_from is None:
            content += stream.read(wanted - len(content))
        else:
            content = _inflate(stream, header.deflated_from, wanted)
        if _parse(header, content, start, in_full) or len(content) < wanted:
            return
        wanted *= 8
    header.cut = True


def _parse(header: Header, content: bytes, start: int, in_full: bool) -> bool:
    """Fill in the header from the bytes at hand. True if more bytes would change nothing."""
    # Files misstate their encoding more often than the first element does.
    implicit = not _has_vr(content, start)
    little = implicit or (header.syntax != _BIG_ENDIAN and content[start : start + 2] != b"\0\x08")
    header.syntax = header.syntax or (_IMPLICIT if implicit else _EXPLICIT)
    stream = io.BytesIO(content)
    stream.seek(start)
    stops = () if in_full else _LONG
    stopped: list[tuple[int, int, int]] = []

    def stop(element: int, vr: str | None, length: int) -> bool:
        number = int(element)
        if number >= _FIRST_PIXEL_TAG or number in stops or not (number or length):
            if _FIRST_PIXEL_TAG < number < _PIXEL_DATA or (number >> 16) % 2:
                return False
            stopped.append((number, length, stream.tell()))
            return True
        return False

    elements, whole = _elements(stream, implicit, little, stop, _WANTED)
    header.tags = Tags(elements, implicit, little)
    header.cut = not whole or stream.tell() > len(content)
    if stopped:
        number, length, offset = stopped[-1]
        header.skipped = number in stops
        if number == _PIXEL_DATA:
            header.pixel_offset, header.pixel_length = offset, length
    return bool(stopped)


def _elements(
    stream: IO[bytes], implicit: bool, little: bool, stop: Any, wanted: Any
) -> tuple[list[Any], bool]:
    """The whole elements, and whether none was cut."""
    elements: list[Any] = []
    source: Any = stream
    try:
        elements.extend(
            data_element_generator(source, implicit, little, stop, specific_tags=wanted)
        )
    except PARSING_FAULTS:
        return elements, False
    last = elements[-1] if elements else None
    if last and last.is_raw and UNDEFINED_LENGTH > last.length > len(last.value or b""):
        return elements[:-1], False
    return elements, True


def _has_vr(content: bytes, start: int) -> bool:
    letters = content[start + 4 : start + 6]
    return letters.isalpha() and letters.isupper()


def _inflate(stream: IO[bytes], start: int, limit: int) -> bytes:
    stream.seek(start)
    return zlib.decompressobj(-zlib.MAX_WBITS).decompress(stream.read(), limit)
