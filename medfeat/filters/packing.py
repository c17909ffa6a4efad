"""The boundary forest as it is stored: a few plain arrays, laid out for fast prediction.

Views are read in tiles of one size, so that a node's offsets suit views of any size. A tile has a
plane for each channel, one for each channel's 3 x 3 means, and one of zeros, so that every feature
is the difference of two bytes.

A node is 64 bits: the offsets `first` and `second` in 17 each, then `link`. The next node is
(link + tile[first] - tile[second]) >> 9. The threshold sits in the link's low bits, and a
difference above it carries into the child's number; a leaf's link leads to itself.

A vote is 32 bits: whether its leaf has another, then the token in 15, then its share in 16.
"""

from collections.abc import Sequence

import numpy as np

from medfeat.data.training import State
from medfeat.errors import InputError
from medfeat.filters.channels import CHANNELS, MARGIN
from medfeat.filters.trees import CELL, Tree, pixel_features, similarity_features

TILE = 45
ROW = TILE + 2 * MARGIN
PLANE = 3584
"""ROW * ROW, with room for whole vectors to run past the end."""
PLANES = 2 * CHANNELS + 1
WHOLE_SHARE = 2**16 - 1

_MOST_NODES = 2**21 - 1


def pack_forest(trees: Sequence[Tree]) -> State:
    zeros = 2 * CHANNELS * PLANE
    offsets = np.concatenate(
        [
            np.insert(pixel_features() @ [[ROW], [1], [PLANE]], 1, zeros, axis=1),
            CHANNELS * PLANE + similarity_features() @ [CELL * ROW, CELL, PLANE],
        ]
    )
    nodes, first_votes, votes, filled = [], [], [np.zeros(1, np.uint32)], 1
    for tree in trees:
        if len(tree.child) > _MOST_NODES:
            raise InputError("A boundary tree is too large. Raise 'leaf' or draw fewer patches.")
        order = _busiest_first(tree)
        number, splits = np.argsort(order), tree.child > 0
        first, second = offsets[tree.feature * splits].T
        link = np.where(
            splits, (number[tree.child] << 9) + 511 - tree.threshold, (number << 9) + 256
        )
        nodes.append((first | second << 17 | link << 34).view(np.uint64)[order])
        voters, starts = np.unique(tree.leaves, return_index=True)
        first_votes.append(np.zeros(len(order), np.uint32))
        first_votes[-1][number[voters]] = filled + starts
        more = np.diff(tree.leaves, append=-1) == 0
        shares = np.rint(tree.shares * WHOLE_SHARE).astype(np.intp)
        votes.append((more | tree.tokens << 1 | shares << 16).astype(np.uint32))
        filled += len(tree.leaves)
    return {
        "roots": np.cumsum([0, *map(len, nodes)]),
        "nodes": np.concatenate(nodes),
        "first_votes": np.concatenate(first_votes),
        "votes": np.concatenate(votes),
    }


def _busiest_first(tree: Tree) -> np.ndarray:
    """The nodes in order of their parent's patches, so parents precede their adjacent children."""
    splits = np.flatnonzero(tree.child)
    children = tree.child[splits[np.argsort(-tree.patches[splits], kind="stable")]]
    return np.append(0, np.column_stack([children, children + 1]))
