"""Uncertainty by patient.

Every metric is recomputed under many random weightings of the patients (the Bayesian bootstrap of
Rubin, 1981). A plain bootstrap cannot imagine a patient worse than the worst one seen, so its
intervals are too narrow for small studies and shrink to nothing at 100 %. Each bound is therefore
taken with half an extra patient, wholly wrong for the lower bound and wholly right for the upper.
For 10 patients right out of 10, that gives the lower bound of Jeffreys, 78 %.
"""

import functools
from dataclasses import dataclass
from typing import Any

import numpy as np

REPLICATES = 1000
MIN_PATIENTS = 5
MIN_PATIENTS_A_CLASS = 2
_EXTRA_PATIENT = 0.5

Interval = dict[str, Any]


def patient_weights(patients: int, seed: int) -> np.ndarray:
    """(1 + replicates, patients). Row 0 weighs all alike, and so gives the value itself."""
    random = np.random.default_rng(seed)
    weights = np.empty((1 + REPLICATES, patients), order="F")  # as `weighted_counts` reads them
    for rows in np.array_split(weights, 16):
        rows[:] = random.standard_exponential(rows.shape)
    weights[0] = 1
    return weights


def weighted_counts(
    weights: np.ndarray, patients: np.ndarray, truth: np.ndarray, kinds: np.ndarray, count: int
) -> list[np.ndarray]:
    """The false rows of each kind, and the true ones: each (weightings, count).

    A row counts as much as its patient.
    """
    from scipy.sparse import csc_array

    places = kinds + count * truth, patients
    table = csc_array((np.ones(len(kinds)), places), (2 * count, weights.shape[1]))
    return np.hsplit((table @ weights.T).T, 2)


@dataclass(frozen=True, eq=False)
class Estimate:
    draws: np.ndarray
    """The metric under each row of `patient_weights`; further axes make it a curve."""
    shares: np.ndarray
    """(patients, classes): how much each patient adds to each part that the metric averages."""
    top: float = 1.0
    """The largest value that one patient could give."""
    bottom: Any = 0.0
    """What the extra patient of the lower bound gives."""

    @property
    def value(self) -> Any:
        return self.draws[0]

    @property
    def has_interval(self) -> bool:
        present = self.shares > 0
        enough_in_each = present.sum(axis=0).min() >= MIN_PATIENTS_A_CLASS
        return bool(present.any(axis=1).sum() >= MIN_PATIENTS and enough_in_each)

    def effective_patients(self) -> np.ndarray:
        """For each class; fewer than its patients when some have far more frames (Kish, 1965)."""
        return self.shares.sum(axis=0) ** 2 / (self.shares**2).sum(axis=0)

    def bounds(self) -> tuple[Any, Any]:
        patients = self.effective_patients()
        extra = _extra_weight(tuple(np.round(patients, 1))).reshape(-1, *[1] * np.ndim(self.value))
        widened = self.value + (self.draws[1:] - self.value) * _correction(patients) ** 0.5
        kept = widened.clip(0, self.top) * (1 - extra)
        low = np.quantile(kept + extra * self.bottom, 0.025, axis=0)
        high = np.quantile(kept + extra * self.top, 0.975, axis=0)
        return np.minimum(low, self.value), np.maximum(high, self.value)

    def to_json(self) -> Interval:
        """The bounds are None where there are too few patients for them to mean anything."""
        low, high = map(float, self.bounds()) if self.has_interval else (None, None)
        return {"value": float(self.value), "low": low, "high": high}


def difference(first: Estimate, second: Estimate, comparisons: int = 1) -> Interval:
    """First minus second, on the same patients and weights.

    The interval and `p` are Student's, and allow for the number of comparisons (Bonferroni).
    """
    from scipy.special import stdtr, stdtrit

    draws = first.draws - second.draws
    value = float(draws[0])
    if not (first.has_interval and second.has_interval):
        return {"value": value, "low": None, "high": None, "p": None}
    patients = np.maximum(np.minimum(first.effective_patients(), second.effective_patients()), 1.5)
    freedom = (1 / patients).sum() ** 2 / (1 / (patients**2 * (patients - 1))).sum()
    freedom = min(freedom, (first.shares > 0).any(axis=1).sum() - 1)
    # One patient with no difference at all can never be ruled out.
    error = float(
        np.sqrt(draws[1:].var() * _correction(patients) + (value / (patients.sum() + 1)) ** 2)
    )
    reach = float(stdtrit(freedom, 1 - 0.025 / comparisons)) * error
    p = 2 * float(stdtr(freedom, -abs(value) / error)) if error else 1.0
    limit = max(first.top, second.top)
    low, high = max(value - reach, -limit), min(value + reach, limit)
    return {"value": value, "low": low, "high": high, "p": min(1.0, p * comparisons)}


def _correction(patients: np.ndarray) -> float:
    """The weights understate a mean's variance by (n - 1) / (n + 1), in each class."""
    counts = np.maximum(patients, 1.5)
    return float(np.average((counts + 1) / (counts - 1), weights=1 / counts))


@functools.lru_cache(maxsize=256)
def _extra_weight(patients: tuple[float, ...]) -> np.ndarray:
    """The extra patient's share of the metric in each replicate, over all the classes."""
    random = np.random.default_rng(0)
    shares = random.beta(
        _EXTRA_PATIENT / len(patients) ** 0.5, patients, (REPLICATES, len(patients))
    )
    return shares.mean(axis=1)
