"""The ROC, FROC, calibration and decision curves as figures."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import TypeVar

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

Item = TypeVar("Item")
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
    svg: Markup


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
        yield Figure("pipelines", title, caption, line_chart(title, axis, _SENSITIVITY, series))


def probability_figures(found: Findings) -> Iterator[Figure]:
    for name, group in _groups("calibration", found.calibration):
        series = [
            Series(curve, style._replace(width=1.2), curve.name, True) for curve, style in group
        ]
        series.append(Series(_DIAGONAL, REFERENCE, "perfect calibration"))
        axes = percent_axis("Predicted probability"), percent_axis("Observed share")
        brier = figure("brier", found.best["metrics"].get("brier"))
        caption = (
            f"On the diagonal, a probability can be taken at its word. The {found.at} are grouped "
            "by probability; whiskers are 95 % intervals by patient, and a point without them "
            f"rests on too few patients. Brier score {brier}."
        )
        yield Figure(name, "Calibration", caption, line_chart("Calibration", *axes, series))
    for name, pairs in _groups("decision", found.decision):
        series = [Series(model, style, model.name) for (model, _), style in pairs]
        series += [
            Series(everyone, Style(style.colour, width=0.7), "") for (_, everyone), style in pairs
        ]
        nothing = Curve("", _ENDS[:0], _ENDS[:0])
        thin = series[-1].style if len(pairs) == 1 else Style("#444444", width=0.7)
        series.append(Series(nothing, thin, "acting on all"))
        series.append(Series(Curve("", _ENDS, 0 * _ENDS), REFERENCE, "acting on none"))
        top = max(max(model.y.max(), everyone.y.max(), 1e-3) for (model, everyone), _ in pairs)
        axes = percent_axis("Probability at which one would act"), rounded_axis("Net benefit", top)
        caption = (
            "The model is of use where its curve lies above both acting on all and acting on none "
            f"(Vickers and Elkin, 2006). It holds for this study's mix of {found.at}, which may "
            f"not be a clinic's. {_bands([model for (model, _), _ in pairs])}"
        )
        yield Figure(name, "Decision curve", caption, line_chart("Decision curve", *axes, series))


def _roc(found: Findings) -> Iterator[Figure]:
    metrics, two = found.best["metrics"], len(found.classes) == 2
    area = f"AUC {figure('auc', metrics.get('auc'))}"
    for name, group in _groups("roc", found.roc):
        series = [Series(_from_origin(c), style, area if two else c.name) for c, style in group]
        caption = f"Each class against the rest; the mean {area}."
        if two:
            point = [1 - metrics["specificity"]["value"]], [metrics["sensitivity"]["value"]]
            dot = Style("#222222", marker=STYLES[3].marker, width=0)
            series.append(Series(Curve("", *map(np.array, point)), dot, "as decided", True))
            caption = (
                f"For finding '{found.classes[1]}'. Each fold has its own threshold, so the "
                "decisions may lie off the curve."
            )
        if len(found.classes) > MOST_CLASSES:
            caption += f" Only the {MOST_CLASSES} commonest classes have curves."
        series.append(Series(_DIAGONAL, REFERENCE, "no skill"))
        svg = line_chart("ROC curve", _FALSE_RATE, _SENSITIVITY, series)
        yield Figure(name, "ROC curve", f"{caption} {_bands([c for c, _ in group])}", svg)


def _froc(found: Findings) -> Iterator[Figure]:
    assert found.froc_no_skill is not None
    every = found.froc[""]
    both = [every, *filter(None, [found.froc.get("_of_reached")])]
    series = [Series(curve, style, curve.name) for curve, style in zip(both, STYLES, strict=False)]
    series.append(Series(found.froc_no_skill, REFERENCE, "no skill (all lesions)"))
    caption = (
        "Lesions found against false alarms. A lesion that no candidate reaches can never be "
        f"found, so the curve of all lesions is the one that a patient would meet. {_bands(both)}"
    )
    svg = line_chart("FROC curve", _FALSE_A_SCAN, _SENSITIVITY, series)
    yield Figure("froc", "FROC curve", caption, svg)
    if sized := [curve for ending, curve in found.froc.items() if ending.endswith("mm")]:
        series = [Series(replace(every, band=None), STYLES[0], every.name)]
        series += [Series(c, style, c.name) for c, style in zip(sized, STYLES[2:], strict=False)]
        caption = f"By the lesions' short axis; hits on smaller ones are ignored. {_bands(sized)}"
        svg = line_chart("FROC by size", _FALSE_A_SCAN, _SENSITIVITY, series)
        yield Figure("froc-by-size", "FROC by size", caption, svg)


def _groups(stem: str, items: Sequence[Item]) -> Iterator[tuple[str, list[tuple[Item, Style]]]]:
    """As many to a figure as can be told apart."""
    for number, start in enumerate(range(0, len(items), len(STYLES)), start=1):
        name = stem if number == 1 else f"{stem}-{number}"
        yield name, list(zip(items[start:], STYLES, strict=False))


def _from_origin(curve: Curve) -> Curve:
    x, y, *band = (np.append(0, values) for values in (curve.x, curve.y, *(curve.band or ())))
    return Curve(curve.name, x, y, (band[0], band[1]) if band else None)


def _bands(curves: Sequence[Curve]) -> str:
    banded = [curve.band is not None for curve in curves]
    shown = "Bands are 95 % intervals by patient, at each point."
    withheld = "A curve without a band rests on too few patients for one."
    return " ".join([shown] * any(banded) + [withheld] * (not all(banded)))
