"""Predictions for simulated patients whose frames are alike, with a truth known in closed form."""

import numpy as np
import pandas
from scipy.stats import norm

from medfeat.evaluation.predictions import Tables, lesion_table

CLASSES = ["healthy", "ill"]


def clustered(random, patients, gap, between, *, both_labels=False, methods=1):
    """Scores are normal with unit variance, of which the share `between` is the patient's."""
    cases = [
        (f"c{n}{label}", f"p{n}", f"s{n}{label}", CLASSES[label], 0)
        for n in range(patients)
        for label in ((0, 1) if both_labels else (n % 2,))
    ]
    cases = pandas.DataFrame(cases, columns=["case", "patient", "sequence", "label", "fold"])
    sizes = np.ceil(random.lognormal(3, 0.7, len(cases))).astype(int)
    rows = cases.loc[cases.index.repeat(sizes)].reset_index(drop=True)
    shared = random.normal(size=len(cases))
    parts = []
    for method in range(methods):
        own = (shared + random.normal(size=len(cases))) / np.sqrt(2)
        noise = between**0.5 * own.repeat(sizes) + (1 - between) ** 0.5 * random.normal(
            size=len(rows)
        )
        score = noise + np.where(rows["label"] == "ill", gap, -gap) / 2
        prediction = np.where(score > 0, "ill", "healthy")
        parts.append(
            rows.assign(pipeline=f"m{method}", score=score, prediction=prediction, threshold=0.0)
        )
    return Tables("frames", CLASSES, pandas.concat(parts), cases, lesion_table([]))


def true_values(gap):
    recall = norm.cdf(gap / 2)
    return dict.fromkeys(["accuracy", "average_recall", "sensitivity"], recall) | {
        "auc": norm.cdf(gap / np.sqrt(2))
    }
