"""k-means and diagonal Gaussian mixtures, for few words and many long descriptors.

Both work in the descriptors' own precision, on pieces that stay in the processor's cache.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

VARIANCE_FLOOR = 1e-4
_RESTARTS = 3
_MOST_ITERATIONS = 100


class Mixture(NamedTuple):
    weights: np.ndarray
    means: np.ndarray
    variances: np.ndarray


def nearest_centres(x: np.ndarray, centres: np.ndarray) -> np.ndarray:
    """For (..., T, D) descriptors, the index of the nearest centre; the lowest at a tie."""
    from medfeat.encoders.loops import least_words

    products = _products(x, centres)
    flat = products.reshape(-1, *products.shape[-2:])
    return least_words(flat, np.vecdot(centres, centres) / 2).reshape(x.shape[:-1])


def word_counts(nearest: np.ndarray, words: int) -> np.ndarray:
    """(bags, T) to (bags, words)."""
    slots = nearest + words * np.arange(len(nearest))[:, None]
    return np.bincount(slots.ravel(), minlength=len(nearest) * words).reshape(-1, words)


def fit_kmeans(x: np.ndarray, words: int, seed: int = 0) -> np.ndarray:
    """Centres by Lloyd's method from greedy k-means++ (Arthur and Vassilvitskii, 2007).

    Three starts compete on a subsample, and the best is refined on all rows. With fewer distinct
    rows than words, some centres repeat.
    """
    random = np.random.default_rng(seed)
    size = max(3000, 50 * words)
    few = x if len(x) <= size else x[np.sort(random.choice(len(x), size, replace=False))]
    starts = [_lloyd(few, _spread_centres(few, words, random)) for _ in range(_RESTARTS)]
    centres, _ = min(starts, key=lambda start: start[1])
    return centres if few is x else _lloyd(x, centres)[0]


def fit_mixture(x: np.ndarray, words: int, seed: int = 0) -> Mixture:
    """A diagonal Gaussian mixture by EM (Dempster et al., 1977), started from k-means."""
    centres = fit_kmeans(x, words, seed)
    tolerance = max(1e-3, 5e-5 * x.shape[1])
    mixture, before = None, -np.inf
    for _ in range(_MOST_ITERATIONS):
        mass, first, second = np.zeros((words, 1)), np.zeros(centres.shape), np.zeros(centres.shape)
        likelihood = 0.0
        density = None if mixture is None else Density(mixture, x.dtype)
        for _, piece in _pieces(x):
            squares = piece * piece
            if density is None:
                shares = (nearest_centres(piece, centres) == np.arange(words)[:, None]).astype(
                    x.dtype
                )
            else:
                shares, logs = density.posteriors(piece, squares)
                likelihood += logs.sum(dtype=np.float64) / len(x)
            mass += shares.sum(axis=1, keepdims=True)
            first += shares @ piece
            second += shares @ squares
        mass += 1e-10
        means = first / mass
        variances = (second / mass - means**2).clip(0) + VARIANCE_FLOOR
        mixture = Mixture(mass[:, 0] / mass.sum(), means, variances)
        if density is not None:
            if likelihood - before < tolerance:
                break
            before = likelihood
    assert mixture is not None
    return mixture


class Density:
    """A mixture's log density, expanded into two matrix products."""

    def __init__(self, mixture: Mixture, dtype: np.dtype) -> None:
        weights, means, variances = mixture
        spread = (means**2 / variances + np.log(2 * np.pi * variances)).sum(axis=1)
        self.constant = (np.log(weights) - spread / 2)[:, None].astype(dtype)
        self.linear = (means / variances).astype(dtype)
        self.quadratic = (-0.5 / variances).astype(dtype)

    def posteriors(self, x: np.ndarray, squares: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """For (..., T, D): each word's share (..., words, T), and the log density (..., 1, T)."""
        logs = self.linear @ x.mT
        logs += self.quadratic @ squares.mT
        logs += self.constant
        peak = logs.max(axis=-2, keepdims=True)
        logs -= peak
        # Subnormal shares would slow every product that follows.
        shares = np.exp(np.maximum(logs, -60)) * (logs > -60)
        total = shares.sum(axis=-2, keepdims=True)
        shares /= total
        return shares, peak + np.log(total)


def _pieces(x: np.ndarray) -> Iterator[tuple[slice, np.ndarray]]:
    step = max(128, (1 << 16) // x.shape[1])
    for at in range(0, len(x), step):
        yield slice(at, at + step), x[at : at + step]


def _products(x: np.ndarray, centres: np.ndarray) -> np.ndarray:
    """(..., words, T). For few words of many features, BLAS is faster with one at a time."""
    if x.shape[-1] < 32 * len(centres):
        return centres @ x.mT
    return (x[..., None, :, :] @ centres[..., None])[..., 0]


def _spread_centres(x: np.ndarray, words: int, random: np.random.Generator) -> np.ndarray:
    lengths = np.vecdot(x, x)
    chosen, options = [], random.integers(len(x), size=1)
    closest = np.full(len(x), np.inf, x.dtype)
    for _ in range(words):
        distances = (lengths[options, None] + lengths - 2 * _products(x, x[options])).clip(
            0, closest
        )
        best = distances.sum(axis=1, dtype=np.float64).argmin()
        chosen.append(options[best])
        closest = distances[best]
        reach = closest.cumsum(dtype=np.float64)
        options = reach.searchsorted(random.random(6 + int(np.log(words))) * reach[-1])
    return x[chosen]


def _lloyd(x: np.ndarray, centres: np.ndarray) -> tuple[np.ndarray, float]:
    """The refined centres, and the sum of squared distances to them."""
    from medfeat.encoders.loops import move_rows

    words = len(centres)
    lengths = np.vecdot(x, x).sum(dtype=np.float64)
    nearest = np.full(len(x), -1)
    sums, before = np.zeros(centres.shape), np.inf
    for _ in range(_MOST_ITERATIONS):
        for rows, piece in _pieces(x):
            move_rows(piece, nearest_centres(piece, centres), nearest[rows], sums)
        counts = np.bincount(nearest, minlength=words)[:, None]
        means = sums / counts.clip(1)
        centres = np.where(counts > 0, means, centres).astype(x.dtype)
        inertia = lengths - (counts * means**2).sum()
        if before - inertia <= 1e-4 * abs(inertia):
            break
        before = inertia
    return centres, inertia
