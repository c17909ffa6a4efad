"""A linear SVM solved in the primal, on float32 rows that are never copied."""

from typing import NamedTuple

import numpy as np

from medfeat.compiled import kernel

_NEWTON_STEPS = 100
_CONJUGATE_STEPS = 250
_LEAST_GAIN = 1e-6


class Hyperplane(NamedTuple):
    weights: np.ndarray
    """One for each feature, then the intercept."""
    converged: bool


def fit_hyperplane(x: np.ndarray, positive: np.ndarray, costs: np.ndarray) -> Hyperplane:
    """Minimise |w|²/2 + sum of cost * max(0, 1 - y w.[x, 1])², liblinear's objective.

    The finite Newton method of Keerthi and DeCoste (2005), with preconditioned conjugate
    gradients. `x` is (rows, features); a row of zero cost is left out.
    """
    if not len(x) == len(positive) == len(costs):
        raise ValueError("Every row needs a label and a cost.")
    x = np.ascontiguousarray(x, np.float32)
    rows = np.flatnonzero(costs)
    signs, costs = np.where(positive[rows], 1.0, -1.0), costs[rows].astype(float)
    weights, slack = np.zeros(x.shape[1] + 1), np.ones(len(rows))
    objective = costs.sum()
    # Undoes most of the spread between the features' scales, as Hsia et al. (2018) advise.
    scales = 1 + 0.02 * _weighted_squares(x, rows, costs)
    for _ in range(_NEWTON_STEPS):
        active = slack > 0
        support, curvature = rows[active], 2 * costs[active]
        gradient = _hessian_product(x, support, curvature, weights, signs[active])
        direction = _newton_direction(x, support, curvature, gradient, scales)
        closing = signs * _decisions(x, rows, direction)
        step = _best_step(weights, direction, slack, closing, costs)
        weights += step * direction
        slack -= step * closing
        before = objective
        objective = _dot(weights, weights) / 2 + _dot(costs, np.maximum(slack, 0) ** 2)
        if before - objective <= _LEAST_GAIN * objective:
            return Hyperplane(weights, True)
    return Hyperplane(weights, False)


def _dot(a: np.ndarray, b: np.ndarray) -> float:
    # BLAS would add up long vectors in an order that depends on its threads.
    return float((a * b).sum())


def _newton_direction(
    x: np.ndarray, rows: np.ndarray, curvature: np.ndarray, gradient: np.ndarray, scales: np.ndarray
) -> np.ndarray:
    direction, residual = np.zeros_like(gradient), -gradient
    search = residual / scales
    size = first_size = _dot(residual, search)
    no_targets = np.zeros(len(rows))
    for _ in range(_CONJUGATE_STEPS):
        if size <= 0.01 * first_size:
            break
        product = _hessian_product(x, rows, curvature, search, no_targets)
        length = size / _dot(search, product)
        direction += length * search
        residual -= length * product
        before, size = size, _dot(residual, residual / scales)
        search = residual / scales + size / before * search
    return direction


def _best_step(
    weights: np.ndarray,
    direction: np.ndarray,
    slack: np.ndarray,
    closing: np.ndarray,
    costs: np.ndarray,
) -> float:
    """The minimum along a direction, where the objective is a piecewise parabola."""
    if not direction.any():
        return 0.0
    step = 1.0
    for _ in range(20):
        pull = 2 * costs * closing * (slack > step * closing)
        before = step
        step = (_dot(pull, slack) - _dot(weights, direction)) / (
            _dot(pull, closing) + _dot(direction, direction)
        )
        if abs(step - before) <= 1e-6 * abs(step):
            break
    return step


@kernel
def _single(vector: np.ndarray) -> np.ndarray:
    """The weights without the intercept, in the precision of the rows."""
    single = np.empty(len(vector) - 1, np.float32)
    for j in range(len(single)):
        single[j] = vector[j]
    return single


@kernel
def _decisions(x: np.ndarray, rows: np.ndarray, vector: np.ndarray) -> np.ndarray:
    single, decisions = _single(vector), np.empty(len(rows))
    for i in range(len(rows)):
        decisions[i] = np.dot(x[rows[i]], single) + vector[-1]
    return decisions


@kernel
def _hessian_product(
    x: np.ndarray, rows: np.ndarray, curvature: np.ndarray, vector: np.ndarray, targets: np.ndarray
) -> np.ndarray:
    """v + X'D(Xv - targets), reading each row once. With the labels as targets, the gradient."""
    single, total = _single(vector), vector.copy()
    for i in range(len(rows)):
        row = x[rows[i]]
        share = curvature[i] * (np.dot(row, single) + vector[-1] - targets[i])
        for j in range(len(row)):
            total[j] += share * row[j]
        total[-1] += share
    return total


@kernel
def _weighted_squares(x: np.ndarray, rows: np.ndarray, costs: np.ndarray) -> np.ndarray:
    total = np.zeros(x.shape[1] + 1)
    for i in range(len(rows)):
        row, cost = x[rows[i]], costs[i]
        for j in range(len(row)):
            total[j] += cost * row[j] * row[j]
        total[-1] += cost
    return total
