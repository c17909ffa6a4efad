"""Long DICOM sequences, encoded at once: pydicom takes 2 ms for each frame of a SEG."""

import functools
import struct
from collections.abc import Iterable
from typing import Any

from pydicom.datadict import dictionary_VR
from pydicom.dataelem import RawDataElement
from pydicom.tag import Tag

Item = dict[str, Any]
"""Keywords with their values: a list of items, of ASCII text or of unsigned numbers."""

_NUMBERS = {"US": "H", "UL": "I"}


def encoded_sequence(keyword: str, items: Iterable[Item]) -> RawDataElement:
    """In Explicit VR Little Endian."""
    body = _items(items)
    return RawDataElement(Tag(keyword), "SQ", len(body), body, 0, False, True)


def _items(items: Iterable[Item]) -> bytes:
    bodies = (b"".join(_element(k, item[k]) for k in sorted(item, key=_entry)) for item in items)
    return b"".join(struct.pack("<HHI", 0xFFFE, 0xE000, len(body)) + body for body in bodies)


def _element(keyword: str, value: Any) -> bytes:
    group, element, vr = _entry(keyword)
    values = value if isinstance(value, list) else [value]
    if vr == "SQ":
        body = _items(values)
    elif vr in _NUMBERS:
        body = struct.pack(f"<{len(values)}{_NUMBERS[vr]}", *values)
    else:
        body = "\\".join(map(str, values)).encode("ascii", "replace")
        body += (b"\0" if vr == "UI" else b" ") * (len(body) % 2)
    form = "<HH2s2xI" if vr == "SQ" else "<HH2sH"
    return struct.pack(form, group, element, vr.encode(), len(body)) + body


@functools.cache
def _entry(keyword: str) -> tuple[int, int, str]:
    return Tag(keyword).group, Tag(keyword).element, dictionary_VR(keyword)
