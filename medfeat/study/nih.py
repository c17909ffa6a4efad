"""Study tables for the NIH "CT Lymph Nodes" collection, and what its users must be told."""

import itertools
import tempfile
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any, NamedTuple

from medfeat.errors import InputError
from medfeat.study.nih_download import MASKS, REGIONS, NihCase, find_cases
from medfeat.study.scan_manifest import relative_path
from medfeat.writers.atomic import check_free
from medfeat.writers.tables import write_csv

REPORTED_INCOMPLETE = "MED_LYMPH_043"
"""It has no candidates, so interpolating its missing slices changes no score."""

MANIFEST_COLUMNS = ("case", "patient", "path", "mask", "region")
CANDIDATE_COLUMNS = ("case", "x", "y", "z", "label", "lesion")
LESION_COLUMNS = ("case", "lesion", "x", "y", "z", "short_axis_mm")

Table = tuple[tuple[str, ...], list[tuple[Any, ...]]]


class Written(NamedTuple):
    files: list[Path]
    """The manifest first."""
    remarks: list[str]
    """What the user must be told: counts, cases left out and the collection's quirks."""


def write_tables(folder: str | Path, output: str | Path) -> Written:
    """Write the manifest `output` and, beside it, candidates, lesions and all three by region.

    Nothing is written if any of these files exists with other content.
    """
    folder, output = Path(folder), Path(output)
    reserved = {"candidates", "lesions"} | {
        region + part for region in REGIONS.values() for part in ("", "-candidates", "-lesions")
    }
    if output.suffix.lower() != ".csv" or output.stem.lower() in reserved:
        raise InputError(
            f"{output} cannot be the manifest of the NIH collection, which is a .csv file beside "
            "tables named for candidates, lesions and regions. Use -o manifest.csv."
        )
    try:
        cases, absent = find_cases(folder)
        tables = _tables(cases, output, prefix="")
        for region in REGIONS.values():
            if members := [case for case in cases if case.region == region]:
                tables |= _tables(members, output.with_name(f"{region}.csv"), f"{region}-")
        _write_unless_changed(tables)
    except OSError as error:
        raise InputError(
            f"{error.filename}: {error.strerror}. Check the path and its permissions, "
            "or download the file again."
        ) from error
    left_out = _remark("Left out, as no CT series was found", absent)
    return Written(list(tables), [*_counts(cases), *left_out, *_cautions(cases)])


def _tables(cases: list[NihCase], manifest: Path, prefix: str) -> dict[Path, Table]:
    def relative(path: Path | None) -> str | None:
        return relative_path(path, manifest.parent.resolve()) if path else None

    columns: tuple[str, ...] = MANIFEST_COLUMNS
    rows: list[tuple[Any, ...]] = [
        (c.name, c.name, relative(c.scans[-1].first.parent), relative(c.mask), c.region)
        for c in cases
    ]
    if any(case.name == REPORTED_INCOMPLETE for case in cases):
        columns += ("fill_gaps",)
        rows = [(*row, "yes" if row[0] == REPORTED_INCOMPLETE else None) for row in rows]
    candidates = [row for case in cases for row in case.candidates]
    lesions = [row for case in cases for row in case.lesions]
    return {
        manifest: (columns, rows),
        manifest.with_name(f"{prefix}candidates.csv"): (CANDIDATE_COLUMNS, candidates),
        manifest.with_name(f"{prefix}lesions.csv"): (LESION_COLUMNS, lesions),
    }


def _write_unless_changed(tables: dict[Path, Table]) -> None:
    with tempfile.TemporaryDirectory() as scratch:
        draft = Path(scratch, "draft.csv")
        for path, table in tables.items():
            check_free(path, overwrite=True)
            if path.exists():
                write_csv(draft, *table)
                if path.read_bytes() != draft.read_bytes():
                    raise InputError(
                        f"{path} exists with other content, so nothing was written. "
                        "Move it away, or choose another folder with -o."
                    )
    for path, table in tables.items():
        if not path.exists():
            write_csv(path, *table)


def _counts(cases: list[NihCase]) -> Iterator[str]:
    for region in REGIONS.values():
        if members := [case for case in cases if case.region == region]:
            candidates = [row for case in members for row in case.candidates]
            reached = {(name, lesion) for name, *_, lesion in candidates if lesion}
            yield (
                f"{region.capitalize()}: {len(members)} scans, {len(candidates)} candidates and "
                f"{sum(len(case.lesions) for case in members)} nodes, of which {len(reached)} "
                "have a candidate."
            )


def _cautions(cases: list[NihCase]) -> Iterator[str]:
    if any(case.region == "abdomen" for case in cases):
        yield (
            "The abdominal candidates include each node's annotated centre, so sensitivity there "
            "is higher than a real candidate generator would allow."
        )
    for text, names in {
        "No candidates, so their nodes count as missed": [
            case.name for case in cases if not case.candidates
        ],
        f"No mask to learn sketch tokens from (add {MASKS} or the SEG series)": [
            case.name for case in cases if case.mask is None
        ],
        "Several CT series, of which the one with the most files is used": [
            case.name for case in cases if len(case.scans) > 1
        ],
        "Fewer slices than the annotations cite, so download them again": [
            case.name for case in cases if case.scans[-1].files <= case.last_annotated_slice
        ],
        "Reported to be incomplete at the archive, so the manifest lets its gaps be filled": [
            case.name for case in cases if case.name == REPORTED_INCOMPLETE
        ],
    }.items():
        yield from _remark(text, names)


def _remark(text: str, names: Iterable[str]) -> list[str]:
    """A sentence that names every case, with runs shortened; nothing if there are no cases."""
    runs = []
    for _, group in itertools.groupby(
        enumerate(names), lambda item: (item[1][:3], int(item[1][-3:]) - item[0])
    ):
        first, *rest = (name for _, name in group)
        runs.append(f"{first} to {rest[-1][-3:]}" if rest else first)
    return [f"{text}: {', '.join(runs)}."] if runs else []
