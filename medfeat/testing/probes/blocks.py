"""The probe of encoders and classifiers."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from medfeat.data.training import State
from medfeat.pipeline import applying
from medfeat.pipeline.steps import Step
from medfeat.testing import samples
from medfeat.testing.probes.base import Probe, check_names, require


class Blocks(Probe):
    @property
    def about(self) -> str:
        return (
            f"{'pixels' if self.tile else 'features'} of {super().about} in {self.classes} classes"
        )

    def labels(self, number: int) -> np.ndarray:
        return np.resize([1, 1, 0, 0], 8) if self.images == "scans" else np.arange(9) % self.classes

    def lesions(self, number: int) -> Sequence[Any]:
        return ()

    def case_inputs(self, step: Step, number: int) -> list[Any]:
        return [samples.features(number, self.labels(number), 32 * 32 if self.tile else 18)]

    def call(self, step: Step, state: State, given: np.ndarray) -> np.ndarray:
        if step.kind == "encoder":
            values = applying.apply_to_block(step, state, given)[:, 0]
            check_names(step, values.shape[1], [f"f{n}" for n in range(given.shape[2])])
            return values
        rows = given.reshape(-1, 1, given.shape[2])
        scores = applying.apply_to_block(step, state, rows)[:, 0]
        require(
            scores.shape[1] == self.classes,
            f"It gave {scores.shape[1]} scores a row. Give a column for each of training.classes.",
        )
        if getattr(step.component, "probabilities", False):
            require(
                scores.min() >= 0 and np.allclose(scores.sum(axis=1), 1, atol=1e-3),
                "Its scores are no probabilities. Make rows sum to 1, or set probabilities=False.",
            )
        return scores.reshape(len(given), -1, self.classes)

    def check_meaning(self, step: Step, given: Any, result: np.ndarray) -> None:
        if step.kind == "classifier" and self.classes == 2 and not self.tile:
            right = result.argmax(axis=2) == self.labels(0)[:, None]
            require(
                right.mean() > 0.1,
                "It gets easy classes the wrong way round. Give the likeliest the highest score.",
            )

    def parts(self, step: Step, state: State, given: np.ndarray) -> Iterator[tuple[Any, Any]]:
        whole = self.call(step, state, given)
        for chosen in ([1], [4, 2, 0]):
            yield self.call(step, state, given[chosen]), whole[chosen]

    def flat(self, given: np.ndarray, level: float) -> np.ndarray:
        return np.full_like(given, level)

    def tiny(self, given: np.ndarray, rows: int, columns: int) -> np.ndarray:
        return given[:rows, :columns].copy()
