"""Choosing the cost of errors in logistic regression, by what carries over to other patients."""

from collections.abc import Callable

import numpy as np

from medfeat.classifiers.cross_entropy import fit_cross_entropy
from medfeat.classifiers.decisions import class_probabilities, memberships
from medfeat.data.training import Rows

STRENGTHS = (1e2, 1e3, 1e4, 1e5)
"""The summed cost of all rows, times their mean square length. In these units a choice means the
same for any number of frames, and any number or scale of features."""
USUAL = 1e4
FOLDS = 3
_MOST_ROWS = 1500

Weigh = Callable[[np.ndarray, np.ndarray], np.ndarray]


def patient_weights(labels: np.ndarray, patients: np.ndarray) -> np.ndarray:
    """Classes weigh the same, and so do the patients within each. The mean is 1."""
    group = _groups(labels, patients)
    shares = 1 / np.bincount(group)[group]
    shares /= np.bincount(labels, shares)[labels]
    return shares / shares.mean()


def choose_cost(rows: Rows, weigh: Weigh, seed: int) -> float:
    """For centred rows: the cost with the lowest Brier score on held-out patients.

    Where some class has one patient, nothing can be held out, and the usual strength is taken.
    """
    x, labels, patients, _ = rows
    square = float(np.vecdot(x, x).mean(dtype=np.float64)) or 1
    random = np.random.default_rng(seed)
    few = _few_of_each(_groups(labels, patients), random)
    x, labels, patients = x[few], labels[few], patients[few]
    classes, fold = labels.max() + 1, _patient_folds(labels, patients, random)
    weights, errors = weigh(labels, patients), np.zeros(len(STRENGTHS))
    tested = set()
    for held in (fold == number for number in range(fold.max() + 1)):
        known = labels[~held]
        if len(np.unique(known)) < classes:
            continue
        tested |= set(labels[held].tolist())
        seen, members = x[~held], memberships(known, classes)
        costs = weigh(known, patients[~held]) / (len(known) * square)
        for place, strength in enumerate(STRENGTHS):
            model = fit_cross_entropy(seen, members, strength * costs)
            chances = class_probabilities(x[held] @ model.coefficients.T + model.intercepts)
            misses = chances - np.eye(classes)[labels[held]]
            errors[place] += weights[held] @ np.vecdot(misses, misses)
    strength = STRENGTHS[errors.argmin()] if len(tested) == classes else USUAL
    return strength / (len(rows.x) * square)


def _groups(labels: np.ndarray, patients: np.ndarray) -> np.ndarray:
    """A number for each pair of a patient and a class."""
    return np.unique(patients * (labels.max() + 1) + labels, return_inverse=True)[1]


def _few_of_each(group: np.ndarray, random: np.random.Generator) -> np.ndarray:
    """Row numbers. More frames of the same patients would take longer and tell no more."""
    order = np.lexsort((random.random(len(group)), group))
    place = np.arange(len(group)) - np.searchsorted(group[order], group[order])
    return np.sort(order[np.argsort(place, kind="stable")[: max(_MOST_ROWS, group.max() + 1)]])


def _patient_folds(
    labels: np.ndarray, patients: np.ndarray, random: np.random.Generator
) -> np.ndarray:
    """Each row's fold. Patients are dealt in turn, in the order of their rarest class."""
    patient = np.unique(patients, return_inverse=True)[1]
    has = np.zeros((patient.max() + 1, labels.max() + 1), bool)
    has[patient, labels] = True
    rarest = has[:, np.argsort(has.sum(axis=0), kind="stable")].argmax(axis=1)
    turn = np.argsort(np.lexsort((random.random(len(has)), rarest)))
    return turn[patient] % FOLDS
