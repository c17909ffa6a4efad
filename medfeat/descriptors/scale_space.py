"""Statistics of local structure at each level of a Gaussian pyramid."""

from collections.abc import Iterator, Sequence
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from medfeat.compiled import kernel
from medfeat.descriptors.lbp import lbp_histograms
from medfeat.descriptors.multiscale import PERCENTILES
from medfeat.descriptors.pyramid import grid_shape, resample, smoothed_levels
from medfeat.descriptors.ranks import at_ranks
from medfeat.descriptors.tally import plan_patterns
from medfeat.descriptors.windows import Windows
from medfeat.errors import InputError

_POINTS = 8
_FLAT = 1e-5
"""Slopes and curvatures below this are rounding, and are not magnified."""


class _Level(NamedTuple):
    """What depends on the mask alone, and so is the same for all frames of a recording."""

    gain: np.ndarray
    """The inverse of the smoothed mask."""
    windows: Windows
    inside: np.ndarray
    """The pixels that count: those whose eight neighbours lie in the mask too."""
    segments: np.ndarray
    ranks: np.ndarray
    """Where the percentiles lie among the sorted pixels that count."""


def scale_space_features(
    image: np.ndarray, mask: np.ndarray | None = None, side: int = 256, levels: int = 5
) -> np.ndarray:
    """A float32 vector for a grey (rows, columns) or RGB (3, rows, columns) picture.

    Pixels are uint8, or real numbers from 0 to 1; those outside `mask` have no effect. The patterns
    are those of Ojala et al. (2002), and curvedness is that of Koenderink and van Doorn (1992).
    `ScaleSpace.names` names the values.
    """
    shape = image.shape[-2:]
    if image.ndim < 2 or image.shape[:-2] not in ((), (3,)) or not image.size or levels < 2:
        raise InputError("Give a grey or an RGB (3, rows, columns) picture, and 2 levels or more.")
    if mask is not None and mask.shape != shape:
        raise InputError(f"The mask is {mask.shape} but the image is {shape}.")
    bits = None if mask is None else np.packbits(mask.astype(bool, copy=False)).tobytes()
    grid = grid_shape(shape, side)
    layout = _layout(grid if mask is None else shape, bits, grid, levels)
    planes = _planes(image, mask, grid)

    def pyramid(plane: np.ndarray, first: int) -> Iterator[tuple[np.ndarray, _Level]]:
        pairs = list(zip(smoothed_levels(plane, levels), layout, strict=True))
        return ((smooth * level.gain, level) for smooth, level in pairs[first:])

    grey = list(pyramid(planes[0], 0))
    parts = [_values(*grey[1]), *(part for pair in grey for part in _texture(*pair))]
    for plane in planes[1:]:
        colour = list(pyramid(plane, 1))
        parts += [_values(*colour[0]), *(_root(_structure(*pair)[0]) for pair in colour)]
    if image.ndim == 3 and len(planes) == 1:
        parts.append(np.zeros(2 * len(PERCENTILES) * (2 * levels - 1)))
    return np.concatenate(parts, dtype=np.float32)


def _planes(image: np.ndarray, mask: np.ndarray | None, grid: tuple[int, int]) -> list[np.ndarray]:
    """Intensity, and unless the picture is grey, red - green and blue - yellow."""
    colours: Sequence[np.ndarray] = list(image.reshape(-1, *image.shape[-2:]))
    # A glance at a few rows tells most pictures in colour.
    if all(np.array_equal(colours[0][::n], other[::n]) for n in (32, 1) for other in colours[1:]):
        colours = colours[:1]
    kind, white = (np.uint8, 255) if image.dtype == np.uint8 else (np.float32, 1)
    inside = np.uint8(1) if mask is None else mask.astype(bool, copy=False).view(np.uint8)
    shown = (np.multiply(colour, inside, dtype=kind) for colour in colours)
    planes = [resample(colour, grid) * (1 / white) for colour in shown]
    if len(planes) == 1:
        return planes
    red, green, blue = planes
    return [0.299 * red + 0.587 * green + 0.114 * blue, red - green, blue - (red + green) / 2]


@lru_cache(maxsize=16)
def _layout(
    shape: tuple[int, int], bits: bytes | None, grid: tuple[int, int], levels: int
) -> list[_Level]:
    mask = np.ones(shape, np.uint8)
    if bits is not None:
        mask = np.unpackbits(np.frombuffer(bits, np.uint8), count=mask.size).reshape(shape)
    layout = []
    for cover in smoothed_levels(resample(mask, grid), levels):
        windows = Windows.at(cover.shape, mask=cover > 0.5)
        inside, segments = windows.inside(1), np.empty((0, 3), np.int64)
        if count := np.count_nonzero(inside):
            segments = plan_patterns(windows, 1, "frame", _POINTS + 2).segments
        ranks = np.array(PERCENTILES) * (count - 1) // 100
        layout.append(_Level(1 / np.maximum(cover, 1e-6), windows, inside, segments, ranks))
    return layout


def _values(plane: np.ndarray, level: _Level) -> np.ndarray:
    return _percentiles(plane[level.inside], level)


def _texture(plane: np.ndarray, level: _Level) -> list[np.ndarray]:
    patterns = np.zeros(_POINTS + 2)
    if len(level.segments):
        patterns = lbp_histograms(plane, 1, _POINTS, "frame", level.windows)[0]
    curvatures, means = _structure(plane, level, directions=True)
    slope, curvedness, upright_slope, upright_edges, upright_ridges = means.tolist()
    upright = [
        upright_slope / (slope + _FLAT),
        upright_edges,
        upright_ridges / (curvedness + _FLAT),
    ]
    shapes = curvatures / (curvedness + _FLAT)
    return [np.sqrt(patterns), _root(curvatures), _root(shapes), np.array(upright)]


def _structure(
    plane: np.ndarray, level: _Level, directions: bool = False
) -> tuple[np.ndarray, np.ndarray]:
    """Percentiles of the Hessian's two eigenvalues, and if asked the means for `_texture`."""
    count = level.segments[:, 2].sum()
    eigenvalues, sums = np.empty((2, count), np.float32), np.zeros((5, plane.shape[1]), np.float32)
    _derivatives(plane.ravel(), level.segments, eigenvalues, sums, directions)
    percentiles = np.concatenate([_percentiles(values, level) for values in eigenvalues])
    return percentiles, sums.sum(axis=1) / max(count, 1)


def _percentiles(values: np.ndarray, level: _Level) -> np.ndarray:
    """Zero where the mask is too thin for this level."""
    return at_ranks(values, level.ranks) if len(values) else np.zeros(len(PERCENTILES))


def _root(values: np.ndarray) -> np.ndarray:
    return np.copysign(np.sqrt(np.abs(values)), values)


@kernel
def _derivatives(
    pixels: np.ndarray,
    segments: np.ndarray,
    eigenvalues: np.ndarray,
    sums: np.ndarray,
    directions: bool,
) -> None:
    """Each column has its own sums, and each loop few outputs, so that the loops vectorise."""
    columns, filled = sums.shape[1], 0
    half, quarter, tiny = np.float32(0.5), np.float32(0.25), np.float32(_FLAT**2)
    bend, lean = np.empty(columns, np.float32), np.empty(columns, np.float32)
    for segment in range(len(segments)):
        start, length = segments[segment, 0] - 1, segments[segment, 2]
        above, row, below = pixels[start - columns :], pixels[start:], pixels[start + columns :]
        high, low = eigenvalues[0][filled:], eigenvalues[1][filled:]
        filled += length
        for x in range(length):
            twice = row[x + 1] + row[x + 1]
            xx, yy = row[x] + row[x + 2] - twice, above[x + 1] + below[x + 1] - twice
            bend[x], lean[x] = half * (xx + yy), half * (xx - yy)
        for x in range(length):
            xy = quarter * ((above[x] + below[x + 2]) - (above[x + 2] + below[x]))
            spread = np.sqrt(lean[x] * lean[x] + xy * xy)
            high[x], low[x] = bend[x] + spread, bend[x] - spread
        if not directions:
            continue
        slopes, curved, upright, edges, ridges = sums[0], sums[1], sums[2], sums[3], sums[4]
        for x in range(length):
            curvedness = np.sqrt(half * (high[x] * high[x] + low[x] * low[x]) + tiny)
            curved[x] += curvedness
            ridges[x] += lean[x] * bend[x] / curvedness
        for x in range(length):
            across, down = half * (row[x + 2] - row[x]), half * (below[x + 1] - above[x + 1])
            square = across * across + down * down + tiny
            slope, cosine = np.sqrt(square), (across * across - down * down) / square
            slopes[x] += slope
            upright[x] += slope * cosine
            edges[x] += cosine
