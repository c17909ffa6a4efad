"""Scoring rows with a stored forest."""

import numpy as np

from medfeat.compiled import kernel
from medfeat.data.training import State
from medfeat.numerics import damaged, stored

_WALKS = 256
_CACHED_VALUES = 1 << 16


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
    # A piece of the rows stays in the processor's cache while every tree reads it.
    step = max(_WALKS, _CACHED_VALUES // rows.shape[1])
    for part in (slice(at, at + step) for at in range(0, len(rows), step)):
        if not _vote(rows[part], roots, feature, threshold, child, leaves, votes[part]):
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
    index = np.uint64
    nodes, stops = np.empty(_WALKS, np.uint32), np.empty(_WALKS, np.int64)
    owners, walking = np.empty(_WALKS, np.uint64), np.empty(_WALKS, np.uint32)
    tree = row = 0
    for start in range(0, len(roots) * len(rows), _WALKS):
        walks, going = min(_WALKS, len(roots) * len(rows) - start), 0
        for walk in range(walks):
            nodes[walk], owners[walk], walking[going] = roots[tree], row, walk
            stops[walk] = roots[tree + 1] if tree + 1 < len(roots) else len(feature)
            going += feature[nodes[walk]] >= 0
            tree, row = (tree, row + 1) if row + 1 < len(rows) else (tree + 1, 0)
        # All walks take a step in turn, so that their waits for memory overlap.
        while going:
            still = 0
            for at in range(going):
                own = walking[at]
                node = nodes[own]
                asked, first = feature[node], child[node]
                if asked >= rows.shape[1] or not node < first < stops[own] - 1:
                    return False
                after = first + (rows[owners[own], index(asked)] > threshold[node])
                nodes[own], walking[index(still)] = after, own
                still += feature[index(after)] >= 0
            going = still
        for walk in range(walks):
            leaf = child[nodes[walk]]
            if not 0 <= leaf < len(leaves):
                return False
            for k in range(leaves.shape[1]):
                votes[owners[walk], k] += leaves[leaf, k]
    return True
