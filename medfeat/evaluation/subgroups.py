"""Subgroups from a manifest's extra columns, and columns that give the label away."""

import re
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import pandas

from medfeat.evaluation.roc import tally
from medfeat.study.cases import Case

MIN_PATIENTS = 3
"""A value that fewer patients share could point to one of them, so it is never shown."""
MOST_VALUES = 12
OTHERS = "(others)"
_IDENTIFYING = re.compile(
    r"birth|(^|_)(dob|mrn|ssn|uid)($|_)|accession|surname|initials|address|phone|mail|"
    r"post(al)?_?code|(^|_)zip(_?code)?($|_)|"
    r"^((patient|pat|first|last|full|given|family)_?)?(name|id|number)$"
)
_PATH = re.compile(r"^[/~]|^\.+/|\\|/.*\.\w{2,4}$")
_DATE = re.compile(
    r"^.*?\b(?:((?:19|20)\d\d)[-./]?[01]?\d[-./]?[0-3]\d|"
    r"[0-3]?\d[-./ ]+(?:[0-3]?\d|[^\W\d]{3,9})[-./ ]+(?:((?:19|20)\d\d)|\d\d\b)).*$"
)
_MOST_CATEGORIES = 100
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
        varied = len(sizes) > np.clip(sizes.sum() / MIN_PATIENTS, MOST_VALUES, _MOST_CATEGORIES)
        if varied and sizes[shown].sum() < sizes.sum() / 2:
            continue  # Names or codes, of which a few patients share one by chance.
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
        guess = _guesser(patients, labels)
        recall = guess(values)
        if recall <= chance + (1 - chance) / 5:
            continue
        random = np.random.default_rng(seed)
        luck = [guess(random.permutation(values)) for _ in range(_PERMUTATIONS)]
        if np.mean(np.array(luck) >= recall) < 0.05:
            found.append({"column": column, "average_recall": recall, "chance": chance})
    return found


def _guesser(patients: np.ndarray, labels: np.ndarray) -> Callable[[np.ndarray], float]:
    """The average recall of telling each row's label by the other patients who have its value."""
    sizes, rows = np.bincount(labels), np.arange(len(labels))

    def totals(keys: np.ndarray) -> np.ndarray:
        return tally(labels, keys, (len(sizes), keys.max() + 1)).take(keys, axis=1)

    remaining = np.maximum(sizes[:, None] - totals(patients), 1)

    def recall(values: np.ndarray) -> float:
        own = pandas.factorize(patients * (values.max() + 1) + values)[0]
        likelihood = (totals(values) - totals(own)) / remaining
        best = likelihood == likelihood.max(axis=0)
        return float((np.bincount(labels, best[labels, rows] / best.sum(axis=0)) / sizes).mean())

    return recall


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
