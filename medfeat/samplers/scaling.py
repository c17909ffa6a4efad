"""Bringing a frame to 8 bits."""

import numpy as np

from medfeat.compiled import kernel

PERCENTILES = (0.5, 99.5)


def stretch(pixels: np.ndarray, mask: np.ndarray) -> np.ndarray:
    """Map the 0.5th to 99.5th percentile inside `mask` to 0-255, after Aubreville et al. (2017).

    Takes uint8 or uint16 (rows, columns[, channels]) and returns uint8 (channels, rows, columns),
    zero outside the mask. The channels share one map.
    """
    planes, inside = _flat(pixels, mask)
    return _stretch(planes, inside, _levels(planes)).reshape(-1, *mask.shape)


def to_8_bits(pixels: np.ndarray, mask: np.ndarray, bits: int) -> np.ndarray:
    """As `stretch`, with the fixed map of 0 to 0 and 2**bits - 1 to 255."""
    planes, inside = _flat(pixels, mask)
    if bits == 8 and planes.dtype == np.uint8:
        return (planes * inside).reshape(-1, *mask.shape)
    return _map(planes, inside, _levels(planes), 0.0, 2.0**bits - 1).reshape(-1, *mask.shape)


def _levels(planes: np.ndarray) -> int:
    """A table for all 16 bits would cost more than a small picture."""
    return 256 if planes.dtype == np.uint8 else int(planes.max(initial=0)) + 1


def _flat(pixels: np.ndarray, mask: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    if pixels.dtype not in (np.uint8, np.uint16) or pixels.shape[:2] != mask.shape:
        raise ValueError("Give uint8 or uint16 pixels and a mask of their rows and columns.")
    planes = np.ascontiguousarray(pixels.reshape(mask.size, -1).T)
    return planes, np.ascontiguousarray(mask, bool).view(np.uint8).ravel()


@kernel
def _stretch(planes: np.ndarray, inside: np.ndarray, levels: int) -> np.ndarray:
    # Four histograms in turn, so that a run of equal pixels does not wait on one counter.
    counts = np.zeros((4, levels), np.uint32)
    whole = len(inside) // 4
    for plane in planes:
        for at in range(whole):
            for lane in range(4):
                counts[lane, plane[4 * at + lane]] += inside[4 * at + lane]
        for at in range(4 * whole, len(inside)):
            counts[0, plane[at]] += inside[at]
    below = np.empty(levels, np.int64)
    total = 0
    for value in range(levels):
        for lane in range(4):
            total += counts[lane, value]
        below[value] = total
    low, high = _percentile(below, PERCENTILES[0]), _percentile(below, PERCENTILES[1])
    return _map(planes, inside, levels, low, high)


@kernel
def _percentile(below: np.ndarray, percent: float) -> float:
    """Linear between the two nearest ranks, from cumulative counts."""
    last = below[-1] - 1
    place = percent / 100 * max(last, 0)
    rank, lower = int(place), 0
    while lower < len(below) - 1 and below[lower] <= rank:
        lower += 1
    upper = lower
    while below[upper] <= min(rank + 1, last):
        upper += 1
    return lower + (upper - lower) * (place - rank)


@kernel
def _map(
    planes: np.ndarray, inside: np.ndarray, levels: int, low: float, high: float
) -> np.ndarray:
    table = np.zeros(levels, np.uint8)
    if high > low:
        for value in range(levels):
            table[value] = np.rint(255 * min(max((value - low) / (high - low), 0.0), 1.0))
    result = np.empty(planes.shape, np.uint8)
    for channel in range(len(planes)):
        plane, mapped = planes[channel], result[channel]
        for at in range(len(inside)):
            mapped[at] = table[plane[at]]
        for at in range(len(inside)):
            mapped[at] *= inside[at]
    return result
