"""What the encoders with a codebook share."""

from dataclasses import dataclass

import numpy as np

from medfeat.data.parameters import parameter
from medfeat.data.training import State, Training
from medfeat.encoders.clustering import fit_kmeans
from medfeat.numerics import one_thread, standardise, stored

_MOST_DESCRIPTORS = 100_000
_MOST_VALUES = 1 << 25


def sample_descriptors(training: Training, most: int | None) -> np.ndarray:
    """A uniform sample of the training windows, holding one block at a time beside it."""
    shapes = training.shapes()
    features = shapes[0][2]
    total = sum(bags * windows for bags, windows, _ in shapes)
    size = min(total, most or min(_MOST_DESCRIPTORS, max(1000, _MOST_VALUES // features)))
    chosen = np.sort(np.random.default_rng(training.seed).choice(total, size, replace=False))
    sample = np.empty((size, features), np.float32)
    seen = 0
    for case in training.cases:
        for block in case.inputs():
            bags, windows, _ = block.shape
            start, stop = chosen.searchsorted([seen, seen + bags * windows])
            sample[start:stop] = block[np.divmod(chosen[start:stop] - seen, windows)]
            seen += bags * windows
    return sample


@dataclass(frozen=True)
class Codebook:
    """Learns words from standardised descriptors; by k-means unless `learn` is overridden."""

    normalised = True

    words: int = parameter(5, "Words in the codebook.", ge=1, le=1024)
    samples: int | None = parameter(
        None,
        "The most descriptors to learn from. If not given: 100,000, or as many as fill 128 MiB.",
        ge=100,
        le=1_000_000,
    )

    def fit(self, training: Training) -> State:
        sample = sample_descriptors(training, self.samples)
        if len(sample) < self.words:
            training.notes.append(
                f"The codebook has {self.words} words but only {len(sample)} descriptors to learn "
                "from, so some words stay unused."
            )
        with one_thread():
            return standardise(sample) | self.learn(sample, training.seed)

    def learn(self, sample: np.ndarray, seed: int) -> State:
        return {"centres": fit_kmeans(sample, self.words, seed)}

    def centres(self, block: np.ndarray, state: State) -> np.ndarray:
        return stored(state, "centres", (self.words, block.shape[2]))
