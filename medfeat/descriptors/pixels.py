"""The descriptor `pixels`."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from medfeat.data.bag import Bag
from medfeat.descriptors.channels import channels_parameter, feature_names, refuse_repeats


@dataclass(frozen=True)
class Pixels:
    """Each window's own pixels, from 0 to 1, for the classifier 'cnn'."""

    keeps_image = True

    channels: tuple[str, ...] | None = channels_parameter()

    def __post_init__(self) -> None:
        refuse_repeats(self.channels)

    def describe(self, bag: Bag) -> np.ndarray:
        bag = bag.select(self.channels)
        # Bytes are cut out first, as they are a quarter of the memory.
        return replace(bag, planes=bag.tiles()).as_float().planes.reshape(len(bag.windows), -1)

    def names(self, channels: Sequence[str], size: tuple[int, int]) -> list[str]:
        places = [f"row{y}_column{x}" for y in range(size[0]) for x in range(size[1])]
        return feature_names("pixels", places, self.channels, channels)
