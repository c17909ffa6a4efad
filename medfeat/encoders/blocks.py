"""Working through a block of bags."""

import math
from collections.abc import Callable

import numpy as np
from numpy.typing import DTypeLike

from medfeat.data.training import State
from medfeat.errors import InputError
from medfeat.numerics import one_thread, stored

_CACHED_VALUES = 1 << 16


def as_block(descriptors: np.ndarray, dtype: DTypeLike) -> np.ndarray:
    """(..., T, D) as contiguous (bags, T, D); read-only, so that a loop is compiled once."""
    *bags, windows, features = descriptors.shape
    if windows == 0:
        raise InputError("A bag with no windows cannot be encoded. Use a smaller sampler.size.")
    block = np.ascontiguousarray(descriptors, dtype).reshape(math.prod(bags), windows, features)
    block.flags.writeable = False
    return block


def by_pieces(
    encode: Callable[[np.ndarray], np.ndarray],
    block: np.ndarray,
    state: State,
    dtype: DTypeLike = np.float32,
) -> np.ndarray:
    """Standardise and encode a few bags at a time, which then stay in the processor's cache."""
    from medfeat.encoders.loops import fill_standardised

    block = as_block(block, np.float32)
    bags, windows, features = block.shape
    mean, scale = (stored(state, name, (features,)) for name in ("mean", "scale"))
    step = max(1, _CACHED_VALUES // (windows * features))
    with one_thread():
        for at in range(0, max(bags, 1), step):
            given = block[at : at + step]
            piece = np.empty(given.shape, dtype)
            fill_standardised(given.reshape(-1, features), mean, scale, piece.reshape(-1, features))
            values = encode(piece)
            if at == 0:
                encoded = np.empty((bags, values.shape[1]), np.float32)
            encoded[at : at + step] = values
    return encoded
