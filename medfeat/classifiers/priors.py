"""Taking the class prior out of an intercept.

Class weights balance a model only as far as it makes training errors. One that can memorise its
patients leans towards the class with more of them. When a patient is left out, that is the other
class, so a model with no signal would score well below chance.
"""

from collections.abc import Callable

import numpy as np

from medfeat.classifiers.decisions import memberships
from medfeat.data.training import Rows, State


def fit_without_prior(
    rows: Rows,
    fit: Callable[[Rows], State],
    decide: Callable[[np.ndarray, State], np.ndarray],
    seed: int,
) -> State:
    """`fit` the rows, then move the state's intercepts by the lean that memorising causes.

    With no signal, a new patient is expected to score the mean of the training patients, where it
    should score the mean of the classes. That difference is removed, times the share of the gap
    between the classes that does not carry over from one half of the patients to the other.
    """
    x, labels, patients, _ = rows
    state = fit(rows)
    keys = labels * (patients.max() + 1) + patients
    _, firsts, group = np.unique(keys, return_index=True, return_inverse=True)
    classes = labels[firsts]
    counts = np.bincount(classes)
    if counts.min() == counts.max() or counts.min() < 2:
        return state

    random = np.random.default_rng(seed)
    # A few rows tell a patient's mean score well enough.
    by_group = np.split(np.argsort(group, kind="stable"), np.cumsum(np.bincount(group))[:-1])
    probes = [random.permutation(own)[:32] for own in by_group]

    def group_scores(model: State) -> np.ndarray:
        return np.array([decide(x[probe], model).mean(axis=0) for probe in probes])

    half = _halves(classes, patients[firsts], random)
    members = memberships(classes, len(counts))
    seen = unseen = 0.0
    for side in (half, ~half):
        scores = group_scores(fit(Rows(*(part[side[group]] for part in rows))))
        seen += _gap(scores[side], members[:, side])
        unseen += _gap(scores[~side], members[:, ~side])
    memorised = np.clip(1 - unseen / seen, 0, 1) if seen > 0 else 0
    lean = (1 / len(classes) - 1 / (len(counts) * counts[classes])) @ group_scores(state)
    return state | {"intercepts": (state["intercepts"] - memorised * lean).astype(np.float32)}


def _halves(classes: np.ndarray, patients: np.ndarray, random: np.random.Generator) -> np.ndarray:
    """A side for each (class, patient): by whole patients if both sides then have every class."""
    shuffled = random.permutation(len(classes))
    order = shuffled[np.argsort(classes[shuffled], kind="stable")]
    side = np.empty(len(classes), bool)
    side[order] = np.arange(len(classes)) % 2
    _, first, patient = np.unique(patients, return_index=True, return_inverse=True)
    whole = side[first][patient]
    return whole if set(classes[whole]) == set(classes[~whole]) else side


def _gap(scores: np.ndarray, members: np.ndarray) -> float:
    outputs = zip(scores.T, members, strict=True)
    return float(sum(score[inside].mean() - score[~inside].mean() for score, inside in outputs))
