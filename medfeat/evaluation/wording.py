"""Results in words and figures, alike on the command line and in the report."""

from collections.abc import Mapping
from typing import Any

from medfeat.evaluation.intervals import MIN_PATIENTS, MIN_PATIENTS_A_CLASS

WITHHELD = (
    f"Intervals are withheld where there are fewer than {MIN_PATIENTS} patients, or fewer than "
    f"{MIN_PATIENTS_A_CLASS} of a class."
)
_TITLES = {
    "accuracy": "Accuracy",
    "average_recall": "Average recall",
    "auc": "AUC",
    "cpm": "CPM",
    "ppv": "PPV",
    "npv": "NPV",
    "brier": "Brier score",
    "false_positives_at_threshold": "False positives a scan",
}
_DECIMALS = {"auc": 3, "brier": 3, "false_positives_at_threshold": 2}


def headline_metrics(at: str) -> tuple[str, ...]:
    if at == "candidates":
        return "sensitivity_at_3fp", "sensitivity_at_6fp", "cpm", "auc"
    return "average_recall", "accuracy", "auc"


def metric_title(name: str) -> str:
    if name.startswith("recall_"):
        return f"Recall of {name.removeprefix('recall_')}"
    words = [_TITLES.get(word, word) for word in _TITLES.get(name, name).split("_")]
    title = " ".join(words).replace("fp", " FP").replace("mm", " mm")
    return title[0].upper() + title[1:]


def figure(name: str, interval: Mapping[str, Any] | None, *, signed: bool = False) -> str:
    """'65.5 % (55.0 to 74.1)'; without the brackets where the interval is withheld."""
    if interval is None:
        return "-"
    scale, unit = (1, "") if name in _DECIMALS else (100, " points" if signed else " %")
    form = f"{'+' if signed else ''}.{_DECIMALS.get(name, 1)}f"
    value, low, high = (interval[key] for key in ("value", "low", "high"))
    text = f"{value * scale:{form}}{unit}"
    if low is None or low != low:
        return text
    return f"{text} ({low * scale:{form}} to {high * scale:{form}})"


def verdict(p: float | None) -> tuple[str, str]:
    """A paired difference's p value, and what it means."""
    if p is None or p != p:
        return "-", "too few patients to tell"
    return "<0.001" if p < 0.001 else f"{p:.3f}", "they differ" if p < 0.05 else "could be chance"


def protocol_sentence(protocol: Mapping[str, Any]) -> str:
    split = protocol["split"]
    if split == "external":
        return "Tested on a separate set of patients."
    if split == "holdout":
        return "One 70:30 split by sequence."
    return f"{protocol['folds']} folds by {split}."


def cautions(metrics: Mapping[str, Any]) -> list[str]:
    """What a reader must know before trusting a run's figures."""
    found = leak_caution(metrics["protocol"])
    if metrics["best"]["optimistic"]:
        found.append(
            f"'{metrics['best']['pipeline']}' is the best of {len(metrics['results'])} on these "
            "same test cases, so its figure is optimistic; 'tune' would choose without that bias."
        )
    for column in metrics["confounders"]:
        found.append(
            f"The column '{column['column']}' alone tells the label with an average recall of "
            f"{column['average_recall']:.0%} (chance is {column['chance']:.0%}), so a model can "
            f"score by recognising it. Test that with --split {column['column']}."
        )
    return found


def leak_caution(protocol: Mapping[str, Any]) -> list[str]:
    if protocol["patients_on_both_sides"] is None:
        return [
            "The patients are not known, so they may be on both sides of the split: the figures "
            "and their intervals may be far too optimistic. Fill in the 'patient' column."
        ]
    if protocol["patients_on_both_sides"]:
        return [
            "Patients were on both sides of the split, so the figures are optimistic for new "
            "patients. Leave out --split to keep them apart."
        ]
    return []
