"""Local derivative patterns."""

import math

import numpy as np

from medfeat.compiled import kernel
from medfeat.descriptors.tally import as_shares, plan_patterns, tally
from medfeat.descriptors.windows import Windows
from medfeat.errors import InputError

_DIRECTIONS = np.array([(0, 1), (-1, 1), (-1, 0), (-1, -1)])
_RING = np.array([(-1, -1), (-1, 0), (-1, 1), (0, 1), (1, 1), (1, 0), (1, -1), (0, -1)])


def ldp_histograms(
    image: np.ndarray,
    order: int = 3,
    radius: int = 5,
    border: str = "patch",
    windows: Windows | None = None,
) -> np.ndarray:
    """Shares of the local derivative patterns of Zhang et al. (2010) in a uint8 image.

    Returns float32 (windows, channels * 1024): 256 bins for each of 0, 45, 90 and 135 degrees.
    The default window is the whole image.
    """
    if not (2 <= order <= 8 and radius >= 1 and radius == int(radius)):
        raise InputError("LDP needs an order from 2 to 8 and a whole, positive radius.")
    windows = Windows.at(image.shape) if windows is None else windows
    if border == "patch":
        fits = (min(windows.size) - 1) // (2 * order)
        setting = f"its radius to {fits} or less" if fits else None
        windows.require(2 * order * radius + 1, f"LDP of order {order}, radius {radius}", setting)
    plan = plan_patterns(windows, int(order * radius), border, 256)
    pixels = windows.pixels(image, np.uint8)
    flat = np.array([windows.shape[3], 1]) * int(radius)
    ring = _RING @ flat
    start, stop = plan.runs[0, 0] + ring.min(), plan.runs[-1, 1] + ring.max()
    # Repeated differences expand to binomial coefficients of alternating sign.
    factors = np.array([(-1) ** k * math.comb(order - 1, k) for k in range(order)], np.int16)
    signs, codes = np.empty(len(pixels), np.uint8), np.empty(len(pixels), np.uint16)
    counts = []
    for step in _DIRECTIONS @ flat:
        _derivative_signs(pixels, start, stop, step, factors, np.empty(4096, np.int16), signs)
        _sign_changes(signs, plan.runs, ring, codes)
        counts.append(tally(codes, plan))
    return as_shares(np.stack(counts, axis=1)).reshape(len(windows), -1)


@kernel
def _derivative_signs(
    pixels: np.ndarray,
    start: int,
    stop: int,
    step: int,
    factors: np.ndarray,
    sums: np.ndarray,
    signs: np.ndarray,
) -> None:
    """1 for positive, 2 for negative, 0 for zero: a product is positive where a bit is shared."""
    index = np.uint64
    for at in range(start, stop, len(sums)):
        length = min(len(sums), stop - at)
        for i in range(length):
            sums[i] = pixels[index(at + i)]
        for k in range(1, len(factors)):
            factor, ahead = factors[k], pixels[at + k * step :]
            for i in range(length):
                sums[i] += factor * ahead[i]
        for i in range(length):
            signs[index(at + i)] = (sums[i] > 0) + 2 * (sums[i] < 0)


@kernel
def _sign_changes(signs: np.ndarray, runs: np.ndarray, ring: np.ndarray, codes: np.ndarray) -> None:
    index, byte = np.uint64, np.uint8
    steps = (ring[0], ring[1], ring[2], ring[3], ring[4], ring[5], ring[6], ring[7])
    for run in range(len(runs)):
        start = runs[run, 0]
        for i in range(runs[run, 1] - start):
            centre = signs[index(start + i)]
            code = byte(0)
            for n in range(8):
                same = byte(centre & signs[index(start + i + steps[n])])
                code = byte(code | (byte(0) if same else byte(1 << n)))
            codes[index(start + i)] = code
