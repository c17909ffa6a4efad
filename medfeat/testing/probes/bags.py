"""The probe of filters and descriptors."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np

from medfeat.data.bag import Bag, Sampling
from medfeat.data.training import State
from medfeat.data.volume import Volume
from medfeat.pipeline import applying
from medfeat.pipeline.steps import Step
from medfeat.samplers.views import Views
from medfeat.testing import samples
from medfeat.testing.probes.base import Probe, check_names, require, sound_bag


class Bags(Probe):
    def case_inputs(self, step: Step, number: int) -> list[Any]:
        image, _, points, *_ = self.patients[number]
        if isinstance(image, Volume):
            return list(Views(offsets=(0.0,)).sample(image, Sampling(points=points)))
        return [replace(bag, planes=bag.planes.copy()) for bag in samples.frame_bags(image)]

    def call(self, step: Step, state: State, given: Bag) -> Any:
        result = applying.apply_to_bag(step, state, given)
        if step.kind == "descriptor":
            check_names(step, result.shape[1], given.channels, given.size)
            return result
        require(
            result.unit == given.unit and (result.position is None) == (given.position is None),
            "It lost the bag's unit or position. Return dataclasses.replace(bag, planes=...).",
        )
        return sound_bag(result)

    def parts(self, step: Step, state: State, given: Bag) -> Iterator[tuple[Any, Any]]:
        def rows(bag: Bag) -> np.ndarray:
            result = self.call(step, state, bag)
            return result.tiles() if step.kind == "filter" else result

        # A filter may choose its own windows.
        if len(whole := rows(given)) == len(given.windows):
            for chosen in ([1], [2, 0]):
                if len(some := rows(replace(given, windows=given.windows[chosen]))) == len(chosen):
                    yield some, whole[chosen]

    def flat(self, given: Bag, level: float) -> Bag:
        white = 255 if given.planes.dtype == np.uint8 else 1
        return replace(given, planes=np.full_like(given.planes, white * level))

    def tiny(self, given: Bag, rows: int, columns: int) -> Bag:
        planes = given.planes[:1, :, :rows, :columns].copy()
        geometry = None if given.geometry is None else given.geometry[:1]
        windows = np.zeros((1, 3), np.int32)
        return replace(
            given, planes=planes, windows=windows, size=(rows, columns), geometry=geometry
        )
