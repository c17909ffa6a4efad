"""Reading the NIH "CT Lymph Nodes" collection (Roth et al. 2015), as it is downloaded."""

import itertools
import os
import re
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from medfeat.errors import InputError

ANNOTATIONS = "MED_ABD_LYMPH_ANNOTATIONS"
CANDIDATES = "MED_ABD_LYMPH_CANDIDATES"
MASKS = "MED_ABD_LYMPH_MASKS"
REGIONS = {"MED": "mediastinum", "ABD": "abdomen"}
CASE = re.compile(r"(MED|ABD)_LYMPH_\d{3}")


class _Series(NamedTuple):
    files: int
    first: Path


@dataclass(frozen=True)
class NihCase:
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


def _folders(root: Path, depth: int) -> Iterator[Path]:
    """The folders down to a depth, without entering a case."""
    for parent, names, _ in os.walk(root, followlinks=True):
        names[:] = sorted(name for name in names if not name.startswith((".", "__MACOSX")))
        yield from (Path(parent, name) for name in names)
        deeper = len(Path(parent).relative_to(root).parts) + 1 < depth
        names[:] = [name for name in names if deeper and not CASE.fullmatch(name)]


def find_cases(folder: Path) -> tuple[list[NihCase], list[str]]:
    """The cases, and the names of those that have no scan."""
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
        cases.append(NihCase(name, sorted(series["CT"]), mask, lesions, candidates, last_slice))
    if not cases:
        raise InputError(
            f"{folder} holds the NIH collection's annotations but none of its scans. Download "
            "'CT Lymph Nodes' from The Cancer Imaging Archive into that folder."
        )
    return cases, absent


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
