"""Metrics of classified frames, sequences, patients or lesions."""

import numpy as np
import pandas

from medfeat.evaluation.intervals import Estimate, weighted_counts
from medfeat.evaluation.predictions import Tables, class_columns
from medfeat.evaluation.roc import auc, tally


def classification_estimates(
    tables: Tables, rows: pandas.DataFrame, weights: np.ndarray
) -> dict[str, Estimate]:
    """Metrics that these rows leave undefined, such as the AUC of one class, are left out."""
    classes = tables.classes
    patients = tables.patient_numbers(rows)
    labels, predicted = (tables.class_numbers(rows[name]) for name in ("label", "prediction"))
    shape = (weights.shape[1], len(classes))
    actual, called = tally(patients, labels, shape), tally(patients, predicted, shape)
    present = np.flatnonzero(actual.sum(axis=0)).tolist()
    wrong, right = weighted_counts(weights, patients, labels == predicted, labels, len(classes))
    every = wrong + right

    recalls = {n: Estimate(right[:, n] / every[:, n], actual[:, [n]]) for n in present}
    found = {
        "accuracy": Estimate(right.sum(axis=1) / every.sum(axis=1), actual.sum(axis=1)[:, None]),
        "average_recall": Estimate(
            np.mean([recall.draws for recall in recalls.values()], axis=0), actual[:, present]
        ),
    }
    if len(present) > 1:
        scores = rows[class_columns("score", classes)].to_numpy(float)
        against_rest = [(1, 0)] if len(classes) == 2 else [(place, place) for place in present]
        areas = [
            auc(labels == n, scores[:, column], patients, weights) for n, column in against_rest
        ]
        found["auc"] = Estimate(np.mean([area.draws for area in areas], axis=0), actual[:, present])
    if len(classes) == 2:
        for place, (recall, value) in enumerate([("specificity", "npv"), ("sensitivity", "ppv")]):
            if place in recalls:
                found[recall] = recalls[place]
            if called[:, place].any():
                draws = right[:, place] / (right[:, place] + wrong[:, 1 - place])
                found[value] = Estimate(draws, called[:, [place]])
    found |= {f"recall_{classes[place]}": recall for place, recall in recalls.items()}
    return found | brier(tables, rows, weights)


def brier(tables: Tables, rows: pandas.DataFrame, weights: np.ndarray) -> dict[str, Estimate]:
    """The squared error of the probabilities, from 0 to 1; empty unless every row has them."""
    given = rows.reindex(columns=class_columns("probability", tables.classes)).to_numpy(float)
    if not len(rows) or np.isnan(given).any():
        return {}
    truth = np.eye(len(tables.classes))[tables.class_numbers(rows["label"])]
    errors = (
        (given - truth[:, 1:])[:, 0] ** 2
        if given.shape[1] == 1
        else ((given - truth) ** 2).sum(1) / 2
    )
    patients = tables.patient_numbers(rows)
    sums, counts = (np.bincount(patients, values, weights.shape[1]) for values in (errors, None))
    return {"brier": ratio(sums, counts, weights)}


def ratio(parts: np.ndarray, wholes: np.ndarray, weights: np.ndarray, top: float = 1) -> Estimate:
    """The sum of the patients' parts over the sum of their wholes."""
    return Estimate((weights @ parts) / (weights @ wholes), wholes[:, None], top)


def pooled(tables: Tables, rows: pandas.DataFrame, level: str) -> pandas.DataFrame:
    """A row for each "sequence" or "patient", with the mean of its scores.

    One that has two labels gives a row for each, since it has no single right answer.
    """
    scores = class_columns("score", tables.classes)
    keys = ["patient", "label", *(["sequence"] if level == "sequence" else [])]
    numbers = [*scores, *(["threshold"] if "threshold" in rows else [])]
    means = rows.groupby(keys, as_index=False).agg(
        {"case": "first"} | dict.fromkeys(numbers, "mean")
    )
    chosen = (
        means["score"] > means["threshold"]
        if len(scores) == 1
        else means[scores].to_numpy().argmax(1)
    )
    return means.assign(prediction=np.array(tables.classes, object)[np.asarray(chosen, np.intp)])


def confusion(tables: Tables, rows: pandas.DataFrame) -> list[list[int]]:
    """Counts, with a row for each true class and a column for each predicted one."""
    labels, predicted = (tables.class_numbers(rows[name]) for name in ("label", "prediction"))
    return tally(labels, predicted, (len(tables.classes),) * 2).astype(int).tolist()
