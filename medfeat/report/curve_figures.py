"""The ROC, FROC, calibration and decision curves as figures."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np
from markupsafe import Markup

from medfeat.evaluation.wording import figure
from medfeat.report.charts import (
    REFERENCE,
    STYLES,
    Axis,
    Series,
    Style,
    line_chart,
    percent_axis,
    rounded_axis,
)
from medfeat.report.curves import FROC_RATES, MOST_CLASSES, Curve
from medfeat.report.findings import Findings
from medfeat.report.rendering import render

_ENDS = np.array([0.0, 1.0])
_DIAGONAL = Curve("", _ENDS, _ENDS)
_SENSITIVITY, _FALSE_RATE = percent_axis("Sensitivity"), percent_axis("100 \u2212 specificity")
_FROC_TICKS = {1 / 8: "1/8", 1 / 4: "1/4", 1 / 2: "1/2"} | {n: str(n) for n in (1, 2, 4, 8, 16)}
_FALSE_A_SCAN = Axis("False positives a scan", FROC_RATES[0], FROC_RATES[-1], _FROC_TICKS, True)


@dataclass(frozen=True)
class Figure:
    name: str
    title: str
    caption: str
    panels: Sequence[Markup]
    """One drawing, or one for each class."""

    @property
    def svg(self) -> Markup:
        if len(self.panels) == 1:
            return self.panels[0]
        return render("panels.svg", title=self.title, panels=self.panels)


def main_figures(found: Findings) -> list[Figure]:
    return list(_froc(found) if found.froc else _roc(found))


def rival_figures(found: Findings) -> Iterator[Figure]:
    if found.rivals:
        kind, axis = ("FROC", _FALSE_A_SCAN) if found.froc else ("ROC", _FALSE_RATE)
        lines = found.rivals if found.froc else map(_from_origin, found.rivals)
        series = [Series(c, style, c.name) for c, style in zip(lines, STYLES, strict=False)]
        series.append(Series(found.froc_no_skill or _DIAGONAL, REFERENCE, "no skill"))
        title = f"{kind} curves of the {len(found.rivals)} best pipelines"
        caption = "The paired differences say whether the gaps could be chance."
        yield Figure("pipelines", title, caption, [line_chart(title, axis, _SENSITIVITY, series)])


def probability_figures(found: Findings) -> list[Figure]:
    return [_calibration(found), _decision(found)] if found.calibration else []


def _calibration(found: Findings) -> Figure:
    title, panels = "Calibration", []
    axes = percent_axis("Predicted probability"), percent_axis("Observed share")
    for curve in found.calibration:
        series = [
            Series(curve, STYLES[0]._replace(width=1.2), "the model", points=True),
            Series(_DIAGONAL, REFERENCE, "perfect calibration"),
        ]
        panels.append(line_chart(title, *axes, series, _heading(found, curve)))
    caption = (
        f"{_which_classes(found)} On the dashed diagonal, a probability can be taken at its word. "
        f"The {found.at} are grouped by probability; whiskers are 95 % intervals by patient, and a "
        "point without them rests on too few patients. "
        f"Brier score {figure('brier', found.best['metrics'].get('brier'))}."
    )
    return Figure("calibration", title, caption, panels)


def _decision(found: Findings) -> Figure:
    title, panels, across = "Decision curve", [], percent_axis("Threshold probability")
    for model, everyone in found.decision:
        series = [
            Series(model, STYLES[0], "the model"),
            Series(everyone, STYLES[1]._replace(dashes="2 2", width=1.5), "acting on all"),
            Series(Curve("", _ENDS, 0 * _ENDS), REFERENCE, "acting on none"),
        ]
        top = max((model.band or [model.y])[-1].max(), everyone.y.max(), 1e-3)
        up = rounded_axis("Net benefit", min(top, 0.999))
        panels.append(line_chart(title, across, up, series, _heading(found, model)))
    caption = (
        f"{_which_classes(found)} At the probability from which one would act, the model is of use "
        "if it lies above acting on all (dotted) and on none (dashed), after Vickers and Elkin "
        f"(2006). This holds for the study's mix of {found.at}, which may not be a clinic's. "
        f"{_bands([model for model, _ in found.decision])}"
    )
    return Figure("decision", title, caption, panels)


def _roc(found: Findings) -> Iterator[Figure]:
    metrics, panels, two = found.best["metrics"], [], len(found.classes) == 2
    area = f"AUC {figure('auc', metrics.get('auc'))}"
    for curve in found.roc:
        series = [Series(_from_origin(curve), STYLES[0], area)]
        if two:
            false, true = 1 - metrics["specificity"]["value"], metrics["sensitivity"]["value"]
            point = Curve("", np.array([false]), np.array([true]))
            dot = Style("#222222", marker=STYLES[3].marker, width=0)
            series.append(Series(point, dot, "the decisions made", points=True))
        series.append(Series(_DIAGONAL, REFERENCE, "no skill"))
        heading = _heading(found, curve)
        panels.append(line_chart("ROC curve", _FALSE_RATE, _SENSITIVITY, series, heading))
    remark = f"Mean {area}; the dashed line is no skill."
    if two:
        remark = "Each fold has its own threshold, so the decisions may lie off the curve."
    if panels:
        caption = f"{_which_classes(found)} {remark} {_bands(found.roc)}"
        yield Figure("roc", "ROC curve", caption, panels)


def _froc(found: Findings) -> Iterator[Figure]:
    assert found.froc_no_skill is not None
    every = found.froc[""]
    all_reached = found.best["metrics"]["lesions_reached"]["value"] == 1
    both = [every] if all_reached else [every, *filter(None, [found.froc.get("_of_reached")])]
    series = [Series(curve, style, curve.name) for curve, style in zip(both, STYLES, strict=False)]
    series.append(Series(found.froc_no_skill, REFERENCE, "no skill (all lesions)"))
    remark = (
        "Every lesion has a candidate."
        if all_reached
        else "A lesion without a candidate can never be found, so the curve of all lesions is the "
        "one that a patient would meet."
    )
    caption = f"Lesions found against false alarms. {remark} {_bands(both)}"
    svg = line_chart("FROC curve", _FALSE_A_SCAN, _SENSITIVITY, series)
    yield Figure("froc", "FROC curve", caption, [svg])
    if sized := [curve for ending, curve in found.froc.items() if ending.endswith("mm")]:
        series = [Series(replace(every, band=None), STYLES[0], every.name)]
        series += [Series(c, style, c.name) for c, style in zip(sized, STYLES[2:], strict=False)]
        caption = f"By the lesions' short axis; hits on smaller ones are ignored. {_bands(sized)}"
        svg = line_chart("FROC by size", _FALSE_A_SCAN, _SENSITIVITY, series)
        yield Figure("froc-by-size", "FROC by size", caption, [svg])


def _heading(found: Findings, curve: Curve) -> str:
    return curve.name if len(found.classes) > 2 else ""


def _which_classes(found: Findings) -> str:
    if len(found.classes) == 2:
        return f"For the class '{found.classes[1]}'."
    if len(found.classes) > MOST_CLASSES:
        return f"Each of the {MOST_CLASSES} commonest classes against the rest."
    return "Each class against the rest."


def _from_origin(curve: Curve) -> Curve:
    x, y, *band = (np.append(0, values) for values in (curve.x, curve.y, *(curve.band or ())))
    return Curve(curve.name, x, y, (band[0], band[1]) if band else None)


def _bands(curves: Sequence[Curve]) -> str:
    banded = [curve.band is not None for curve in curves]
    shown = "Bands are 95 % intervals by patient, at each point."
    withheld = "A curve without a band rests on too few patients for one."
    return " ".join([shown] * any(banded) + [withheld] * (not all(banded)))
