"""Linear models with an L2 penalty, by a truncated Newton method.

The method is that of Keerthi and DeCoste (2005) and Lin et al. (2008). It reads the float32 rows
where they lie, a piece at a time.
"""

from collections.abc import Iterator
from typing import NamedTuple, Protocol, Self

import numpy as np

from medfeat.classifiers.preconditioner import Axes, Preconditioner

_FINE, _ROUGH = (1e-5, 0.01), (0.1, 0.1)
_MOST_STEPS = 500
_CACHED_VALUES = 1 << 19
_COPIED_VALUES = 1 << 22
_SPARSE = 0.6
"""Gathering rows pays where under this share of them matter."""


class Linear(NamedTuple):
    coefficients: np.ndarray
    """(outputs, features) float32."""
    intercepts: np.ndarray
    """(outputs,) float32."""

    @classmethod
    def of(cls, weights: np.ndarray) -> Self:
        return cls(weights[:, :-1].astype(np.float32), weights[:, -1].astype(np.float32))


class Loss(Protocol):
    """A row's loss at a cost of 1, as a function of the rows' (outputs, rows) scores."""

    @property
    def outputs(self) -> int: ...

    def slope(self, scores: np.ndarray) -> np.ndarray: ...

    def curvature(self, scores: np.ndarray) -> tuple[np.ndarray, np.ndarray | None]:
        """A row's Hessian is diag(first) - outer(first, second); the second may be absent."""


def minimise(
    x: np.ndarray, axes: Axes, loss: Loss, costs: np.ndarray, free_intercept: bool = True
) -> tuple[np.ndarray, bool]:
    """The weights (outputs, features + 1), each ending in its intercept, and if they converged."""
    weights, scores = np.zeros((loss.outputs, x.shape[1] + 1)), np.zeros((loss.outputs, len(x)))
    penalty = np.append(np.ones(x.shape[1]), not free_intercept)
    # Under a weak penalty each step changes the set of rows that matter, and progress is slow. So
    # the costs are raised tenfold at a time, each rough solution being the start for the next.
    stage = int(np.log10(max(1, np.vdot(costs, axes.squares) / len(x))))
    for _ in range(_MOST_STEPS):
        staged = costs / 10.0**stage
        slopes = staged * loss.slope(scores)
        slopes[np.abs(slopes) < 1e-20] = 0
        gradient = penalty * weights + _gradient(x, slopes)
        diagonal, outer = loss.curvature(scores)
        step = _newton_step(x, axes, penalty, gradient, staged * diagonal, outer)
        change = _forward(x, step)
        shift = np.abs(staged * loss.slope(scores + change) - slopes).max()
        length = _line_search(loss, staged, penalty * weights, penalty * step, scores, change)
        weights += length * step
        scores += length * change
        # A small gain proves little while the rows' pulls still change. Under a very weak penalty
        # the reverse holds: rounding keeps promising gains that change no pull.
        gain, pull = -np.vdot(gradient, step), np.abs(slopes).max()
        most_gain, most_shift = _ROUGH if stage else _FINE
        size = np.vdot(penalty * weights, weights)
        if (gain <= most_gain * size and shift <= most_shift * pull) or shift <= 1e-4 * pull:
            if stage == 0:
                return weights, True
            stage -= 1
    return weights, False


def _pieces(x: np.ndarray, used: np.ndarray) -> Iterator[tuple[slice | np.ndarray, np.ndarray]]:
    """Pieces that stay in the processor's cache. They hold the `used` rows, and maybe others."""
    step, rows = max(16, _CACHED_VALUES // x.shape[1]), np.flatnonzero(used)
    gather = len(rows) < _SPARSE * len(x)
    for at in range(0, len(rows) if gather else len(x), step):
        part = rows[at : at + step] if gather else slice(at, at + step)
        yield part, x[part]


def _scores(piece: np.ndarray, coefficients: np.ndarray) -> np.ndarray:
    # For a few outputs, BLAS is faster with one at a time.
    return (piece @ coefficients[..., None])[..., 0]


def _sums(piece: np.ndarray, slopes: np.ndarray) -> np.ndarray:
    return (slopes[:, None] @ piece)[:, 0]


def _forward(x: np.ndarray, weights: np.ndarray) -> np.ndarray:
    coefficients = weights[:, :-1].astype(np.float32)
    scores = [_scores(piece, coefficients) for _, piece in _pieces(x, np.ones(len(x), bool))]
    return np.hstack(scores) + weights[:, -1:]


def _gradient(x: np.ndarray, slopes: np.ndarray) -> np.ndarray:
    total, single = np.zeros((len(slopes), x.shape[1])), slopes.astype(np.float32)
    for part, piece in _pieces(x, np.abs(slopes).sum(axis=0) > 0):
        total += _sums(piece, single[:, part])
    return _with_intercept(total, slopes)


def _with_intercept(total: np.ndarray, slopes: np.ndarray) -> np.ndarray:
    gradient = np.hstack([total, slopes.sum(axis=1, keepdims=True)])
    # A softmax's slopes sum to zero over the classes; anything else is rounding.
    return gradient - gradient.mean(axis=0) if len(gradient) > 1 else gradient


def _newton_step(
    x: np.ndarray,
    axes: Axes,
    penalty: np.ndarray,
    gradient: np.ndarray,
    diagonal: np.ndarray,
    outer: np.ndarray | None,
) -> np.ndarray:
    """Solve roughly by conjugate gradients, on the rows that bend the loss."""
    bend = (diagonal if outer is None else diagonal * (1 - outer)).mean(axis=0)
    bend[bend < 1e-6 * bend.max()] = 0
    precondition = Preconditioner(axes, bend, penalty[-1])
    used = bend > 0
    if used.mean() < _SPARSE and used.sum() * x.shape[1] <= max(_COPIED_VALUES, x.size // 20):
        x, diagonal, outer = x[used], diagonal[:, used], None if outer is None else outer[:, used]
        used = used[used]

    def hessian_times(direction: np.ndarray) -> np.ndarray:
        coefficients, intercepts = direction[:, :-1].astype(np.float32), direction[:, -1:]
        total, slopes = np.zeros(coefficients.shape), np.zeros(diagonal.shape)
        for part, piece in _pieces(x, used):
            change = _scores(piece, coefficients) + intercepts
            if outer is not None:
                change -= (outer[:, part] * change).sum(axis=0)
            change *= diagonal[:, part]
            change[np.abs(change) < 1e-30] = 0
            slopes[:, part] = change
            total += _sums(piece, change.astype(np.float32))
        # The small damping keeps a free intercept finite where no row bends the loss.
        return (penalty + 1e-6) * direction + _with_intercept(total, slopes)

    step, residual = np.zeros_like(gradient), -gradient
    direction = precondition(residual)
    size = first = np.vdot(residual, direction)
    for _ in range(100):
        if size <= 0.01 * first:
            break
        product = hessian_times(direction)
        length = size / np.vdot(direction, product)
        step += length * direction
        residual -= length * product
        solved = precondition(residual)
        size, before = np.vdot(residual, solved), size
        direction = solved + size / before * direction
    return step


def _line_search(
    loss: Loss,
    costs: np.ndarray,
    weights: np.ndarray,
    step: np.ndarray,
    scores: np.ndarray,
    change: np.ndarray,
) -> float:
    """Bisect to where the objective stops falling along the step. It needs no pass over x."""
    along, square, costed = np.vdot(weights, step), np.vdot(step, step), costs * change

    def slope(length: float) -> float:
        return along + length * square + np.vdot(loss.slope(scores + length * change), costed)

    enough = -0.02 * slope(0)
    low, high, length = 0.0, np.inf, 1.0
    for _ in range(30):
        found = slope(length)
        if abs(found) <= enough or enough <= 0:
            break
        low, high = (length, high) if found < 0 else (low, length)
        length = min(2 * length, (low + high) / 2)
    return length
