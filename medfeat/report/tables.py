"""The report's tables: in words for the page, and in numbers for a CSV file."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from medfeat.evaluation.summary import NO_SKILL
from medfeat.evaluation.wording import figure, headline_metrics, metric_title, verdict
from medfeat.report.curves import Curve
from medfeat.report.findings import Findings

Metrics = Mapping[str, Mapping[str, Any]]
_BOUNDS = ("value", "low", "high")
_MOST_SETTINGS = 60


class Row(NamedTuple):
    cells: Sequence[str]
    kind: str = ""
    """Either "best", "chance" or empty."""


@dataclass(frozen=True)
class Table:
    name: str
    title: str = ""
    caption: str = ""
    heads: Sequence[str] = ()
    rows: Sequence[Row] = ()
    text_columns: int = 1
    """The columns after these hold figures."""
    records: list[dict[str, Any]] = field(default_factory=list)
    """The rows of its CSV file."""


def results_table(found: Findings) -> Table:
    names = list(headline_metrics(found.at))
    if found.at != "candidates" and len(found.classes) == 2:
        names += ["sensitivity", "specificity"]
    every, several = [*found.ranked, found.metrics["no_skill"]], len(found.ranked) > 1
    rows = [_row([result["pipeline"]], result["metrics"], names) for result in found.ranked]
    if several:
        rows[0] = Row([f"{rows[0].cells[0]} *", *rows[0].cells[1:]], "best")
    rows.append(_row([NO_SKILL], every[-1]["metrics"], names, "chance"))
    each = "lesion" if found.at == "candidates" else found.at.removesuffix("s")
    caption = f"By {each}, with 95 % intervals by patient. No skill gives every "
    caption += f"{found.at.removesuffix('s')} the same score and the commonest class."
    caption += " * Picked by its result, so optimistic." * several
    records = [{"pipeline": result["pipeline"]} | _flat(result["metrics"]) for result in every]
    heads = ["Pipeline", *map(metric_title, names)]
    return Table("results", "Results", caption, heads, rows, records=records)


def decisions_table(found: Findings) -> Table:
    own, chance = found.best["metrics"], found.metrics["no_skill"]["metrics"]
    names = [f"recall_{name}" for name in found.classes]
    caption = "The share of each class that was got right."
    if found.at == "candidates":
        names = ["sensitivity_at_threshold", "false_positives_at_threshold", "lesions_reached"]
        caption = "By lesion, at the threshold that each fold set without its test patients."
    elif len(found.classes) == 2:
        names = ["sensitivity", "specificity", "ppv", "npv"]
        caption = "The predictive values (PPV, NPV) hold only for this study's mix of classes."
    rows = [Row([metric_title(n), figure(n, own.get(n)), figure(n, chance.get(n))]) for n in names]
    return Table("decisions", "The decisions made", caption, ["Measure", "Model", NO_SKILL], rows)


def lesion_tables(found: Findings) -> Iterator[Table]:
    *names, _ = headline_metrics(found.at)
    rows = [
        _row([curve.name], found.best["metrics"], [name + ending for name in names])
        for ending, curve in found.froc.items()
    ]
    if rows:
        rows.append(_row([NO_SKILL], found.metrics["no_skill"]["metrics"], names, "chance"))
        caption = "Papers differ in which lesions they count, so compare like with like."
        heads = ["Counted", *map(metric_title, names)]
        yield Table("lesions", "By the lesions counted", caption, heads, rows)


def flow_table(found: Findings) -> Table:
    names = dict(zip(found.metrics["classes"], found.classes, strict=True))
    records: list[dict[str, Any]] = [
        {"class": names.get(label, label)}
        | {key: row[key] for key in ("patients", "cases", "used")}
        | {"set_aside": sum(row["set_aside"].values())}
        | {f"set_aside_{why}": count for why, count in row["set_aside"].items()}
        for label, row in found.best["flow"]["classes"].items()
    ]
    keys = ("patients", "cases", "used", "set_aside")
    rows = [Row([r["class"], *(f"{r[key]:,}" for key in keys)]) for r in records]
    heads = ["Class", "Patients", "Cases", found.at.capitalize(), "Set aside"]
    caption = "A patient may count in several classes."
    return Table("flow", "The tested data by class", caption, heads, rows, records=records)


def level_tables(found: Findings) -> Iterator[Table]:
    levels = {found.at.removesuffix("s"): "metrics", "sequence": "by_sequence"}
    levels = {
        n: key for n, key in (levels | {"patient": "by_patient"}).items() if key in found.best
    }
    if len(levels) == 1:
        return
    names, chance = headline_metrics(found.at), found.metrics["no_skill"]
    rows: list[Row] = []
    for level, key in levels.items():
        row = _row([f"By {level}"], found.best[key], names)
        if level == "sequence" and found.frames.empty and row.cells[1:] == rows[0].cells[1:]:
            continue  # Each still is a sequence of its own.
        rows.append(row)
        rows.append(_row([NO_SKILL], chance[key], names, "chance"))
    records = [
        {"pipeline": result["pipeline"], "level": level} | _flat(result[key])
        for result in [*found.ranked, chance]
        for level, key in levels.items()
    ]
    caption = (
        f"A larger unit is judged by the mean score of its {found.at}. One that has several labels "
        f"counts once for each, with the {found.at} of that label alone."
    )
    heads = ["Counted", *map(metric_title, names)]
    yield Table("levels", "Results by unit", caption, heads, rows, records=records)


def subgroup_tables(found: Findings) -> Iterator[Table]:
    names, chance = headline_metrics(found.at), found.metrics["no_skill"]
    for number, (column, parts) in enumerate(found.best["subgroups"].items(), start=1):
        rows = []
        for value, part in parts.items():
            rows.append(_row([value, f"{part['patients']:,}"], part["metrics"], names))
            plain = chance["subgroups"][column][value]["metrics"]
            rows.append(_row([NO_SKILL, ""], plain, names, "chance"))
        records = [
            {"pipeline": result["pipeline"], "column": column, "value": value}
            | {"patients": part["patients"]}
            | _flat(part["metrics"])
            for result in [*found.ranked, chance]
            for value, part in result["subgroups"][column].items()
        ]
        caption = "A subgroup may lack a class, so read each beside its own no-skill row."
        heads = [column, "Patients", *map(metric_title, names)]
        yield Table(f"subgroups-{number}", f"By {column}", caption, heads, rows, records=records)


def difference_tables(found: Findings) -> Iterator[Table]:
    if pairs := found.metrics["comparisons"]:
        rows = [
            Row([p["first"], p["second"], figure(p["metric"], p, signed=True), *verdict(p["p"])])
            for p in pairs
        ]
        count = pairs[0]["allowing_for"]
        caption = f"{metric_title(found.primary)}, first minus second, on the same patients."
        caption += f" The 95 % intervals and p allow for {count:,} comparisons." * (count > 1)
        heads = ["First", "Second", "Difference", "p", "Verdict"]
        yield Table("differences", "Paired differences", caption, heads, rows, 2, pairs)


def tuning_tables(found: Findings) -> Iterator[Table]:
    records = [
        {"pipeline": result["pipeline"], "fold": number, "chosen": fold["chosen"]}
        | {f"inner_{found.primary}": fold["inner_results"][fold["chosen"]]}
        for result in found.ranked
        for number, fold in enumerate(result["folds"])
        if "chosen" in fold
    ]
    if records:
        rows = [
            Row([name, str(fold), chosen, f"{merit * 100:.1f} %"])
            for name, fold, chosen, merit in map(dict.values, records)
        ]
        caption = (
            "Each fold chose from its training patients alone. The inner result was the best of "
            "the alternatives, so it is no estimate of performance."
        )
        heads = ["Pipeline", "Fold", "Chosen", "Inner result"]
        yield Table("tuning", "What tuning chose", caption, heads, rows, 3, records)


def settings_table(found: Findings) -> Table:
    """Of the best pipeline, and then of each other one where it differs."""
    differing = {
        name: [c for c in components if c not in found.components]
        for name, components in found.others.items()
    }
    records = [
        {"step": c.kind, "component": c.name, "settings": c.settings_text}
        | ({"pipeline": name} if differing else {})
        for name, components in ({found.best["pipeline"]: found.components} | differing).items()
        for c in components
    ]
    rows = [Row(list(record.values())) for record in records[:_MOST_SETTINGS]]
    caption = "After the best pipeline come the steps in which the others differ." * bool(differing)
    caption += " settings.csv has them all." * (len(records) > len(rows))
    heads = [key.capitalize() for key in records[0]]
    return Table("settings", "Settings", caption, heads, rows, len(heads), records)


def figure_tables(found: Findings) -> Iterator[Table]:
    """The numbers behind the figures, for CSV alone."""
    records = [
        {"truth": truth}
        | {f"called_{n}": count for n, count in zip(found.classes, row, strict=True)}
        for truth, row in zip(found.classes, found.confusion, strict=True)
    ]
    yield Table("confusion", records=records)
    for name, x, y, curves in (
        ("roc", "false_positive_rate", "sensitivity", found.roc),
        ("froc", "false_positives_a_scan", "sensitivity", list(found.froc.values())),
        ("calibration", "probability", "observed", found.calibration),
        ("decision", "threshold", "net_benefit", [model for model, _ in found.decision]),
    ):
        yield Table(name, records=[point for curve in curves for point in _points(curve, x, y)])


def _points(curve: Curve, x: str, y: str) -> Iterator[dict[str, Any]]:
    band = curve.band or np.full((2, len(curve.x)), np.nan)
    for values in np.column_stack([curve.x, curve.y, *band]).round(6).tolist():
        yield {"curve": curve.name} | dict(zip((x, y, "low", "high"), values, strict=True))


def _row(first: Sequence[str], metrics: Metrics, names: Sequence[str], kind: str = "") -> Row:
    return Row([*first, *(figure(name, metrics.get(name)) for name in names)], kind)


def _flat(metrics: Metrics) -> dict[str, Any]:
    return {
        name if bound == "value" else f"{name}_{bound}": interval[bound]
        for name, interval in metrics.items()
        for bound in _BOUNDS
    }
