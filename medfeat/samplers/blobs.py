"""Every place in a scan that is at all like a blob, at five scales (Lindeberg 1998).

A scan is searched in overlapping tiles of an even grid, which bounds the memory.
"""

import itertools
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from medfeat.compiled import kernel
from medfeat.data.volume import Volume
from medfeat.errors import InputError
from medfeat.samplers.resampling import cut_planes

SCALES = ((1.0, 1), (1.6, 1), (2.4, 2), (3.6, 2), (5.4, 4))
"""Each Gaussian's sigma, and the stride at which it is kept, in grid steps."""
FAINTEST = 0.06
"""The least blobness of a peak at the finest scale, as a share of the window. It falls with the
scale, as noise does."""
TILE, HALO = 256, 24
MOST_VOXELS = 1_000_000_000


class Tile(NamedTuple):
    """A part of the grid, whose axes are z, y and x."""

    affine: np.ndarray
    shape: np.ndarray
    core: np.ndarray
    """The first index, and the one past the last, that belong to this tile and not its halo."""


class Layer(NamedTuple):
    values: np.ndarray
    sigma: float
    """In this layer's own voxels."""
    stride: int


@dataclass(frozen=True, eq=False)
class Blobs:
    grid: Volume
    """The windowed scan, from 0 to 1."""
    layers: list[Layer]
    """All scales of the grid, then all scales of its nearness to the middle of the window."""
    peaks: np.ndarray
    """(peaks, 3) indices into the grid."""
    strengths: np.ndarray


def tiles(volume: Volume, step: float) -> list[Tile]:
    """Cover a scan with a grid along the patient's axes, `step` millimetres apart."""
    ends = [(0, count - 1) for count in volume.array.shape]
    corners = volume.index_to_lps(np.array(list(itertools.product(*ends))))[:, ::-1]
    extent = np.ptp(corners, axis=0)
    if np.prod(extent / step + 1) > MOST_VOXELS:
        raise InputError(
            f"The scan spans {extent[2]:.0f} x {extent[1]:.0f} x {extent[0]:.0f} mm, too much to "
            f"search in steps of {step:g} mm. Check its voxel size, or raise search_spacing."
        )
    shape = np.floor(extent / step + 1e-6).astype(int) + 1
    origin = corners.min(axis=0) + (extent - (shape - 1) * step) / 2
    coarsest = SCALES[-1][1]
    edge = np.ceil(shape / np.ceil(shape / TILE) / coarsest).astype(int) * coarsest
    found = []
    for start in map(np.array, itertools.product(*map(range, (0, 0, 0), shape, edge))):
        low, high = np.maximum(start - HALO, 0), np.minimum(start + edge + HALO, shape)
        affine = np.eye(4)
        affine[:3] = np.column_stack([np.eye(3) * step, origin + low * step])[::-1]
        found.append(Tile(affine, high - low, np.array([start, start + edge]) - low))
    return found


def find_blobs(volume: Volume, tile: Tile, window: tuple[float, float]) -> Blobs:
    """The local maxima of blobness in every layer.

    A lesion beside something brighter makes no bright blob, so the layers are repeated for
    nearness to the middle of the window, where such a neighbour is dark.
    """
    grid = Volume(_resample(volume, tile, window), tile.affine)
    layers = _scale_space(grid.array) + _scale_space(1 - np.abs(2 * grid.array - 1))
    places, strengths = [], []
    for layer in layers:
        least = FAINTEST / np.sqrt(layer.sigma * layer.stride)
        blobness = _blobness(layer.values, layer.sigma**2, least)
        found = np.flatnonzero(_is_peak(blobness, least))
        places.append(np.column_stack(np.unravel_index(found, blobness.shape)) * layer.stride)
        strengths.append(blobness.ravel()[found])
    peaks, strength = np.concatenate(places), np.concatenate(strengths)
    order = np.argsort(-strength, kind="stable")
    order = order[np.unique(np.ravel_multi_index(peaks[order].T, tile.shape), return_index=True)[1]]
    peaks, strength = peaks[order], strength[order]
    # The grid around a tilted scan has corners that hold only its repeated edge.
    indices = volume.lps_to_index(grid.index_to_lps(peaks))
    keep = (peaks >= tile.core[0]) & (peaks < tile.core[1])
    keep &= (indices >= -0.5) & (indices <= np.array(volume.array.shape) - 0.5)
    return Blobs(grid, layers, peaks[keep.all(axis=1)], strength[keep.all(axis=1)])


def _resample(volume: Volume, tile: Tile, window: tuple[float, float]) -> np.ndarray:
    """Averages two samples along each axis on which the scan is finer, so that none is skipped."""
    steps = tile.affine[:3, :3].T
    voxels_a_step = np.abs(steps @ np.linalg.inv(volume.affine[:3, :3]).T).max(axis=1)
    shifts = np.array(
        list(itertools.product(*([-0.25, 0.25] if n > 1.6 else [0] for n in voxels_a_step)))
    )
    grid = np.empty(tile.shape, np.float32)
    for first in range(0, len(grid), 16):
        part = grid[first : first + 16]
        geometry = np.tile(steps, (len(shifts), len(part), 1, 1))
        geometry[:, :, 0] = np.outer(first + np.arange(len(part)), steps[0]) + tile.affine[:3, 3]
        geometry[:, :, 0] += (shifts @ steps)[:, None]
        planes = cut_planes(volume, geometry.reshape(-1, 3, 3), part.shape[1:], window)
        planes.reshape(-1, *part.shape).mean(axis=0, out=part)
    return grid


def _scale_space(values: np.ndarray) -> list[Layer]:
    layers, blurred, kept = [], 0.0, 1
    for sigma, stride in SCALES:
        if stride > kept:
            values, kept = np.ascontiguousarray(values[::2, ::2, ::2]), stride
        further = np.sqrt(sigma**2 - blurred**2) / stride
        weights = np.exp(-0.5 * (np.arange(-3, 4) / further) ** 2)
        values, blurred = _blur(values, (weights / weights.sum()).astype(np.float32)), sigma
        layers.append(Layer(values, sigma / stride, stride))
    return layers


@kernel
def _accumulate(total: np.ndarray, row: np.ndarray, weight: np.float32) -> None:
    for x in range(len(total)):
        total[x] += weight * row[x]


@kernel
def _blur(values: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """A separable filter along all three axes, with the edge repeated."""
    depth, rows, columns = values.shape
    half = len(weights) // 2
    blurred = np.zeros(values.shape, np.float32)
    for z in range(depth):
        plane = np.zeros((rows, columns), np.float32)
        for y in range(rows):
            for tap in range(len(weights)):
                source = min(max(z + tap - half, 0), depth - 1)
                _accumulate(plane[y], values[source, y], weights[tap])
        padded = np.zeros((rows, columns + 2 * half), np.float32)
        for y in range(rows):
            row = padded[y]
            for tap in range(len(weights)):
                source = min(max(y + tap - half, 0), rows - 1)
                _accumulate(row[half : half + columns], plane[source], weights[tap])
            for x in range(half):
                row[x], row[half + columns + x] = row[half], row[half + columns - 1]
            for tap in range(len(weights)):
                _accumulate(blurred[z, y], row[tap:], weights[tap])
    return blurred


@kernel
def _blobness(values: np.ndarray, scale: float, least: float) -> np.ndarray:
    """The harmonic mean of the principal curvatures, where all three bend downwards.

    A tenth of their sum is added to each, so that a lesion fused to a vessel or wall has a peak.
    """
    depth, rows, columns = values.shape
    blobness = np.empty(values.shape, np.float32)
    for z in range(depth):
        before, here, after = values[max(z - 1, 0)], values[z], values[min(z + 1, depth - 1)]
        for y in range(rows):
            n, s = np.uint64(max(y - 1, 0)), np.uint64(min(y + 1, rows - 1))
            for x in range(columns):
                w, e = np.uint64(max(x - 1, 0)), np.uint64(min(x + 1, columns - 1))
                twice = 2 * here[y, x]
                zz = twice - before[y, x] - after[y, x]
                yy = twice - here[n, x] - here[s, x]
                xx = twice - here[y, w] - here[y, e]
                slack = 0.1 * (zz + yy + xx)
                blobness[z, y, x] = 0
                if slack * scale < least / 20:
                    continue
                zz, yy, xx = zz + slack, yy + slack, xx + slack
                zy = (before[s, x] + after[n, x] - before[n, x] - after[s, x]) / 4
                zx = (before[y, e] + after[y, w] - before[y, w] - after[y, e]) / 4
                yx = (here[n, e] + here[s, w] - here[n, w] - here[s, e]) / 4
                minor = yy * xx - yx * yx
                determinant = zz * minor - zy * (zy * xx - yx * zx) + zx * (zy * yx - yy * zx)
                if xx > 0 and minor > 0 and determinant > 0:
                    minors = minor + zz * yy - zy * zy + zz * xx - zx * zx
                    blobness[z, y, x] = 3 * scale * determinant / minors
    return blobness


@kernel
def _is_peak(values: np.ndarray, least: float) -> np.ndarray:
    depth, rows, columns = values.shape
    peaks = np.zeros(values.shape, np.bool_)
    for z in range(depth):
        for y in range(rows):
            for x in range(columns):
                value = values[z, y, x]
                if value < least:
                    continue
                highest = value
                for k in range(max(z - 1, 0), min(z + 2, depth)):
                    for j in range(max(y - 1, 0), min(y + 2, rows)):
                        for i in range(max(x - 1, 0), min(x + 2, columns)):
                            highest = max(highest, values[k, j, i])
                    if highest > value:
                        break
                peaks[z, y, x] = highest == value
    return peaks
