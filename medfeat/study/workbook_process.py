"""A program that turns a workbook on standard input into JSON: its sheets, or why there are none.

calamine lays out every cell between a sheet's corners, and aborts its process where memory does not
suffice. One stray cell can ask for 3 GB, so it gets a process of its own, with a cap.
"""

import io
import json
import sys
import zipfile
from contextlib import suppress
from typing import Any

from python_calamine import CalamineError, CalamineWorkbook, MergedCellsNotSupported

MAX_EXPANDED = 2**30
_MEMORY = 2**32


def sheets(content: bytes, most_cells: int) -> list[list[tuple[int, list[str]]]]:
    if content.startswith(b"PK"):
        members = zipfile.ZipFile(io.BytesIO(content)).infolist()
        if sum(member.file_size for member in members) > MAX_EXPANDED:
            raise ValueError(f"it expands past the limit of {MAX_EXPANDED >> 30} GiB")
    workbook = CalamineWorkbook.from_filelike(io.BytesIO(content))
    found, cells = [], 0
    for name in workbook.sheet_names:
        try:
            sheet = workbook.get_sheet_by_name(name, load_merged_cells=True)
            merged = sheet.merged_cell_ranges or []
        except MergedCellsNotSupported:
            sheet, merged = workbook.get_sheet_by_name(name, load_merged_cells=False), []
        height, width = (last + 1 for last in sheet.end or (0, 0))
        cells += height * width + sum(min(end[0] - start[0], height) for start, end in merged)
        if cells > most_cells:
            raise ValueError(
                f"its sheet '{name}' reaches row {height:,} and column {width:,}, past the limit "
                f"of {most_cells:,} cells"
            )
        grid = sheet.to_python(skip_empty_area=False)
        # A patient written once beside several rows belongs to each of them.
        for (top, left), (bottom, _) in merged:
            for row in grid[top + 1 : bottom + 1]:
                row[left : left + 1] = grid[top][left : left + 1]
        filled = ((n, row) for n, row in enumerate(grid, start=1) if row.count("") < len(row))
        found.append([(number, list(map(_text, row))) for number, row in filled])
    return found


def _text(value: Any) -> str:
    return str(int(value) if isinstance(value, float) and value.is_integer() else value)


if __name__ == "__main__":
    # Windows has no such caps, and a lower one may be in force.
    with suppress(ImportError, ValueError):
        import resource

        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
        resource.setrlimit(resource.RLIMIT_AS, (_MEMORY, _MEMORY))
    try:
        print(json.dumps(sheets(sys.stdin.buffer.read(), int(sys.argv[1]))))
    except (CalamineError, ValueError, zipfile.BadZipFile) as error:
        print(json.dumps(str(error)))
