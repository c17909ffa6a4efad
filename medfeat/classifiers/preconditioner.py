"""A cheap likeness of a linear model's Hessian: a few strong directions, and a diagonal.

The first undo the correlation between features, and the second the spread of their scales.
"""

from typing import NamedTuple

import numpy as np

from medfeat.numerics import refuse_not_finite

_RANK = 64
_UNEQUAL = 100


class Axes(NamedTuple):
    directions: np.ndarray
    """(rank, features), orthonormal."""
    positions: np.ndarray
    """(rows, rank): each row along the directions."""
    squares: np.ndarray
    """Each row's squared length."""
    rest: np.ndarray
    """How much of that the directions leave."""
    shares: np.ndarray
    """Each feature's usual share of the rest."""


def strong_axes(x: np.ndarray) -> Axes:
    """All axes if they are few, or else a random sketch of the strongest (Halko et al., 2011)."""
    (rows, features), squares = x.shape, np.vecdot(x, x)
    refuse_not_finite(squares)
    if features <= 4 * _RANK:
        return Axes(np.eye(features), x, squares, np.zeros(rows), np.zeros(features))
    random = np.random.default_rng(0)
    few = x[np.sort(random.choice(rows, min(rows, 1000 + rows // 32), replace=False))]
    mixing = random.standard_normal((min(_RANK, 1 + rows // 8), len(few)), np.float32)
    rough = _orthonormal(mixing @ few).astype(np.float32)
    directions = _orthonormal(rough @ few.T @ few)
    single = directions.astype(np.float32)
    positions = x @ single.T
    rest = (squares - np.vecdot(positions, positions)).clip(0)
    left = np.square(few[::4] - few[::4] @ single.T @ single).sum(axis=0, dtype=np.float64)
    # A diagonal leads out of the space that the rows span, so it pays only for very unequal scales.
    if left.max() > _UNEQUAL * np.median(left):
        shares = left / left.sum()
    else:
        shares = np.full(features, 1 / max(1, min(rows, features) - len(directions)))
    return Axes(directions, positions, squares, rest, shares)


def _orthonormal(vectors: np.ndarray) -> np.ndarray:
    """Rows that span the same space. Many times faster than a QR decomposition."""
    vectors = vectors.astype(np.float64)
    strengths, mixtures = np.linalg.eigh(vectors @ vectors.T)
    kept = strengths > 1e-10 * strengths[-1]
    return (mixtures[:, kept] / np.sqrt(strengths[kept])).T @ vectors


def _weighty_rows(weights: np.ndarray, most: int) -> tuple[np.ndarray, np.ndarray]:
    """Rows with new weights that stand for all: every one that weighs anything, or a sample."""
    rows = np.flatnonzero(weights)
    if len(rows) <= most:
        return rows, weights[rows]
    reach = weights.cumsum()
    places = (np.arange(most) + np.random.default_rng(0).random(most)) * (reach[-1] / most)
    return reach[:-1].searchsorted(places), np.full(most, reach[-1] / most)


class Preconditioner:
    """Applies the inverse of that likeness, for rows of the given curvature."""

    def __init__(self, axes: Axes, curvature: np.ndarray, intercept_penalty: float) -> None:
        self.scales = 1 / np.sqrt(1 + curvature @ axes.rest * axes.shares)
        self.directions = axes.directions
        rank = len(self.directions)
        rows, weights = _weighty_rows(curvature, 1000 + 30 * rank)
        weighted = np.column_stack([axes.positions[rows], np.ones(len(rows))])
        weighted *= np.sqrt(weights)[:, None]
        hessian = weighted.T @ weighted
        if axes.shares.any():
            # Scaling skews the directions, which are then made orthonormal again.
            scaled = axes.directions * self.scales
            skew = np.linalg.cholesky(scaled @ scaled.T)
            self.directions = np.linalg.inv(skew) @ scaled
            hessian[:-1] = skew.T @ hessian[:-1]
            hessian[:, :-1] = hessian[:, :-1] @ skew
        penalty = np.append(np.ones(rank), intercept_penalty or curvature.mean() or 1)
        self.inverse = np.linalg.inv(hessian + np.diag(penalty))

    def __call__(self, gradient: np.ndarray) -> np.ndarray:
        scaled = gradient[:, :-1] * self.scales
        along = scaled @ self.directions.T
        solved = np.hstack([along, gradient[:, -1:]]) @ self.inverse
        scaled += (solved[:, :-1] - along) @ self.directions
        return np.hstack([scaled * self.scales, solved[:, -1:]])
