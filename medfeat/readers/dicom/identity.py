"""Keeping a patient's name, birth date and accession number out of text that repeats them."""

import re
import unicodedata
from dataclasses import dataclass

from medfeat.readers.dicom.header import Header

# Test patients are called such things, and a region of that name tells nothing about anyone.
_PLAIN = """
    anon anonymous anonymized anonymised unknown none removed patient test phantom name
    body brain head neck chest breast heart lung liver kidney spine bone skin node tumor
"""
PLAIN_WORDS = frozenset(_PLAIN.split())


_WORD = r"[^\W\d_]+"


@dataclass(frozen=True)
class Identity:
    words: tuple[str, ...]
    """Of the name, without accents or capitals."""
    code: str
    """What the name field holds if that is a study code, such as LIDC-0001, and no name."""
    born: str
    accession: str

    @classmethod
    def of(cls, header: Header) -> "Identity":
        name = fold(header.text("PatientName")).strip("^= ")
        is_code = re.search(r"\d", name) and not re.search(rf"{_WORD}([\^, ]+|\d+\^){_WORD}", name)
        # Scripts without capitals write a whole name in one or two characters.
        words = tuple(
            word
            for word in re.findall(_WORD, "" if is_code else name)
            if word not in PLAIN_WORDS and (len(word) > 1 or not word.isascii())
        )
        born = re.sub(r"\D", "", header.tags.code("PatientBirthDate"))
        return cls(words, name if is_code else "", born, fold(header.text("AccessionNumber")))

    def is_in(self, text: str) -> bool:
        text = fold(text)
        joined = {"".join(self.words), "".join(self.words[::-1])}
        if not {*self.words, *joined}.isdisjoint(re.findall(_WORD, text)):
            return True
        if any(word in text for word in self.words if len(word) > 3 or not word.isascii()):
            return True
        if len(self.accession) > 3 and self.accession in text:
            return True
        year, month, day = self.born[2:4], self.born[4:6], self.born[6:8]
        dates = [year + month + day]
        dates += [a + b + c for a, b in ((day, month), (month, day)) for c in (year, self.born[:4])]
        return len(self.born) == 8 and any(date in re.sub(r"\D", "", text) for date in dates)


def fold(text: str) -> str:
    parts = unicodedata.normalize("NFKD", text.casefold())
    return "".join(part for part in parts if not unicodedata.combining(part))
