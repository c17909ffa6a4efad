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
    _, is_lesion, is_last = _ranked(marks)
    false, found = (np.append(0, side.cumsum()[is_last]) for side in (~is_lesion, is_lesion))
    return false / len(marks.scan_patients), found / len(marks.lesion_patients)


def sensitivity_at(marks: Marks, rates: np.ndarray, weights: np.ndarray) -> Estimate:
    """Linear between the curve's points, the highest at a repeated rate, flat after the last."""
    from medfeat.evaluation.sweeping import sweep

    patients, is_lesion, is_last = _ranked(marks)
    if patients.max(initial=0) >= weights.shape[1]:
        raise ValueError("A mark's patient has no weight.")
    scans, lesions = (
        np.bincount(numbers, minlength=weights.shape[1])
        for numbers in (marks.scan_patients, marks.lesion_patients)
    )
    rising, places = np.unique(rates, return_inverse=True)
    by_row = np.ascontiguousarray(weights, float)
    found = sweep(patients, is_lesion, is_last, by_row, np.outer(by_row @ scans, rising))
    return Estimate(found[:, places] / (by_row @ lesions)[:, None], lesions[:, None])


def _ranked(marks: Marks) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """From the highest score down: each mark's patient, if it is a lesion, and if it ends a tie."""
    reached = np.isfinite(marks.lesion_scores)
    scores = np.concatenate([marks.lesion_scores[reached], marks.false_scores])
    patients = np.concatenate([marks.lesion_patients[reached], marks.false_patients])
    order = np.argsort(-scores)
    return patients[order], order < reached.sum(), np.diff(scores[order], append=-np.inf) != 0
