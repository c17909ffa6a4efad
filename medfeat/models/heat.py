"""How much each patch of a frame speaks for each class."""

import functools

import numpy as np

from medfeat.data.bag import Bag
from medfeat.models.fitted import Fitted
from medfeat.writers.annotated_video import Heat

NEIGHBOURS = 9
_MOST_VALUES = 2**22


def heat_of(fitted: Fitted, bag: Bag, features: np.ndarray) -> Heat:
    """Each patch's own score or, as an encoder needs several, that of it and its neighbours."""
    size = min(NEIGHBOURS, (len(features) + 1) // 2) if fitted.steps.encoder else 1
    groups = _nearest(bag.windows[:, 1:].astype(np.int64).tobytes(), size)
    pieces = np.array_split(groups, min(len(groups), 1 + size * features.size // _MOST_VALUES))
    scores = np.concatenate([fitted.score_features(features[piece]) for piece in pieces])
    values = leaning(fitted, scores).astype(np.float16)
    return Heat(bag.planes.shape[2:], bag.windows[:, 1:], bag.size, values)


@functools.lru_cache(4)
def _nearest(corners: bytes, count: int) -> np.ndarray:
    """(windows, count). A recording's frames share their windows, so this is found once."""
    points = np.frombuffer(corners, np.int64).reshape(-1, 2)
    return np.array(
        [np.square(points - p).sum(axis=1).argsort(stable=True)[:count].copy() for p in points]
    )


def leaning(fitted: Fitted, scores: np.ndarray) -> np.ndarray:
    """(rows, classes) from 0 to 1 for drawing; above a half where a class beats all the others."""
    chances = fitted.balanced(scores)
    if chances is None:
        own = fitted.calibration.probabilities
        chances = scores if own else np.exp(scores - scores.max(axis=1, keepdims=True))
    chances = chances.clip(1e-9)
    second, first = np.sort(chances)[:, -2:, None].swapaxes(0, 1)
    return chances / (chances + np.where(chances == first, second, first))
