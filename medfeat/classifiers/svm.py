"""The support vector machine as a component."""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from medfeat.classifiers.decisions import class_decisions, linear_decisions, memberships
from medfeat.classifiers.examples import balanced_weights, training_rows
from medfeat.classifiers.priors import fit_without_prior
from medfeat.classifiers.rbf import EXACT_ROWS, LANDMARKS, fit_rbf, similarities
from medfeat.classifiers.squared_hinge import fit_squared_hinge
from medfeat.data.parameters import parameter
from medfeat.data.training import Rows, State, Training
from medfeat.errors import InputError
from medfeat.numerics import one_thread, standardise, standardised, stored


@dataclass(frozen=True)
class Svm:
    """Support vector machine, linear or with a Gaussian kernel, with balanced classes."""

    citation = "Cortes and Vapnik (1995)"
    probabilities = False

    kernel: Literal["linear", "rbf"] = parameter("linear", "The kind of boundary.")
    c: float = parameter(1.0, "The cost of errors; lower regularises more.", ge=1e-6, le=1e6)
    gamma: float | None = parameter(
        None,
        "The 'rbf' kernel is exp(-gamma * squared distance). If not given: 1 / total variance.",
        gt=0,
        le=1e6,
    )
    standardise: bool | None = parameter(
        None, "Give each feature unit variance. If not given: unless the encoder normalises."
    )

    def __post_init__(self) -> None:
        if self.gamma is not None and self.kernel != "rbf":
            raise InputError("Only the kernel 'rbf' has a gamma. Set that kernel, or drop gamma.")

    def fit(self, training: Training) -> State:
        rows = training_rows(training)
        rescale = not training.normalised if self.standardise is None else self.standardise
        scaling = standardise(rows.x, rescale)
        gamma = self.gamma or 1 / (float(np.vecdot(rows.x, rows.x).mean()) or 1)
        if self.kernel == "rbf" and len(rows.x) > EXACT_ROWS:
            training.notes.append(
                f"With over {EXACT_ROWS:,} training rows, the SVM's kernel is approximated from "
                f"{LANDMARKS:,} of them."
            )

        def fit(some: Rows) -> State:
            members = memberships(some.labels, training.classes)
            costs = self.c * np.array([balanced_weights(inside.astype(int)) for inside in members])
            if self.kernel == "linear":
                return fit_squared_hinge(some.x, members, costs)._asdict()
            share = len(some.x) / len(rows.x)
            vectors, model = fit_rbf(some.x, members, costs, gamma, training.seed, share)
            return model._asdict() | {"vectors": vectors, "gamma": np.array([gamma], np.float32)}

        with one_thread():
            return scaling | fit_without_prior(rows, fit, self._decide, training.seed)

    def score(self, rows: np.ndarray, state: State) -> np.ndarray:
        pieces = np.array_split(rows, 1 + len(rows) // 512)
        decisions = np.concatenate([self._decide(standardised(x, state), state) for x in pieces])
        return class_decisions(decisions)

    def _decide(self, x: np.ndarray, state: State) -> np.ndarray:
        if self.kernel == "rbf":
            vectors = stored(state, "vectors", (None, x.shape[1]))
            x = similarities(x, vectors, float(stored(state, "gamma", (1,))[0]))
        return linear_decisions(x, state)
