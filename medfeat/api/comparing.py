"""`compare`: paired differences between the pipelines of several runs."""

import os
from collections import Counter
from collections.abc import Sequence

import pandas

from medfeat.errors import InputError, suggest
from medfeat.evaluation.intervals import Estimate, patient_weights
from medfeat.evaluation.run import Run
from medfeat.evaluation.summary import estimates, paired_differences, primary_metric


def compare(*runs: Run | str | os.PathLike[str], metric: str | None = None) -> pandas.DataFrame:
    """A row for each pair: `value` is first minus second, with its 95 % interval by patient.

    The interval and `p` allow for the number of pairs. `attrs["results"]` has each pipeline's own
    figure. By default the metric is the average recall, or the CPM in detection.
    """
    read = [run if isinstance(run, Run) else Run.read(run) for run in runs]
    titles = [str(run.folder or f"run {number}") for number, run in enumerate(read, start=1)]
    if sum(len(run.tables.pipelines) for run in read) < 2:
        raise InputError("There is one result and nothing to compare it with. Name another run.")
    if len(set(titles)) < len(titles):
        raise InputError("A run is named twice. Name each once.")
    for run, title in zip(read[1:], titles[1:], strict=True):
        if reason := _incomparable(read[0], run):
            raise InputError(f"{titles[0]} and {title} cannot be compared: {reason}")
    metric = metric or primary_metric(read[0].tables.at)
    found = _estimates(read, titles, metric)
    table = pandas.DataFrame(paired_differences(found, metric))
    table.attrs["results"] = {name: estimate.to_json() for name, estimate in found.items()}
    table.attrs["no_skill"] = read[0].metrics["no_skill"]["metrics"].get(metric)
    table.attrs["protocol"] = read[0].metrics["protocol"]
    return table


def _estimates(runs: Sequence[Run], titles: Sequence[str], metric: str) -> dict[str, Estimate]:
    weights = patient_weights(runs[0].tables.patient_count, runs[0].metrics["protocol"]["seed"])
    uses = Counter(name for run in runs for name in run.tables.pipelines)
    found = {}
    for run, title in zip(runs, titles, strict=True):
        for name, rows in run.tables.pipelines.items():
            every = estimates(run.tables, rows, weights)
            if metric not in every:
                raise InputError(f"{title} has no metric '{metric}'. {suggest(metric, every)}")
            found[name if uses[name] == 1 else f"{name} ({title})"] = every[metric]
    return found


def _incomparable(first: Run, second: Run) -> str | None:
    one, other = first.tables, second.tables
    if one.at != other.at:
        return f"one scores {one.at} and the other {other.at}."

    def differing(table: str, *columns: str) -> int:
        sides = (getattr(t, table)[list(columns)].itertuples(index=False) for t in (one, other))
        return len({row[0] for row in set(next(sides)) ^ set(next(sides))})

    if count := differing("cases", "case"):
        return f"they test different cases ({count} are in only one). Use the same manifest."
    if count := differing("cases", "case", "patient", "label"):
        return f"{count} cases differ in their patient or label. Use the same manifest."
    if list(one.classes) != list(other.classes):
        return "their classes, or their positive class, differ. Use the same labels."
    if count := differing("lesions", "case", "lesion"):
        return f"{count} cases differ in their lesions. Use the same masks and lesion table."
    if count := differing("cases", "case", "fold"):
        return f"their folds differ (for {count} cases). Use the same --split, --folds and --seed."
    return None
