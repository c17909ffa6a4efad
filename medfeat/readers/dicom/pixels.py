"""The stored values of a file's frames."""

import io
import struct
import warnings
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from typing import IO, Any

import numpy as np

from medfeat.data.video import check_frame_size
from medfeat.errors import InputError
from medfeat.readers.dicom.elements import PARSING_FAULTS, SEQUENCE_END, item_header
from medfeat.readers.dicom.header import Header, damaged

_PADDING_BITS = 8 * 256


@dataclass(frozen=True)
class Layout:
    rows: int
    columns: int
    samples: int
    allocated: int
    stored: int
    signed: bool
    subsampled: bool
    """Uncompressed YBR_FULL_422, in which two pixels share their colour."""

    @classmethod
    def of(cls, header: Header) -> "Layout":
        if header.cut or header.pixel_offset is None:
            raise damaged(header.file)
        tags = header.tags
        allocated = tags.integer("BitsAllocated") or 0
        layout = cls(
            *header.shape,
            samples=tags.integer("SamplesPerPixel") or 1,
            allocated=allocated,
            stored=min(tags.integer("BitsStored") or allocated, allocated),
            signed=tags.integer("PixelRepresentation") == 1,
            subsampled=not header.encapsulated
            and tags.code("PhotometricInterpretation") == "YBR_FULL_422"
            and header.pixel_length < 3 * header.frames * header.shape[0] * header.shape[1],
        )
        if not layout.bits or allocated not in (1, 8, 16, 32) or layout.samples not in (1, 3):
            raise InputError(
                f"{header.file} has no valid image size or bit depth. Export it again."
            )
        if not tags.little and header.in_words and allocated != 16:
            raise InputError(
                f"{header.file} packs {allocated}-bit pixels into big-endian words, a retired "
                "layout that writers disagree on. Export it as little endian."
            )
        check_frame_size(layout.rows, layout.columns, header.file.name)
        # With a frame to spare, the size or the count is wrong, and so would the pictures be.
        spare = 8 * header.pixel_length - header.frames * layout.bits
        if not header.encapsulated and not 0 <= spare < max(layout.bits, _PADDING_BITS):
            raise damaged(header.file)
        return layout

    @property
    def shape(self) -> tuple[int, ...]:
        return (self.rows, self.columns, 3) if self.samples == 3 else (self.rows, self.columns)

    @property
    def bits(self) -> int:
        """Of one uncompressed frame."""
        return self.rows * self.columns * (2 if self.subsampled else self.samples) * self.allocated

    @property
    def dtype(self) -> np.dtype:
        return np.dtype(f"{'i' if self.signed else 'u'}{max(1, self.allocated // 8)}")


@dataclass(frozen=True)
class StoredFrame:
    """A frame as it lies in the file. Decoding it is separate, so that threads can share that."""

    header: Header
    layout: Layout
    number: int
    content: Any

    def decode(self) -> np.ndarray:
        """Stored values, cleared or sign-extended above BitsStored."""
        header, layout, content = self.header, self.layout, self.content
        planar = header.tags.integer("PlanarConfiguration") == 1
        if header.encapsulated:
            from medfeat.readers.dicom import codecs

            content = codecs.decode(header, content, -(-layout.bits // 8))
            planar = codecs.is_planar(header)
        if isinstance(content, np.ndarray):
            if content.shape == (3, layout.rows, layout.columns) != layout.shape:
                content = np.moveaxis(content, 0, -1)
            if content.shape != layout.shape:
                raise damaged(header.file)
            values = content.astype(layout.dtype, copy=False)
        else:
            values = self._from_bytes(content, planar)
        return values if layout.stored == layout.allocated else self._within_stored_bits(values)

    def _from_bytes(self, content: Any, planar: bool) -> np.ndarray:
        header, layout = self.header, self.layout
        if 8 * len(content) < layout.bits:
            raise damaged(header.file)
        count = layout.bits // layout.allocated
        if layout.allocated == 1 and not (header.encapsulated and len(content) >= count):
            # Uncompressed frames follow each other without a break, even inside a byte.
            skip = 0 if header.encapsulated else self.number * layout.bits % 8
            values = np.unpackbits(np.frombuffer(content, np.uint8), bitorder="little")
            return values[skip : skip + count].reshape(layout.shape)
        values = np.frombuffer(content, layout.dtype, count)
        if not header.tags.little:
            values = values.byteswap()
        if layout.subsampled:
            return values.reshape(-1, 4)[:, [0, 2, 3, 1, 2, 3]].reshape(layout.shape)
        if planar and layout.samples == 3:
            return np.moveaxis(values.reshape(3, layout.rows, layout.columns), 0, -1)
        return values.reshape(layout.shape)

    def _within_stored_bits(self, values: np.ndarray) -> np.ndarray:
        layout = self.layout
        limit = 1 << (layout.stored - layout.signed)
        if values.max() < limit and (not layout.signed or values.min() >= -limit):
            return values
        # HighBit is often wrong, so it is believed only if the bits below it are indeed unused.
        below = (self.header.tags.integer("HighBit") or 0) + 1 - layout.stored
        spare = layout.allocated - layout.stored
        if 0 < below <= spare and not (values & ((1 << below) - 1)).any():
            values = values >> below
        return (values << spare) >> spare


def stored_frames(header: Header, numbers: Collection[int] | None = None) -> Iterator[StoredFrame]:
    """The frames with these numbers, or all, in the order of the file."""
    layout = Layout.of(header)
    assert header.pixel_offset is not None
    wanted = range(header.frames) if numbers is None else sorted(numbers)
    with header.open() as stream:
        stream.seek(header.pixel_offset)
        if header.encapsulated:
            chosen = wanted if numbers is None else set(numbers)
            for number, content in enumerate(_compressed_frames(header, stream)):
                if number in chosen:
                    yield StoredFrame(header, layout, number, content)
            return
        last = b""
        for number in wanted:
            start, stop = number * layout.bits // 8, -(-(number + 1) * layout.bits // 8)
            # A byte that two frames share is not read twice, since going back in a zip is slow.
            shared = last if stream.tell() > header.pixel_offset + start else b""
            stream.seek(header.pixel_offset + start + len(shared))
            content = shared + stream.read(stop - start - len(shared))
            if len(content) < stop - start:
                raise damaged(header.file)
            last = content[-1:]
            yield StoredFrame(header, layout, number, content)
        if header.file.member and wanted[-1] == header.frames - 1:
            stream.read(2**16)  # A zip verifies its checksum at a member's end.


def fragments(header: Header, stream: IO[bytes]) -> list[tuple[int, int]]:
    """The offset and length of each piece of compressed pixels, from the stream's position on."""
    spans: list[tuple[int, int]] = []
    while True:
        try:
            kind, length = item_header(stream.read(8), 0, True)
        except PARSING_FAULTS:
            raise damaged(header.file) from None
        if kind == SEQUENCE_END:
            return spans[1:]  # The first item is a table of offsets.
        spans.append((stream.tell(), length))
        stream.seek(length, io.SEEK_CUR)


def check_whole(header: Header) -> None:
    """Refuse a file whose pixels are cut or cannot be decoded, without reading them."""
    Layout.of(header)
    if header.encapsulated:
        from medfeat.readers.dicom import codecs

        if not codecs.is_movie(header):
            codecs.check_supported(header)
        if not header.file.member or header.frames > 1:
            with header.open() as stream:
                stream.seek(header.pixel_offset or 0)
                if len(fragments(header, stream)) < (
                    1 if codecs.is_movie(header) else header.frames
                ):
                    raise damaged(header.file)


def _compressed_frames(header: Header, stream: IO[bytes]) -> Iterator[bytes]:
    from pydicom.encaps import generate_frames

    from medfeat.readers.dicom import codecs

    codecs.check_supported(header)
    source: Any = io.BytesIO(stream.read()) if header.file.member else stream
    start = source.tell()
    if len(fragments(header, source)) < header.frames:
        raise damaged(header.file)
    source.seek(start)
    frames = generate_frames(source, number_of_frames=header.frames)
    for _ in range(header.frames):
        try:
            with warnings.catch_warnings(action="ignore"):
                frame = next(frames)
        except (StopIteration, ValueError, struct.error):
            raise damaged(header.file) from None
        yield frame
