"""Splitting DICOM bytes into the raw values of their elements (DICOM PS3.5, chapter 7).

Only known attributes are kept, and a sequence stays bytes until it is asked for. pydicom's parser
takes longer over a slice's header than reading its pixels does.
"""

import struct
from collections.abc import Container, Iterator
from typing import NamedTuple

from medfeat.readers.dicom.dictionary import TAGS

UNDEFINED_LENGTH = 0xFFFFFFFF
ITEM, ITEM_END, SEQUENCE_END = 0xFFFE_E000, 0xFFFE_E00D, 0xFFFE_E0DD
PARSING_FAULTS = (EOFError, ValueError, RecursionError)

_KNOWN = frozenset(TAGS.values())
_LONG_VRS = frozenset(b"OB OD OF OL OV OW SQ SV UC UN UR UT UV".split())
_SHORT_VRS = frozenset(
    {bytes((first, second)) for first in range(65, 91) for second in range(65, 91)} - _LONG_VRS
)
_EXPLICIT = (struct.Struct(">HH2sH").unpack_from, struct.Struct("<HH2sH").unpack_from)
_IMPLICIT = (struct.Struct(">HHI").unpack_from, struct.Struct("<HHI").unpack_from)

Values = dict[int, bytes]


class ShortError(EOFError):
    """The bytes end inside an element."""

    def __init__(self, needed: int) -> None:
        self.needed = needed


class Stop(NamedTuple):
    tag: int
    length: int
    offset: int
    """Of the element's value."""


def has_vr(content: bytes, start: int) -> bool:
    """Whether the element at `start` is explicit. Files misstate that more often than it does."""
    letters = content[start + 4 : start + 6]
    return letters.isalpha() and letters.isupper()


def read_elements(
    content: bytes,
    start: int,
    implicit: bool,
    little: bool,
    values: Values,
    stops: Container[int] = (),
    beyond: int = ITEM_END,
) -> tuple[int, Stop | None]:
    """Fill `values` up to the end of the bytes or of an item, or up to a tag to stop at.

    Returns where reading ended, and the element there if it is in `stops` or from `beyond` on.
    Raises one of PARSING_FAULTS if an element is cut, with those before it in `values`.
    """
    explicit_head, implicit_head, size = _EXPLICIT[little], _IMPLICIT[little], len(content)
    while (offset := start + 8) <= size:
        if implicit:
            group, element, length = implicit_head(content, start)
        else:
            group, element, vr, length = explicit_head(content, start)
            if vr not in _SHORT_VRS:
                # Without a VR it is an item's end, or the writer has lapsed into implicit VR.
                if vr in _LONG_VRS and (offset := offset + 4) > size:
                    raise ShortError(offset)
                length = implicit_head(content, offset - 8)[2]
        tag = group << 16 | element
        if not 0 < tag < beyond or tag in stops:
            return (offset, None) if tag == ITEM_END else (start, Stop(tag, length, offset))
        if length == UNDEFINED_LENGTH:
            start = _sequence_end(content, offset, implicit, little)
            length = start - offset - 8
        elif (start := offset + length) > size:
            raise ShortError(start)
        if tag in _KNOWN:
            values[tag] = content[offset : offset + length]
    return size, None


def read_items(content: bytes, implicit: bool, little: bool) -> Iterator[tuple[Values, bool]]:
    """The values of each item in a sequence's bytes, and whether the item is implicit."""
    position = 0
    while position < len(content):
        kind, length = item_header(content, position, little)
        if kind == SEQUENCE_END:
            return
        values: Values = {}
        position += 8
        own = implicit or not has_vr(content, position)
        if length == UNDEFINED_LENGTH:
            position, _ = read_elements(content, position, own, little, values)
        elif position + length > len(content):
            raise ShortError(position + length)
        else:
            read_elements(content[position : position + length], 0, own, little, values)
            position += length
        yield values, own


def item_header(content: bytes, position: int, little: bool) -> tuple[int, int]:
    """The tag and length of an item, or of a sequence's end."""
    if position + 8 > len(content):
        raise ShortError(position + 8)
    group, element, length = _IMPLICIT[little](content, position)
    if (tag := group << 16 | element) not in (ITEM, SEQUENCE_END):
        raise ValueError("Not an item")
    return tag, length


def _sequence_end(content: bytes, position: int, implicit: bool, little: bool) -> int:
    while True:
        kind, length = item_header(content, position, little)
        position += 8
        if kind == SEQUENCE_END:
            return position
        if length == UNDEFINED_LENGTH:
            own = implicit or not has_vr(content, position)
            position, _ = read_elements(content, position, own, little, {})
        else:
            position += length
