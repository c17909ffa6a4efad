"""What the training data was like, and flags for input that is unlike it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from medfeat.numerics import one_thread

SIZE_MARGINS = {"picture size": 1.25, "pixel size": 1.25, "slice spacing": 1.5}
"""By what factor each may lie outside the training range."""
FEATURES = "features unlike training"
MARGIN, USUAL_PATIENTS = 1.5, 0.9
"""Features are flagged at this many times the distance that this share of patients keep within."""
_AXES, _FOLDS, _RIDGE = 48, 10, 0.01


@dataclass(frozen=True, eq=False)
class Familiar:
    """Ranges, a mean and a few dozen directions, from which no training image can be had."""

    sizes: Mapping[str, Sequence[float]]
    centre: np.ndarray
    axes: np.ndarray
    """(axes, features), along each of which the training bags have unit variance."""
    limit: float | None

    def __post_init__(self) -> None:
        fit = self.axes.ndim == 2 and self.axes.size and self.axes.shape[1:] == self.centre.shape
        arrays = (self.centre, self.axes)
        if not (fit and all(a.dtype == np.float32 and np.isfinite(a).all() for a in arrays)):
            raise ValueError("its summary of the training features does not add up")

    @classmethod
    def learn(
        cls, sizes: Sequence[Mapping[str, float]], rows: np.ndarray, patients: np.ndarray
    ) -> Self:
        """From each case's measures, and the mean features of bags with their patients.

        The limit comes from held-out patients, since a patient's own frames are all alike.
        """
        spans = {
            name: [pick(size[name] for size in sizes) for pick in (min, max)] for name in sizes[0]
        }
        patients = np.unique(patients, return_inverse=True)[1]
        folds, distances, limit = patients % _FOLDS, np.zeros(len(rows)), None
        with one_thread():
            if patients.max():
                for fold in np.unique(folds):
                    held = folds == fold
                    distances[held] = _distances(rows[held], *_whitening(rows[~held]))
                ends = np.cumsum(np.bincount(patients))[:-1]
                by_patient = np.split(distances[np.argsort(patients)], ends)
                typical = [np.median(own) for own in by_patient]
                # The second holds where each patient's bags vary more than the patients do.
                usual = max(np.quantile(typical, USUAL_PATIENTS), np.quantile(distances, 0.8))
                limit = MARGIN * float(usual) or None
            return cls(spans, *_whitening(rows), limit)

    def size_flags(self, measures: Mapping[str, float]) -> list[str]:
        flags = []
        for name, value in measures.items():
            low, high = self.sizes.get(name, (value, value))
            margin = SIZE_MARGINS.get(name, 1)
            if low / margin <= value <= high * margin:
                continue
            if name == "round field":
                flags.append(f"{'a' if value else 'no'} round field of view (unlike training)")
            else:
                unit = "pixels" if name == "picture size" else "mm"
                found, *ends = (f"{round(n, 2 * (unit == 'mm')):g}" for n in (value, low, high))
                span = " to ".join(dict.fromkeys(ends))
                flags.append(f"{name} {found} {unit} (trained on {span})")
        return flags

    @np.errstate(all="ignore")
    def feature_flags(self, features: np.ndarray) -> list[str]:
        """For one bag's (windows, features)."""
        distance = _distances(features.mean(axis=0), self.centre, self.axes)
        return [FEATURES] if self.limit and not distance <= self.limit else []


def _whitening(rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """For Mahalanobis's distance; of many features, in a fixed random subspace."""
    centre, spread = rows.mean(axis=0, dtype=float), rows.std(axis=0, dtype=float)
    varies, width = spread > np.maximum(1e-6 * np.abs(centre), 1e-12), rows.shape[1]
    basis = np.eye(min(width, _AXES))
    if width > _AXES:
        basis = np.random.default_rng(0).standard_normal((width, _AXES))
        spread += 0.01 * np.median(spread)  # so that a rare bin of a histogram does not decide
    basis *= (varies / np.where(varies, spread, 1))[:, None]
    centre = centre.astype(np.float32)
    placed = ((rows - centre) @ basis.astype(np.float32)).astype(float)
    variances, turn = np.linalg.eigh(placed.T @ placed / len(rows))
    axes = basis @ turn / np.sqrt(variances.clip(0) + (_RIDGE * variances.mean() or 1))
    return centre, np.ascontiguousarray(axes.T, np.float32)


def _distances(rows: np.ndarray, centre: np.ndarray, axes: np.ndarray) -> np.ndarray:
    return np.sqrt(np.square(np.vecdot((rows - centre)[..., None, :], axes)).mean(axis=-1))
