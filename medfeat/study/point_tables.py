"""The tables of candidates and of lesions, joined to a study's cases."""

import re
import unicodedata
from collections.abc import Callable
from dataclasses import replace
from typing import Any, TypeVar

import numpy as np

from medfeat.data.lesions import Lesion
from medfeat.errors import InputError
from medfeat.study.cases import Candidate, Study
from medfeat.study.manifest import folded, spelt_two_ways, without_zeros
from medfeat.study.tables import Row, Table, read_table

Point = TypeVar("Point")
_AXES = ("x", "y", "z")
_NO_LESION = ("", "-1", "-", "NA", "N/A", "nan", "NaN")
_WHOLE_NUMBER = re.compile(r"(-?\d+)[.,]0+")


def add_candidates(study: Study, source: Any) -> None:
    table = read_table(source, ("case", *_AXES), ("label", "lesion"))
    names_lesions = any(row["lesion"] not in _NO_LESION for row in table.rows)
    # Beside empty cells 0 is a lesion's number; where every row has a value, it means none.
    none = ("", "0") if all(row["lesion"] not in _NO_LESION for row in table.rows) else ("",)

    def candidate(row: Row) -> Candidate:
        lesion = _lesion_name(row)
        label = row.flag("label") if row["label"] else lesion not in none if names_lesions else None
        if label is False and lesion not in ("", "0"):
            raise row.fault("lesion", "nothing there, since its 'label' says that it is false")
        return Candidate(_position(row), label, lesion if label else "")

    found = _by_case(study, table, candidate, "candidates")
    study.cases = [replace(case, candidates=found[case.name]) for case in study.cases]


def add_lesions(study: Study, source: Any) -> None:
    table = read_table(source, ("case", "lesion", *_AXES), ("short_axis_mm", "label"))
    seen: set[tuple[str, str]] = set()

    def lesion(row: Row) -> Lesion:
        name = _lesion_name(row)
        if not name or (row["case"], name) in seen:
            raise row.fault("lesion", "a name or number that no other lesion of its case has")
        seen.add((row["case"], name))
        size = row.number("short_axis_mm") if row["short_axis_mm"] else float("nan")
        if size < 0:
            raise row.fault("short_axis_mm", "a length in millimetres, or nothing if unknown")
        label = _composed(row["label"])
        return Lesion(name, np.array(_position(row)), size or float("nan"), label or None)

    found = _by_case(study, table, lesion, "lesions")
    labelled = [
        replace(case, where=row.where, label=_composed(row["label"]))
        for case in study.cases[:1]
        for row in table.rows
    ]
    spelling = spelt_two_ways([*study.cases, *labelled], "label")
    study.problems = list(dict.fromkeys(study.problems + spelling))
    study.cases = [replace(case, lesions=found[case.name]) for case in study.cases]


def _composed(text: str) -> str:
    """As in the manifest. macOS writes an accent apart from its letter."""
    return unicodedata.normalize("NFC", text)


def _position(row: Row) -> tuple[float, float, float]:
    return row.number("x"), row.number("y"), row.number("z")


def _lesion_name(row: Row) -> str:
    if ";" in row["lesion"]:
        raise row.fault("lesion", "a name without ';', which separates lesions in the results")
    # pandas writes a column of whole numbers with gaps as 1.0, and -1 is a common "none".
    whole = _WHOLE_NUMBER.fullmatch(row["lesion"])
    name = whole[1] if whole else _composed(row["lesion"])
    return "" if name in _NO_LESION else name


def _by_case(
    study: Study, table: Table, parse: Callable[[Row], Point], what: str
) -> dict[str, list[Point]]:
    """Rows of other cases are counted and left, so that one table serves any part of a study."""
    found: dict[str, list[Point]] = {case.name: [] for case in study.cases}
    named = {row["case"] for row in table.rows}
    spelt = {_composed(name): name for name in found}
    alias = {name: spelt.get(_composed(name), name) for name in named - found.keys()}
    if _is_lone(study, named):
        # A lone file or array has no name that the user chose, so a table of one case must mean it.
        alias = dict(zip(named, found, strict=True))
    strangers: list[Row] = []
    for row in table.rows:
        try:
            if not row["case"]:
                raise row.fault("case", "the case's name from the manifest")
            points = found.get(alias.get(row["case"], row["case"]))
            if points is None:
                strangers.append(row)
            else:
                points.append(parse(row))
        except InputError as error:
            study.problems.append(str(error))
    _account_for(strangers, study, table, found, what)
    return found


def _is_lone(study: Study, named: set[str]) -> bool:
    return len(named) == len(study.cases) == 1 and not study.columns


def _account_for(
    strangers: list[Row], study: Study, table: Table, found: dict[str, list[Any]], what: str
) -> None:
    if not strangers:
        return
    meant = {_loosely(name): name for name in found}
    named = {row["case"]: row for row in strangers}
    mistyped = {name: row for name, row in named.items() if _loosely(name) in meant}
    study.problems += [
        f"{row.where}: the case '{name}' is '{meant[_loosely(name)]}' in the manifest. "
        "Spell them alike."
        for name, row in mistyped.items()
    ]
    if not mistyped and found and len(strangers) == len(table.rows):
        study.problems.append(
            f"{table.name} names none of the study's cases: it has '{strangers[0]['case']}', and "
            f"the study '{next(iter(found))}'. Use the names of the manifest's 'case' column."
        )
    study.notes.append(f"{what.title()} of cases outside this study, not used: {len(strangers):,}.")


def _loosely(name: str) -> str:
    return folded(without_zeros(name)).replace("-", "_")
