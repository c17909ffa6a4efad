"""The cells of a file as people save it: CSV with any common separator, TSV, or a workbook."""

import csv
import io
import json
import os
import re
import subprocess
import sys
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any

from medfeat.errors import InputError
from medfeat.registry.reading import unreadable
from medfeat.spreadsheet_text import restore

MAX_BYTES = 256 * 2**20
MAX_ROWS = 2_000_000
MAX_COLUMNS = 16_384
MAX_CELLS = 30_000_000
HEADER_WITHIN_ROWS = 50
_WORKBOOK_SECONDS = 300
_WORKBOOK_SIGNATURES = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")
_INVISIBLE = dict.fromkeys(map(ord, "\ufeff\u200b\u200e\u200f\u202a\u202c\x1a"))

Sheet = list[tuple[int, list[str]]]
"""The rows that are not empty: the number that a spreadsheet shows, and the trimmed cells."""


def read_sheets(path: Path, merit: Callable[[Sheet], Any]) -> list[Sheet]:
    """A text file is one sheet. Its separator is the one that gives its top the highest `merit`."""
    try:
        if path.stat().st_size > MAX_BYTES:
            raise _too_large(path, f"{MAX_BYTES >> 20} MB")
        content = path.read_bytes()
    except OSError as error:
        raise unreadable(path, error) from error
    if content.startswith(_WORKBOOK_SIGNATURES):
        return _workbook(path, content)
    try:
        text = content.decode("utf-8-sig")
    except UnicodeDecodeError as error:
        raise InputError(f"{path} is not UTF-8 text. Save it as 'CSV UTF-8' or xlsx.") from error
    top = "\n".join(text[:65536].splitlines()[:HEADER_WITHIN_ROWS])
    separator = max(",;\t|", key=lambda mark: merit(text_sheet(path, top, mark, strict=False)))
    return [text_sheet(path, text, separator)]


def text_sheet(name: object, text: str, separator: str, strict: bool = True) -> Sheet:
    if text.count("\n") + text.count("\r") - text.count("\r\n") > MAX_ROWS:
        raise _too_large(name, f"{MAX_ROWS:,} rows")
    if text.count(separator) > MAX_CELLS:
        raise _too_large(name, f"{MAX_CELLS:,} cells")
    # A space after a closing quote is harmless, and strict parsing is only after unclosed quotes.
    text = re.sub(rf'" +(?={re.escape(separator)}|\r|$)', '"', text, flags=re.MULTILINE)
    lines = io.StringIO(text, newline="")
    rows = csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=strict)
    try:
        return _trimmed(name, enumerate(rows, start=1))
    except csv.Error as error:
        raise InputError(
            f"{name} is not valid CSV ({error}). Look for a quotation mark that is not closed."
        ) from error


def _workbook(path: Path, content: bytes) -> list[Sheet]:
    program = Path(__file__).with_name("workbook_process.py")
    try:
        done = subprocess.run(
            [sys.executable, "-P", program, str(MAX_CELLS)],
            input=content,
            capture_output=True,
            env=os.environ | {"PYTHONPATH": os.pathsep.join(map(str, sys.path))},
            timeout=_WORKBOOK_SECONDS,
            check=True,
        )
        answer = json.loads(done.stdout)
    except subprocess.SubprocessError:
        answer = "it is damaged, or needs too much memory or time, as for a cell far from the rest"
    if isinstance(answer, str):
        raise InputError(
            f"{path} is no readable workbook: {answer}. Copy the table's cells to a new workbook."
        )
    return [_trimmed(path, rows) for rows in answer]


def _trimmed(name: object, rows: Iterable[tuple[int, list[str]]]) -> Sheet:
    sheet = []
    for number, row in rows:
        if len(row) > MAX_COLUMNS:
            raise _too_large(name, f"{MAX_COLUMNS:,} columns")
        cells = [restore((c if c.isascii() else c.translate(_INVISIBLE)).strip()) for c in row]
        if any(cells):
            sheet.append((number, cells))
    return sheet


def _too_large(name: object, limit: str) -> InputError:
    return InputError(f"{name} is over the limit of {limit}. Split the table.")
