"""CSV tables that are safe to open in a spreadsheet."""

import csv
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

from medfeat.spreadsheet_text import protect
from medfeat.writers.atomic import staged_file


def write_csv(
    path: Path, columns: Sequence[str], rows: Iterable[Mapping[str, Any] | Sequence[Any]]
) -> None:
    """Write rows, given by column name or in order. None and NaN become empty cells."""
    with staged_file(path) as staged, staged.open("w", newline="", encoding="utf-8") as file:
        writer = csv.writer(file, lineterminator="\n")
        writer.writerow(map(protect, columns))
        for row in rows:
            cells = [row.get(name) for name in columns] if isinstance(row, Mapping) else row
            writer.writerow(map(_cell, cells))


def _cell(value: Any) -> Any:
    if isinstance(value, str):
        return protect(value)
    return None if value != value else value
