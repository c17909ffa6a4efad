"""Gradient boosting as a component."""

from dataclasses import dataclass

import numpy as np

from medfeat.classifiers.cross_entropy import fit_cross_entropy
from medfeat.classifiers.decisions import class_probabilities, linear_decisions, memberships
from medfeat.classifiers.examples import balanced_weights, training_rows
from medfeat.classifiers.priors import fit_without_prior
from medfeat.data.parameters import parameter
from medfeat.data.training import Rows, State, Training
from medfeat.numerics import one_thread, standardise, standardised

MOST_DEVIATIONS = 5
"""Features are clipped here, so that one wild value cannot sway the linear model."""


@dataclass(frozen=True)
class Boosting:
    """Gradient-boosted trees, averaged with a logistic regression; classes are balanced."""

    citation = "Friedman (2001)"
    probabilities = True

    trees: int = parameter(1500, "Trees, each correcting those before it.", ge=1, le=20_000)
    depth: int = parameter(4, "Questions that each tree asks.", ge=1, le=8)
    rate: float = parameter(0.03, "The share of each correction that is made.", gt=0, le=1)
    tried: int = parameter(24, "Features drawn for each question.", ge=1, le=10_000)
    linear: float = parameter(
        0.5, "The logistic regression's share of the log odds; 0 for trees alone.", ge=0, lt=1
    )
    c: float = parameter(0.01, "The logistic regression's cost of errors.", ge=1e-6, le=1e6)

    def fit(self, training: Training) -> State:
        from medfeat.classifiers.boosted_trees import Schedule, boost

        schedule = Schedule(self.trees, self.depth, self.rate, self.tried)

        def fit(some: Rows) -> State:
            x, labels = some.x, some.labels
            members, weights = memberships(labels, training.classes), balanced_weights(labels)
            coefficients = np.zeros((len(members), x.shape[1]), np.float32)
            intercepts = np.zeros(len(members), np.float32)
            if self.linear:
                coefficients, intercepts = fit_cross_entropy(x, members, self.c * weights)
            trees = boost(x, labels, weights, schedule, training.seed)
            trees["leaves"] *= 1 - self.linear
            share = np.float32(self.linear)
            return trees | {"coefficients": share * coefficients, "intercepts": share * intercepts}

        rows = training_rows(training)
        scaling = standardise(rows.x)
        rows.x.clip(-MOST_DEVIATIONS, MOST_DEVIATIONS, out=rows.x)
        with one_thread():
            # Every scan has false candidates, so there no patient stands for a class.
            if training.detection:
                return scaling | fit(rows)
            return scaling | fit_without_prior(rows, fit, _logits, training.seed)

    def score(self, rows: np.ndarray, state: State) -> np.ndarray:
        x = standardised(rows, state)
        x.clip(-MOST_DEVIATIONS, MOST_DEVIATIONS, out=x)
        return class_probabilities(_logits(x, state))


def _logits(x: np.ndarray, state: State) -> np.ndarray:
    from medfeat.classifiers.boosted_trees import boosted_logits

    return boosted_logits(x, state) + linear_decisions(x, state)
