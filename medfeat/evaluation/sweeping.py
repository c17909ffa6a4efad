"""The FROC curve under many weightings. Apart from froc.py, since Numba is slow to import."""

import numpy as np

from medfeat.compiled import kernel


@kernel
def sweep(
    patients: np.ndarray,
    is_lesion: np.ndarray,
    is_last: np.ndarray,
    weights: np.ndarray,
    allowed: np.ndarray,
) -> np.ndarray:
    """The weight of the lesions found by the time that the false marks weigh `allowed`.

    Marks come from the highest score down, and `is_last` ends each run of equal scores. `allowed`
    has a rising row for each row of `weights`.
    """
    found_at = np.empty(allowed.shape)
    for row in range(len(weights)):
        weight, place = weights[row], 0
        found = false = found_before = false_before = 0.0
        for mark in range(len(patients)):
            found += weight[patients[mark]] * is_lesion[mark]
            false += weight[patients[mark]] * (not is_lesion[mark])
            if is_last[mark]:
                while place < allowed.shape[1] and allowed[row, place] < false:
                    share = (allowed[row, place] - false_before) / (false - false_before)
                    found_at[row, place] = found_before + share * (found - found_before)
                    place += 1
                if place == allowed.shape[1]:
                    break
                found_before, false_before = found, false
        found_at[row, place:] = found
    return found_at
