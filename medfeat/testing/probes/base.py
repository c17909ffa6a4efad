"""What every probe does, and the checks that several share."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any, Literal

import numpy as np

from medfeat.data.bag import Bag
from medfeat.data.training import State, Training, TrainingCase
from medfeat.errors import ComponentError
from medfeat.pipeline.steps import Step
from medfeat.testing import samples
from medfeat.testing.samples import PATIENTS, Patient


def require(condition: Any, advice: str) -> None:
    if not condition:
        raise ComponentError(advice)


@dataclass
class Probe:
    images: Literal["grey", "colour", "scans"]
    classes: int = 2
    tile: bool = False
    """Each row of features is a window's pixels."""
    has_points: bool = True

    @property
    def about(self) -> str:
        return "CT" if self.images == "scans" else f"{self.images} video"

    @cached_property
    def patients(self) -> list[Patient]:
        if self.images == "scans":
            return [samples.scan(number) for number in range(PATIENTS)]
        return [samples.recording(number, self.images == "colour") for number in range(PATIENTS)]

    def labels(self, number: int) -> np.ndarray:
        return np.array([1, 1, 0, 0]) if self.images == "scans" else np.full(3, number % 2)

    def case_inputs(self, step: Step, number: int) -> list[Any]:
        """What `fit` gets of a patient."""
        raise NotImplementedError

    def inputs(self, step: Step) -> list[Any]:
        """Two ordinary inputs, made afresh."""
        return [self.case_inputs(step, number)[0] for number in (0, PATIENTS - 1)]

    def training(self, step: Step, inputs: Sequence[list[Any]], **more: Any) -> Training:
        cases = []
        for number, given in enumerate(inputs):
            labels, lesions = self.labels(number), self.lesions(number)
            sizes = np.resize([10.0, 18.0, np.nan, np.nan], len(labels))
            cases.append(
                TrainingCase(
                    partial(iter, given),
                    labels,
                    number,
                    sizes if self.images == "scans" and len(labels) else None,
                    lesions,
                    [lesion.outline for lesion in lesions if lesion.outline],
                )
            )
        detection = self.images == "scans" and getattr(step.component, "at", "") != "lesions"
        tile = (1, 32, 32) if self.tile else None
        return Training(cases, self.classes, detection=detection, tile=tile, **more)

    def lesions(self, number: int) -> Sequence[Any]:
        return self.patients[number].lesions

    def call(self, step: Step, state: State, given: Any) -> Any:
        """As the engine calls it. Raises a ComponentError if the result has the wrong form."""
        raise NotImplementedError

    def check_meaning(self, step: Step, given: Any, result: Any) -> None:
        """What holds for the result of an ordinary input."""

    def parts(self, step: Step, state: State, given: Any) -> Iterator[tuple[Any, Any]]:
        """Pairs of what a part of the input gives alone, and what it gave among the rest."""
        raise NotImplementedError

    def flat(self, given: Any, level: float) -> Any:
        raise NotImplementedError

    def tiny(self, given: Any, rows: int, columns: int) -> Any:
        raise NotImplementedError


def check_names(step: Step, width: int, *arguments: Any) -> None:
    if not hasattr(step.component, "names"):
        return
    with step.blamed():
        names = list(step.component.names(*arguments))
    require(
        len(names) == width,
        f"It gave {width} features but {len(names)} names. Return one name for each from 'names'.",
    )
    require(
        all(isinstance(name, str) and name for name in names) and len(set(names)) == width,
        "Its names repeat or are not text. Give each feature a name of its own.",
    )


def sound_bag(bag: Bag) -> Bag:
    """Kernels trust all of this."""
    planes, windows = bag.planes, np.asarray(bag.windows)
    require(
        planes.dtype in (np.uint8, np.float32) and planes.flags.c_contiguous,
        f"Its planes are {planes.dtype}, or not contiguous. Give uint8 or float32: "
        "np.ascontiguousarray(planes, np.float32).",
    )
    require(np.isfinite(planes).all(), "Its planes hold NaN or infinity. Give finite numbers.")
    require(
        planes.dtype == np.uint8 or (planes.min() >= -1e-3 and planes.max() <= 1.001),
        f"Its planes run from {planes.min():g} to {planes.max():g}. Scale floats to 0 to 1.",
    )
    require(
        windows is bag.windows and windows.dtype.kind == "i" and windows.shape[1:] == (3,),
        "Its windows must be an int32 array with a row of plane, top and left for each.",
    )
    ends = windows + np.array([1, *bag.size])
    require(
        windows.min() >= 0 and (ends <= (len(planes), *planes.shape[2:])).all(),
        "A window lies outside its planes. Keep them within, or raise InputError if none fits.",
    )
    require(len(set(bag.channels)) == len(bag.channels), "Its channels share a name. Rename one.")
    return bag
