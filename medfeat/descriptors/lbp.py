"""Local binary patterns."""

import math
from functools import lru_cache

import numpy as np

from medfeat.compiled import kernel
from medfeat.descriptors.tally import RUN, as_shares, plan_patterns, tally
from medfeat.descriptors.windows import Windows
from medfeat.errors import InputError


def lbp_histograms(
    image: np.ndarray,
    radius: float = 5,
    points: int = 16,
    border: str = "patch",
    windows: Windows | None = None,
) -> np.ndarray:
    """Shares of the rotation-invariant uniform patterns of Ojala et al. (2002).

    Returns float32 (windows, channels * (points + 2)): a bin for each count of ones, then one for
    all other patterns. Pixels may be of any real type. The default window is the whole image.
    """
    windows = Windows.at(image.shape) if windows is None else windows
    taps = _taps(radius, points, windows.shape[3])
    if border == "patch":
        _require_room(windows, radius)
    plan = plan_patterns(windows, math.ceil(radius), border, points + 2)
    pixels = windows.pixels(image, np.float32)
    codes = np.empty(len(pixels), np.uint16)
    _uniform_codes(pixels, plan.runs, *taps, np.empty(RUN, np.uint32), codes)
    return as_shares(tally(codes, plan)).reshape(len(windows), -1)


def lbp_codes(image: np.ndarray, radius: float = 5, points: int = 16) -> np.ndarray:
    """The raw uint32 pattern (Ojala et al., 2002) of each pixel at least `radius` from the edge."""
    windows = Windows.at(image.shape)
    columns, margin = image.shape[-1], math.ceil(radius)
    taps = _taps(radius, points, columns)
    _require_room(windows, radius)
    first = margin * (columns + 1)
    patterns = np.zeros(image.size, np.uint32)
    _patterns(windows.pixels(image, np.float32), first, *taps, patterns[first:-first])
    return patterns.reshape(image.shape)[..., margin:-margin, margin:-margin]


def _require_room(windows: Windows, radius: float) -> None:
    fits = (min(windows.size) - 1) // 2
    setting = f"its radius to {fits} or less" if fits else None
    windows.require(2 * math.ceil(radius) + 1, f"LBP of radius {radius:g}", setting)


@lru_cache(maxsize=64)
def _taps(radius: float, points: int, columns: int) -> tuple[np.ndarray, np.ndarray]:
    """The flat offsets and bilinear weights of the four pixels around each neighbour."""
    if not (radius > 0 and 2 <= points <= 32):
        raise InputError("LBP needs a positive radius and 2 to 32 points.")
    angles = 2 * np.pi * np.arange(points) / points
    y, x = np.round(-radius * np.sin(angles), 5), np.round(radius * np.cos(angles), 5)
    down, right = y - np.floor(y), x - np.floor(x)
    rows = ((np.floor(y), 1 - down), (np.ceil(y), down))
    sides = ((np.floor(x), 1 - right), (np.ceil(x), right))
    offsets = np.column_stack([row * columns + side for row, _ in rows for side, _ in sides])
    weights = np.column_stack([a * b for _, a in rows for _, b in sides])
    return offsets.astype(np.int64), weights.astype(np.float32)


@kernel
def _patterns(
    pixels: np.ndarray, start: int, offsets: np.ndarray, weights: np.ndarray, out: np.ndarray
) -> None:
    index, tie, clear = np.uint64, np.float32(-1e-6), np.uint32(0)
    for i in range(len(out)):
        out[i] = 0
    for n in range(len(offsets)):
        bit = np.uint32(1 << n)
        a, b = start + offsets[n, 0], start + offsets[n, 1]
        c, d = start + offsets[n, 2], start + offsets[n, 3]
        wa, wb, wc, wd = weights[n, 0], weights[n, 1], weights[n, 2], weights[n, 3]
        if a == d:
            for i in range(len(out)):
                out[i] |= bit if pixels[index(a + i)] - pixels[index(start + i)] >= tie else clear
            continue
        for i in range(len(out)):
            # Differences are interpolated, not values, so that flat areas tie exactly.
            centre = pixels[index(start + i)]
            one = wa * (pixels[index(a + i)] - centre) + wd * (pixels[index(d + i)] - centre)
            two = wb * (pixels[index(b + i)] - centre) + wc * (pixels[index(c + i)] - centre)
            out[i] |= bit if one + two >= tie else clear


@kernel
def _uniform_codes(
    pixels: np.ndarray,
    runs: np.ndarray,
    offsets: np.ndarray,
    weights: np.ndarray,
    patterns: np.ndarray,
    codes: np.ndarray,
) -> None:
    word, both, shift = np.uint32, np.bitwise_and, np.right_shift
    pairs = word(0x33333333)
    points = len(offsets)
    # Leaving out the change from the last bit to the first turns 0 or 2 changes into at most 2.
    inner, other = word((1 << (points - 1)) - 1), word(points + 1)
    for run in range(len(runs)):
        start, length = runs[run, 0], runs[run, 1] - runs[run, 0]
        _patterns(pixels, start, offsets, weights, patterns[:length])
        for i in range(length):
            # NumPy's functions keep to 32 bits, where Numba's operators would widen to 64.
            bits = patterns[i]
            halved = shift(bits, word(1))
            changes = both(np.bitwise_xor(bits, halved), inner)
            changes = both(changes, np.subtract(changes, word(1)))
            changes = both(changes, np.subtract(changes, word(1)))
            ones = np.subtract(bits, both(halved, word(0x55555555)))
            ones = np.add(both(ones, pairs), both(shift(ones, word(2)), pairs))
            ones = both(np.add(ones, shift(ones, word(4))), word(0x0F0F0F0F))
            ones = shift(np.multiply(ones, word(0x01010101)), word(24))
            codes[np.uint64(start + i)] = other if changes else ones
