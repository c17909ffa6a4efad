"""Logistic regression on arrays."""

from typing import NamedTuple

import numpy as np

from medfeat.classifiers.decisions import class_probabilities
from medfeat.classifiers.newton import Linear, minimise
from medfeat.classifiers.preconditioner import strong_axes


class _CrossEntropy(NamedTuple):
    truth: np.ndarray

    @property
    def outputs(self) -> int:
        return len(self.truth)

    def _shares(self, scores: np.ndarray) -> np.ndarray:
        return class_probabilities(scores.T).T[-len(scores) :]

    def slope(self, scores: np.ndarray) -> np.ndarray:
        return self._shares(scores) - self.truth

    def curvature(self, scores: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        shares = self._shares(scores)
        return shares, shares


def fit_cross_entropy(x: np.ndarray, members: np.ndarray, costs: np.ndarray) -> Linear:
    """With an L2 penalty and a free intercept; multinomial if `members` has several rows."""
    return Linear.of(minimise(x, strong_axes(x), _CrossEntropy(members), costs)[0])
