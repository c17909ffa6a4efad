"""The eleven gradient channels that sketch tokens are detected in."""

import functools

import numpy as np

from medfeat.compiled import kernel

CHANNELS = 11
PATCH = 15
MARGIN = PATCH // 2

_LEVELS_PER_UNIT = np.float32(100)
# The arctangent on [0, 1] in eighths of a turn, to 1e-5 (Abramowitz and Stegun, 1964).
_A1, _A3, _A5, _A7, _A9 = (
    np.array([0.9998660, -0.3302995, 0.1801410, -0.0851330, 0.0208351]) * 4 / np.pi
).astype(np.float32)


def _half_filter(weights: np.ndarray) -> np.ndarray:
    """A symmetric filter's taps from the centre outwards, scaled so that the whole sums to 1."""
    return (weights / (2 * weights.sum() - weights[0])).astype(np.float32)


_BLURS = tuple(
    _half_filter(np.exp(-0.5 * (np.arange(4 * sigma + 1) / sigma) ** 2)) for sigma in (1.5, 5)
)
_REACH = len(_BLURS[-1]) - 1
_TRIANGLES = tuple(_half_filter(np.arange(radius + 1, 0, -1)) for radius in (2, 5))


def gradient_channels(views: np.ndarray) -> np.ndarray:
    """The channels of Lim, Zitnick and Dollár (2013) for grey views, mirrored by 7 pixels.

    Takes (views, rows, columns) from 0 to 1 and gives float32 (views, 11, rows + 14, columns + 14):
    the normalised gradient magnitude and its four orientations, the same after a blur of 1.5
    pixels, and the magnitude after a blur of 5.
    """
    return _computed(views, np.float32)


def channel_bytes(views: np.ndarray) -> np.ndarray:
    """The channels as the forest reads them: in hundredths, as uint8."""
    return _computed(views, np.uint8)


def _computed(views: np.ndarray, kind: type) -> np.ndarray:
    down, across = (_mirrored(length, MARGIN) for length in views.shape[1:])
    padded = np.asarray(views, np.float32).take(across, axis=2).take(down, axis=1)
    count, rows, columns = padded.shape
    mirrors = _mirrored(rows, _REACH), _mirrored(columns, _REACH)
    work = np.zeros((2, (rows + 2 * _REACH + 1) * (columns + 2 * _REACH)), np.float32)
    channels: np.ndarray = np.empty((count, CHANNELS, rows, columns), kind)
    floats = np.empty((CHANNELS, rows * columns), np.float32)
    for view, out in zip(padded, channels, strict=True):
        _channels(view.reshape(-1), _BLURS, _TRIANGLES, mirrors, work, floats)
        if kind is np.uint8:
            _quantise(floats.reshape(-1), out.reshape(-1))
        else:
            out[...] = floats.reshape(out.shape)
    return channels


@functools.lru_cache(maxsize=16)
def _mirrored(length: int, margin: int) -> np.ndarray:
    return np.pad(np.arange(length), margin, "symmetric")


@kernel
def _quantise(values: np.ndarray, levels: np.ndarray) -> None:
    for i in range(len(values)):
        level = values[i] * _LEVELS_PER_UNIT + np.float32(0.5)
        levels[i] = np.int32(level if level < np.float32(255) else np.float32(255))


@kernel
def _channels(
    view: np.ndarray,
    blurs: tuple[np.ndarray, ...],
    triangles: tuple[np.ndarray, ...],
    mirrors: tuple[np.ndarray, ...],
    work: np.ndarray,
    out: np.ndarray,
) -> None:
    columns = len(mirrors[1]) - 2 * _REACH
    planes = np.empty((4, len(view)), np.float32)
    blurred, gx, gy, local = planes[0], planes[1], planes[2], planes[3]
    for scale in range(3):
        if scale > 0:
            _smooth(view, blurs[scale - 1], mirrors, work, blurred)
        magnitude = out[5 * scale]
        _differentiate(blurred if scale > 0 else view, columns, gx, gy, magnitude)
        _smooth(magnitude, triangles[1], mirrors, work, local)
        for i in range(len(magnitude)):
            magnitude[i] /= local[i] + np.float32(0.01)
        if scale < 2:
            _orient(gx, gy, magnitude, local, out[5 * scale + 1 :])
    for c in range(CHANNELS):
        _smooth(out[c], triangles[0], mirrors, work, out[c])


@kernel
def _differentiate(
    plane: np.ndarray, columns: int, gx: np.ndarray, gy: np.ndarray, magnitude: np.ndarray
) -> None:
    size = len(plane)
    for step, slope in ((np.intp(1), gx), (columns, gy)):
        ahead, inner = plane[2 * step :], slope[step:]
        for i in range(len(ahead)):
            inner[i] = np.float32(0.5) * (ahead[i] - plane[i])
    for first in range(0, size, columns):
        last = first + columns - 1
        gx[first], gx[last] = plane[first + 1] - plane[first], plane[last] - plane[last - 1]
    for top in range(columns):
        bottom = size - columns + top
        gy[top] = plane[top + columns] - plane[top]
        gy[bottom] = plane[bottom] - plane[bottom - columns]
    for i in range(size):
        magnitude[i] = np.sqrt(gx[i] * gx[i] + gy[i] * gy[i])


@kernel
def _orient(
    gx: np.ndarray, gy: np.ndarray, magnitude: np.ndarray, diagonal: np.ndarray, out: np.ndarray
) -> None:
    """Split each magnitude between the axis and the diagonal that its gradient lies between."""
    for i in range(len(magnitude)):
        x, y = abs(gx[i]), abs(gy[i])
        ratio = (x if x < y else y) / ((y if x < y else x) + np.float32(1e-30))
        r2 = ratio * ratio
        diagonal[i] = magnitude[i] * ratio * (_A1 + r2 * (_A3 + r2 * (_A5 + r2 * (_A7 + r2 * _A9))))
    level, rising, upright, falling = out[0], out[1], out[2], out[3]
    zero = np.float32(0)
    for i in range(len(magnitude)):
        axial, steep = abs(magnitude[i] - diagonal[i]), abs(gy[i]) > abs(gx[i])
        level[i], upright[i] = zero if steep else axial, axial if steep else zero
    for i in range(len(magnitude)):
        share, opposed = diagonal[i], (gx[i] < 0) != (gy[i] < 0)
        rising[i], falling[i] = zero if opposed else share, share if opposed else zero


@kernel
def _smooth(
    plane: np.ndarray,
    taps: np.ndarray,
    mirrors: tuple[np.ndarray, ...],
    work: np.ndarray,
    out: np.ndarray,
) -> None:
    """A separable filter with mirrored edges. `out` may be `plane`."""
    radius = len(taps) - 1
    rows, columns = len(mirrors[0]) - 2 * _REACH, len(mirrors[1]) - 2 * _REACH
    down, across = mirrors[0][_REACH - radius :], mirrors[1][_REACH - radius :]
    width = columns + 2 * radius
    padded, filtered = work[0], work[1]
    for y in range(rows + 2 * radius):
        _copy(plane, down[y] * columns, padded, y * width + radius, columns)
    _filter(padded, width, taps, filtered, rows * width)
    for y in range(rows):
        start = y * width
        for x in range(radius):
            right = x + radius + columns
            filtered[start + x] = filtered[start + radius + across[x]]
            filtered[start + right] = filtered[start + radius + across[right]]
    _filter(filtered, np.intp(1), taps, padded, rows * width)
    for y in range(rows):
        _copy(padded, y * width, out, y * columns, columns)


@kernel
def _copy(source: np.ndarray, start: int, target: np.ndarray, to: int, length: int) -> None:
    # Unsigned indices spare Numba's test for negative ones, which would stop vectorisation.
    for i in range(length):
        target[np.uintp(to + i)] = source[np.uintp(start + i)]


@kernel
def _filter(
    source: np.ndarray, step: int | np.intp, taps: np.ndarray, out: np.ndarray, length: int
) -> None:
    """Filter the whole plane as one run, across rows or along them according to `step`."""
    radius = len(taps) - 1
    for k in range(0, radius + 1, 3):
        # Three pairs of taps to a pass, with zero weights past the last.
        k1, k2 = min(k + 1, radius), min(k + 2, radius)
        a = taps[k] if k else taps[0] * np.float32(0.5)
        b, c = taps[k1] * np.float32(k1 > k), taps[k2] * np.float32(k2 > k1)
        a0, a1 = source[(radius - k) * step :], source[(radius + k) * step :]
        b0, b1 = source[(radius - k1) * step :], source[(radius + k1) * step :]
        c0, c1 = source[(radius - k2) * step :], source[(radius + k2) * step :]
        for i in range(length):
            added = a * (a0[i] + a1[i]) + b * (b0[i] + b1[i]) + c * (c0[i] + c1[i])
            out[i] = out[i] + added if k else added
