"""The outline of a compact lesion around a point, from intensity alone."""

import numpy as np

from medfeat.data.volume import Volume
from medfeat.samplers.resampling import sample_around

REACH_MM = 40.0
STEP = 0.4
RAYS = 300


def _directions(count: int) -> np.ndarray:
    height = 1 - (2 * np.arange(count) + 1) / count
    angle = np.arange(count) * np.pi * (3 - 5**0.5)
    width = np.sqrt(1 - height**2)
    return np.column_stack([width * np.cos(angle), width * np.sin(angle), height])


_DIRECTIONS = _directions(RAYS)
_RADII = np.arange(0, REACH_MM, STEP)


def crop(volume: Volume, centre: np.ndarray, reach: float) -> Volume:
    half = reach * np.linalg.norm(np.linalg.inv(volume.affine[:3, :3]), axis=1)
    last = np.array(volume.array.shape) - 1
    index = volume.lps_to_index(centre)
    low = np.floor(index - half).clip(0, last).astype(int)
    high = np.ceil(index + half).clip(0, last).astype(int)
    affine = volume.affine.astype(float)
    affine[:3, 3] = volume.index_to_lps(low)
    return Volume(volume.array[tuple(map(slice, low, high + 1))], affine)


def outline_at(volume: Volume, point: np.ndarray, window: tuple[float, float]) -> Volume:
    near = crop(volume, point, REACH_MM)
    near.array = np.fmin(np.fmax(np.array(near.array, np.float32, order="C"), window[0]), window[1])
    steps = _DIRECTIONS @ np.linalg.inv(near.affine[:3, :3]).T
    offsets = (steps[:, None] * _RADII[:, None]).reshape(-1, 3)
    rays = sample_around(near.array, near.lps_to_index(point)[None], offsets).reshape(RAYS, -1)
    level = np.median(rays[:, :4])
    apart = np.abs(rays - level)
    outside = apart > max(0.5 * np.quantile(apart[:, :50], 0.75), 1e-6)
    outside[:, -1] = True
    radii = _RADII[outside.argmax(axis=1)]
    radii = np.minimum(radii, 1.4 * np.median(radii))
    box = crop(near, point, radii.max())
    away = box.index_to_lps(np.indices(box.array.shape).reshape(3, -1).T) - point
    distance = np.linalg.norm(away, axis=1)
    inside = distance <= np.maximum(radii[(away @ _DIRECTIONS.T).argmax(axis=1)], distance.min())
    return Volume(inside.reshape(box.array.shape), box.affine)
