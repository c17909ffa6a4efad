"""The outline of a compact lesion around a point, from intensity alone."""

import numpy as np
from scipy import ndimage

from medfeat.data.volume import Volume
from medfeat.findings.ellipsoids import Ellipsoid, fit_ellipsoid
from medfeat.samplers.resampling import sample_around

_RAYS, _STEP_MM, _LENGTH_MM = 200, 0.5, 40
_ROUNDS = 3
_SEED_MM = 2.5
_SURROUNDINGS_MM = 12
_DARKER, _BRIGHTER = 0.57, 0.5
"""A ray ends where it differs from the lesion by this share of the lesion's contrast."""
_LEAK = 1.35
"""A ray that is this many times as long as the ellipsoid's radius has left the lesion."""


def _spread_directions(count: int) -> np.ndarray:
    height = 1 - (2 * np.arange(count) + 1) / count
    angle = np.arange(count) * np.pi * (3 - 5**0.5)
    width = np.sqrt(1 - height**2)
    return np.column_stack([width * np.cos(angle), width * np.sin(angle), height])


_DIRECTIONS = _spread_directions(_RAYS)
_NEIGHBOURS = np.argsort(-_DIRECTIONS @ _DIRECTIONS.T, axis=1)[:, :7]
_ALONG = np.arange(0, _LENGTH_MM, _STEP_MM)


def outline_at(volume: Volume, point: np.ndarray, window: tuple[float, float]) -> Volume:
    """The lesion at an LPS point, as a boolean crop of the volume's grid that is never empty.

    Rays run from the centre to their first edge, and an ellipsoid fitted to their ends gives the
    next centre, so the point may lie anywhere in the lesion. The outline follows the rays, and the
    ellipsoid where they leak. With no edge in reach it is a ball of 5 mm.
    """
    near = _crop(volume, point, np.full(3, _LENGTH_MM + 5))
    # Fat is at the window's floor, and its noise must survive to be measured.
    floor = window[0] - (window[1] - window[0]) / 2
    near.array = np.array(near.array, np.float32, order="C")
    np.minimum(np.fmax(near.array, floor, out=near.array), window[1], out=near.array)

    shape = seed = Ellipsoid.sphere(point, _SEED_MM)
    lengths = _ray_lengths(near, shape, window[0], settled=False)
    for _ in range(_ROUNDS):
        ended = np.isfinite(lengths)
        ends = shape.centre + _DIRECTIONS[ended] * lengths[ended, None]
        shape = fit_ellipsoid(ends, shape.centre, point) or seed
        lengths = _ray_lengths(near, shape, window[0], settled=True)
    ratios = lengths / shape.radii(_DIRECTIONS)
    ratios[ratios > _LEAK] = 1
    return _voxels(near, shape, np.median(ratios[_NEIGHBOURS], axis=1))


def _ray_lengths(near: Volume, shape: Ellipsoid, darkest: float, settled: bool) -> np.ndarray:
    """Millimetres to each ray's first edge; infinite if it has none, or leaves the scan first."""
    start = near.lps_to_index(shape.centre)
    offsets = (_DIRECTIONS @ np.linalg.inv(near.affine[:3, :3]).T)[:, None] * _ALONG[:, None]
    rays = sample_around(near.array, start[None], offsets.reshape(-1, 3)).reshape(_RAYS, -1)
    rays = ndimage.gaussian_filter1d(rays, 1, mode="nearest")
    middle = (np.array(near.array.shape) - 1) / 2
    seen = (np.abs(start - middle + offsets) < middle + 0.5).all(axis=2)
    seen[:, 0] = True

    radii = shape.radii(_DIRECTIONS)[:, None]
    depth = _ALONG / radii
    if settled:
        level = np.median(rays[seen & (depth <= 0.6)])
    else:
        # The point may be on the rim, with background on one side.
        level = np.quantile(rays[seen & (depth <= 1)], 0.75)
    around = rays[seen & (depth > 1) & (_ALONG - radii < _SURROUNDINGS_MM)]
    changes = np.abs(rays[:, 4:44] - rays[:, :40])[seen[:, 4:44]]
    if not (around.size and changes.size):
        return np.full(_RAYS, np.inf)
    contrast = abs(level - max(np.quantile(around, 0.25), darkest))
    noise = max(np.median(changes), 1e-3)
    unlike = np.maximum(
        (level - rays) / max(_DARKER * contrast, 1.8 * noise),
        (rays - level) / max(_BRIGHTER * contrast, 3 * noise),
    )
    # A calcification or a dark hilum in the middle is no edge.
    unlike[depth <= 0.4 * settled] = 0

    outside = seen & (unlike > 1)
    ended = np.flatnonzero(outside.any(axis=1))
    first = outside[ended].argmax(axis=1)
    before, after = unlike[ended, first - 1].clip(max=1), unlike[ended, first]
    lengths = np.full(_RAYS, np.inf)
    lengths[ended] = (first - (after - 1) / (after - before)) * _STEP_MM
    return lengths


def _voxels(near: Volume, shape: Ellipsoid, ratios: np.ndarray) -> Volume:
    """What lies within the ellipsoid, once that is stretched along each ray by its ratio."""
    half = ratios.max() * np.sqrt(np.linalg.inv(shape.form).diagonal())
    box = _crop(near, shape.centre, half)
    steps, corner = box.affine[:3, :3].astype(np.float32), box.affine[:3, 3] - shape.centre
    indices = np.indices(box.array.shape, np.float32).reshape(3, -1)
    away = steps @ indices + corner[:, None].astype(np.float32)
    reach = np.sqrt((shape.form.astype(np.float32) @ away * away).sum(axis=0))
    inside = reach <= max(ratios.min(), reach.min())
    doubtful = np.flatnonzero(~inside & (reach < ratios.max()))
    nearest_ray = (away.T[doubtful] @ _DIRECTIONS.T.astype(np.float32)).argmax(axis=1)
    inside[doubtful] = reach[doubtful] < ratios[nearest_ray]
    return Volume(inside.reshape(box.array.shape), box.affine)


def _crop(volume: Volume, centre: np.ndarray, half_mm: np.ndarray) -> Volume:
    """The voxels around an LPS box, of which `half_mm` are the half widths."""
    half = np.abs(np.linalg.inv(volume.affine[:3, :3])) @ half_mm
    last, index = np.array(volume.array.shape) - 1, volume.lps_to_index(centre)
    low = np.floor(index - half).clip(0, last).astype(int)
    high = np.ceil(index + half).clip(0, last).astype(int)
    affine = volume.affine.astype(float)
    affine[:3, 3] = volume.index_to_lps(low)
    return Volume(volume.array[tuple(map(slice, low, high + 1))], affine)
