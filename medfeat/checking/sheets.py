"""Contact sheets: the overlays of a study's cases, each under its name."""

import io
import itertools
import textwrap
from collections.abc import Callable, Sequence
from pathlib import Path

from PIL import Image, ImageDraw, ImageFont

from medfeat.checking.inspection import Inspection
from medfeat.checking.overlays import LEGEND, PANEL, THUMBNAIL
from medfeat.study.cases import Case

Seen = tuple[Case, Inspection]

_GAP, _LINE = 10, 18
_LARGE, _SMALL = (3, 6), (15, 14)
"""Columns and rows of a sheet."""
MOST_IN_FULL = 10 * _LARGE[0] * _LARGE[1]
"""A study with more cases shows its stills as thumbnails, and only some of them in full."""
_EXAMPLES = 3 * _LARGE[0] * _LARGE[1]
_CAPTION_LETTERS, _THUMBNAIL_LETTERS = 68, 15
_ALARM = (190, 40, 0)
_SMALL_LEGEND = "Every still, by label, under its manifest row. Yellow: the field, unless whole."


def examples(cases: Sequence[Seen]) -> list[int]:
    """The places of the stills to show in full: every look and label in turn, the rarest first."""
    alike: dict[object, list[int]] = {}
    for place, (case, found) in enumerate(cases):
        if found.thumbnail:
            alike.setdefault((found.look, case.label), []).append(place)
    groups = sorted(alike.values(), key=len)[:_EXAMPLES]
    spread = (group[:: max(1, len(group) * len(groups) // _EXAMPLES)] for group in groups)
    turns = itertools.chain.from_iterable(itertools.zip_longest(*spread))
    return [place for place in turns if place is not None][:_EXAMPLES]


def write_sheets(folder: Path, cases: Sequence[Seen]) -> list[str]:
    """The names of the files. Cases with problems come first."""
    folder.mkdir()
    unread = [pair for pair in cases if not (pair[1].picture or pair[1].thumbnail)]
    drawn = sorted((pair for pair in cases if pair[1].picture), key=lambda p: not p[1].problems)
    small = sorted((pair for pair in cases if pair[1].thumbnail), key=lambda p: p[0].label)
    large = unread[:MOST_IN_FULL] + drawn
    suffix = "png" if len(large) <= MOST_IN_FULL else "jpg"  # a quarter of the size
    return [
        *_write(folder, f"sheet-{{}}.{suffix}", large, _LARGE, _large_sheet),
        *_write(folder, "stills-{}.jpg", small, _SMALL, _small_sheet),
    ]


def _write(
    folder: Path,
    pattern: str,
    cases: Sequence[Seen],
    grid: tuple[int, int],
    sheet: Callable[[Sequence[Seen]], Image.Image],
) -> list[str]:
    starts = range(0, len(cases), grid[0] * grid[1])
    names = [pattern.format(f"{n:0{len(str(len(starts)))}}") for n in range(1, len(starts) + 1)]
    for name, start in zip(names, starts, strict=True):
        picture = sheet(cases[start : start + starts.step])
        picture.save(folder / name, compress_level=1, quality=85, subsampling=0)
    return names


def _large_sheet(cases: Sequence[Seen]) -> Image.Image:
    font = ImageFont.load_default(13)
    sheet, corners = _blank(len(cases), _LARGE[0], 2 * PANEL + _GAP, PANEL + _LINE + _GAP, LEGEND)
    draw = ImageDraw.Draw(sheet)
    for (left, top), (case, found) in zip(corners, cases, strict=True):
        parts = [case.name, case.patient, case.label, "PROBLEM" * bool(found.problems)]
        caption = _one_line("  |  ".join(filter(None, parts)))[-_CAPTION_LETTERS:]
        draw.text((left, top), caption, _ALARM if found.problems else "black", font)
        if found.picture:
            sheet.paste(Image.open(io.BytesIO(found.picture)), (left, top + _LINE))
        else:
            lines = textwrap.wrap(" ".join(found.problems), _CAPTION_LETTERS, max_lines=12)
            draw.multiline_text((left, top + 2 * _LINE), "\n".join(lines), _ALARM, font)
    return sheet


def _small_sheet(cases: Sequence[Seen]) -> Image.Image:
    font = ImageFont.load_default(11)
    sheet, corners = _blank(len(cases), _SMALL[0], THUMBNAIL + 2, THUMBNAIL + _LINE, _SMALL_LEGEND)
    draw = ImageDraw.Draw(sheet)
    for (left, top), (case, found) in zip(corners, cases, strict=True):
        caption = _one_line(f"{case.where.rpartition(' ')[2]}  {case.label}")
        draw.text((left, top + 4), caption[:_THUMBNAIL_LETTERS], "black", font)
        sheet.paste(Image.open(io.BytesIO(found.thumbnail)), (left, top + _LINE))
    return sheet


def _blank(
    count: int, columns: int, width: int, height: int, legend: str
) -> tuple[Image.Image, list[tuple[int, int]]]:
    """A sheet with its legend, and the top left corner of each cell."""
    top = _LINE + _GAP
    size = columns * width + _GAP, top + -(-count // columns) * height
    sheet = Image.new("RGB", size, "white")
    ImageDraw.Draw(sheet).text((_GAP, 4), legend, "black", ImageFont.load_default(13))
    return sheet, [(_GAP + n % columns * width, top + n // columns * height) for n in range(count)]


def _one_line(text: str) -> str:
    return " ".join(text.splitlines())
