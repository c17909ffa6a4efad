"""Tables for the NIH "CT Lymph Nodes" collection (Roth et al. 2015), as it is downloaded."""

import itertools
import os
import re
import tempfile
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from medfeat.errors import InputError
from medfeat.writers.atomic import check_free
from medfeat.writers.tables import write_csv

ANNOTATIONS = "MED_ABD_LYMPH_ANNOTATIONS"
CANDIDATES = "MED_ABD_LYMPH_CANDIDATES"
MASKS = "MED_ABD_LYMPH_MASKS"
REGIONS = {"MED": "mediastinum", "ABD": "abdomen"}
CASE = re.compile(r"(MED|ABD)_LYMPH_\d{3}")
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


class _Series(NamedTuple):
    files: int
    first: Path


@dataclass(frozen=True)
class _Case:
    name: str
    scans: list[_Series]
    """The copy with the most files is last."""
    mask: Path | None
    lesions: list[tuple[Any, ...]]
    candidates: list[tuple[Any, ...]]
    last_annotated_slice: int

    @property
    def region(self) -> str:
        return REGIONS[self.name[:3]]


def recognise(folder: str | Path) -> bool:
    """Whether the collection's annotations or candidates lie in the folder, or one level down."""
    return any(path.name in (ANNOTATIONS, CANDIDATES) for path in _folders(Path(folder), depth=2))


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
        cases, remarks = _find_cases(folder)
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
    return Written(list(tables), [*_counts(cases), *remarks, *_cautions(cases)])


def _folders(root: Path, depth: int) -> Iterator[Path]:
    """The folders down to a depth, without entering a case."""
    for parent, names, _ in os.walk(root, followlinks=True):
        names[:] = sorted(name for name in names if not name.startswith((".", "__MACOSX")))
        yield from (Path(parent, name) for name in names)
        deeper = len(Path(parent).relative_to(root).parts) + 1 < depth
        names[:] = [name for name in names if deeper and not CASE.fullmatch(name)]


def _find_cases(folder: Path) -> tuple[list[_Case], list[str]]:
    companions: dict[str, dict[str, Path]] = {ANNOTATIONS: {}, CANDIDATES: {}, MASKS: {}}
    downloads = defaultdict(list)
    for path in _folders(folder, depth=5):
        if CASE.fullmatch(path.name):
            if path.parent.name in companions:
                companions[path.parent.name][path.name] = path
            else:
                downloads[path.name].append(path)
    for part in (ANNOTATIONS, CANDIDATES):
        if not companions[part]:
            raise InputError(
                f"{folder} lacks the NIH collection's {part}. Download it from The Cancer "
                "Imaging Archive and unzip it there."
            )
    cases, absent = [], []
    for name in sorted({*companions[ANNOTATIONS], *companions[CANDIDATES], *downloads}):
        series = _series_by_modality(downloads[name])
        if not series["CT"]:
            absent.append(name)
            continue
        for part in (ANNOTATIONS, CANDIDATES):
            if name not in companions[part]:
                raise InputError(f"{part} in {folder} lacks {name}. Download and unzip it again.")
        masks = [mask.first for mask in series["SEG"]]
        if name in companions[MASKS]:
            masks[:0] = sorted(companions[MASKS][name].glob(f"{name}_mask.nii*"))
        lesions, last_slice = _lesions(companions[ANNOTATIONS][name])
        candidates = _candidates(companions[CANDIDATES][name], len(lesions))
        mask = masks[0] if masks else None
        cases.append(_Case(name, sorted(series["CT"]), mask, lesions, candidates, last_slice))
    if not cases:
        raise InputError(
            f"{folder} holds the NIH collection's annotations but none of its scans. Download "
            "'CT Lymph Nodes' from The Cancer Imaging Archive into that folder."
        )
    return cases, _remark("Left out, as no CT series was found", absent)


def _series_by_modality(downloads: list[Path]) -> dict[str, list[_Series]]:
    """Downloads name folders and files in several ways, so one header in each folder decides."""
    from pydicom import dcmread
    from pydicom.misc import is_dicom

    series = defaultdict(list)
    for parent, _, names in itertools.chain.from_iterable(map(os.walk, downloads)):
        if first := next(filter(is_dicom, (Path(parent, name) for name in sorted(names))), None):
            try:
                modality = dcmread(first, specific_tags=["Modality"]).Modality
            except Exception as error:
                raise InputError(f"{first} is damaged. Download its series again.") from error
            series[modality].append(_Series(len(names), first))
    return series


def _lesions(folder: Path) -> tuple[list[tuple[Any, ...]], int]:
    """The nodes, numbered by their line, and the last slice that holds one."""
    points = _numbers(folder, "lymphnodes_physicalPoints", 3)
    indices = _numbers(folder, "lymphnodes_indices", 3, len(points))
    short_axes = _numbers(folder, "lymphnodes_sizes", 1, len(points))[:, 0].tolist()
    rows = [
        (folder.name, line, *point, size if size > 0 else None)
        for line, (point, size) in enumerate(zip(points.tolist(), short_axes, strict=True), 1)
    ]
    return rows, int(indices[:, 2].max(initial=0))


def _candidates(folder: Path, nodes: int) -> list[tuple[Any, ...]]:
    positives = _numbers(folder, "posCADe_physicalPoints", 3).tolist()
    negatives = _numbers(folder, "negCADe_physicalPoints", 3).tolist()
    # An id is 100 times the case's number (plus 100 in the abdomen) plus the node's line.
    number = int(folder.name[-3:]) + 100 * folder.name.startswith("ABD")
    lines = _numbers(folder, "posCADe_grtIDs", 1, len(positives))[:, 0].astype(int) - 100 * number
    if ((lines < 1) | (lines > nodes)).any():
        raise InputError(
            f"The candidates in {folder} cite a node that the case's annotations lack. "
            "Download and unzip both again."
        )
    return [
        *((folder.name, *at, 1, line) for at, line in zip(positives, lines.tolist(), strict=True)),
        *((folder.name, *at, 0, None) for at in negatives),
    ]


def _numbers(folder: Path, kind: str, columns: int, rows: int | None = None) -> np.ndarray:
    """The first columns of a case's text file, which may be empty."""
    path = folder / f"{folder.name}_{kind}.txt"
    try:
        lines = path.read_text(encoding="ascii").strip().splitlines()
        table = (
            np.loadtxt(lines, usecols=range(columns), ndmin=2) if lines else np.empty((0, columns))
        )
        if not np.isfinite(table).all() or rows not in (None, len(table)):
            raise ValueError("it must hold numbers, a line for each of the case's points")
    except ValueError as error:
        raise InputError(f"{path} is damaged ({error}). Download and unzip it again.") from error
    return table


def _tables(cases: list[_Case], manifest: Path, prefix: str) -> dict[Path, Table]:
    def relative(path: Path | None) -> str | None:
        if path is None:
            return None
        path, start = path.resolve(), manifest.parent.resolve()
        return Path(os.path.relpath(path, start) if path.drive == start.drive else path).as_posix()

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


def _counts(cases: list[_Case]) -> Iterator[str]:
    for region in REGIONS.values():
        if members := [case for case in cases if case.region == region]:
            candidates = [row for case in members for row in case.candidates]
            reached = {(name, lesion) for name, *_, lesion in candidates if lesion}
            yield (
                f"{region.capitalize()}: {len(members)} scans, {len(candidates)} candidates and "
                f"{sum(len(case.lesions) for case in members)} nodes, of which {len(reached)} "
                "have a candidate."
            )


def _cautions(cases: list[_Case]) -> Iterator[str]:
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
