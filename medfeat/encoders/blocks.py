"""Working through a block of bags."""

from collections.abc import Callable

import numpy as np

from medfeat.errors import InputError
from medfeat.numerics import one_thread

_CACHED_VALUES = 1 << 15


def by_pieces(encode: Callable[[np.ndarray], np.ndarray], block: np.ndarray) -> np.ndarray:
    """Encode a few bags at a time, so that the temporary arrays stay in the processor's cache."""
    bags, windows, features = block.shape
    if windows == 0:
        raise InputError("A bag with no windows cannot be encoded. Use a smaller sampler.size.")
    step = max(1, _CACHED_VALUES // max(1, windows * features))
    with one_thread():
        pieces = [
            encode(block[at : at + step]).astype(np.float32) for at in range(0, max(bags, 1), step)
        ]
    return np.concatenate(pieces)


def unit_length(vectors: np.ndarray) -> np.ndarray:
    """Scale along the last axis in place; a zero vector stays zero."""
    lengths = np.sqrt(np.vecdot(vectors, vectors))[..., None]
    vectors *= 1 / np.where(lengths > 0, lengths, 1)
    return vectors
