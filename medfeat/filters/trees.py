"""A decision tree over a patch of channels, and the features that it may test.

Feature 225c + 15y + x is channel c at row y and column x. The 3,300 from 2,475 on are, channel by
channel, mean(a) - mean(b) for each pair a < b of the patch's 25 cells of 3 x 3 pixels. Means are
rounded to whole levels.
"""

import functools
from typing import NamedTuple

import numpy as np

from medfeat.filters.channels import CHANNELS, PATCH

CELL = 3
GRID = PATCH // CELL
PIXEL_FEATURES = CHANNELS * PATCH**2
FEATURES = PIXEL_FEATURES + CHANNELS * GRID**2 * (GRID**2 - 1) // 2


class Tree(NamedTuple):
    """Node 0 is the root, and children come after their parent."""

    feature: np.ndarray
    threshold: np.ndarray
    """A patch whose feature is above it goes to the second child."""
    child: np.ndarray
    """The first child, which the second follows; 0 for a leaf."""
    patches: np.ndarray
    """How many training patches reached the node."""
    leaves: np.ndarray
    """The node of each vote, ascending. The background, class 0, gets no votes."""
    tokens: np.ndarray
    shares: np.ndarray
    """The fraction of the leaf's patches that have the vote's token."""


@functools.cache
def pixel_features() -> np.ndarray:
    """(2475, 3): the row, column and channel that each of the first features reads."""
    channel, row, column = np.indices((CHANNELS, PATCH, PATCH)).reshape(3, -1)
    return np.column_stack([row, column, channel])


@functools.cache
def similarity_features() -> np.ndarray:
    """(3300, 2, 3): the grid row, grid column and channel of the two cells that each compares."""
    cells = np.tile(np.column_stack(np.triu_indices(GRID**2, 1)), (CHANNELS, 1))
    channel = np.arange(CHANNELS).repeat(cells.size // CHANNELS).reshape(cells.shape)
    return np.stack([*np.divmod(cells, GRID), channel], axis=-1)
