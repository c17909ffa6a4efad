"""Line charts as SVG. Series differ in dashes and markers as well as in colour."""

import math
import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from markupsafe import Markup

from medfeat.report.curves import Curve
from medfeat.report.rendering import render


class Style(NamedTuple):
    colour: str
    dashes: str = "none"
    marker: str = ""
    width: float = 2


# The palette of Okabe and Ito (2008), for readers with any kind of colour blindness.
STYLES = (
    Style("#0072b2", "none", "m-4 0a4 4 0 1 0 8 0a4 4 0 1 0-8 0"),
    Style("#d55e00", "7 3", "m-3.5-3.5h7v7h-7z"),
    Style("#009e73", "2 2", "m0-4.5l4.5 8h-9z"),
    Style("#cc79a7", "9 3 2 3", "m0-5l5 5l-5 5l-5-5z"),
)
REFERENCE = Style("#666666", "4 4", width=1.2)


@dataclass(frozen=True)
class Axis:
    title: str
    low: float
    high: float
    ticks: dict[float, str]
    logarithmic: bool = False

    def share(self, values: np.ndarray | float) -> np.ndarray:
        scale = np.log if self.logarithmic else np.asarray
        return (scale(values) - scale(self.low)) / (scale(self.high) - scale(self.low))


class Series(NamedTuple):
    curve: Curve
    style: Style
    legend: str
    points: bool = False
    """Markers with whiskers, in place of a band."""


def percent_axis(title: str) -> Axis:
    return Axis(f"{title} (%)", 0, 1, {n / 100: str(n) for n in range(0, 101, 20)})


def rounded_axis(title: str, high: float) -> Axis:
    """From a little below zero to the first round number above `high`."""
    power = 10 ** math.floor(math.log10(high / 5))
    step = next(power * n for n in (1, 2, 5, 10) if power * n * 5 >= high)
    ticks = [n * step for n in range(-1, math.floor(high / step) + 2)]
    return Axis(title, ticks[0], ticks[-1], {t: f"{t:.6g}".replace("-", "\u2212") for t in ticks})


def shortened(text: str, letters: int) -> str:
    """To the width of about so many Latin letters, as SVG cannot wrap its text."""
    widths = np.cumsum([1 + (unicodedata.east_asian_width(c) in "WF" or c in "MW") for c in text])
    if not text or widths[-1] <= letters:
        return text
    # Long names often differ only at their ends, so the middle goes.
    head = np.count_nonzero(widths < letters * 0.6)
    tail = np.count_nonzero(widths[-1] - widths[:-1] < letters * 0.4)
    return f"{text[:head]}\u2026{text[len(text) - tail :]}"


def line_chart(title: str, x: Axis, y: Axis, series: Sequence[Series], panel: str = "") -> Markup:
    """With a `panel` heading it is small, to stand beside others."""
    width, height = (160, 160) if panel else (328, 290)

    def spots(across: np.ndarray, up: np.ndarray) -> list[str]:
        pairs = zip(x.share(across) * width, (1 - y.share(up)) * height, strict=True)
        return [f"{left:.1f} {top:.1f}" for left, top in pairs]

    drawn = []
    for curve, style, legend, points in series:
        line, band, whiskers = spots(curve.x, curve.y), "", ""
        if curve.band:
            known = ~np.isnan(curve.band[0])
            low, high = (spots(curve.x[known], bound[known]) for bound in curve.band)
            whiskers = "".join(map("M{}L{}".format, low, high)) if points else ""
            band = "" if points else f"M{' '.join(high + low[::-1])}z"
        drawn.append(
            {
                "style": style,
                "legend": shortened(legend, 50),
                "line": f"M{' '.join(line)}",
                "band": band,
                "whiskers": whiskers,
                "markers": "".join(f"M{spot}{style.marker}" for spot in line) if points else "",
            }
        )
    frame = {"x": x, "y": y, "width": width, "height": height, "panel": shortened(panel, 22)}
    return render("chart.svg", title=f"{title}: {panel}" if panel else title, series=drawn, **frame)
