"""Drafting the `patient` column, which decides what may share a fold."""

import hashlib
import re
from collections import defaultdict
from collections.abc import Mapping
from pathlib import Path

from medfeat.readers.dicom.header import Header
from medfeat.readers.dicom.identity import PLAIN_WORDS, Identity, fold
from medfeat.study.scan_findings import Findings, Found

_NUMBERED = re.compile(r"(?<![a-z])(?:patient|subject)[ _-]?\d+", re.IGNORECASE)


def name_dicom_patients(headers: Mapping[Found, Header], findings: Findings) -> None:
    """PatientID, unless it is missing, is shared by different people, or gives away who it is."""
    by_id: dict[str, list[tuple[Found, str, Identity]]] = defaultdict(list)
    for found, header in headers.items():
        written, identity = " ".join(header.text("PatientID").split()), Identity.of(header)
        if not _is_placeholder(written):
            by_id[written.casefold()].append((found, written, identity))
        elif identity.words or identity.code:
            found.patient = _pseudonym(identity.code, *identity.words, identity.born)
            findings.note("Patients without an ID were told apart by name and birth date.")
    for key, members in by_id.items():
        identities = list(dict.fromkeys(identity for _, _, identity in members))
        name = members[0][1]
        if any(one.is_in(name) for one in identities):
            name = _pseudonym(key)
            findings.note("IDs that repeat a name, birth date or accession number were replaced.")
        people = _people(identities)
        for found, _, identity in members:
            found.patient = name
            if len(people) > 1:
                number = next(n for n, person in enumerate(people, 1) if identity in person)
                found.patient += f" ({number})"
                findings.note(
                    f"The ID '{name}' is used by people of different name or birth date, who were "
                    "numbered. If they are one person, give them one 'patient'."
                )


def name_patients_by_path(items: list[Found], root: Path, findings: Findings) -> None:
    """Only a path that says 'patient' or 'subject' and a number, in one place, is trusted."""
    by_word: dict[str, list[tuple[Found, str, str]]] = defaultdict(list)
    for found in items:
        path = found.path.relative_to(root).as_posix()
        matches = list(_NUMBERED.finditer(path))
        if len({re.sub(r"[ _-]", "", match[0].casefold()) for match in matches}) == 1:
            word = matches[0]
            key = re.sub(r"[ _-]", "", word[0].casefold())
            by_word[key].append((found, word[0], path[: word.start()].rpartition("/")[0]))
    for members in by_word.values():
        # Under two folders, such as two hospitals, one number may well be two people.
        if len({folder for _, _, folder in members}) == 1:
            findings.note("Some patients were taken from file or folder names; check them.")
            for found, _, _ in members:
                found.patient = members[0][1]


def _is_placeholder(text: str) -> bool:
    word = re.sub(r"[\W_]", "", fold(text))
    return not word.strip("x") or word in PLAIN_WORDS or word in ("noid", "patientid", "null")


def _pseudonym(*parts: str) -> str:
    """The same in every export, so that a patient is recognised across manifests."""
    return "id-" + hashlib.sha256("^".join(parts).encode()).hexdigest()[:10]


def _people(identities: list[Identity]) -> list[list[Identity]]:
    """In doubt two are one person, since splitting a patient would leak across folds."""

    def differ(one: Identity, other: Identity) -> bool:
        if one.born and one.born == other.born and not one.born.endswith("0101"):
            return False
        if one.code and other.code:
            return one.code != other.code
        if not one.words or not other.words:
            return False
        mine, theirs = set(one.words), set(other.words)
        born_apart = bool(one.born and other.born) and one.born != other.born
        return mine.isdisjoint(theirs) or (born_apart and mine != theirs)

    people: list[list[Identity]] = []
    for identity in identities:
        for person in people:
            if not any(differ(identity, known) for known in person):
                person.append(identity)
                break
        else:
            people.append([identity])
    return people
