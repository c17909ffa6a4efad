"""Classes of lesion outline: boundary patches, described by DAISY and clustered."""

import functools
import warnings

import numpy as np
from scipy import ndimage

from medfeat.compiled import kernel
from medfeat.filters.channels import MARGIN, PATCH

_MOST_CLUSTERED = 200_000
_DAISY_VALUES = 136


def boundary_pixels(numbers: np.ndarray) -> np.ndarray:
    """Where a lesion's pixel has a 4-neighbour with another number, in (..., rows, columns)."""
    differs = np.zeros(numbers.shape, bool)
    for values, marks in ((numbers, differs), (numbers.mT, differs.mT)):
        step = values[..., 1:] != values[..., :-1]
        marks[..., 1:] |= step
        marks[..., :-1] |= step
    return differs & (numbers != 0)


def daisy(patches: np.ndarray) -> np.ndarray:
    """DAISY (Tola et al., 2010) at the centre of binary patches (n, 15, 15): float32 (n, 136).

    Eight orientations at the centre and at eight points on each of two rings, of radius 3 and 6.
    """
    if patches.shape[1:] != (PATCH, PATCH):
        raise ValueError(f"Patches must be {PATCH} x {PATCH} pixels.")
    descriptors = np.full((len(patches), _DAISY_VALUES), 1e-10, np.float32)
    _add_gradients(np.ascontiguousarray(patches != 0).view(np.int8), _daisy_table(), descriptors)
    descriptors /= np.sqrt(np.einsum("nd,nd->n", descriptors, descriptors))[:, None]
    return descriptors


def cluster_patches(packed: np.ndarray, tokens: int, rng: np.random.Generator) -> np.ndarray:
    """A token from 1 upwards for each patch, given as a row of `np.packbits`.

    There are fewer tokens than asked for if there are too few distinct patches.
    """
    from sklearn.cluster import KMeans, kmeans_plusplus
    from sklearn.exceptions import ConvergenceWarning
    from threadpoolctl import threadpool_limits

    # Outlines repeat, so each distinct patch is described once and weighted by its count.
    width = packed.shape[1]
    distinct, which = np.unique(packed.view(f"V{width}").ravel(), return_inverse=True)
    distinct = distinct.view(np.uint8).reshape(-1, width)
    drawn, counts = np.unique(rng.permutation(which)[:_MOST_CLUSTERED], return_counts=True)
    tokens, sample = min(tokens, len(drawn)), _unpacked_daisy(distinct[drawn])
    # Choosing the first centres among all the patches would take longer than the clustering.
    few = rng.permutation(len(drawn))[: 100 * tokens]
    # With several threads, scikit-learn's centres depend on which thread finishes first.
    with threadpool_limits(1), warnings.catch_warnings():
        warnings.simplefilter("ignore", ConvergenceWarning)
        start, _ = kmeans_plusplus(
            sample[few], tokens, sample_weight=counts[few], random_state=rng.integers(2**31)
        )
        means = KMeans(tokens, init=start, max_iter=30, copy_x=False)
        means.fit(sample, sample_weight=counts)
        parts = np.split(distinct, range(50_000, len(distinct), 50_000))
        nearest = np.concatenate([means.predict(_unpacked_daisy(part)) for part in parts])
    return 1 + np.unique(nearest, return_inverse=True)[1][which]


def mean_patches(packed: np.ndarray, tokens: np.ndarray) -> np.ndarray:
    """What each token looks like, the commonest first: float32 (tokens, 15, 15)."""
    order = np.argsort(-np.bincount(tokens)[1:], kind="stable") + 1
    means = [np.unpackbits(packed[tokens == n], axis=1, count=PATCH**2).mean(axis=0) for n in order]
    return np.array(means, np.float32).reshape(-1, PATCH, PATCH)


def _unpacked_daisy(packed: np.ndarray) -> np.ndarray:
    return daisy(np.unpackbits(packed, axis=1, count=PATCH * PATCH).reshape(-1, PATCH, PATCH))


@functools.cache
def _daisy_table() -> np.ndarray:
    """What a pixel adds to the descriptor, by its row, its column, dy + 1 and dx + 1."""
    angles = np.arange(8) * np.pi / 4
    dy, dx = np.mgrid[-1:2, -1:2][..., None]
    response = np.hypot(dy, dx) * np.exp(8 / np.pi * np.cos(np.arctan2(dy, dx) - angles + np.pi))
    weights = []
    for radius, sigma, directions in ((0, 1.5, angles[:1]), (3, 1.5, angles), (6, 3, angles)):
        blur = ndimage.gaussian_filter1d(np.eye(PATCH), sigma, axis=0)
        for angle in directions:
            y, x = MARGIN + round(radius * np.sin(angle)), MARGIN + round(radius * np.cos(angle))
            weights.append(np.outer(blur[y], blur[x]))
    table = np.einsum("pyx,abo->yxabpo", weights, response)
    return np.ascontiguousarray(table.reshape(PATCH, PATCH, 3, 3, _DAISY_VALUES), np.float32)


@kernel
def _add_gradients(patches: np.ndarray, table: np.ndarray, descriptors: np.ndarray) -> None:
    for n in range(len(patches)):
        for y in range(PATCH):
            for x in range(PATCH):
                dy = patches[n, min(y + 1, PATCH - 1), x] - patches[n, y, x]
                dx = patches[n, y, min(x + 1, PATCH - 1)] - patches[n, y, x]
                if dy or dx:
                    for k in range(_DAISY_VALUES):
                        descriptors[n, k] += table[y, x, dy + 1, dx + 1, k]
