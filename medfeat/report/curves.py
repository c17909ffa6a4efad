"""The numbers behind the ROC, FROC, calibration and decision curves, with bands by patient."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas

from medfeat.evaluation.detection import froc_marks, lesion_sets
from medfeat.evaluation.froc import sensitivity_at
from medfeat.evaluation.intervals import Estimate, weighted_counts
from medfeat.evaluation.predictions import Tables, class_columns
from medfeat.evaluation.roc import roc_band, tally

MOST_CLASSES = 12
FALSE_RATES = np.linspace(0, 1, 201)
FROC_RATES = np.union1d(2 ** np.linspace(-3, 4, 113), [3, 6])
THRESHOLDS = np.arange(1, 96) / 100
_CALIBRATION_BINS = 8


@dataclass(frozen=True, eq=False)
class Curve:
    name: str
    x: np.ndarray
    y: np.ndarray
    band: tuple[np.ndarray, np.ndarray] | None = None
    """None where it is withheld."""

    @classmethod
    def of(cls, name: str, x: np.ndarray, estimate: Estimate) -> Self:
        banded = estimate.has_interval and len(estimate.draws) > 1
        return cls(name, x, estimate.value, estimate.bounds() if banded else None)


def class_names(at: str, classes: list[str]) -> list[str]:
    return ["no lesion", "lesion"] if at == "candidates" else classes


def roc_curves(tables: Tables, rows: pandas.DataFrame, weights: np.ndarray) -> list[Curve]:
    patients = tables.patient_numbers(rows)
    return [
        Curve.of(name, FALSE_RATES, roc_band(truth, scores, patients, weights, FALSE_RATES))
        for name, truth, scores in _against_rest(tables, rows, "score")
    ]


def froc_curves(tables: Tables, rows: pandas.DataFrame, weights: np.ndarray) -> dict[str, Curve]:
    """By the ending of their metrics' names, which says what lesions they count."""
    marks, curves = froc_marks(tables, rows), {}
    for ending, chosen in lesion_sets(tables, marks).items():
        which = {"": "all lesions", "_of_reached": "lesions with a candidate"}.get(ending)
        which = which or ending.replace("_", " ").replace("mm", " mm").strip()
        estimate = sensitivity_at(marks.of_lesions(chosen), FROC_RATES, weights)
        curves[ending] = Curve.of(f"{which} (n = {chosen.sum():,})", FROC_RATES, estimate)
    return curves


def calibration_curves(tables: Tables, rows: pandas.DataFrame, weights: np.ndarray) -> list[Curve]:
    """The share of a class against its mean probability, in bins of equal width."""
    patients, curves = tables.patient_numbers(rows), []
    shape = (weights.shape[1], _CALIBRATION_BINS)
    for name, truth, given in _against_rest(tables, rows, "probability"):
        bins = np.searchsorted(np.arange(1, _CALIBRATION_BINS) / _CALIBRATION_BINS, given)
        filled = np.unique(bins)
        others, hits = weighted_counts(weights, patients, truth, bins, _CALIBRATION_BINS)
        counts = tally(patients, bins, shape)
        points = [
            Estimate(hits[:, n] / (hits[:, n] + others[:, n]), counts[:, [n]]).to_json()
            for n in filled
        ]
        y, low, high = np.array([[p["value"], p["low"], p["high"]] for p in points], float).T
        x = np.array([given[bins == n].mean() for n in filled])
        curves.append(Curve(name, x, y, (low, high)))
    return curves


def decision_curves(
    tables: Tables, rows: pandas.DataFrame, weights: np.ndarray
) -> list[tuple[Curve, Curve]]:
    """Net benefit (Vickers and Elkin, 2006) of acting on the probability, and of acting on all."""
    patients, curves = tables.patient_numbers(rows), []
    odds = THRESHOLDS / (1 - THRESHOLDS)
    counts = np.bincount(patients, minlength=weights.shape[1]).astype(float)[:, None]
    for name, truth, given in _against_rest(tables, rows, "probability"):
        passed = np.searchsorted(THRESHOLDS, given, side="right")
        false, true = (
            side[:, ::-1].cumsum(axis=1)[:, ::-1]
            for side in weighted_counts(weights, patients, truth, passed, len(THRESHOLDS) + 1)
        )
        benefit = (true[:, 1:] - odds * false[:, 1:]) / (true + false)[:, :1]
        # Bounds are taken on a scale from 0 to 1, and a net benefit runs from -odds to 1.
        scaled = Curve.of(name, THRESHOLDS, Estimate((benefit + odds) / (1 + odds), counts))
        band = None
        if scaled.band:
            low, high = (bound * (1 + odds) - odds for bound in scaled.band)
            band = low, high
        everyone = truth.mean() - odds * (1 - truth.mean())
        curves.append(
            (Curve(name, THRESHOLDS, benefit[0], band), Curve(name, THRESHOLDS, everyone))
        )
    return curves


def _against_rest(
    tables: Tables, rows: pandas.DataFrame, stem: str
) -> Iterator[tuple[str, np.ndarray, np.ndarray]]:
    """The positive class, or each of the commonest: who has it, and the column for it."""
    labels = tables.class_numbers(rows["label"])
    names = class_names(tables.at, list(tables.classes))
    values = rows.reindex(columns=class_columns(stem, tables.classes)).to_numpy(float)
    if np.isnan(values).any():
        return
    counts = np.bincount(labels, minlength=len(names))
    commonest = sorted(np.argsort(-counts, kind="stable")[:MOST_CLASSES].tolist())
    for place, column in [(1, 0)] if len(names) == 2 else zip(commonest, commonest, strict=True):
        if 0 < counts[place] < len(rows):
            yield names[place], labels == place, values[:, column]
