"""The training rows of a classifier, and their class weights."""

import numpy as np

from medfeat.data.training import Rows, Training
from medfeat.errors import InputError


def training_rows(training: Training) -> Rows:
    rows = training.rows()
    present = np.count_nonzero(np.bincount(rows.labels, minlength=training.classes))
    if present < max(2, training.classes):
        raise InputError(
            f"The training cases hold {present} of {max(2, training.classes)} classes. Add "
            "patients of the missing class, or leave that class out."
        )
    return rows


def balanced_weights(labels: np.ndarray) -> np.ndarray:
    """A weight for each row, such that the classes weigh the same and the mean is 1."""
    counts = np.bincount(labels)
    return (len(labels) / (len(counts) * counts))[labels]
