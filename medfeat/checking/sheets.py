"""Contact sheets: the overlays of a study's cases, each under its name."""

import io
import textwrap
from collections.abc import Sequence
from pathlib import Path

from PIL import Image, ImageDraw, ImageFont

from medfeat.checking.inspection import Inspection
from medfeat.checking.overlays import LEGEND, PANEL
from medfeat.study.cases import Case

_COLUMNS, _ROWS = 3, 6
_GAP, _LINE = 10, 18
_WIDTH, _HEIGHT = 2 * PANEL + _GAP, PANEL + _LINE + _GAP
_CAPTION_LETTERS = 68
_ALARM = (190, 40, 0)


def write_sheets(folder: Path, cases: Sequence[tuple[Case, Inspection]]) -> list[str]:
    """The names of the files. Cases with problems come first."""
    folder.mkdir()
    ordered = sorted(cases, key=lambda pair: not pair[1].problems)
    starts = range(0, len(ordered), _COLUMNS * _ROWS)
    names = [f"sheet-{number:0{len(str(len(starts)))}}.png" for number in range(1, len(starts) + 1)]
    for name, start in zip(names, starts, strict=True):
        _sheet(ordered[start : start + starts.step]).save(folder / name, compress_level=1)
    return names


def _sheet(cases: Sequence[tuple[Case, Inspection]]) -> Image.Image:
    font = ImageFont.load_default(13)
    rows = -(-len(cases) // _COLUMNS)
    sheet = Image.new("RGB", (_COLUMNS * _WIDTH + _GAP, rows * _HEIGHT + _LINE + _GAP), "white")
    draw = ImageDraw.Draw(sheet)
    draw.text((_GAP, 4), LEGEND, "black", font)
    for place, (case, found) in enumerate(cases):
        left, top = _GAP + place % _COLUMNS * _WIDTH, _LINE + _GAP + place // _COLUMNS * _HEIGHT
        parts = [case.name, case.patient, case.label, "PROBLEM" * bool(found.problems)]
        caption = " ".join("  |  ".join(filter(None, parts)).splitlines())[-_CAPTION_LETTERS:]
        draw.text((left, top), caption, _ALARM if found.problems else "black", font)
        if found.picture:
            sheet.paste(Image.open(io.BytesIO(found.picture)), (left, top + _LINE))
        else:
            lines = textwrap.wrap(" ".join(found.problems), _CAPTION_LETTERS, max_lines=12)
            draw.multiline_text((left, top + 2 * _LINE), "\n".join(lines), _ALARM, font)
    return sheet
