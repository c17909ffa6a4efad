"""The boundary forest the plain way: every feature written out, and scikit-learn's trees."""

import itertools

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from scipy import ndimage

from medfeat.filters.trees import Tree

PAIRS = np.array(list(itertools.combinations(range(25), 2))).T


def patches_of(channels):
    """(views, rows, columns, 11, 15, 15) from channels (views, 11, rows + 14, columns + 14)."""
    return np.moveaxis(sliding_window_view(channels, (15, 15), axis=(2, 3)), 1, 3)


def dense_features(patches):
    patches = patches.reshape(-1, 11, 15, 15)
    rows = sum(patches[:, :, y::3].astype(np.int16) for y in range(3))
    means = (sum(rows[..., x::3] for x in range(3)).reshape(-1, 11, 25) + 4) // 9
    features = np.empty((len(patches), 5775), np.float32)
    features[:, :2475] = patches.reshape(len(patches), -1)
    features[:, 2475:] = (means.take(PAIRS[0], 2) - means.take(PAIRS[1], 2)).reshape(-1, 3300)
    return features


def converted(estimator, classes):
    """One of scikit-learn's trees, renumbered so that siblings are adjacent."""
    tree = estimator.tree_
    left, right = tree.children_left, tree.children_right
    order = [0]
    for node in order:
        if left[node] > 0:
            order += [left[node], right[node]]
    child = np.where(left > 0, np.argsort(order)[left], 0)[order]
    shares = tree.value[order, 0] * (child == 0)[:, None] * (classes > 0)
    leaves, columns = np.nonzero(shares)
    return Tree(
        tree.feature[order],
        np.floor(tree.threshold[order]).astype(int),
        child,
        tree.n_node_samples[order],
        leaves,
        classes[columns],
        shares[leaves, columns],
    )


def simulated_views(count, seed, shape=(45, 45)):
    """Noisy views of smooth blobs, and the class of each pixel: 0, or 1 to 8 on an outline."""
    rng = np.random.default_rng(seed)
    field = ndimage.gaussian_filter(rng.normal(size=(count, *shape)), (0, 4, 4))
    inside = field > 0.03
    outline = inside & ~ndimage.minimum_filter(inside, (1, 3, 3))
    direction = np.arctan2(*np.gradient(field, axis=(1, 2)))
    views = 0.3 + 0.25 * inside + rng.normal(0, 0.08, field.shape)
    return views.astype(np.float32), outline * (1 + np.rint(direction * 4 / np.pi).astype(int) % 8)
