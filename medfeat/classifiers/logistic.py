"""Logistic regression as a component."""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from medfeat.classifiers.cross_entropy import fit_cross_entropy
from medfeat.classifiers.decisions import class_probabilities, linear_decisions, memberships
from medfeat.classifiers.examples import balanced_weights, training_rows
from medfeat.classifiers.penalty import choose_cost, patient_weights
from medfeat.classifiers.priors import fit_without_prior
from medfeat.data.parameters import parameter
from medfeat.data.training import Rows, State, Training
from medfeat.errors import InputError
from medfeat.numerics import one_thread, standardise, standardised


@dataclass(frozen=True)
class Logistic:
    """Logistic regression with an L2 penalty and balanced classes."""

    probabilities = True

    c: float | Literal["auto"] = parameter(
        1.0,
        "The cost of errors, from 1e-6 to 1e6; lower regularises more. 'auto' chooses it on "
        "folds of the training patients.",
    )
    standardise: bool | None = parameter(
        None, "Give each feature unit variance. If not given: unless the encoder normalises."
    )
    balance: Literal["classes", "patients"] = parameter(
        "classes", "Weigh the classes equally, or also the patients within each class."
    )

    def __post_init__(self) -> None:
        if self.c != "auto" and not 1e-6 <= self.c <= 1e6:
            raise InputError("c must be from 1e-6 to 1e6, or 'auto'.")

    def fit(self, training: Training) -> State:
        rows = training_rows(training)
        rescale = not training.normalised if self.standardise is None else self.standardise
        scaling = standardise(rows.x, rescale)

        def weigh(labels: np.ndarray, patients: np.ndarray) -> np.ndarray:
            by_patient = self.balance == "patients"
            return patient_weights(labels, patients) if by_patient else balanced_weights(labels)

        def fit(some: Rows) -> State:
            members = memberships(some.labels, training.classes)
            costs = c * weigh(some.labels, some.patients)
            return fit_cross_entropy(some.x, members, costs)._asdict()

        with one_thread():
            c = choose_cost(rows, weigh, training.seed) if self.c == "auto" else self.c
            return scaling | fit_without_prior(rows, fit, linear_decisions, training.seed)

    def score(self, rows: np.ndarray, state: State) -> np.ndarray:
        logits = linear_decisions(standardised(rows, state), state)
        # float64 keeps confident rows apart, which would tie at 1 in float32.
        return class_probabilities(logits.astype(np.float64))
