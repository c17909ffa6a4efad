"""The classifier `linear-svm`."""

from dataclasses import dataclass

import numpy as np

from medfeat.classifiers.decisions import class_decisions
from medfeat.classifiers.squared_hinge import fit_hyperplane
from medfeat.data.parameters import parameter
from medfeat.data.training import Rows, State, Training
from medfeat.errors import InputError


@dataclass(frozen=True)
class LinearSvm:
    """A linear support vector machine for many rows, such as every view of every candidate."""

    probabilities = False

    c: float = parameter(0.01, "The cost of errors; lower is smoother.", gt=0, le=1e6)
    balanced: bool | None = parameter(
        None,
        "Give every class the same total weight. By default they are weighted, except in "
        "detection.",
    )

    def fit(self, training: Training) -> State:
        rows = training.rows()
        # With two classes, one against the rest is the same problem twice.
        wanted = [1] if training.classes == 2 else range(training.classes)
        everything = np.ones(len(rows.x), bool)
        planes = [self._separate(training, rows, label, everything) for label in wanted]
        return {"weights": np.stack(planes)}

    def score(self, rows: np.ndarray, state: State) -> np.ndarray:
        values = decision_values(rows, state["weights"])
        return class_decisions(values)

    def _separate(self, training: Training, rows: Rows, label: int, used: np.ndarray) -> np.ndarray:
        """The weights and intercept that set one class against the others among the used rows."""
        costs = self.c * used
        if not training.detection if self.balanced is None else self.balanced:
            counts = np.bincount(rows.labels[used], minlength=training.classes)
            costs *= used.sum() / np.count_nonzero(counts) / counts.clip(1)[rows.labels]
        weights, converged = fit_hyperplane(rows.x, rows.labels == label, costs)
        if not converged:
            training.notes.append("The linear SVM stopped before it converged. Lower its 'c'.")
        return weights.astype(np.float32)


def decision_values(rows: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """(rows, SVMs) from weights (SVMs, features + 1), each ending in its intercept."""
    if rows.shape[1] + 1 != weights.shape[1]:
        raise InputError(
            f"The SVM was trained on {weights.shape[1] - 1} features but is given "
            f"{rows.shape[1]}. Use the same windows and descriptors as in training."
        )
    # Unlike BLAS, einsum gives a row the same value in any batch.
    return np.einsum("rf,sf->rs", rows, weights[:, :-1]) + weights[:, -1]
