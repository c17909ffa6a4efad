"""Dalal's HOG as a component."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import product

import numpy as np

from medfeat.data.bag import Bag
from medfeat.data.parameters import parameter
from medfeat.descriptors.channels import channels_parameter, feature_names, refuse_repeats
from medfeat.descriptors.windows import Windows


@dataclass(frozen=True)
class Hog:
    """Histograms of oriented gradients, normalised in overlapping blocks."""

    citation = "Dalal and Triggs (2005)"

    cell: int = parameter(15, "The side of a cell in pixels.", ge=2, le=1024)
    orientations: int = parameter(9, "Bins from 0 to 180 degrees.", ge=2, le=36)
    block: int = parameter(2, "The side of a block in cells.", ge=1, le=8)
    channels: tuple[str, ...] | None = channels_parameter()

    def __post_init__(self) -> None:
        refuse_repeats(self.channels)

    def describe(self, bag: Bag) -> np.ndarray:
        from medfeat.descriptors.hog import hog_features

        bag = bag.select(self.channels)
        windows = Windows.of(bag, masked=False)
        return hog_features(bag.planes, self.cell, self.orientations, self.block, windows)

    def names(self, channels: Sequence[str], size: tuple[int, int]) -> list[str]:
        down, across = (range(side // self.cell - self.block + 1) for side in size)
        places = product(down, across, range(self.block**2), range(self.orientations))
        bins = [f"y{y}_x{x}_cell{cell}_bin{angle}" for y, x, cell, angle in places]
        prefix = f"hog_c{self.cell}_o{self.orientations}_b{self.block}"
        return feature_names(prefix, bins, self.channels, channels)
