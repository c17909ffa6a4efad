"""CSV tables that are safe to open in a spreadsheet."""

import csv
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from medfeat.spreadsheet_text import protect
from medfeat.writers.atomic import staged_file

if TYPE_CHECKING:
    import pandas


def write_csv(
    path: Path, columns: Sequence[str], rows: Iterable[Mapping[str, Any] | Sequence[Any]]
) -> None:
    """Write rows, given by column name or in order. None and NaN become empty cells."""
    listed = ([row.get(n) for n in columns] if isinstance(row, Mapping) else row for row in rows)
    _write(path, columns, (map(_cell, row) for row in listed))


def write_frame(path: Path, table: "pandas.DataFrame") -> None:
    """As `write_csv`, looking only once at each distinct value."""
    columns = []
    for name in table:
        places, distinct = table[name].factorize(use_na_sentinel=False)
        cells = ["" if (cell := _cell(value)) is None else str(cell) for value in distinct.tolist()]
        columns.append(map(cells.__getitem__, places.tolist()))
    _write(path, list(table), zip(*columns, strict=True))


def _write(path: Path, columns: Sequence[str], rows: Iterable[Iterable[Any]]) -> None:
    with staged_file(path) as staged, staged.open("w", newline="", encoding="utf-8") as file:
        writer = csv.writer(file, lineterminator="\n")
        writer.writerow(map(protect, columns))
        writer.writerows(rows)


def _cell(value: Any) -> Any:
    if isinstance(value, str):
        return protect(value)
    return None if value != value else value
