"""The descriptor `rays`."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from medfeat.data.bag import Bag
from medfeat.data.parameters import parameter
from medfeat.descriptors.channels import refuse_repeats

RANKS = (0, 4, 8, 16, 24, 28, 31)
"""Of the sorted rays: the least, the eighths and quartiles, and the greatest."""
RELATIVE_RANKS = (0, 8, 24, 28, 31)
RINGS = (1, 2, 3, 4, 5, 6, 8, 10, 13, 16, 20)
GIVEN_RINGS = RINGS[:6]
RING_RANKS = (1, 8, 16, 24, 30)
RADII = (0.5, 0.8, 1.0, 1.25, 1.6, 2.2)
"""Rings in units of the median distance to the edge."""
SCALES = (1.0, 2.0, 3.5, 6.0)
HARMONICS = (1, 2, 3, 4)
EDGES = {"near": 0.25, "half": 0.5, "far": 0.75}
"""The share of the usual contrast at which each lies."""


@dataclass(frozen=True)
class Rays:
    """Shape, edge and surroundings of what lies in the middle of a window, along 32 rays."""

    channel: str | None = parameter(None, "The channel in which edges are found; else the first.")
    maps: tuple[str, ...] = parameter(
        (), "Further channels to read along the same rays, such as 'sum-map'.", max_length=16
    )

    def __post_init__(self) -> None:
        refuse_repeats(self.maps)

    def describe(self, bag: Bag) -> np.ndarray:
        from medfeat.descriptors.rays import ray_features

        tiles = bag.select((self.channel or bag.channels[0], *self.maps)).as_float().tiles()
        pictures, *maps = tiles.swapaxes(0, 1)
        return ray_features(pictures, maps)

    def names(self, channels: Sequence[str], size: tuple[int, int]) -> list[str]:
        shapes = ("slope", "most", "least", "roundness", "lopsidedness")
        names = ["shift", *_outline("given_edge"), *_rings("given_", GIVEN_RINGS)]
        names += [f"curvature{scale:g}_{shape}" for scale in SCALES for shape in shapes]
        names += _rings("", RINGS) + [name for edge in EDGES for name in _outline(f"{edge}_edge")]
        for place in (*(f"at{share:g}radii" for share in RADII), "slope", "outside"):
            names += _ranked(place, RING_RANKS)
        names += ["inside_mean", "inside_deviation"]
        for name in self.maps:
            names += [f"{name}_centre", *(f"{name}_ring{ring}" for ring in RINGS)]
            names += _ranked(f"{name}_peak", RANKS) + _ranked(f"{name}_at_edge", RANKS)
            names.append(f"{name}_best_ring")
        return [f"rays_{name}" for name in names]


def _rings(prefix: str, rings: tuple[int, ...]) -> list[str]:
    names = [f"{prefix}centre"]
    for ring in rings:
        names += [*_ranked(f"{prefix}ring{ring}", RING_RANKS), f"{prefix}ring{ring}_drop"]
    return names


def _outline(edge: str) -> list[str]:
    shapes = ("open", "roughness", "narrowest", "elongation", *(f"harmonic{n}" for n in HARMONICS))
    ranks = _ranked(edge, RANKS) + _ranked(f"{edge}_relative", RELATIVE_RANKS)
    return ranks + [f"{edge}_{shape}" for shape in shapes]


def _ranked(name: str, ranks: tuple[int, ...]) -> list[str]:
    return [f"{name}_rank{rank}" for rank in ranks]
