"""Picture sheets of the ranked findings, with their outlines."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image, ImageDraw, ImageFont
from scipy import ndimage

from medfeat.data.volume import Volume
from medfeat.findings.merging import Finding
from medfeat.samplers.resampling import cut_planes
from medfeat.study.outlines import slice_axis

_PANEL, _GAP, _LINE = 220, 12, 19
_COLUMNS, _ROWS = 2, 6
_WIDTH, _HEIGHT = 3 * (_PANEL + 2) + _GAP, _PANEL + 2 * _LINE + _GAP + 2
_TOP = 3 * _LINE + 2 * _GAP
_SMALLEST_VIEW_MM, _BAR_MM = 50, 10
_OUTLINE, _ALARM = (255, 194, 10), (190, 40, 0)
_LEFT, _BACK, _HEAD = np.eye(3)


def write_sheets(
    folder: Path,
    scan: Volume,
    window: tuple[float, float],
    findings: Sequence[Finding],
    rows: Sequence[Mapping[str, Any]],
    heading: tuple[str, str],
) -> None:
    """findings.png, then findings-2.png and so on. `heading` is a warning and a summary."""
    font, large = ImageFont.load_default(14), ImageFont.load_default(18)
    starts = range(0, max(len(rows), 1), _COLUMNS * _ROWS)
    for page, start in enumerate(starts, 1):
        shown = range(len(rows))[start : start + starts.step]
        size = _COLUMNS * _WIDTH + _GAP, _TOP + -(-len(shown) // _COLUMNS) * _HEIGHT
        sheet = Image.new("RGB", size, "white")
        draw = ImageDraw.Draw(sheet)
        draw.text((_GAP, _GAP - 4), heading[0], _ALARM, large)
        draw.text((_GAP, _GAP + _LINE), heading[1], "black", font)
        if shown:
            legend = (
                f"Sheet {page} of {len(starts)}. Yellow: the automatic outline. "
                f"White bar: {_BAR_MM} mm. Window: {window[0]:g} to {window[1]:g} HU."
            )
            draw.text((_GAP, _GAP + 2 * _LINE), legend, "black", font)
        for place, index in enumerate(shown):
            left, top = _GAP + place % _COLUMNS * _WIDTH, _TOP + place // _COLUMNS * _HEIGHT
            for line, text in enumerate(_caption(rows[index])):
                draw.text((left, top + line * _LINE), text, "black", font)
            for column, panel in enumerate(_panels(scan, window, findings[index])):
                sheet.paste(panel, (left + column * (_PANEL + 2), top + 2 * _LINE))
        name = "findings.png" if page == 1 else f"findings-{page}.png"
        sheet.save(folder / name, compress_level=1)


def _caption(row: Mapping[str, Any]) -> tuple[str, str]:
    chance = "" if row["probability"] is None else f"probability {row['probability']:.2f}, "
    size = f"short axis {row['short_axis_mm']:.1f} mm" + " (10 mm or more)" * row["at_least_10_mm"]
    return (
        f"Finding {row['rank']}:  {chance}score {row['score']:.3g}  |  {size}",
        "Slice {slice}  |  LPS {x:.1f}, {y:.1f}, {z:.1f} mm  |  "
        "long axis {long_axis_mm:.1f} mm".format(**row),
    )


def _panels(scan: Volume, window: tuple[float, float], finding: Finding) -> list[Image.Image]:
    """The whole slice, and axial and coronal close-ups, shown as radiologists view them."""
    across, centre = slice_axis(scan), finding.position
    normal = np.linalg.inv(scan.affine[:3, :3])[across]
    normal = normal / np.linalg.norm(normal)
    # The axial views lie in the scan's own slice, also under gantry tilt.
    right = _LEFT - normal * (normal @ _LEFT)
    right /= np.linalg.norm(right)
    down = np.cross(normal, right)
    down *= np.sign(down @ _BACK)
    middle = (np.array(scan.array.shape) - 1) / 2
    middle[across] = scan.lps_to_index(centre)[across]
    whole = np.delete(scan.spacing * scan.array.shape, across).max()
    close = max(_SMALLEST_VIEW_MM, 2.4 * np.abs(finding.voxels - centre).max())

    def cut(middle: np.ndarray, down: np.ndarray, width: float, marks: str) -> Image.Image:
        steps = np.array([down, right]) * width / _PANEL
        origin = middle - steps.sum(axis=0) * (_PANEL - 1) / 2
        grey = cut_planes(scan, np.array([[origin, *steps]]), (_PANEL, _PANEL), window)[0]
        positions = origin + np.moveaxis(np.indices(grey.shape), 0, -1) @ steps
        everywhere = Volume(np.broadcast_to(True, scan.array.shape), scan.affine)
        grey *= 255 * everywhere.nearest(positions)
        panel = Image.fromarray(grey.round().astype(np.uint8)).convert("RGB")
        inside = finding.outline.nearest(positions)
        panel.paste(_OUTLINE, mask=Image.fromarray(ndimage.binary_dilation(inside) & ~inside))
        _annotate(panel, marks, _BAR_MM * _PANEL / width)
        return panel

    overview = cut(scan.index_to_lps(middle), down, whole, "AR")
    spot = np.array([right, down]) @ (centre - scan.index_to_lps(middle)) / whole + 0.5
    half = close / whole / 2
    ImageDraw.Draw(overview).rectangle(
        (np.concatenate([spot - half, spot + half]) * _PANEL).tolist(), outline=_OUTLINE
    )
    return [overview, cut(centre, down, close, "AR"), cut(centre, -_HEAD, close, "HR")]


def _annotate(panel: Image.Image, marks: str, bar: float) -> None:
    """The patient's directions at the top and at the left, and a scale bar."""
    draw, font = ImageDraw.Draw(panel), ImageFont.load_default(12)
    for mark, spot in zip(marks, ((_PANEL / 2, 9), (8, _PANEL / 2)), strict=True):
        draw.text(spot, mark, "white", font, "mm", stroke_width=1, stroke_fill="black")
    draw.rectangle((7, _PANEL - 12, 8 + bar, _PANEL - 8), "white", "black")
