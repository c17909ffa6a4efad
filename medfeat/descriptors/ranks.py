"""A few order statistics of many values, without sorting them all."""

import numpy as np

from medfeat.compiled import kernel

_FEW = 3000
_SHIFT = 19
"""A bin is the sign, the exponent and four more bits of a float32: a sixteenth of an octave."""
_BINS = 1 << 32 - _SHIFT


def at_ranks(values: np.ndarray, ranks: np.ndarray) -> np.ndarray:
    """`np.sort(values)[ranks]` for a float32 vector and ascending ranks."""
    if len(values) > _FEW:
        bits, ranks = _narrow(values.view(np.uint32), ranks)
        values = bits.view(np.float32)
    return np.sort(values)[ranks]


@kernel
def _narrow(bits: np.ndarray, ranks: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The values of the bins that hold a rank, and the ranks among these."""
    counts, wanted = np.zeros(_BINS, np.uint32), np.zeros(_BINS, np.uint8)
    for n in range(len(bits)):
        counts[bits[n] >> np.uint32(_SHIFT)] += 1
    narrowed, found, passed, dropped = ranks.copy(), 0, 0, 0
    for place in range(_BINS):
        # Negative numbers have the upper half of the bins, and fall as their bits rise.
        at = np.uint64(_BINS - 1 - place if place < _BINS // 2 else place - _BINS // 2)
        passed += counts[at]
        while found < len(ranks) and ranks[found] < passed:
            wanted[at] = 1
            narrowed[found] -= dropped
            found += 1
        dropped += 0 if wanted[at] else counts[at]
    kept, filled = np.empty(passed - dropped + 1, np.uint32), np.uint64(0)
    for n in range(len(bits)):
        value = kept[filled] = bits[n]
        filled += wanted[value >> np.uint32(_SHIFT)]
    return kept[:filled], narrowed
