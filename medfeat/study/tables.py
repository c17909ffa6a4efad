"""A table's header, found among the cells of its file, and the rows below it."""

import difflib
import math
import os
import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from medfeat.errors import InputError
from medfeat.study.sheets import HEADER_WITHIN_ROWS, Sheet, read_sheets, text_sheet

_THOUSANDS_OR_DECIMALS = re.compile(r"[-+\u2212]?[1-9]\d{0,2}[.,]\d{3}")
_YES = re.compile(r"1([.,]0*)?|true|yes|y|positive")
_NO = re.compile(r"0([.,]0*)?|false|no|n|negative")
_SPELT_OUT = {"x_mm": "x", "y_mm": "y", "z_mm": "z"}
_DESCRIPTIVE = {
    "frames": r"frames?_range",
    "mask": r"masks?_(path|file|filename)",
    "short_axis_mm": r"short_?axis.*",
}


@dataclass(slots=True)
class Row:
    where: str
    """The file and the row's number as a spreadsheet shows it, for messages."""
    cells: dict[str, str]
    decimal_marks: frozenset[str] = frozenset()
    """Those that the table's numbers use beyond doubt."""

    def __getitem__(self, column: str) -> str:
        return self.cells.get(column, "")

    def number(self, column: str) -> float:
        text = "".join(self[column].split()).removesuffix("mm").replace("\u2212", "-")
        # Whichever mark comes last is the decimal one; the other groups thousands.
        grouping, decimal = (".", ",") if text.rfind(",") > text.rfind(".") else (",", ".")
        if self.decimal_marks == {grouping} and _THOUSANDS_OR_DECIMALS.fullmatch(text):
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
        if _YES.fullmatch(text):
            return True
        if _NO.fullmatch(text):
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
        name = "The table"
        sheets = [text_sheet(name, source.to_csv(index=False), ",")]
    elif not isinstance(source, str | os.PathLike):
        raise InputError(f"Give a file or a pandas frame with the columns {', '.join(required)}.")
    else:
        name = str(source)
        sheets = read_sheets(Path(source), lambda top: _best_row(top, [*required, *optional])[0])
    found = [
        (rows, start)
        for rows in sheets
        if (start := _header_at(rows, required, optional)) is not None
    ]
    if len(found) > 1:
        raise InputError(f"{name} has several sheets with a '{required[0]}' column. Keep one.")
    if not found:
        raise _no_header(name, sheets, required, optional)
    rows, start = found[0]
    number, header = rows[start]
    columns = [column_name(cell) for cell in header]
    _check_header(f"{name}, row {number}", [c for c in columns if c], optional)
    body = _rows(name, columns, [row for row in rows[start + 1 :] if row[1] != header])
    marks = _decimal_marks([row[axis] for axis in "xyz" if axis in required for row in body])
    for row in body:
        row.decimal_marks = marks
    return Table(name, [column for column in columns if column], body)


def _best_row(rows: Sheet, known: Sequence[str]) -> tuple[tuple[int, int], int]:
    """The place of the first row that looks most like a header, after its merit."""
    merits = [
        (len(set(map(column_name, cells)).intersection(known)), sum(map(bool, cells)))
        for _, cells in rows
    ]
    if not merits:
        return (0, 0), 0
    place = max(range(len(merits)), key=lambda n: merits[n] if merits[n][0] else (0, merits[n][1]))
    return merits[place], place


def _header_at(rows: Sheet, required: Sequence[str], optional: Sequence[str]) -> int | None:
    _, place = _best_row(rows[:HEADER_WITHIN_ROWS], [*required, *optional])
    return place if rows and set(required) <= set(map(column_name, rows[place][1])) else None


def _no_header(
    name: str, sheets: list[Sheet], required: Sequence[str], optional: Sequence[str]
) -> InputError:
    rows = [row for rows in sheets for row in rows[:HEADER_WITHIN_ROWS]]
    (recognised, _), place = _best_row(rows, [*required, *optional])
    if not recognised:
        return InputError(f"{name} has no header. Add a first row naming: {', '.join(required)}.")
    number, cells = rows[place]
    columns = [column_name(cell) for cell in cells if cell]
    absent = next(column for column in required if column not in columns)
    return InputError(missing_column(f"{name}, row {number}", absent, columns) + ".")


def _check_header(where: str, columns: list[str], optional: Sequence[str]) -> None:
    for column, count in Counter(columns).items():
        if count > 1:
            raise InputError(f"{where} has two columns '{column}'. Rename or remove one.")
        # Carrying a misspelt 'mask' or 'frames' along as an extra column would change the result.
        for meant in optional:
            if column not in optional and _misspells(column, meant) and meant not in columns:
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


def _rows(name: str, columns: list[str], body: Sheet) -> list[Row]:
    last_named = max(place for place, column in enumerate(columns) if column)
    rows = []
    for number, cells in body:
        where = f"{name}, row {number}"
        if len(cells) > len(columns) and any(cells[last_named + 1 :]):
            raise InputError(
                f"{where} has more cells than the header. Put quotation marks around a value that "
                "holds the separator, or name the extra column."
            )
        named = dict(zip(columns, cells, strict=False))
        named.pop("", None)
        rows.append(Row(where, named))
    return rows


def _decimal_marks(numbers: list[str]) -> frozenset[str]:
    """Each mark that comes last in a number, where it cannot be one for thousands."""
    return frozenset(
        mark
        for mark, other in ((".", ","), (",", "."))
        if any(
            text.rfind(mark) > text.rfind(other) and not _THOUSANDS_OR_DECIMALS.fullmatch(text)
            for text in numbers
            if mark in text
        )
    )
