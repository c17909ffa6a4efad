"""Reading a table as people save it: CSV with any common separator, TSV, or a workbook."""

import csv
import difflib
import io
import math
import os
import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from medfeat.errors import InputError
from medfeat.registry.reading import unreadable
from medfeat.spreadsheet_text import restore

MAX_BYTES = 256 * 2**20
HEADER_WITHIN_ROWS = 50
_WORKBOOK_SIGNATURES = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")
_THOUSANDS_OR_DECIMALS = re.compile(r"[-+\u2212]?[1-9]\d{0,2}[.,]\d{3}")
_SPELT_OUT = {"x_mm": "x", "y_mm": "y", "z_mm": "z"}
_DESCRIPTIVE = {
    "frames": r"frames?_range",
    "mask": r"masks?_(path|file|filename)",
    "short_axis_mm": r"short_?axis.*",
}
_INVISIBLE = dict.fromkeys(map(ord, "\ufeff\u200b\u200e\u200f\u202a\u202c\x1a"))

NumberedCells = tuple[int, list[str]]


@dataclass(frozen=True)
class Row:
    where: str
    """The file and the row's number as a spreadsheet shows it, for messages."""
    cells: dict[str, str]
    decimal_marks: frozenset[str] = frozenset()
    """Those that the table's numbers use beyond doubt."""

    def __getitem__(self, column: str) -> str:
        return self.cells.get(column, "")

    def number(self, column: str) -> float:
        text = re.sub(r"\s|mm$", "", self[column]).replace("\u2212", "-")
        # Whichever mark comes last is the decimal one; the other groups thousands.
        grouping, decimal = sorted(".,", key=text.rfind)
        if _THOUSANDS_OR_DECIMALS.fullmatch(text) and self.decimal_marks == {grouping}:
            raise self.fault(
                column, "it without a mark for thousands, and with the table's decimal mark"
            )
        try:
            value = float(text.replace(grouping, "").replace(decimal, "."))
        except ValueError:
            value = math.nan
        if not math.isfinite(value):
            raise self.fault(column, "a number such as -12.5")
        return value

    def flag(self, column: str) -> bool:
        text = self[column].casefold()
        if re.fullmatch(r"1([.,]0*)?|true|yes|y|positive", text):
            return True
        if re.fullmatch(r"0([.,]0*)?|false|no|n|negative", text):
            return False
        raise self.fault(column, "1 or 0")

    def fault(self, column: str, wanted: str) -> InputError:
        found = f"'{self[column]}'" if self[column] else "empty"
        return InputError(f"{self.where}: '{column}' is {found}. Write {wanted}.")


@dataclass(frozen=True)
class Table:
    name: str
    columns: list[str]
    rows: list[Row]


def column_name(text: str) -> str:
    """Headers match whatever their letter case, spacing and brackets."""
    name = re.sub(r"[\s\-_()\[\]]+", "_", text.casefold()).strip("_")
    return _SPELT_OUT.get(name, name)


def missing_column(table: str, column: str, columns: Sequence[str]) -> str:
    alike = difflib.get_close_matches(column, columns, n=1) or [c for c in columns if column in c]
    remedy = f"Rename '{alike[0]}' to '{column}'" if alike else "Add it"
    return f"{table} has no column '{column}' (it has {', '.join(columns)}). {remedy}"


def read_table(source: Any, required: Sequence[str], optional: Sequence[str]) -> Table:
    """Every cell as trimmed text, from a file or a pandas frame.

    Rows above the header and empty rows are passed over.
    """
    if hasattr(source, "to_csv"):
        name, layouts = "The table", [list(_split(source.to_csv(index=False), ","))]
    elif not isinstance(source, str | os.PathLike):
        raise InputError(f"Give a file or a pandas frame with the columns {', '.join(required)}.")
    else:
        name, layouts = str(source), _layouts(Path(source), [*required, *optional])
    found = [
        (rows, start)
        for rows in layouts
        if (start := _header_at(rows, required, optional)) is not None
    ]
    if len(found) > 1:
        raise InputError(f"{name} has several sheets with a '{required[0]}' column. Keep one.")
    if not found:
        raise _no_header(name, layouts, required, optional)
    rows, start = found[0]
    number, header = rows[start]
    columns = [column_name(cell) for cell in header]
    _check_header(f"{name}, row {number}", [c for c in columns if c], optional)
    body = [
        _row(f"{name}, row {number}", columns, cells)
        for number, cells in rows[start + 1 :]
        if cells != header
    ]
    numbers = (row[axis] for row in body for axis in "xyz" if axis in required)
    sure = (text for text in numbers if not _THOUSANDS_OR_DECIMALS.fullmatch(text))
    if marks := frozenset(mark for text in sure for mark in re.findall("[.,]", text)[-1:]):
        body = [replace(row, decimal_marks=marks) for row in body]
    return Table(name, [column for column in columns if column], body)


def _layouts(path: Path, known: Sequence[str]) -> list[list[NumberedCells]]:
    """The non-empty rows of each sheet; a text file is one sheet."""
    try:
        if path.stat().st_size > MAX_BYTES:
            raise InputError(f"{path} is over the limit of {MAX_BYTES >> 20} MB. Split the table.")
        content = path.read_bytes()
    except OSError as error:
        raise unreadable(path, error) from error
    if content.startswith(_WORKBOOK_SIGNATURES):
        return _sheets(path, content)
    try:
        text = content.decode("utf-8-sig")
        top = "\n".join(text[:65536].splitlines()[:HEADER_WITHIN_ROWS])
        separator = max(",;\t|", key=lambda mark: _best_row(_split(top, mark), known)[0])
        return [list(_split(text, separator, strict=True))]
    except UnicodeDecodeError as error:
        raise InputError(f"{path} is not UTF-8 text. Save it as 'CSV UTF-8' or xlsx.") from error
    except csv.Error as error:
        raise InputError(
            f"{path} is not valid CSV ({error}). Look for a quotation mark that is not closed."
        ) from error


def _split(text: str, separator: str, strict: bool = False) -> Iterator[NumberedCells]:
    # A space after a closing quote is harmless, and strict parsing is only after unclosed quotes.
    text = re.sub(rf'" +(?={re.escape(separator)}|\r|$)', '"', text, flags=re.MULTILINE)
    lines = io.StringIO(text, newline="")
    return _numbered(csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=strict))


def _sheets(path: Path, content: bytes) -> list[list[NumberedCells]]:
    from python_calamine import CalamineError, CalamineWorkbook

    sheets = []
    try:
        workbook = CalamineWorkbook.from_filelike(io.BytesIO(content))
        for name in workbook.sheet_names:
            sheet = workbook.get_sheet_by_name(name, load_merged_cells=True)
            grid = sheet.to_python(skip_empty_area=False)
            # A patient written once beside several rows belongs to each of them.
            for (top, left), (bottom, _) in sheet.merged_cell_ranges or ():
                for row in grid[top + 1 : bottom + 1]:
                    row[left : left + 1] = grid[top][left : left + 1]
            sheets.append(list(_numbered([map(_cell_text, row) for row in grid])))
    except CalamineError as error:
        raise InputError(f"{path} is no readable workbook ({error}). Save it again.") from error
    return sheets


def _cell_text(value: Any) -> str:
    return str(int(value) if isinstance(value, float) and value.is_integer() else value)


def _numbered(rows: Iterable[Iterable[str]]) -> Iterator[NumberedCells]:
    for number, row in enumerate(rows, start=1):
        cells = [restore((c if c.isascii() else c.translate(_INVISIBLE)).strip()) for c in row]
        if any(cells):
            yield number, cells


def _best_row(rows: Iterable[NumberedCells], known: Sequence[str]) -> tuple[tuple[int, int], int]:
    """The place of the first row that looks most like a header, after its merit."""
    merits = [
        (len(set(map(column_name, cells)).intersection(known)), sum(map(bool, cells)))
        for _, cells in rows
    ]
    if not merits:
        return (0, 0), 0
    place = max(range(len(merits)), key=lambda n: merits[n] if merits[n][0] else (0, merits[n][1]))
    return merits[place], place


def _header_at(
    rows: list[NumberedCells], required: Sequence[str], optional: Sequence[str]
) -> int | None:
    _, place = _best_row(rows[:HEADER_WITHIN_ROWS], [*required, *optional])
    return place if rows and set(required) <= set(map(column_name, rows[place][1])) else None


def _no_header(
    name: str, layouts: list[list[NumberedCells]], required: Sequence[str], optional: Sequence[str]
) -> InputError:
    rows = [row for rows in layouts for row in rows[:HEADER_WITHIN_ROWS]]
    (recognised, _), place = _best_row(rows, [*required, *optional])
    if not recognised:
        return InputError(f"{name} has no header. Add a first row naming: {', '.join(required)}.")
    number, cells = rows[place]
    columns = [column_name(cell) for cell in cells if cell]
    absent = next(column for column in required if column not in columns)
    return InputError(missing_column(f"{name}, row {number}", absent, columns) + ".")


def _check_header(where: str, columns: list[str], optional: Sequence[str]) -> None:
    for column in columns:
        if columns.count(column) > 1:
            raise InputError(f"{where} has two columns '{column}'. Rename or remove one.")
        # Carrying a misspelt 'mask' or 'frames' along as an extra column would change the result.
        for meant in optional:
            if column not in optional and meant not in columns and _misspells(column, meant):
                raise InputError(
                    f"{where}: the column '{column}' looks like a misspelling. Rename it to "
                    f"'{meant}', or to something less alike if it means something else."
                )


def _misspells(word: str, meant: str) -> bool:
    if meant in _DESCRIPTIVE and re.fullmatch(_DESCRIPTIVE[meant], word):
        return True
    if word[0] != meant[0] or abs(len(word) - len(meant)) > 1:
        return False
    return sorted(word) == sorted(meant) or difflib.SequenceMatcher(a=word, b=meant).ratio() >= 0.8


def _row(where: str, columns: list[str], cells: list[str]) -> Row:
    last_named = max(place for place, column in enumerate(columns) if column)
    if len(cells) > len(columns) and any(cells[last_named + 1 :]):
        raise InputError(
            f"{where} has more cells than the header. Put quotation marks around a value that "
            "holds the separator, or name the extra column."
        )
    return Row(where, {name: cell for name, cell in zip(columns, cells, strict=False) if name})
