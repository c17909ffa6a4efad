"""The ROC curve and its area, under weightings of the patients."""

import numpy as np

from medfeat.evaluation.intervals import Estimate, weighted_counts

_BINS = 128


def tally(patients: np.ndarray, kinds: np.ndarray, shape: tuple[int, int]) -> np.ndarray:
    """(patients, kinds): how many rows each patient has of each kind."""
    counts = np.bincount(patients * shape[1] + kinds, minlength=shape[0] * shape[1])
    return counts.reshape(shape).astype(float)


def roc_curve(truth: np.ndarray, scores: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """False and true positive rates at every distinct threshold, from (0, 0)."""
    distinct, places = np.unique(-scores, return_inverse=True)
    return _rates(*tally(truth.astype(np.intp), places, (2, len(distinct))))


def auc(
    truth: np.ndarray, scores: np.ndarray, patients: np.ndarray, weights: np.ndarray
) -> Estimate:
    false, true, shares = _weighted_curves(truth, scores, patients, weights)
    draws = np.trapezoid(true, false, axis=1)
    exact = np.trapezoid(*reversed(roc_curve(truth, scores)))
    return Estimate(np.append(exact, draws[1:] + exact - draws[0]).clip(0, 1), shares)


def roc_band(
    truth: np.ndarray,
    scores: np.ndarray,
    patients: np.ndarray,
    weights: np.ndarray,
    rates: np.ndarray,
) -> Estimate:
    """The true positive rate at these false positive rates."""
    false, true, shares = _weighted_curves(truth, scores, patients, weights)
    curves = [roc_curve(truth, scores), *zip(false[1:], true[1:], strict=True)]
    draws = np.array([np.interp(rates, *curve) for curve in curves])
    # A patient on the diagonal, since at a rate of 1 not even the worst is missed.
    return Estimate(draws, shares[:, 1:], bottom=rates)


def _weighted_curves(
    truth: np.ndarray, scores: np.ndarray, patients: np.ndarray, weights: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Scores are binned, at quantiles of each class, so that the cost does not grow with frames."""
    levels = np.linspace(0, 1, _BINS // 2)
    edges = np.unique(
        [np.quantile(-scores[side], levels, method="lower") for side in (truth, ~truth)]
    )
    bins = np.searchsorted(edges, -scores)
    shares = tally(patients, truth.astype(np.intp), (weights.shape[1], 2))
    return *_rates(*weighted_counts(weights, patients, truth, bins, len(edges))), shares


def _rates(negative: np.ndarray, positive: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    false, true = (np.insert(side.cumsum(axis=-1), 0, 0, axis=-1) for side in (negative, positive))
    return false / false[..., -1:], true / true[..., -1:]
