"""The figures that are no curves: flow, ranking, confusion matrix and timelines."""

import textwrap
from typing import Any

import numpy as np

from medfeat.evaluation.wording import metric_title
from medfeat.pipeline.flow import counted, of_patients
from medfeat.report.charts import shortened
from medfeat.report.curve_figures import Figure
from medfeat.report.findings import Findings
from medfeat.report.rendering import render
from medfeat.report.timelines import Timeline, evenly

MOST_RANKED = 40
MOST_CONFUSED = 12
TIMELINES_A_SHEET = 24
_BAR_SPAN, _BAR_REACH = 200, 24


def flow_figure(found: Findings) -> Figure:
    flow, protocol, at = found.best["flow"], found.metrics["protocol"], found.at
    aside = sum(flow["set_aside"].values())
    boxes: list[tuple[bool, str, list[str]]] = []
    if protocol["split"] in ("external", "holdout"):
        trained = cases_of(found, protocol["training_cases"], protocol["training_patients"])
        boxes.append((False, "Trained on", [trained]))
    contents = [counted(flow["used"] + aside, at)]
    contents += [counted(found.lesions, "lesions")] if at == "candidates" else []
    whole = cases_of(found, flow["cases"], flow["patients"])
    boxes.append((False, f"Tested on {whole}" if boxes else whole, contents))
    reasons = [f"{why}: {count:,}" for why, count in sorted(flow["set_aside"].items())]
    if empty := flow["cases_without_units"]:
        reasons.append(f"{cases_of(found, empty, 0)} gave no {at}")
    if reasons:
        boxes.append((True, f"Set aside: {counted(aside, at)}" if aside else "Left out", reasons))
    names = dict(zip(found.metrics["classes"], found.classes, strict=True))
    used = [
        f"{shortened(names.get(n, n), 34)}: {row['used']:,}" for n, row in flow["classes"].items()
    ]
    used = used if len(used) <= MOST_CONFUSED else [f"in {len(used)} classes"]
    if at == "candidates" and (reached := found.best["metrics"]["lesions_reached"]["value"]) < 1:
        missed = counted(round((1 - reached) * found.lesions), "lesions")
        boxes.append((True, f"{missed} without a candidate", ["counted as missed"]))
    boxes.append((False, f"Scored: {counted(flow['used'], at)}", used))
    drawn, top = [], 1
    for side, head, lines in boxes:
        lines = [part for line in lines for part in textwrap.wrap(line, 44)]
        height = 34 + 18 * len(lines)
        drawn.append({"side": side, "head": head, "lines": lines, "top": top, "height": height})
        top += height + 24
    caption = "Thinning keeps every n-th frame." * ("thinned" in flow["set_aside"])
    svg = render("flow.svg", boxes=drawn, height=top - 22)
    return Figure("flow", "Flow of cases", caption, [svg])


def cases_of(found: Findings, cases: int, patients: int) -> str:
    """'12 scans of 10 patients'."""
    return counted(cases, "cases" if found.at == "frames" else "scans") + of_patients(patients)


def ranking_figures(found: Findings) -> list[Figure]:
    if len(found.ranked) == 1:
        return []
    rows = [
        (shortened(result["pipeline"], 30), result["metrics"][found.primary])
        for result in found.ranked[:MOST_RANKED]
    ]
    chance = found.metrics["no_skill"]["metrics"][found.primary]["value"]
    metric = metric_title(found.primary)
    caption = "Lines are 95 % intervals by patient; the dashed line is no skill."
    if len(found.ranked) > MOST_RANKED:
        caption += f" The best {MOST_RANKED} are shown."
    svg = render("ranking.svg", rows=rows, chance=chance, metric=metric)
    return [Figure("ranking", f"{metric} by pipeline", caption, [svg])]


def confusion_figure(found: Findings) -> Figure:
    counts = np.array(found.confusion)
    totals = counts.sum(axis=1)
    shown = sorted(np.argsort(-totals, kind="stable")[:MOST_CONFUSED])
    shares = (counts / np.maximum(totals, 1)[:, None])[np.ix_(shown, shown)]
    names = [shortened(found.classes[n], 16) for n in shown]
    caption = f"Numbers of {found.at}, shaded by their share of each true class."
    if len(shown) < len(counts):
        caption += f" Only the {len(shown)} commonest classes are shown."
    if found.at == "candidates":
        caption += " Several candidates may hit one lesion."
    cells = counts[np.ix_(shown, shown)].tolist()
    svg = render("confusion.svg", names=names, counts=cells, shares=shares.tolist())
    return Figure("confusion", "Confusion matrix", caption, [svg])


def timeline_panels(found: Findings) -> tuple[list[dict[str, Any]], list[dict[str, Any]]]:
    """A sheet of videos spread evenly from the worst to the best, and all the others."""
    panels = [_panel(line) for line in found.timelines]
    first = evenly(len(panels), TIMELINES_A_SHEET)
    return [panels[n] for n in first], [panel for n, panel in enumerate(panels) if n not in first]


def _panel(line: Timeline) -> dict[str, Any]:
    pitch = _BAR_SPAN / line.slots

    def bars(sign: int) -> str:
        tips = ((slot, high if sign > 0 else -low) for slot, low, high in line.bars)
        return "".join(
            f"M{(slot + 0.5) * pitch:.1f} 0v{-sign * max(1, round(tip * _BAR_REACH))}"
            for slot, tip in tips
            if tip > 0
        )

    return {
        "pseudonym": line.pseudonym,
        "label": shortened(line.label, 18),
        "summary": f"{line.right * 100:.0f} % right",
        "ends": line.ends,
        "right": bars(1),
        "wrong": bars(-1),
        "width": round(max(pitch - 1, pitch * 0.8), 1),
    }
