"""What the training data was like, and flags for input that is unlike it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

SIZE_MARGINS = {"picture size": 1.25, "pixel size": 1.25, "slice spacing": 1.5}
"""By what factor each may lie outside the training range."""
FEATURES = "features unlike training"
MARGIN = 1.5


@dataclass(frozen=True, eq=False)
class Familiar:
    """Means and ranges alone, from which no training image can be had."""

    sizes: Mapping[str, Sequence[float]]
    centre: np.ndarray
    weights: np.ndarray
    limit: float | None

    def __post_init__(self) -> None:
        for values in (self.centre, self.weights):
            is_row = values.dtype == np.float32 and values.ndim == 1 and values.size
            if not (is_row and values.shape == self.centre.shape and np.isfinite(values).all()):
                raise ValueError("its summary of the training features is not two rows of numbers")

    @classmethod
    def learn(
        cls, sizes: Sequence[Mapping[str, float]], rows: np.ndarray, patients: np.ndarray
    ) -> Self:
        """From each case's measures, and the mean features of bags with their patients."""
        spans = {
            name: [pick(size[name] for size in sizes) for pick in (min, max)] for name in sizes[0]
        }
        return cls(spans, *_spread(rows), None)

    def size_flags(self, measures: Mapping[str, float]) -> list[str]:
        flags = []
        for name, value in measures.items():
            low, high = self.sizes.get(name, (value, value))
            if not low / SIZE_MARGINS[name] <= value <= high * SIZE_MARGINS[name]:
                unit = "pixels" if name == "picture size" else "mm"
                span = " to ".join(dict.fromkeys(f"{end:.4g}" for end in (low, high)))
                flags.append(f"{name} {value:.4g} {unit} (trained on {span})")
        return flags

    def feature_flags(self, features: np.ndarray) -> list[str]:
        """For one bag's (windows, features)."""
        distance = _distances(features.mean(axis=0), self.centre, self.weights)
        return [FEATURES] if self.limit and distance > self.limit else []


def _spread(rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    return rows.mean(axis=0), 1 / (rows.std(axis=0) + 1e-6)


def _distances(rows: np.ndarray, centre: np.ndarray, weights: np.ndarray) -> np.ndarray:
    return np.abs((rows - centre) * weights).mean(axis=-1)
