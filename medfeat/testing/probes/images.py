"""The probe of samplers."""

from collections.abc import Iterator
from copy import deepcopy
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from medfeat.data.array_video import ArrayVideo
from medfeat.data.bag import Bag, Sampling
from medfeat.data.training import State
from medfeat.data.volume import Volume
from medfeat.pipeline import applying
from medfeat.pipeline.steps import Step
from medfeat.testing.probes.base import Probe, require, sound_bag


class Shown(NamedTuple):
    image: Any
    points: np.ndarray | None
    frames: range | None = None


class Images(Probe):
    @property
    def about(self) -> str:
        return super().about + ("" if self.has_points else " without candidates")

    def labels(self, number: int) -> np.ndarray:
        return np.empty(0, np.int64)

    def case_inputs(self, step: Step, number: int) -> list[Any]:
        image = deepcopy(self.patients[number].image)
        with step.blamed():
            return [step.component.survey(image, 1) if step.surveys else image]

    def inputs(self, step: Step) -> list[Any]:
        chosen = deepcopy([self.patients[0], self.patients[-1]])
        return [Shown(p.image, p.points if self.has_points else None) for p in chosen]

    def call(self, step: Step, state: State, given: Any) -> list[Bag]:
        bags, copies = [], []
        for bag in applying.sample(step, state, given.image, Sampling(given.frames, given.points)):
            bags.append(sound_bag(bag))
            copies.append(bag.planes.copy())
        require(
            all(np.array_equal(bag.planes, copy) for bag, copy in zip(bags, copies, strict=True)),
            "A later bag overwrote an earlier one. Give each bag an array of its own.",
        )
        return bags

    def check_meaning(self, step: Step, given: Any, result: list[Bag]) -> None:
        require(result, "It gave no bag for an ordinary image. Yield one for each frame or point.")
        units = [bag.unit for bag in result]
        require(
            len(set(units)) == len(units),
            "Its bags share a 'unit'. Set it to the number of the frame or the point.",
        )
        if isinstance(given.image, Volume):
            require(
                all(np.shape(bag.position) == (3,) for bag in result),  # type: ignore[arg-type]
                "Its bags lack a 'position'. Set it to the point, in LPS millimetres.",
            )
            require(
                given.points is None or units == list(range(len(given.points))),
                "Yield one bag for each of sampling.points, in order and numbered from 0.",
            )

    def parts(self, step: Step, state: State, given: Any) -> Iterator[tuple[Any, Any]]:
        if not isinstance(given.image, Volume):
            # Their pixels may differ, since a recording's frames share a field of view.
            some = self.call(step, state, given._replace(frames=range(1, 3)))
            require(
                {bag.unit for bag in some} <= {1, 2},
                "It used frames outside sampling.frames, which may have another label. Skip them.",
            )
        elif given.points is not None:
            whole = self.call(step, state, given)
            for chosen in ([2], [3, 0]):
                some = self.call(step, state, given._replace(points=given.points[chosen]))
                yield [bag.planes for bag in some], [whole[place].planes for place in chosen]

    def flat(self, given: Any, level: float) -> Any:
        if isinstance(given.image, Volume):
            array = np.full_like(given.image.array, 2000 * level - 1000)
            return given._replace(image=replace(given.image, array=array))
        return given._replace(image=ArrayVideo(np.full_like(given.image.array, 255 * level)))

    def tiny(self, given: Any, rows: int, columns: int) -> Any:
        if not isinstance(given.image, Volume):
            frames = given.image.array[:, :rows, :columns].copy()
            return Shown(ArrayVideo(frames if frames.ndim == 4 else frames[..., None]), None)
        image = replace(given.image, array=given.image.array[:rows, :columns, :rows].copy())
        return Shown(image, None if given.points is None else image.affine[None, :3, 3])
