"""Scoring with stored coefficients."""

import numpy as np

from medfeat.data.training import State
from medfeat.numerics import damaged, stored


def memberships(labels: np.ndarray, classes: int) -> np.ndarray:
    """(outputs, rows) bool: one output for two classes, else one for each class."""
    return labels == np.arange(1 if classes == 2 else 0, classes)[:, None]


def linear_decisions(x: np.ndarray, state: State) -> np.ndarray:
    """(rows, outputs). A dot product for each, since a matrix product rounds by batch size."""
    coefficients = stored(state, "coefficients", (None, x.shape[1]))
    intercepts = stored(state, "intercepts", coefficients.shape[:1])
    decisions = np.vecdot(x[:, None], coefficients) + intercepts
    if not np.isfinite(decisions).all() and np.isfinite(x).all():
        raise damaged("coefficients")
    return decisions


def class_decisions(decisions: np.ndarray) -> np.ndarray:
    """(rows, classes) from (rows, outputs); a sole output speaks for class 1."""
    return np.hstack([-decisions, decisions]) if decisions.shape[1] == 1 else decisions


def class_probabilities(logits: np.ndarray) -> np.ndarray:
    """The softmax of (rows, outputs); a sole output is the log odds of class 1."""
    # Class by class: NumPy is slow along a short last axis.
    odds = np.zeros((max(2, logits.shape[1]), len(logits)), logits.dtype)
    odds[-logits.shape[1] :] = logits.T
    odds -= odds.max(axis=0)
    np.exp(odds, out=odds)
    odds /= sum(odds)
    return odds.T
