"""Scoring rows with a stored forest."""

import numpy as np

from medfeat.compiled import kernel
from medfeat.data.training import State
from medfeat.numerics import damaged, stored


def forest_probabilities(rows: np.ndarray, forest: State) -> np.ndarray:
    """The mean over the trees of the class shares in each row's leaf (Breiman, 2001).

    A tree starts at its node in `roots`. A row goes on to the node `child` if its `feature` is at
    most `threshold`, else to the next. Where `feature` is negative, `child` is a row of `leaves`.
    """
    roots = stored(forest, "roots", (None,), np.int32)
    feature = stored(forest, "feature", (None,), np.int32)
    child = stored(forest, "child", feature.shape, np.int32)
    threshold = stored(forest, "threshold", feature.shape)
    leaves = stored(forest, "leaves", (None, None))
    if rows.shape[1:] != tuple(stored(forest, "features", (1,), np.int32)):
        raise damaged("forest")
    rows = np.ascontiguousarray(rows, np.float32).view()
    rows.flags.writeable = False
    votes = np.zeros((len(rows), leaves.shape[1]))
    if not _vote(rows, roots, feature, threshold, child, leaves, votes):
        raise damaged("forest")
    totals = votes.sum(axis=1, keepdims=True)
    if not ((votes >= 0).all() and np.allclose(totals, len(roots), rtol=1e-4)):
        raise damaged("leaves")
    return votes / totals


@kernel
def _vote(
    rows: np.ndarray,
    roots: np.ndarray,
    feature: np.ndarray,
    threshold: np.ndarray,
    child: np.ndarray,
    leaves: np.ndarray,
    votes: np.ndarray,
) -> bool:
    """False if a walk would leave the arrays or its own tree, or fail to move forward."""
    for tree in range(len(roots)):
        stop = roots[tree + 1] if tree + 1 < len(roots) else len(feature)
        if not 0 <= roots[tree] < stop <= len(feature):
            return False
        for row in range(len(rows)):
            node = np.int64(roots[tree])
            while feature[node] >= 0:
                if feature[node] >= rows.shape[1] or not node < child[node] < stop - 1:
                    return False
                node = child[node] + np.int64(rows[row, feature[node]] > threshold[node])
            if not 0 <= child[node] < len(leaves):
                return False
            for k in range(leaves.shape[1]):
                votes[row, k] += leaves[child[node], k]
    return True
