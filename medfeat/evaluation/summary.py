"""From a run's tables to its results: every metric, by level and subgroup, and the comparisons."""

import itertools
from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas

from medfeat.evaluation.classification import classification_estimates, confusion, pooled
from medfeat.evaluation.detection import detection_estimates
from medfeat.evaluation.intervals import Estimate, difference, patient_weights
from medfeat.evaluation.predictions import Tables, among, class_columns

NO_SKILL = "no skill"
ALL_PAIRS_UP_TO = 5


def primary_metric(at: str) -> str:
    return "cpm" if at == "candidates" else "average_recall"


def estimates(tables: Tables, rows: pandas.DataFrame, weights: np.ndarray) -> dict[str, Estimate]:
    if tables.at == "candidates":
        return detection_estimates(tables, rows, weights)
    return classification_estimates(tables, rows, weights) if len(rows) else {}


def no_skill_rows(tables: Tables) -> pandas.DataFrame:
    """The first pipeline's rows under one constant score, all given the commonest class."""
    rows = next(iter(tables.pipelines.values()))
    rows = rows.drop(columns=class_columns("probability", tables.classes), errors="ignore")
    return rows.assign(
        pipeline=NO_SKILL,
        prediction=rows["label"].mode()[0],
        **dict.fromkeys(class_columns("score", tables.classes), 0.0),
    )


def summarise(
    tables: Tables, groups: Mapping[str, Mapping[str, list[str]]], seed: int
) -> dict[str, Any]:
    """The keys `results`, `no_skill`, `best` and `comparisons` of metrics.json."""
    weights = patient_weights(tables.patient_count, seed)
    overall = {name: estimates(tables, rows, weights) for name, rows in tables.pipelines.items()}
    results: list[dict[str, Any]] = [
        {"pipeline": name, "metrics": _to_json(overall[name])} for name in tables.pipelines
    ]
    chance = no_skill_rows(tables)
    no_skill: dict[str, Any] = {"pipeline": NO_SKILL, "metrics": _metrics(tables, chance, None)}
    rated = [*zip(results, tables.pipelines.values(), strict=True), (no_skill, chance)]
    for result, rows in rated:
        own = None if result is no_skill else weights
        result |= _levels(tables, rows, own, result["metrics"])
        result["subgroups"] = {column: {} for column in groups}
    for column, by_value in groups.items():
        for value, cases in by_value.items():
            part = tables.of_cases(cases)
            weights = patient_weights(part.patient_count, seed)
            for result, rows in rated:
                some = rows[among(rows, part.cases["case"])]
                metrics = _metrics(part, some, None if result is no_skill else weights)
                found = {"patients": part.patient_count, "metrics": metrics}
                result["subgroups"][column][value] = found
    metric = primary_metric(tables.at)
    primary = {name: found[metric] for name, found in overall.items()}
    best = max(primary, key=lambda name: primary[name].value)
    return {
        "results": results,
        "no_skill": no_skill,
        "primary_metric": metric,
        "best": {"pipeline": best, "optimistic": len(results) > 1},
        "comparisons": paired_differences(primary, metric),
    }


def paired_differences(rows: Mapping[str, Estimate], metric: str) -> list[dict[str, Any]]:
    """Every pair of a few rows; of many, the best against each other one.

    The best is picked by its result, so the allowance is for all pairs either way.
    """
    ranked = sorted(rows, key=lambda name: -rows[name].value)
    pairs = list(itertools.combinations(ranked, 2))
    shown = pairs if len(rows) <= ALL_PAIRS_UP_TO else pairs[: len(rows) - 1]
    return [
        {"first": first, "second": second, "metric": metric, "allowing_for": len(pairs)}
        | difference(rows[first], rows[second], len(pairs))
        for first, second in shown
    ]


def _levels(
    tables: Tables, rows: pandas.DataFrame, weights: np.ndarray | None, overall: dict[str, Any]
) -> dict[str, Any]:
    if tables.at == "candidates":
        return {}
    levels = ["sequence"] * (tables.at == "frames")
    levels += ["patient"] * bool((tables.cases["patient"] != "").all())
    found: dict[str, Any] = {"confusion": confusion(tables, rows)}
    for level in levels:
        means = pooled(tables, rows, level)
        if len(means) < len(rows):
            found[f"by_{level}"] = _metrics(tables, means, weights)
        else:  # nothing to pool
            found[f"by_{level}"] = {name: overall[name] for name in overall if name != "brier"}
    return found


def _metrics(tables: Tables, rows: pandas.DataFrame, weights: np.ndarray | None) -> dict[str, Any]:
    """Without `weights`, those of no skill, which have no intervals."""
    if weights is not None:
        return _to_json(estimates(tables, rows, weights))
    rows = rows.assign(prediction=rows["label"].mode()[0]) if len(rows) else rows
    found = estimates(tables, rows, np.ones((1, tables.patient_count)))
    return {name: {"value": float(e.value), "low": None, "high": None} for name, e in found.items()}


def _to_json(found: Mapping[str, Estimate]) -> dict[str, Any]:
    return {name: estimate.to_json() for name, estimate in found.items()}
