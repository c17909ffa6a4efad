"""Calling a step on a bag or a block of features, and holding it to its contract."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from medfeat import cores
from medfeat.data.bag import Bag, Sampling
from medfeat.data.lesions import Lesion
from medfeat.data.training import State
from medfeat.data.video import Video
from medfeat.data.volume import Volume
from medfeat.errors import ComponentError
from medfeat.pipeline.steps import Step
from medfeat.registry.blame import plugin_faults
from medfeat.study.cases import Case


def sampling_of(case: Case, image: Video | Volume, at: str, lesions: Sequence[Lesion]) -> Sampling:
    """All that a sampler is told of a case. It gets the lesions only if it is to describe them."""
    sampling = Sampling(case.frames, case.candidate_positions(), cores.available())
    if at == "lesions":
        sampling.points = np.array([lesion.centre for lesion in lesions]).reshape(-1, 3)
    elif at == "frames" and isinstance(image, Video):
        sampling.field = case.drawn_field()
    return sampling


def sample(step: Step, state: State, image: Video | Volume, sampling: Sampling) -> Iterator[Bag]:
    with plugin_faults(), step.blamed():
        for bag in step.call(image, sampling, state=state):
            yield _checked_bag(step, bag)


def apply_to_bag(step: Step, state: State, bag: Bag) -> Any:
    """A filter's bag, or a descriptor's (windows, features)."""
    result = _call(step, bag, state)
    if step.kind == "filter":
        return _checked_bag(step, result)
    return _checked_rows(step, result, len(bag.windows), "window", np.float32)


def apply_to_block(step: Step, state: State, block: np.ndarray) -> np.ndarray:
    """An encoder's values, or a classifier's scores averaged over windows: (bags, 1, values)."""
    bags, windows, features = block.shape
    if step.kind == "encoder":
        values = _checked_rows(step, _call(step, block, state), bags, "bag", np.float32)
        return values[:, None]
    scores = _call(step, block.reshape(bags * windows, features), state)
    by_window = _checked_rows(step, scores, bags * windows, "row").reshape(bags, windows, -1)
    return by_window.mean(axis=1, keepdims=True, dtype=np.float64)


def _call(step: Step, given: Any, state: State) -> Any:
    with plugin_faults():
        return step.call(given, state=state)


def _checked_bag(step: Step, bag: Any) -> Bag:
    if not isinstance(bag, Bag) or np.ndim(bag.planes) != 4 or not len(bag.windows):
        raise ComponentError(f"The {step} must give a Bag with four-axis planes and a window.")
    if bag.planes.shape[1] != len(bag.channels):
        raise ComponentError(f"The {step} must give one name for each channel of its bag.")
    return bag


def _checked_rows(step: Step, result: Any, rows: int, each: str, dtype: Any = None) -> np.ndarray:
    with step.blamed():
        values = np.asarray(result)
    if values.ndim != 2 or len(values) != rows or values.dtype.kind not in "biuf":
        raise ComponentError(
            f"The {step} gave {values.dtype} of shape {values.shape}. It must give a row of "
            f"numbers for each {each}: ({rows}, any)."
        )
    if not values.shape[1]:
        raise ComponentError(
            f"The {step} gave no numbers. It must give at least one for each {each}."
        )
    values = np.asarray(values, dtype)  # which may overflow
    if not np.isfinite(values).all():
        raise ComponentError(f"The {step} gave NaN or infinity. It must give finite numbers.")
    return values
