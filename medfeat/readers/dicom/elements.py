"""Splitting DICOM bytes into the raw values of their elements.

pydicom's element generator does the splitting. Left to itself it would build a Dataset for every
item of a sequence, wanted or not, which takes longer than reading the pixels; here a sequence stays
bytes until it is asked for.
"""

import io
import struct
from collections.abc import Container, Iterator
from typing import Any, NamedTuple

from pydicom.filereader import data_element_generator

UNDEFINED_LENGTH = 0xFFFFFFFF
PARSING_FAULTS = (EOFError, struct.error, ValueError, LookupError, TypeError, RecursionError)

_ITEM, _SEQUENCE_END = (0xFFFE, 0xE000), (0xFFFE, 0xE0DD)
_NOTHING = frozenset({-1})

Values = dict[int, bytes]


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
    wanted: frozenset[int] | None = None,
    stops: Container[int] = (),
    beyond: int = 2**32,
) -> tuple[int, Stop | None]:
    """Fill `values` up to the end of the bytes or of an item, or up to a tag to stop at.

    Returns where reading ended, and the element there if it is in `stops` or from `beyond` on.
    Raises one of PARSING_FAULTS if an element is cut, with those before it in `values`.
    """
    stream: Any = io.BytesIO(content)
    only: Any = wanted
    met: list[Stop] = []

    def pause(tag: int, vr: str | None, length: int) -> bool:
        number = int(tag)
        if length == UNDEFINED_LENGTH or not 0 < number < beyond or number in stops:
            met.append(Stop(number, length, stream.tell()))
            return True
        return False

    while True:
        stream.seek(start)
        raws: Any = data_element_generator(stream, implicit, little, pause, specific_tags=only)
        for tag, _, length, value, *_ in raws:
            if len(value or b"") < length:
                raise EOFError
            values[int(tag)] = value or b""
        if stream.tell() > len(content):
            raise EOFError
        if not met:
            return stream.tell(), None
        element = met.pop()
        if not 0 < element.tag < beyond or element.tag in stops:
            return stream.tell(), element
        start = _sequence_end(content, element.offset, implicit, little)
        if wanted is None or element.tag in wanted:
            values[element.tag] = content[element.offset : start - 8]


def read_items(content: bytes, implicit: bool, little: bool) -> Iterator[tuple[Values, bool]]:
    """The values of each item in a sequence's bytes, and whether the item is implicit."""
    position = 0
    while position < len(content):
        kind, length = _item_header(content, position, little)
        if kind == _SEQUENCE_END:
            return
        values: Values = {}
        position += 8
        own = implicit or not has_vr(content, position)
        if length == UNDEFINED_LENGTH:
            position, _ = read_elements(content, position, own, little, values)
        elif position + length > len(content):
            raise EOFError
        else:
            read_elements(content[position : position + length], 0, own, little, values)
            position += length
        yield values, own


def _sequence_end(content: bytes, position: int, implicit: bool, little: bool) -> int:
    while True:
        kind, length = _item_header(content, position, little)
        position += 8
        if kind == _SEQUENCE_END:
            return position
        if length == UNDEFINED_LENGTH:
            own = implicit or not has_vr(content, position)
            position, _ = read_elements(content, position, own, little, {}, _NOTHING)
        else:
            position += length


def _item_header(content: bytes, position: int, little: bool) -> tuple[tuple[int, int], int]:
    group, element, length = struct.unpack_from("<HHI" if little else ">HHI", content, position)
    if (group, element) not in (_ITEM, _SEQUENCE_END):
        raise ValueError("Not an item")
    return (group, element), length
