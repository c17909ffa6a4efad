"""Metrics of scored candidates."""

import numpy as np
import pandas

from medfeat.evaluation.classification import brier, ratio
from medfeat.evaluation.froc import CPM_RATES, Marks, sensitivity_at
from medfeat.evaluation.intervals import Estimate
from medfeat.evaluation.predictions import LESION_SEPARATOR, Tables
from medfeat.evaluation.roc import auc

PAPER_RATES = (3, 6)
SIZES_MM = (10, 15)
_RATES = (*CPM_RATES, *PAPER_RATES)


def froc_marks(tables: Tables, rows: pandas.DataFrame) -> Marks:
    false, scores = (rows["lesion"] == "").to_numpy(), rows["score"].to_numpy(float)
    return Marks(
        _best_hits(tables, rows, scores),
        tables.patient_numbers(tables.lesions),
        scores[false],
        tables.patient_numbers(rows)[false],
        tables.patient_numbers(tables.cases),
    )


def lesion_sets(tables: Tables, marks: Marks) -> dict[str, np.ndarray]:
    """The denominators of the curves that have a lesion, by the ending of their metrics' names."""
    sizes = tables.lesions["short_axis_mm"].to_numpy(float)
    sets = {"": np.ones(len(sizes), bool), "_of_reached": np.isfinite(marks.lesion_scores)}
    sets |= {f"_over_{size}mm": sizes > size for size in SIZES_MM}
    return {ending: chosen for ending, chosen in sets.items() if chosen.any()}


def detection_estimates(
    tables: Tables, rows: pandas.DataFrame, weights: np.ndarray
) -> dict[str, Estimate]:
    marks = froc_marks(tables, rows)
    found = {}
    for ending, chosen in lesion_sets(tables, marks).items():
        curve = sensitivity_at(marks.of_lesions(chosen), np.array(_RATES), weights)
        for rate in sorted(PAPER_RATES if ending else _RATES):
            draws = curve.draws[:, _RATES.index(rate)]
            found[f"sensitivity_at_{rate:g}fp{ending}"] = Estimate(draws, curve.shares)
        found[f"cpm{ending}"] = Estimate(
            curve.draws[:, : len(CPM_RATES)].mean(axis=1), curve.shares
        )
    patients, truth = tables.patient_numbers(rows), (rows["lesion"] != "").to_numpy()
    if truth.any() and not truth.all():
        found["auc"] = auc(truth, rows["score"].to_numpy(float), patients, weights)

    def count(numbers: np.ndarray) -> np.ndarray:
        return np.bincount(numbers, minlength=weights.shape[1]).astype(float)

    flagged = (rows["prediction"] == "1").to_numpy()
    if len(marks.lesion_scores):
        lesions = marks.lesion_patients
        reached = lesions[np.isfinite(marks.lesion_scores)]
        found["lesions_reached"] = ratio(count(reached), count(lesions), weights)
        detected = lesions[_best_hits(tables, rows, flagged) > 0]
        found["sensitivity_at_threshold"] = ratio(count(detected), count(lesions), weights)
    scans, false = count(marks.scan_patients), count(patients[flagged & ~truth])
    worst = max(1.0, (false / scans).max())
    found["false_positives_at_threshold"] = ratio(false, scans, weights, top=worst)
    return found | brier(tables, rows, weights)


def _best_hits(tables: Tables, rows: pandas.DataFrame, values: np.ndarray) -> np.ndarray:
    best: dict[tuple[str, str], float] = {}
    hit = (rows["lesion"] != "").to_numpy()
    columns = (column[hit].tolist() for column in (rows["case"], rows["lesion"], values))
    for case, names, value in zip(*columns, strict=True):
        for name in names.split(LESION_SEPARATOR):
            best[case, name] = max(value, best.get((case, name), -np.inf))
    lesions = zip(tables.lesions["case"].tolist(), tables.lesions["lesion"].tolist(), strict=True)
    return np.array([best.get(lesion, -np.inf) for lesion in lesions], float)
