"""How much each patch of a frame speaks for each class."""

import numpy as np

from medfeat.data.bag import Bag
from medfeat.models.fitted import Fitted
from medfeat.writers.annotated_video import Heat

_CELLS = 8
"""Along each side. Patches are left out by the cell, so that the cost grows only with them."""


def patch_scores(fitted: Fitted, bag: Bag, scores: np.ndarray, features: np.ndarray) -> np.ndarray:
    """(windows, classes). After an encoder these are jackknife pseudo-values (Tukey, 1958).

    Such a value is the score that a patch must have had, were the frame's score a plain mean, to
    move it as much as leaving the patch out does.
    """
    if fitted.steps.encoder is None or len(features) == 1:
        return fitted.score_features(features[:, None])
    count, cells = len(features), np.arange(len(features))
    if count > _CELLS**2:
        corners = bag.windows[:, 1:] - bag.windows[:, 1:].min(axis=0)
        cells = (corners * _CELLS // (corners.max(axis=0) + 1)) @ [_CELLS, 1]
    _, cells, sizes = np.unique(cells, return_inverse=True, return_counts=True)
    values = np.tile(scores, (len(sizes), 1))
    for size in np.unique(sizes[sizes < count]):
        alike = np.flatnonzero(sizes == size)
        for some in np.array_split(alike, min(len(alike), 1 + len(alike) * features.size // 2**22)):
            rest = fitted.score_features(np.stack([features[cells != cell] for cell in some]))
            values[some] += (count / size - 1) * (scores - rest)
    return values[cells]


def heat_of(fitted: Fitted, bag: Bag, scores: np.ndarray, features: np.ndarray) -> Heat:
    leanings = leaning(fitted, patch_scores(fitted, bag, scores, features))
    return Heat(bag.planes.shape[2:], bag.windows[:, 1:], bag.size, leanings.astype(np.float16))


def leaning(fitted: Fitted, scores: np.ndarray) -> np.ndarray:
    """(rows, classes) from 0 to 1 for drawing; above a half where a class beats all the others."""
    chances = fitted.balanced(scores)
    if chances is None:
        own = fitted.calibration.probabilities
        chances = scores if own else np.exp(scores - scores.max(axis=1, keepdims=True))
    chances = chances.clip(1e-9)
    second, first = np.sort(chances)[:, -2:, None].swapaxes(0, 1)
    return chances / (chances + np.where(chances == first, second, first))
