"""The texture descriptors LBP, LDP and GLCM as components."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np

from medfeat.data.bag import Bag
from medfeat.data.parameters import parameter
from medfeat.descriptors.channels import channels_parameter, feature_names, refuse_repeats
from medfeat.descriptors.windows import Windows

HARALICK = (
    "angular_second_moment",
    "contrast",
    "correlation",
    "joint_variance",
    "inverse_difference_moment",
    "sum_average",
    "sum_variance",
    "sum_entropy",
    "joint_entropy",
    "difference_variance",
    "difference_entropy",
    "information_correlation_1",
    "information_correlation_2",
)

_BORDER = (
    "'patch' codes only the pixels whose neighbours lie in the window; 'frame' also those whose "
    "neighbours lie elsewhere in the field."
)


@dataclass(frozen=True)
class Lbp:
    """Histogram of rotation-invariant uniform local binary patterns."""

    citation = "Ojala et al. (2002)"

    radius: float = parameter(5.0, "Pixels from the centre to its neighbours.", ge=1, le=100)
    points: int = parameter(16, "Neighbours on the circle.", ge=2, le=32)
    border: Literal["patch", "frame"] = parameter("patch", _BORDER)
    channels: tuple[str, ...] | None = channels_parameter()

    def __post_init__(self) -> None:
        refuse_repeats(self.channels)

    def describe(self, bag: Bag) -> np.ndarray:
        from medfeat.descriptors.lbp import lbp_histograms

        bag = bag.select(self.channels)
        windows = Windows.of(bag, masked=self.border == "frame")
        return lbp_histograms(bag.planes, self.radius, self.points, self.border, windows)

    def names(self, channels: Sequence[str], size: tuple[int, int]) -> list[str]:
        prefix = f"lbp_r{self.radius:g}_p{self.points}" + "_frame" * (self.border == "frame")
        bins = [*(f"ones{count}" for count in range(self.points + 1)), "nonuniform"]
        return feature_names(prefix, bins, self.channels, channels)


@dataclass(frozen=True)
class Ldp:
    """Histograms of local derivative patterns in four directions."""

    citation = "Zhang et al. (2010)"

    order: int = parameter(3, "One more than the order of the derivative.", ge=2, le=8)
    radius: int = parameter(5, "Pixels in a derivative's step and to the neighbours.", ge=1, le=100)
    border: Literal["patch", "frame"] = parameter("patch", _BORDER)
    channels: tuple[str, ...] | None = channels_parameter()

    def __post_init__(self) -> None:
        refuse_repeats(self.channels)

    def describe(self, bag: Bag) -> np.ndarray:
        from medfeat.descriptors.ldp import ldp_histograms

        bag = bag.select(self.channels).as_uint8()
        windows = Windows.of(bag, masked=self.border == "frame")
        return ldp_histograms(bag.planes, self.order, self.radius, self.border, windows)

    def names(self, channels: Sequence[str], size: tuple[int, int]) -> list[str]:
        prefix = f"ldp_o{self.order}_r{self.radius}" + "_frame" * (self.border == "frame")
        bins = [f"deg{angle}_code{code}" for angle in (0, 45, 90, 135) for code in range(256)]
        return feature_names(prefix, bins, self.channels, channels)


@dataclass(frozen=True)
class Glcm:
    """Haralick's 13 features of the grey-level co-occurrence matrix."""

    citation = "Haralick et al. (1973)"

    levels: int = parameter(8, "Grey levels, of equal width from black to white.", ge=2, le=256)
    distance: int = parameter(1, "Pixels between the two of a pair.", ge=1, le=100)
    channels: tuple[str, ...] | None = channels_parameter()

    def __post_init__(self) -> None:
        refuse_repeats(self.channels)

    def describe(self, bag: Bag) -> np.ndarray:
        from medfeat.descriptors.glcm import glcm_features

        bag = bag.select(self.channels).as_uint8()
        return glcm_features(bag.planes, self.levels, self.distance, Windows.of(bag))

    def names(self, channels: Sequence[str], size: tuple[int, int]) -> list[str]:
        prefix = f"glcm{self.levels}" + f"_d{self.distance}" * (self.distance != 1)
        return feature_names(prefix, HARALICK, self.channels, channels)
