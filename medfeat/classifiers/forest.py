"""The random forest as a component."""

from dataclasses import dataclass

import numpy as np

from medfeat.classifiers.examples import training_rows
from medfeat.data.parameters import parameter
from medfeat.data.training import State, Training


@dataclass(frozen=True)
class Forest:
    """Random forest of full-depth trees, each grown on a class-balanced bootstrap sample."""

    citation = "Breiman (2001)"
    probabilities = True

    trees: int = parameter(500, "Trees in the forest.", ge=1, le=10_000)

    def fit(self, training: Training) -> State:
        from medfeat.classifiers.tree_growing import grow_forest

        x, labels, patients, _ = training_rows(training)
        return grow_forest(x, labels, patients, self.trees, training.seed, training.threads)

    def score(self, rows: np.ndarray, state: State) -> np.ndarray:
        from medfeat.classifiers.tree_walking import forest_probabilities

        return forest_probabilities(rows, state)
