"""FROC by lesion, counted as in the LUNA16 challenge (Setio et al., 2017)."""

from dataclasses import dataclass

import numpy as np

from medfeat.evaluation.intervals import Estimate

CPM_RATES = (0.125, 0.25, 0.5, 1, 2, 4, 8)


@dataclass(frozen=True, eq=False)
class Marks:
    """Patients go by number. A lesion's further hits are neither true nor false positives."""

    lesion_scores: np.ndarray
    """Each lesion's best hit; minus infinity where no candidate hits it."""
    lesion_patients: np.ndarray
    false_scores: np.ndarray
    false_patients: np.ndarray
    scan_patients: np.ndarray
    """Of every scan, also those without a lesion or a candidate."""

    def of_lesions(self, chosen: np.ndarray) -> "Marks":
        """Hits on the other lesions are ignored."""
        return Marks(
            self.lesion_scores[chosen],
            self.lesion_patients[chosen],
            self.false_scores,
            self.false_patients,
            self.scan_patients,
        )


def froc_curve(marks: Marks) -> tuple[np.ndarray, np.ndarray]:
    """False positives a scan and sensitivity at every distinct threshold, from (0, 0)."""
    return _Sweep(marks).curve(np.ones(marks.scan_patients.max() + 1))


def sensitivity_at(marks: Marks, rates: np.ndarray, weights: np.ndarray) -> Estimate:
    """Linear between the curve's points, the highest at a repeated rate, flat after the last."""
    sweep = _Sweep(marks)
    draws = np.array([np.interp(rates, *sweep.curve(row)) for row in weights])
    return Estimate(draws, np.bincount(marks.lesion_patients, minlength=weights.shape[1])[:, None])


class _Sweep:
    """The marks from the highest score down, sorted once for all weightings."""

    def __init__(self, marks: Marks) -> None:
        self._marks = marks
        reached = np.isfinite(marks.lesion_scores)
        scores = np.concatenate([marks.lesion_scores[reached], marks.false_scores])
        order = np.argsort(-scores)
        self._patients = np.concatenate([marks.lesion_patients[reached], marks.false_patients])[
            order
        ]
        self._is_lesion = order < reached.sum()
        self._ends = np.flatnonzero(np.diff(scores[order], append=-np.inf))

    def curve(self, weights: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        marked = weights[self._patients]
        found = np.cumsum(marked * self._is_lesion)[self._ends]
        false = np.cumsum(marked * ~self._is_lesion)[self._ends]
        return (
            np.append(0, false / weights[self._marks.scan_patients].sum()),
            np.append(0, found / weights[self._marks.lesion_patients].sum()),
        )
