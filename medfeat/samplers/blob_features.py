"""The density, shape and surroundings of a blob. Nothing here says where it lies."""

from typing import NamedTuple

import numpy as np

from medfeat.compiled import kernel
from medfeat.samplers.blobs import Blobs
from medfeat.samplers.resampling import sample_around

RADII = np.array([1, 2, 3, 4, 5, 6.5, 8, 10, 12, 15], np.float32)
"""Grid steps from the blob to each sample along a ray."""
SHELLS = [0, 1, 2, 4, 6, 8]
"""The radii, by index, at which the surroundings are summarised."""
_PAIRS = 16
"""Of opposite rays. Quantiles below are ranks among these 32."""
_STENCIL = (np.indices((3, 3, 3)).reshape(3, -1).T - 1).astype(np.float32)


def _directions() -> np.ndarray:
    """A Fibonacci spiral over half the sphere, and then the opposite of each direction."""
    turns = np.arange(_PAIRS)
    height = (turns + 0.5) / _PAIRS
    angle, width = turns * np.pi * (3 - np.sqrt(5)), np.sqrt(1 - height**2)
    half = np.column_stack([height, width * np.sin(angle), width * np.cos(angle)])
    return np.concatenate([half, -half]).astype(np.float32)


DIRECTIONS = _directions()
_QUADRATICS = DIRECTIONS[:, [0, 1, 2, 0, 0, 1]] * DIRECTIONS[:, [0, 1, 2, 1, 2, 2]]
_QUADRATICS[:, 3:] *= 2
_FIT = np.linalg.pinv(_QUADRATICS)
_RAYS = np.concatenate([np.zeros((1, 3), np.float32), *(radius * DIRECTIONS for radius in RADII)])


class _Rays(NamedTuple):
    values: np.ndarray
    """(blobs, radii, directions)."""
    inner: np.ndarray
    shells: np.ndarray
    """(blobs, shells, directions), sorted."""
    reach: np.ndarray
    """(blobs, directions): where each ray falls halfway to the background."""


def centred(blobs: Blobs, points: np.ndarray) -> np.ndarray:
    """Each point moved towards the middle of the outline that rays from it find."""
    reach = _reined(_cast(blobs, points).reach)
    return points + np.einsum("pr,ra->pa", reach, DIRECTIONS) * (3 / len(DIRECTIONS))


def describe_blobs(blobs: Blobs, points: np.ndarray) -> np.ndarray:
    """float32 (points, features) for indices (points, 3) into the grid."""
    rays = _cast(blobs, points)
    quantiles = rays.shells[:, :, [1, 8, 16, 24, 30]] - rays.inner[:, None, None]
    alike = _reach(rays.values, rays.inner, rays.inner - 0.15, rays.inner + 0.15, RADII)
    parts = [_outline(rays.reach), _outline(alike), _interior(rays), rays.inner[:, None]]
    parts += [quantiles.reshape(len(points), 5 * len(SHELLS)), rays.shells.std(axis=2)]
    for layer in blobs.layers:
        cubes = sample_around(layer.values, points / layer.stride, _STENCIL)
        parts.append(_curvature(cubes.reshape(-1, 3, 3, 3), layer.sigma))
    return np.concatenate(parts, axis=1, dtype=np.float32)


def _cast(blobs: Blobs, points: np.ndarray) -> _Rays:
    samples = sample_around(blobs.grid.array, points, _RAYS)
    values = np.ascontiguousarray(samples[:, 1:]).reshape(-1, len(RADII), len(DIRECTIONS))
    inner = (samples[:, 0] + 2 * values[:, 0].mean(axis=1)) / 3
    shells = np.sort(values[:, SHELLS], axis=2)
    halfway = (inner + shells[:, :, 8].min(axis=1)) / 2
    return _Rays(values, inner, shells, _reach(values, inner, halfway, inner + 1, RADII))


def _reined(reach: np.ndarray) -> np.ndarray:
    """Shorten the rays that ran down a vessel or into a wall."""
    return np.minimum(reach, 1.5 * np.median(reach, axis=1, keepdims=True))


def _interior(rays: _Rays) -> np.ndarray:
    """The density from the core to just outside the edge, whatever the blob's size."""
    reach = _reined(rays.reach)
    depths = np.stack([0.3 * reach, 0.55 * reach, reach - 1.3, reach + 1.3, reach + 3], axis=1)
    steps = np.interp(depths, RADII, np.arange(len(RADII))).clip(max=len(RADII) - 1.001)
    below = steps.astype(np.intp)
    near, far = (np.take_along_axis(rays.values, below + k, axis=1) for k in (0, 1))
    bands = np.sort(near + (steps - below) * (far - near), axis=2)[:, :, [3, 8, 16, 23, 28]]
    medians = bands[:, :, 2]
    return np.column_stack(
        [
            medians,
            medians[:, 1:] - medians[:, :1],
            medians[:, :3] - rays.inner[:, None],
            bands[:, :, 3] - bands[:, :, 1],
            bands[:, :, 4] - medians,
            medians - bands[:, :, 0],
        ]
    )


def _curvature(cubes: np.ndarray, sigma: float) -> np.ndarray:
    """Value, slope, principal curvatures and their ratios (Frangi et al. 1998), scaled by sigma."""
    lines = (cubes[:, :, 1, 1], cubes[:, 1, :, 1], cubes[:, 1, 1, :])
    slope = np.sqrt(sum((line[:, 2] - line[:, 0]) ** 2 for line in lines)) * sigma / 2
    straight = (2 * line[:, 1] - line[:, 0] - line[:, 2] for line in lines)
    mixed = (
        (face[:, 0, 2] + face[:, 2, 0] - face[:, 0, 0] - face[:, 2, 2]) / 4
        for face in (cubes[:, :, :, 1], cubes[:, :, 1, :], cubes[:, 1, :, :])
    )
    curvatures = _eigenvalues(np.column_stack([*straight, *mixed])) * sigma**2
    ratios = curvatures[:, :2] / (np.abs(curvatures).max(axis=1, keepdims=True) + 1e-3)
    return np.column_stack([cubes[:, 1, 1, 1], slope, curvatures, ratios])


def _outline(reach: np.ndarray) -> np.ndarray:
    """The size, roundness and lopsidedness of a blob whose edge lies `reach` along each ray."""
    radii = np.sort(reach, axis=1)
    diameters = np.sort(reach[:, :_PAIRS] + reach[:, _PAIRS:], axis=1)
    typical = radii[:, [_PAIRS]]
    # In an ellipsoid the inverse square of the radius is a quadratic form of the direction.
    form = np.einsum("pr,cr->pc", reach**-2, _FIT)
    misfit = np.sort(np.einsum("pc,rc->pr", form, _QUADRATICS) * reach**2 - 1, axis=1)
    axes = _eigenvalues(form).clip(RADII[-1] ** -2) ** -0.5
    return np.column_stack(
        [
            radii[:, [0, 8, 16, 24, 28, 31]],
            diameters[:, [0, 8, 15]],
            radii[:, [0, 24, 28, 31]] / typical,
            diameters[:, 0] / diameters[:, -1],
            reach.std(axis=1) / reach.mean(axis=1),
            np.linalg.norm(np.einsum("pr,ra->pa", reach, DIRECTIONS), axis=1) / reach.sum(axis=1),
            (reach == RADII[-1]).sum(axis=1),
            axes,
            axes[:, 1:] / axes[:, :2],
            misfit[:, [1, 30]],
            misfit[:, 24] - misfit[:, 8],
        ]
    )


def _eigenvalues(entries: np.ndarray) -> np.ndarray:
    """Ascending, of symmetric matrices given as 00, 11, 22, 01, 02, 12 (Smith 1961)."""
    mean = entries[:, :3].mean(axis=1)
    (a, b, c), (d, e, f) = entries.T[:3] - mean, entries.T[3:]
    spread = np.sqrt((a * a + b * b + c * c + 2 * (d * d + e * e + f * f)) / 6)
    determinant = a * (b * c - f * f) - d * (d * c - f * e) + e * (d * f - b * e)
    angle = np.arccos((determinant / (2 * spread**3 + 1e-30)).clip(-1, 1)) / 3
    thirds = np.array([1, 2, 0], np.float32) * (2 * np.pi / 3)
    return mean[:, None] + 2 * spread[:, None] * np.cos(angle[:, None] + thirds)


@kernel
def _reach(
    rays: np.ndarray, inner: np.ndarray, low: np.ndarray, high: np.ndarray, radii: np.ndarray
) -> np.ndarray:
    """How far each ray (blobs, radii, directions) runs before it leaves a range of values."""
    reach = np.empty((rays.shape[0], rays.shape[2]), np.float32)
    for blob in range(rays.shape[0]):
        for direction in range(rays.shape[2]):
            distance, before = 0.0, inner[blob]
            for step in range(len(radii)):
                value = rays[blob, step, direction]
                if value < low[blob] or value > high[blob]:
                    limit = low[blob] if value < low[blob] else high[blob]
                    share = (limit - before) / (value - before) if value != before else 0.0
                    distance += min(max(share, 0.1), 1.0) * (radii[step] - distance)
                    break
                distance, before = radii[step], value
            reach[blob, direction] = distance
    return reach
