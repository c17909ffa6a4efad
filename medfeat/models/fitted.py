"""A fitted pipeline in memory, which scores bags one by one: for a batch and a stream alike."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from medfeat.data.bag import Bag, Sampling
from medfeat.data.training import State
from medfeat.data.video import Video
from medfeat.data.volume import Volume
from medfeat.errors import ComponentError, InputError
from medfeat.evaluation.calibration import Calibration
from medfeat.models.description import Origin
from medfeat.models.familiar import Familiar
from medfeat.pipeline import applying
from medfeat.pipeline.steps import Step, Steps
from medfeat.pipeline.stored import side_by_side


class Scored(NamedTuple):
    scores: np.ndarray
    """One for each class."""
    features: np.ndarray
    """(windows, features), before any encoder."""


@dataclass(frozen=True, eq=False)
class Fitted:
    steps: Steps
    states: dict[Step, State]
    """Of the steps that learned."""
    calibration: Calibration
    counts: Sequence[int]
    """The training bags of each class."""
    familiar: Familiar
    candidates: Origin | None = None

    def sample(
        self, image: Video | Volume, sampling: Sampling, step: Step | None = None
    ) -> Iterator[Bag]:
        """`step` stands in for the sampler, with other parameters."""
        if isinstance(image, Video) != (self.steps.at == "frames"):
            kinds = ["a scan", "a video or picture"]
            raise InputError(
                f"This is {kinds[isinstance(image, Video)]}, and the model takes "
                f"{kinds[self.steps.at == 'frames']}. Use a model trained on this kind of image."
            )
        with self._stored(self.steps.sampler) as state:
            yield from applying.sample(step or self.steps.sampler, state, image, sampling)

    # Damaged numbers may overflow. Each step's result is checked, so NumPy need not warn too.
    @np.errstate(all="ignore")
    def score(self, bag: Bag) -> Scored:
        for step in self.steps.filters:
            with self._stored(step) as state:
                bag = applying.apply_to_bag(step, state, bag)
        parts = []
        for step in self.steps.descriptors:
            with self._stored(step) as state:
                parts.append(applying.apply_to_bag(step, state, bag))
        features = side_by_side(parts)
        if features.shape[1] != len(self.familiar.centre):
            foreign = any(step.entry.plugin != "medfeat" for step in self.steps.descriptors)
            raise InputError(
                f"It gives {features.shape[1]} features, and the model was trained on "
                f"{len(self.familiar.centre)}. "
                + "If the plugin was edited since, restore it or train again. " * foreign
                + "Give pictures of the size that it was trained on."
            )
        return Scored(self.score_features(features[None])[0], features)

    @np.errstate(all="ignore")
    def score_features(self, block: np.ndarray) -> np.ndarray:
        """(bags, classes) from (bags, windows, features)."""
        for step in filter(None, (self.steps.encoder, self.steps.classifier)):
            with self._stored(step) as state:
                block = applying.apply_to_block(step, state, block)
        return block[:, 0]

    def balanced(self, scores: np.ndarray) -> np.ndarray | None:
        """Probabilities (rows, classes), were the classes equally common."""
        chances = self.calibration.probability(scores)
        if chances is None:
            return None
        chances /= self.counts
        return chances / chances.sum(axis=1, keepdims=True)

    def try_out(self) -> None:
        """Score the average training window, to find states that do not fit their components."""
        scores = self.score_features(np.tile(self.familiar.centre, (1, 2, 1)))
        if scores.shape[1] != len(self.counts):
            raise InputError("its classifier does not fit its classes")

    @contextmanager
    def _stored(self, step: Step) -> Iterator[State]:
        try:
            yield self.states.get(step, {})
        except ComponentError as error:
            if step not in self.states:
                raise
            raise InputError(
                f"What the model learned does not fit its {step}: {str(error).rstrip('.')}. "
                "Copy or train it again."
            ) from error
