"""Turning the rows of a manifest into cases."""

import functools
import os
import re
import sys
import unicodedata
from collections import Counter
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path

from medfeat.data.source import Source
from medfeat.errors import InputError
from medfeat.study.cases import SEVERAL, Case, Study
from medfeat.study.tables import Row, Table

REQUIRED = ("path",)
OPTIONAL = (
    *("patient", "label", "case", "sequence"),
    *("mask", "segment", "series", "frames", "fill_gaps"),
)


def manifest_study(table: Table, folder: Path) -> Study:
    """The study of a manifest whose paths start from `folder`."""
    if not table.rows:
        raise InputError(f"{table.name} lists no files. Add a row for each recording or scan.")
    study = Study(table.name, [], table.columns)
    listed = Counter(_slashed(row["path"]) for row in table.rows)
    for row in table.rows:
        try:
            study.cases.append(_case(row, folder, listed[_slashed(row["path"])] > 1))
        except InputError as error:
            study.problems.append(str(error))
    _folded_names.cache_clear()
    study.problems += _listed_twice(study.cases)
    for column in ("patient", "label", "sequence"):
        study.problems += spelt_two_ways(study.cases, column)
    study.notes += zeros_notes(study.cases)
    return study


def zeros_notes(cases: Iterable[Case]) -> list[str]:
    """`007` is not `07`, by contract; but a spreadsheet may have made the one from the other."""
    patients = {folded(case.patient) for case in cases}
    if len(set(map(without_zeros, patients))) == len(patients):
        return []
    return [
        "Some patients' identifiers differ only by leading zeros, and count as different people. "
        "If a spreadsheet dropped the zeros, restore them, or one person is both trained and "
        "tested on."
    ]


def without_zeros(name: str) -> str:
    return re.sub(r"(?<!\d)0+(?=\d)", "", name)


def spelt_two_ways(cases: Iterable[Case], column: str) -> list[str]:
    """Values that differ only by letter case or spacing would make two classes or two patients."""
    first: dict[tuple[str, str], Case] = {}
    problems = {}
    for case in cases:
        value = case.value(column)
        scope = case.patient if column == "sequence" else ""
        other = first.setdefault((scope, folded(value)), case)
        if other is not case and other.value(column) != value and value not in problems:
            problems[value] = (
                f"{case.where}: the {column} '{value}' differs only by letter case or spacing "
                f"from '{other.value(column)}' ({other.where}). Spell them alike if they are the "
                "same, or rename one."
            )
    return list(problems.values())


def _case(row: Row, folder: Path, shares_file: bool) -> Case:
    text = {name: unicodedata.normalize("NFC", cell) for name, cell in row.cells.items()}
    path = _slashed(row["path"])
    fill_gaps = bool(row["fill_gaps"]) and row.flag("fill_gaps")
    parts = [row[column] for column in ("series", "mask", "segment", "frames") if shares_file]
    case = Case(
        name=text.get("case") or " ".join(filter(None, [path, *parts])),
        where=row.where,
        image=Source(_locate(row, "path", row["path"], folder), row["series"] or None, fill_gaps),
        patient=text.get("patient", ""),
        label=text.get("label", ""),
        sequence=text.get("sequence") or " ".join(filter(None, [path, row["series"]])),
        frames=_frames(row) if row["frames"] else None,
        segment=row["segment"] or None,
        extra={name: cell for name, cell in text.items() if name not in REQUIRED + OPTIONAL},
    )
    if not row["mask"]:
        return case
    masks = [Source(_locate(row, "mask", p.strip(), folder)) for p in row["mask"].split(SEVERAL)]
    return replace(case, mask=masks[0], other_masks=tuple(masks[1:]))


def _slashed(path: str) -> str:
    """A path as Windows writes it, or as 'Copy as path' quotes it, in the portable form."""
    return path.strip('"').replace("\\", "/")


def folded(text: str) -> str:
    return "".join(unicodedata.normalize("NFC", text).casefold().split())


def _locate(row: Row, column: str, text: str, folder: Path) -> Path:
    if not text or "\0" in text:
        raise row.fault(column, "the file's path, relative to the manifest, or remove the row")
    typed = (folder / os.path.expanduser(_slashed(text))).absolute()  # noqa: PTH111
    try:
        found = typed if typed.exists() else _ignoring_case(typed)
    except OSError:
        found = None
    if found is None:
        raise InputError(
            f"{row.where}: {typed} does not exist. Correct the '{column}', which is relative to "
            "the manifest's folder, or remove the row."
        )
    return found


def _ignoring_case(path: Path) -> Path | None:
    """The one file that Windows or macOS, where the manifest may have been typed, would open."""
    found = Path(path.anchor)
    for name in path.parts[1:]:
        if not (found / name).exists():
            alike = _folded_names(found).get(unicodedata.normalize("NFC", name).casefold(), [])
            if len(alike) != 1:
                return None
            name = alike[0]
        found /= name
    return found


@functools.cache
def _folded_names(folder: Path) -> dict[str, list[str]]:
    names: dict[str, list[str]] = {}
    for item in folder.iterdir():
        names.setdefault(unicodedata.normalize("NFC", item.name).casefold(), []).append(item.name)
    return names


def _frames(row: Row) -> range:
    match = re.fullmatch(
        r"(\d{1,12})\s*(?:(-|\u2013|\u2014|\.\.|to)\s*(\d{1,12}|end)?)?", row["frames"].casefold()
    )
    # A lone number is refused: it is as likely to be the video's length as one frame of it.
    if match and match[2]:
        last = int(match[3]) if match[3] and match[3] != "end" else sys.maxsize - 1
        if int(match[1]) <= last:
            return range(int(match[1]), last + 1)
    raise row.fault(
        "frames",
        "the first and last frame, counted from 0, such as 10-250 or 10-end, in a column "
        "formatted as text; rename the column if it means something else",
    )


def _listed_twice(cases: list[Case]) -> list[str]:
    names: dict[str, Case] = {}
    longest: dict[tuple[object, ...], Case] = {}
    problems = []
    # In order of first frame, a row overlaps another only if it overlaps the one that ends last.
    for case in sorted(cases, key=lambda case: _span(case).start):
        use = (case.image, case.mask, case.segment)
        twin = longest.get(use)
        if twin is None or _span(case).stop > _span(twin).stop:
            longest[use] = case
        twin = twin if twin and frames_overlap(twin.frames, case.frames) else None
        if twin and twin.patient != case.patient:
            problems.append(two_patients(twin, case))
        elif twin:
            problems.append(
                f"{case.where} lists the same images as {twin.where}. Remove one row, or give "
                "them 'frames' that do not overlap."
            )
        elif names.setdefault(case.name, case) is not case:
            problems.append(
                f"{case.where}: the case '{case.name}' is also in {names[case.name].where}. "
                "Give each row a name of its own."
            )
    return problems


def _span(case: Case) -> range:
    return case.frames or range(sys.maxsize)


def two_patients(first: Case, second: Case) -> str:
    return (
        f"{second.where}: the same images are listed under two patients, '{second.patient}' here "
        f"and '{first.patient}' in {first.where}. Correct the patient or remove one row."
    )


def frames_overlap(first: range | None, second: range | None) -> bool:
    return not first or not second or max(first.start, second.start) < min(first.stop, second.stop)
