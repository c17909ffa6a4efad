"""What rays from the middle of a picture meet: how round, sharp and even the thing there is.

Every feature is taken across the rays, so none depends on the angle at which a lesion lies. The
arrays are so small that each call of NumPy counts, so like features are computed side by side.
"""

from collections.abc import Sequence

import numpy as np

from medfeat.descriptors import ray_casting
from medfeat.descriptors.radial import (
    EDGES,
    GIVEN_RINGS,
    HARMONICS,
    RADII,
    RANKS,
    RELATIVE_RANKS,
    RING_RANKS,
    RINGS,
    SCALES,
)
from medfeat.descriptors.ray_casting import along, first_change, greatest_change, moments_within
from medfeat.errors import InputError

RAYS = 32
REACH = 22
"""Distances are in 22nds of the way from the middle to the side: pixels, in a view of 45."""
CLOSE = 8
CENTRING_ROUNDS = 2
_ANGLES = np.arange(RAYS) * (2 * np.pi / RAYS)
_DIRECTIONS = np.column_stack([np.sin(_ANGLES), np.cos(_ANGLES)])
_PREVIOUS = np.arange(RAYS) - 1
_STEPS = np.arange(REACH + 1)
_WAVES = np.exp(1j * np.outer(_ANGLES, HARMONICS)) / RAYS


def ray_features(pictures: np.ndarray, maps: Sequence[np.ndarray] = ()) -> np.ndarray:
    """float32 (pictures, features) of (pictures, rows, columns). `Rays.names` names them.

    `maps` of the same shape, such as boundary maps, are read along the same rays.
    """
    count, rows, columns = pictures.shape
    if min(rows, columns) < 3:
        raise InputError("Rays need a window of at least 3 pixels each way. Raise sampler.size.")
    if any(planes.shape != pictures.shape for planes in maps):
        raise InputError(f"Every map must have the pictures' shape, {pictures.shape}.")
    unit = (min(rows, columns) - 1) / 2 / REACH
    offsets = (_DIRECTIONS[:, None] * (_STEPS * unit)[:, None]).reshape(-1, 2)
    pictures, *maps = (np.array(planes, np.float32, order="C") for planes in (pictures, *maps))

    def cast(planes: np.ndarray, centres: np.ndarray) -> np.ndarray:
        return ray_casting.cast(planes, centres, offsets).reshape(count, RAYS, -1)

    centres = middle = np.full((count, 2), ((rows - 1) / 2, (columns - 1) / 2))
    given = rays = cast(pictures, centres)
    for _ in range(CENTRING_ROUNDS):
        (edge,) = _edges(rays, REACH, EDGES["half"])
        # Rays that escape along a vessel must not drag the centre with them.
        edge = np.minimum(edge, 2 * _median(edge))
        centres = centres + 1.5 * unit * (np.vecdot(edge[:, None], _DIRECTIONS.T) / RAYS)
        rays = cast(pictures, centres)
    # Centring can lead from a small lesion into the wall that it sits on, so look from both places.
    edges = _edges(given, CLOSE, EDGES["half"]) + _edges(rays, REACH, *EDGES.values())
    outlines = _outlines(np.stack(edges, axis=1), np.array([CLOSE, REACH, REACH, REACH]))
    _, _, half, _ = edges
    parts = [np.hypot(*(centres - middle).T) / unit, outlines[:, 0]]
    parts += [*_rings(given, GIVEN_RINGS), _curvatures(given), *_rings(rays, RINGS)]
    parts += [outlines[:, 1:], *_around_edge(rays, half)]
    parts += [part for planes in maps for part in _map(cast(planes, centres), half)]
    return np.concatenate([part.reshape(count, -1) for part in parts], axis=1, dtype=np.float32)


def _edges(rays: np.ndarray, reach: int, *shares: float) -> list[np.ndarray]:
    """How far each ray goes before it differs from the centre by a share of the usual contrast.

    Either way, since a node may lie between dark fat and a bright vessel.
    """
    core = _core(rays)
    contrast = np.sort(greatest_change(rays, core, reach * 3 // 4))[:, RAYS // 2] + 1e-3
    return [first_change(rays, core, share * contrast, reach) for share in shares]


def _core(rays: np.ndarray) -> np.ndarray:
    return rays[..., :2].sum(axis=(1, 2)) / (2 * RAYS)


def _rings(rays: np.ndarray, radii: tuple[int, ...]) -> list[np.ndarray]:
    core, rings = _core(rays), rays.mT.take(radii, axis=1)
    drops = core[:, None] - rings.sum(axis=2) / RAYS
    return [core, np.concatenate([_ranked(rings, RING_RANKS), drops[..., None]], axis=2)]


def _ring_weights() -> tuple[np.ndarray, ...]:
    """(steps, scales): what each ring adds to a blurred picture's slope, twist and bend."""
    radii = _STEPS[:, None] / SCALES
    bell = radii * np.exp(-radii * radii / 2)
    bell /= bell.sum(axis=0)
    return bell * radii, bell * radii**2 / 2, bell * (radii**2 - (bell * radii**2).sum(axis=0)) / 2


_SLOPE, _TWIST, _BEND = _ring_weights()


def _curvatures(rays: np.ndarray) -> np.ndarray:
    """The scale-normalised slope and Hessian of the blurred picture, from the rings' harmonics."""
    waves = _harmonics(rays.mT.astype(float))
    slope = np.abs(np.vecdot(_SLOPE.T, waves[:, None, :, 0]))
    twist = np.abs(np.vecdot(_TWIST.T, waves[:, None, :, 1]))
    bend = np.vecdot(_BEND.T, rays.sum(axis=1)[:, None] / RAYS)
    size = np.abs(bend) + twist + 1e-3
    values = slope, bend - twist, bend + twist, bend / size, slope / (size + slope)
    return np.stack(values, axis=2)


def _outlines(edges: np.ndarray, reaches: np.ndarray) -> np.ndarray:
    """(pictures, edges, features) of (pictures, edges, rays)."""
    ordered = np.sort(edges)
    typical = ordered[..., RAYS // 2, None] + 0.1
    relative = edges / typical
    widths = np.sort(edges[..., : RAYS // 2] + edges[..., RAYS // 2 :])
    parts = (
        ordered.take(RANKS, axis=2),
        ordered.take(RELATIVE_RANKS, axis=2) / typical,
        (edges >= reaches[:, None]).sum(axis=2, keepdims=True) / RAYS,
        _median(np.abs(relative - relative.take(_PREVIOUS, axis=2))),
        widths[..., :1],
        widths[..., -1:] / (widths[..., :1] + 0.1),
        np.abs(_harmonics(np.minimum(relative, 2.5))),
    )
    return np.concatenate(parts, axis=2)


def _around_edge(rays: np.ndarray, edge: np.ndarray) -> list[np.ndarray]:
    circles = along(rays, (_median(edge) * RADII)[..., None].repeat(RAYS, axis=2))
    near = along(rays, edge[:, None] + np.array([[-1], [1], [3]]))
    parts = circles - _core(rays)[:, None, None], near[:, :1] - near[:, 1:2], near[:, 2:]
    inside = moments_within(rays, np.maximum(edge - 1.5, 1))
    return [_ranked(np.concatenate(parts, axis=1), RING_RANKS), inside]


def _map(rays: np.ndarray, edge: np.ndarray) -> list[np.ndarray]:
    rings = rays.mT.copy()
    means = rings.sum(axis=2) / RAYS
    peaks, at_edge = rings[:, : REACH * 3 // 4].max(axis=1), along(rays, edge[:, None] - 0.5)
    ranked = _ranked(peaks, RANKS), _ranked(at_edge, RANKS)
    return [_core(rays), means.take(RINGS, axis=1), *ranked, means.max(axis=1)]


def _harmonics(values: np.ndarray) -> np.ndarray:
    """Around the last axis. A product of real matrices is several times faster than a complex."""
    return (values @ _WAVES.view(float)).view(complex)


def _ranked(values: np.ndarray, ranks: tuple[int, ...]) -> np.ndarray:
    return np.sort(values).take(ranks, axis=-1)


def _median(values: np.ndarray) -> np.ndarray:
    """Over the rays, whose axis stays. NumPy's own is slow on so few."""
    ordered = np.sort(values)
    return (ordered[..., RAYS // 2 - 1, None] + ordered[..., RAYS // 2, None]) / 2
