"""Linear models with an L2 penalty and a free intercept, by a truncated Newton method.

The method is that of Keerthi and DeCoste (2005) and Lin et al. (2008). It reads the float32 rows
where they lie, and its preconditioner takes out the few strong directions that make correlated
features slow to fit.
"""

from typing import NamedTuple

import numpy as np

_FINE, _ROUGH = (1e-5, 0.01), (0.1, 0.1)
_MOST_STEPS = 500
_RANK = 64


class Linear(NamedTuple):
    coefficients: np.ndarray
    """(outputs, features) float32."""
    intercepts: np.ndarray
    """(outputs,) float32."""


class _SquaredHinge(NamedTuple):
    signs: np.ndarray
    costs: np.ndarray

    def slope(self, scores: np.ndarray) -> np.ndarray:
        return -2 * self.costs * self.signs * np.maximum(1 - self.signs * scores, 0)

    def curvature(self, scores: np.ndarray) -> tuple[np.ndarray, None]:
        return 2 * self.costs * (self.signs * scores < 1), None


class _CrossEntropy(NamedTuple):
    truth: np.ndarray
    costs: np.ndarray

    def _shares(self, scores: np.ndarray) -> np.ndarray:
        return class_probabilities(scores.T).T[-len(scores) :]

    def slope(self, scores: np.ndarray) -> np.ndarray:
        return self.costs * (self._shares(scores) - self.truth)

    def curvature(self, scores: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        shares = self._shares(scores)
        return self.costs * shares, shares


_Loss = _SquaredHinge | _CrossEntropy
"""A sum over rows, as a function of their (outputs, rows) scores. From its `curvature`, a row's
Hessian is diag(first) - outer(first, second), where the second may be absent."""


def class_probabilities(logits: np.ndarray) -> np.ndarray:
    """The softmax of (rows, outputs); a sole output is the log odds of class 1."""
    if logits.shape[1] == 1:
        logits = np.hstack([np.zeros_like(logits), logits])
    odds = np.exp(logits - logits.max(axis=1, keepdims=True))
    return odds / odds.sum(axis=1, keepdims=True)


def fit_squared_hinge(x: np.ndarray, members: np.ndarray, costs: np.ndarray) -> Linear:
    """A linear SVM on centred rows for each row of `members` (outputs, rows), with its costs."""
    axes = _strong_axes(x)
    fits = [
        _minimise(x, _SquaredHinge(2.0 * inside - 1, cost), 1, axes)
        for inside, cost in zip(members, costs, strict=True)
    ]
    return Linear(*map(np.concatenate, zip(*fits, strict=True)))


def fit_cross_entropy(x: np.ndarray, members: np.ndarray, costs: np.ndarray) -> Linear:
    """Logistic regression on centred rows; multinomial if `members` has several rows."""
    return _minimise(x, _CrossEntropy(members, costs), len(members), _strong_axes(x))


class _Axes(NamedTuple):
    directions: np.ndarray
    """(rank, features), orthonormal."""
    positions: np.ndarray
    """(rows, rank + 1): each row along the directions, and 1 for the intercept."""
    rest: np.ndarray
    """For each row, its typical square along one of the other directions."""


def _strong_axes(x: np.ndarray) -> _Axes:
    rows, features = x.shape
    if features <= 4 * _RANK:
        directions = np.eye(features)
    else:
        few = x[:: max(1, rows // 1000)]
        mixing = np.random.default_rng(0).standard_normal((_RANK, len(few)), np.float32)
        directions = np.linalg.qr((mixing @ few).T.astype(np.float64))[0].T
    positions = x @ directions.T.astype(np.float32)
    left = (np.vecdot(x, x) - np.vecdot(positions, positions)).clip(0)
    rest = left / max(1, min(rows, features) - len(directions)) * (features > len(directions))
    return _Axes(directions, np.column_stack([positions, np.ones(rows)]), rest)


class _Preconditioner:
    """The inverse Hessian within the strong axes, and one number for all other directions."""

    def __init__(self, axes: _Axes, curvature: np.ndarray) -> None:
        rows = np.flatnonzero(curvature)
        weighted = axes.positions[rows] * np.sqrt(curvature[rows, None])
        penalty = np.append(np.ones(len(axes.directions)), curvature.mean() or 1)
        self.inverse = np.linalg.inv(weighted.T @ weighted + np.diag(penalty))
        self.directions = axes.directions
        self.rest = 1 + curvature @ axes.rest

    def __call__(self, gradient: np.ndarray) -> np.ndarray:
        along = gradient[:, :-1] @ self.directions.T
        solved = np.hstack([along, gradient[:, -1:]]) @ self.inverse
        result = gradient / self.rest
        result[:, :-1] += (solved[:, :-1] - along / self.rest) @ self.directions
        result[:, -1] = solved[:, -1]
        return result


def _forward(x: np.ndarray, weights: np.ndarray) -> np.ndarray:
    return weights[:, :-1].astype(np.float32) @ x.T + weights[:, -1:]


def _backward(x: np.ndarray, slopes: np.ndarray) -> np.ndarray:
    gradient = np.hstack([slopes.astype(np.float32) @ x, slopes.sum(axis=1, keepdims=True)])
    # A softmax's slopes sum to zero over the classes; anything else is rounding.
    return gradient - gradient.mean(axis=0) if len(gradient) > 1 else gradient


def _penalised(weights: np.ndarray) -> np.ndarray:
    """The penalty's gradient: the weights without the intercept, which is the last column."""
    result = weights.copy()
    result[:, -1] = 0
    return result


def _minimise(x: np.ndarray, loss: _Loss, outputs: int, axes: _Axes) -> Linear:
    weights, scores = np.zeros((outputs, x.shape[1] + 1)), np.zeros((outputs, len(x)))
    # Under a weak penalty each step changes the set of rows that matter, and progress is slow. So
    # the costs are raised tenfold at a time, each rough solution being the start for the next.
    stiffness = np.vdot(loss.costs, np.vecdot(x, x)) / len(x)
    stage = int(np.log10(max(1, stiffness)))
    for _ in range(_MOST_STEPS):
        staged = loss._replace(costs=loss.costs / 10.0**stage)
        slopes = staged.slope(scores)
        slopes[np.abs(slopes) < 1e-20] = 0
        gradient = _penalised(weights) + _backward(x, slopes)
        diagonal, outer = staged.curvature(scores)
        step = _newton_step(x, gradient, diagonal, outer, axes)
        change = _forward(x, step)
        shift = np.abs(staged.slope(scores + change) - slopes).max()
        length = _line_search(staged, weights, step, scores, change)
        weights += length * step
        scores += length * change
        # A small gain proves little while the rows' pulls still change. Under a very weak penalty
        # the reverse holds: rounding keeps promising gains that change no pull.
        gain, pull = -np.vdot(gradient, step), np.abs(slopes).max()
        most_gain, most_shift = _ROUGH if stage else _FINE
        size = np.square(weights[:, :-1]).sum()
        if (gain <= most_gain * size and shift <= most_shift * pull) or shift <= 1e-4 * pull:
            if stage == 0:
                break
            stage -= 1
    return Linear(weights[:, :-1].astype(np.float32), weights[:, -1].astype(np.float32))


def _newton_step(
    x: np.ndarray, gradient: np.ndarray, diagonal: np.ndarray, outer: np.ndarray | None, axes: _Axes
) -> np.ndarray:
    """Solve roughly by conjugate gradients, on the rows that bend the loss."""
    bend = (diagonal if outer is None else diagonal * (1 - outer)).mean(axis=0)
    bend[bend < 1e-6 * bend.max()] = 0
    precondition = _Preconditioner(axes, bend)
    rows = np.flatnonzero(bend)
    if len(rows) < 0.6 * len(x):
        x, diagonal = x[rows], diagonal[:, rows]
        outer = None if outer is None else outer[:, rows]
    step, residual = np.zeros_like(gradient), -gradient
    direction = precondition(residual)
    size = first = np.vdot(residual, direction)
    for _ in range(100):
        if size <= 0.01 * first:
            break
        change = _forward(x, direction)
        if outer is not None:
            change -= (outer * change).sum(axis=0)
        change *= diagonal
        change[np.abs(change) < 1e-30] = 0
        # The small damping keeps the free intercept finite where no row bends the loss.
        product = _penalised(direction) + _backward(x, change) + 1e-6 * direction
        length = size / np.vdot(direction, product)
        step += length * direction
        residual -= length * product
        solved = precondition(residual)
        size, before = np.vdot(residual, solved), size
        direction = solved + size / before * direction
    return step


def _line_search(
    loss: _Loss, weights: np.ndarray, step: np.ndarray, scores: np.ndarray, change: np.ndarray
) -> float:
    """Bisect to where the objective stops falling along the step. It needs no pass over x."""
    along, square = np.vdot(_penalised(weights), step), np.vdot(_penalised(step), step)

    def slope(length: float) -> float:
        return along + length * square + np.vdot(loss.slope(scores + length * change), change)

    enough = -0.02 * slope(0)
    low, high, length = 0.0, np.inf, 1.0
    for _ in range(30):
        found = slope(length)
        if abs(found) <= enough or enough <= 0:
            break
        low, high = (length, high) if found < 0 else (low, length)
        length = min(2 * length, (low + high) / 2)
    return length
