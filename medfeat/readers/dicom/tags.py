"""DICOM attributes, decoded only when asked for.

pydicom's own conversion is slower, and its validation would quote values, such as birth dates, in
warnings.
"""

import warnings

from medfeat.readers.dicom.dictionary import TAGS
from medfeat.readers.dicom.elements import PARSING_FAULTS, Values, read_items

_LARGEST = 1e15
"""A number beyond it is garbled, and would overflow the arithmetic that follows."""


class Tags:
    """The attributes of a file or of a sequence's item. What is absent or garbled is empty."""

    __slots__ = ("implicit", "little", "values")

    def __init__(self, values: Values, implicit: bool, little: bool) -> None:
        self.values, self.implicit, self.little = values, implicit, little

    def raw(self, keyword: str) -> bytes:
        return self.values.get(TAGS[keyword], b"")

    def code(self, keyword: str) -> str:
        """A UID, a code string, a date or a time."""
        return self._characters(keyword).decode("latin-1").strip(" ")

    def codes(self, keyword: str) -> tuple[str, ...]:
        return tuple(map(str.strip, self.code(keyword).upper().split("\\")))

    def text(self, keyword: str, character_set: str) -> str:
        from pydicom.charset import convert_encodings, decode_bytes
        from pydicom.valuerep import TEXT_VR_DELIMS

        with warnings.catch_warnings(action="ignore"):
            encodings = convert_encodings(character_set.split("\\"))
            return decode_bytes(self._characters(keyword), encodings, TEXT_VR_DELIMS).strip(" ")

    def _characters(self, keyword: str) -> bytes:
        """Up to the first NUL: with a wrong length, a UID may run on into the patient's name."""
        return self.values.get(TAGS[keyword], b"").lstrip(b"\0 ").partition(b"\0")[0]

    def numbers(self, keyword: str) -> tuple[float, ...]:
        """Numbers that are stored as text."""
        try:
            values = tuple(map(float, self.raw(keyword).rstrip(b"\0").split(b"\\")))
        except ValueError:
            return ()
        return values if sum(map(abs, values)) < _LARGEST else ()

    def number(self, keyword: str) -> float | None:
        values = self.numbers(keyword)
        return values[0] if values else None

    def integer(self, keyword: str) -> int | None:
        """An unsigned number that is stored in binary."""
        value = self.values.get(TAGS[keyword], b"")[:4]
        return int.from_bytes(value, "little" if self.little else "big") if value else None

    def items(self, *keywords: str) -> list["Tags"]:
        """The items of a sequence, or of all the sequences at the end of a path of them."""
        content = self.raw(keywords[0])
        if not content:
            return []
        try:
            found = list(read_items(content, self.implicit, self.little))
        except PARSING_FAULTS:
            raise DamagedSequenceError from None
        items = [Tags(values, implicit, self.little) for values, implicit in found]
        if len(keywords) == 1:
            return items
        return [inner for item in items for inner in item.items(*keywords[1:])]

    def item(self, *keywords: str) -> "Tags":
        items = self.items(*keywords)
        return items[0] if items else NO_TAGS

    def __bool__(self) -> bool:
        return bool(self.values)


class DamagedSequenceError(Exception):
    """A sequence cannot be split into items."""


NO_TAGS = Tags({}, False, True)
