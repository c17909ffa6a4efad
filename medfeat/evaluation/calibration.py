"""Turning a classifier's scores into probabilities and decisions."""

from dataclasses import asdict, dataclass
from typing import Any, Self

import numpy as np

_SMALLEST_PROBABILITY = 1e-4


def ranking_score(scores: np.ndarray, probabilities: bool) -> np.ndarray:
    """For two classes, the one number that speaks for the second."""
    return scores[:, 1] if probabilities else (scores[:, 1] - scores[:, 0]) / 2


@dataclass(frozen=True)
class Calibration:
    """JSON values alone, so that a model file can hold it."""

    probabilities: bool
    """Whether the classifier's own scores are probabilities, rather than decision values."""
    threshold: float | None
    """For two classes: a ranking score above it predicts the second."""
    slope: float | None = None
    """None where nothing was learned."""
    offsets: tuple[float, ...] = ()

    @classmethod
    def unlearned(cls, classes: int, probabilities: bool) -> Self:
        return cls(probabilities, (0.5 if probabilities else 0.0) if classes == 2 else None)

    def predict(self, scores: np.ndarray) -> np.ndarray:
        if self.threshold is None:
            return scores.argmax(axis=1)
        return (ranking_score(scores, self.probabilities) > self.threshold).astype(np.intp)

    def probability(self, scores: np.ndarray) -> np.ndarray | None:
        """(rows, classes), at the training set's prevalence."""
        if self.slope is None:
            return None
        return _softmax(self.slope * _evidence(scores, self.probabilities) + self.offsets)

    def to_json(self) -> dict[str, Any]:
        return asdict(self)


def calibrate(
    scores: np.ndarray, labels: np.ndarray, patients: np.ndarray, probabilities: bool
) -> Calibration:
    """Platt's (1999) scaling for any number of classes, from scores of held-out patients.

    The threshold is where both classes are equally likely at equal prevalence, which gives the best
    average recall. Frames count as one observation for each patient and class, and a prior keeps
    the fit near the classifier's own boundary where those are few.
    """
    from scipy.optimize import minimize

    classes = scores.shape[1]
    evidence = _evidence(scores, probabilities)
    spread = evidence.std() or 1.0
    standard = evidence / spread
    counts = np.bincount(labels, minlength=classes)
    observed = np.array([len(np.unique(patients[labels == place])) for place in range(classes)])
    weights = (observed.sum() / classes / np.maximum(counts, 1))[labels, None]
    # Platt's softened targets keep the slope finite when the inner folds make no mistake.
    independent = np.minimum(observed / _likeness(evidence, labels, patients), counts)
    doubt = (1 / (independent + 2))[labels, None] / 2
    truth = np.eye(classes)[labels]
    targets = truth * (1 - doubt) + (1 - truth) * doubt / (classes - 1)

    def loss(values: np.ndarray) -> tuple[float, np.ndarray]:
        slope, shifts = values[0], values[1:]
        found = _softmax(slope * (standard + shifts))
        errors = weights * (found - targets)
        value = -(weights * targets * np.log(found + 1e-300)).sum() + 2 * shifts @ shifts
        slopes = [(errors * (standard + shifts)).sum()], slope * errors.sum(axis=0) + 4 * shifts
        return value, np.concatenate(slopes)

    start = np.append(1.0, np.zeros(classes))
    bounds = [(0, None)] + [(None, None)] * classes
    slope, *shifts = minimize(loss, start, jac=True, method="L-BFGS-B", bounds=bounds).x
    offsets = slope * np.array(shifts) + np.log(np.maximum(counts, 1) / counts.sum())
    threshold = None
    if classes == 2:
        gap = (shifts[0] - shifts[1]) * spread
        threshold = float(1 / (1 + np.exp(-gap)) if probabilities else gap / 2)
    return Calibration(probabilities, threshold, float(slope / spread), tuple(offsets.tolist()))


def threshold_for_rate(false_scores: np.ndarray, scans: int, rate: float) -> float | None:
    """The score that at most `rate` false candidates a scan exceed; None if there are fewer."""
    allowed = int(rate * scans)
    return float(np.sort(false_scores)[-1 - allowed]) if allowed < len(false_scores) else None


def _likeness(evidence: np.ndarray, labels: np.ndarray, patients: np.ndarray) -> float:
    """A patient's rows tell as much as 1 / this many independent ones (Kish, 1965).

    It is the variance of the true class's lead among patients, over that among rows. Few patients
    measure that badly, so one more is counted whose rows are all alike.
    """
    own = np.eye(evidence.shape[1], dtype=bool)[labels]
    lead = evidence[own] - np.where(own, -np.inf, evidence).max(axis=1)
    keys = patients * evidence.shape[1] + labels
    _, first, cells, sizes = np.unique(keys, True, True, True)
    means, classes = np.bincount(cells, lead) / sizes, labels[first]
    centres = np.bincount(classes, means)[classes] / np.bincount(classes)[classes]
    freedom = len(means) - len(set(classes.tolist()))
    among = ((means - centres) ** 2).sum() / max(freedom, 1)
    within = ((lead - means[cells]) ** 2).sum() / max(len(lead) - len(means), 1)
    total = among + within * (1 - 1 / sizes).mean()
    return float((freedom * among / total + 1) / (freedom + 1)) if total else 1.0


def _evidence(scores: np.ndarray, probabilities: bool) -> np.ndarray:
    values = np.log(np.maximum(scores, _SMALLEST_PROBABILITY)) if probabilities else scores
    return values - values.mean(axis=1, keepdims=True)


def _softmax(values: np.ndarray) -> np.ndarray:
    raised = np.exp(values - values.max(axis=1, keepdims=True))
    return raised / raised.sum(axis=1, keepdims=True)
