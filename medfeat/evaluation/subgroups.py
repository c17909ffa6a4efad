"""Subgroups from a manifest's extra columns, and columns that give the label away."""

import re
from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas

from medfeat.study.cases import Case

MIN_PATIENTS = 3
"""A value that fewer patients share could point to one of them, so it is never shown."""
MOST_VALUES = 12
OTHERS = "(others)"
_IDENTIFYING = re.compile(
    r"birth|(^|_)(dob|mrn|ssn|uid)($|_)|accession|surname|initials|address|phone|mail|"
    r"^((patient|pat|first|last|full|given|family)_?)?(name|id|number)$"
)
_PATH = re.compile(r"^[/~]|^\.+/|\\|/.*\.\w{2,4}$")
_DATE = re.compile(
    r"^.*?\b(?:((?:19|20)\d\d)[-./]?[01]?\d[-./]?[0-3]\d|"
    r"[0-3]?\d[-./ ]+(?:[0-3]?\d|[^\W\d]{3,9})[-./ ]+(?:((?:19|20)\d\d)|\d\d\b)).*$"
)
_PERMUTATIONS = 199


def subgroups(cases: Sequence[Case]) -> dict[str, dict[str, list[str]]]:
    """For each usable extra column, the names of the cases under each value fit to be shown."""
    found: dict[str, dict[str, list[str]]] = {}
    if not all(case.patient for case in cases):
        return found  # any column may then be the one that names the patients
    for column, table in _columns(cases).items():
        sizes = (
            table.groupby("value")["patient"].nunique().sort_values(ascending=False, kind="stable")
        )
        shown = sizes[sizes >= MIN_PATIENTS].index[:MOST_VALUES]
        values = table["value"].where(table["value"].isin(shown), OTHERS)
        if values.nunique() > 1:
            by_value = table["case"].groupby(values).agg(list)
            found[column] = {str(v): by_value[v] for v in sorted(by_value.index, key=OTHERS.__eq__)}
    return found


def confounders(cases: Sequence[Case], seed: int) -> list[dict[str, Any]]:
    """Columns from which alone the label can be told, one patient left out, better than by luck."""
    found = []
    for column, table in _columns(cases).items():
        rows = table.drop_duplicates(["patient", "value", "label"]).sort_values("case")
        patients, values, labels = (
            pandas.factorize(rows[name])[0] for name in ("patient", "value", "label")
        )
        chance = 1 / (labels.max() + 1)
        recall = _guessed_recall(patients, values, labels)
        if recall <= chance + (1 - chance) / 5:
            continue
        random = np.random.default_rng(seed)
        luck = [
            _guessed_recall(patients, random.permutation(values), labels)
            for _ in range(_PERMUTATIONS)
        ]
        if np.mean(np.array(luck) >= recall) < 0.05:
            found.append({"column": column, "average_recall": recall, "chance": chance})
    return found


def _guessed_recall(patients: np.ndarray, values: np.ndarray, labels: np.ndarray) -> float:
    classes = np.eye(labels.max() + 1)[labels]

    def totals(keys: np.ndarray) -> np.ndarray:
        places = np.unique(keys, return_inverse=True)[1]
        return np.column_stack([np.bincount(places, column)[places] for column in classes.T])

    others = totals(values) - totals(patients * (values.max() + 1) + values)
    likelihood = others / np.maximum(classes.sum(axis=0) - totals(patients), 1)
    best = likelihood == likelihood.max(axis=1, keepdims=True)
    credit = (best * classes).sum(axis=1) / best.sum(axis=1)
    return float((credit @ classes / classes.sum(axis=0)).mean())


def _columns(cases: Sequence[Case]) -> dict[str, pandas.DataFrame]:
    known = {
        "case": [case.name for case in cases],
        "patient": [case.patient or case.sequence for case in cases],
        "label": [case.label for case in cases],
    }
    tables = {}
    for column in dict.fromkeys(name for case in cases for name in case.extra):
        values = pandas.Series([case.extra.get(column, "") for case in cases], dtype=object)
        if not _IDENTIFYING.search(column) and not any(map(_PATH.search, values)):
            tables[column] = pandas.DataFrame(known | {"value": _categories(values)})
    return tables


def _categories(values: pandas.Series) -> pandas.Series:
    """Spellings that differ by letter case become one; a measurement is cut at its median.

    Of a date only the year is kept.
    """
    values = values.str.replace(_DATE, lambda date: date[1] or date[2] or "(dated)", regex=True)
    given = values != ""
    numbers = pandas.to_numeric(values.str.replace(",", "."), errors="coerce")
    # Long numbers are identifiers or dates, of which even the median would give one away.
    if numbers[given].abs().lt(10_000).all() and numbers.nunique() > MOST_VALUES:
        cut = float(f"{numbers.median():.3g}")
        values = pandas.Series(np.where(numbers <= cut, f"up to {cut:g}", f"over {cut:g}"))
    return values.groupby(values.str.casefold()).transform("min").where(given, "(empty)")
