"""Logistic regression as a component."""

from dataclasses import dataclass

import numpy as np

from medfeat.classifiers.decisions import linear_decisions, memberships
from medfeat.classifiers.examples import balanced_weights, training_rows
from medfeat.classifiers.newton import class_probabilities, fit_cross_entropy
from medfeat.classifiers.priors import fit_without_prior
from medfeat.data.parameters import parameter
from medfeat.data.training import State, Training
from medfeat.numerics import one_thread, standardise, standardised


@dataclass(frozen=True)
class Logistic:
    """Logistic regression with an L2 penalty and balanced classes."""

    probabilities = True

    c: float = parameter(1.0, "The cost of errors; lower regularises more.", ge=1e-6, le=1e6)
    standardise: bool | None = parameter(
        None, "Give each feature unit variance. If not given: unless the encoder normalises."
    )

    def fit(self, training: Training) -> State:
        def fit(x: np.ndarray, labels: np.ndarray) -> State:
            members = memberships(labels, training.classes)
            return fit_cross_entropy(x, members, self.c * balanced_weights(labels))._asdict()

        rows = training_rows(training)
        rescale = not training.normalised if self.standardise is None else self.standardise
        scaling = standardise(rows.x, rescale)
        with one_thread():
            return scaling | fit_without_prior(rows, fit, linear_decisions, training.seed)

    def score(self, rows: np.ndarray, state: State) -> np.ndarray:
        logits = linear_decisions(standardised(rows, state), state)
        # float64 keeps confident rows apart, which would tie at 1 in float32.
        return class_probabilities(logits.astype(np.float64))
