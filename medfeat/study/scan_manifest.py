"""Writing a drafted manifest without destroying anyone's work."""

import os
from pathlib import Path

from medfeat.errors import InputError
from medfeat.study.scan_findings import COLUMNS, Findings
from medfeat.study.tables import read_table
from medfeat.writers.atomic import check_free
from medfeat.writers.tables import write_csv


def check_replaceable(manifest: Path) -> list[dict[str, str]]:
    """Refuse what is plainly no bare draft. Returns the rows of a draft that is there."""
    if manifest.suffix.lower() != ".csv":
        raise InputError(f"{manifest} would be a CSV file. Give it a name that ends in .csv.")
    check_free(manifest, overwrite=True)
    if not manifest.exists() or not manifest.stat().st_size:
        return []
    try:
        table = read_table(manifest, ["path"], COLUMNS)
    except InputError:
        raise _filled_in(manifest) from None
    if not set(table.columns) <= set(COLUMNS) or any(row["label"] for row in table.rows):
        raise _filled_in(manifest)
    return [{column: row[column] for column in COLUMNS} for row in table.rows]


def write_manifest(findings: Findings, manifest: Path, overwrite: bool) -> None:
    folder = manifest.resolve().parent
    rows = [
        {column: row.get(column, "") for column in COLUMNS}
        | {
            column: relative_path(row[column], folder)
            for column in ("path", "mask")
            if row.get(column)
        }
        for row in findings.rows
    ]
    earlier = check_replaceable(manifest)
    if earlier == rows:
        return
    # A row that this scan would not write may have been edited by hand.
    drafted = {tuple(row.values()) for row in rows}
    if any(tuple(row.values()) not in drafted for row in earlier):
        raise _filled_in(manifest)
    if earlier:
        check_free(manifest, overwrite)
    write_csv(manifest, findings.columns, rows)


def relative_path(path: str | Path, folder: Path) -> str:
    """As a manifest in `folder`, which is resolved, names it."""
    # '..' is followed on the disk, so the way up must start from the real folder.
    real = Path(path).parent.resolve() / Path(path).name
    try:
        return Path(os.path.relpath(real, folder)).as_posix()
    except ValueError:  # Another drive on Windows.
        return real.as_posix()


def _filled_in(manifest: Path) -> InputError:
    return InputError(
        f"{manifest} exists and holds entries that a new draft would lose, so it is never "
        "overwritten. Choose another name with -o, or move it away."
    )
