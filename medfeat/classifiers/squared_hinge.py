"""Linear SVMs with the squared hinge loss, solved in the primal."""

from typing import NamedTuple

import numpy as np

from medfeat.classifiers.newton import Linear, minimise
from medfeat.classifiers.preconditioner import strong_axes
from medfeat.numerics import one_thread


class Hyperplane(NamedTuple):
    weights: np.ndarray
    """One for each feature, then the intercept."""
    converged: bool


class _SquaredHinge(NamedTuple):
    signs: np.ndarray
    outputs: int = 1

    def slope(self, scores: np.ndarray) -> np.ndarray:
        return -2 * self.signs * np.maximum(1 - self.signs * scores, 0)

    def curvature(self, scores: np.ndarray) -> tuple[np.ndarray, None]:
        return 2.0 * (self.signs * scores < 1), None


def fit_hyperplane(x: np.ndarray, positive: np.ndarray, costs: np.ndarray) -> Hyperplane:
    """Minimise |w|²/2 + sum of cost * max(0, 1 - y w.[x, 1])², liblinear's objective.

    By the finite Newton method of Keerthi and DeCoste (2005). `x` is (rows, features); a row of
    zero cost is left out.
    """
    if not len(x) == len(positive) == len(costs):
        raise ValueError("Every row needs a label and a cost.")
    x, loss = np.ascontiguousarray(x, np.float32), _SquaredHinge(np.where(positive, 1.0, -1.0))
    with one_thread():
        weights, converged = minimise(x, strong_axes(x), loss, costs, free_intercept=False)
    return Hyperplane(weights[0], converged)


def fit_squared_hinge(x: np.ndarray, members: np.ndarray, costs: np.ndarray) -> Linear:
    """An SVM with a free intercept for each row of `members` (outputs, rows), with its costs."""
    axes = strong_axes(x)
    fits = [
        minimise(x, axes, _SquaredHinge(2.0 * inside - 1), cost)[0]
        for inside, cost in zip(members, costs, strict=True)
    ]
    return Linear.of(np.concatenate(fits))
