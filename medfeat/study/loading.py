"""A study from whatever the user gives: a manifest, a file, a folder or images in memory."""

import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from medfeat.data.source import Source
from medfeat.data.video import Video
from medfeat.data.volume import Volume
from medfeat.errors import InputError
from medfeat.registry.reading import choose_reader
from medfeat.study import manifest
from medfeat.study.cases import Case, Study
from medfeat.study.needs import require_column
from medfeat.study.point_tables import add_candidates, add_lesions
from medfeat.study.tables import Row, Table, read_table

_TABLE_SUFFIXES = {".csv", ".tsv", ".tab", ".txt", ".xlsx", ".xlsm", ".xls", ".ods"}


def load_study(
    data: Any,
    *,
    labels: Sequence[Any] | None = None,
    patients: Sequence[Any] | None = None,
    masks: Sequence[Any] | None = None,
    candidates: Any = None,
    lesions: Any = None,
) -> Study:
    """The study, with the faults of its tables listed in `problems` rather than raised."""
    beside = {"label": labels, "patient": patients, "mask": masks}
    given = {column: list(values) for column, values in beside.items() if values is not None}
    if hasattr(data, "columns") or isinstance(data, str | os.PathLike):
        if given:
            raise InputError(
                "'labels', 'patients' and 'masks' go with a list of images; "
                "a manifest has them as columns."
            )
        study = _from_path_or_frame(data)
    else:
        study = _from_images(data, given)
    study.tables = [Path(data).resolve()] if _is_table(data) else []
    return _with_points(study, candidates, lesions)


def load_with_test(
    train: Study, test: Study, points: tuple[Any, Any], test_points: tuple[Any, Any]
) -> tuple[Study, int]:
    """One study of the training cases and then the test cases, and how many the first are.

    The points are a candidate and a lesion table. Without tables of its own, the test set's points
    are in those of the training set.
    """
    own_tables = any(table is not None for table in test_points)
    if [table is None for table in points] != [table is None for table in test_points]:
        if own_tables:
            raise InputError(
                "--test-candidates and --test-lesions go with --candidates and --lesions. "
                "Give the same tables for both sides."
            )
        names = {case.name for case in train.cases}
        if twin := next((case for case in test.cases if case.name in names), None):
            raise InputError(
                f"{twin.where}: a training case is also named '{twin.name}', so one table cannot "
                "serve both. Rename it, or give --test-candidates and --test-lesions."
            )
    if own_tables:
        train, test = _with_points(train, *points), _with_points(test, *test_points)
    for side in (train, test) if not train.problems + test.problems else ():
        require_column(side, "patient", "since no patient may be on both sides")
    cases = train.cases + test.cases
    both = Study(
        f"{train.name} with {test.name}",
        cases,
        list(dict.fromkeys(train.columns + test.columns)),
        list(dict.fromkeys(train.notes + test.notes + manifest.zeros_notes(cases))),
        train.problems + test.problems,
        train.tables + test.tables,
    )
    both = both if own_tables else _with_points(both, *points)
    tested = both.cases[len(train.cases) :]
    if points[0] is not None and not both.problems and not any(c.candidates for c in tested):
        raise InputError(f"No candidate belongs to {test.name}. Give --test-candidates.")
    return both, len(train.cases)


def _with_points(study: Study, candidates: Any, lesions: Any) -> Study:
    for add, table in ((add_candidates, candidates), (add_lesions, lesions)):
        try:
            if table is not None:
                add(study, table)
        except InputError as error:
            study.problems.append(str(error))
    study.tables += [Path(table).resolve() for table in (candidates, lesions) if _is_table(table)]
    return study


def _is_table(data: Any) -> bool:
    if not isinstance(data, str | os.PathLike):
        return False
    return Path(data).suffix.casefold() in _TABLE_SUFFIXES and not Path(data).is_dir()


def _from_path_or_frame(data: Any) -> Study:
    if hasattr(data, "to_csv"):
        return manifest.manifest_study(_manifest(data), Path())
    path = Path(data)
    if _is_table(path):
        return manifest.manifest_study(_manifest(path), path.parent)
    if path.is_dir() or path.suffix.casefold() == ".zip" or path.name.upper() == "DICOMDIR":
        return _from_folder(path)
    choose_reader(Source(path))
    case = Case(path.name, str(path), Source(path.absolute()), sequence=path.name)
    return Study(str(path), [case], [])


def _manifest(source: Any) -> Table:
    return read_table(source, manifest.REQUIRED, manifest.OPTIONAL)


def _from_folder(folder: Path) -> Study:
    from medfeat.study.scan import find_cases
    from medfeat.study.scan_pictures import TAKEN_FOR_RECORDINGS

    findings = find_cases(folder)
    if not findings.rows:
        choose_reader(Source(folder))
    drafted = findings.rows or [{"path": str(folder.absolute()), "case": folder.resolve().name}]
    rows = [
        Row(str(row["path"]), {column: str(value or "") for column, value in row.items()})
        for row in drafted
    ]
    study = manifest.manifest_study(Table(str(folder), [], rows), Path())
    if findings.rows:
        study.problems += [str(item) for item in findings.set_aside if item.lost]
    # The other notes are about a drafted manifest, and may name a patient.
    study.notes += [note for note in findings.notes if note == TAKEN_FOR_RECORDINGS]
    if others := sum(not item.lost for item in findings.set_aside):
        study.notes.append(
            f"Other files in the folder were set aside ({others}); 'medfeat scan' lists them."
        )
    return study


def _from_images(data: Any, given: dict[str, list[Any]]) -> Study:
    # An array is one picture or video, unless labels or patients say that it stacks several.
    lone = isinstance(data, Video | Volume) or (isinstance(data, np.ndarray) and not given)
    images = [data] if lone else list(data)
    if not images:
        raise InputError("The list of images is empty.")
    for column, values in given.items():
        if len(values) != len(images):
            raise InputError(f"There are {len(images)} images but {len(values)} {column}s.")
    cases = []
    for number, image in enumerate(images):
        cell = {column: values[number] for column, values in given.items()}
        mask = cell.get("mask")
        cases.append(
            Case(
                name=str(number),
                where=f"Image {number}",
                image=_image(image),
                patient=_text(cell.get("patient")),
                label=_text(cell.get("label")),
                sequence=str(number),
                mask=None if mask is None else _mask(mask, image),
            )
        )
    problems = [p for name in ("patient", "label") for p in manifest.spelt_two_ways(cases, name)]
    return Study("The list of images", cases, list(given), problems=problems)


def _image(image: Any) -> Source | Video | Volume:
    from medfeat.data.array_video import ArrayVideo

    if isinstance(image, str | os.PathLike):
        return Source(Path(image).absolute())
    return image if isinstance(image, Video | Volume) else ArrayVideo(np.asarray(image))


def _mask(mask: Any, image: Any) -> Source | Video | Volume:
    """An array beside a volume lies on its grid; beside a picture it marks the field."""
    if not (isinstance(mask, np.ndarray) and isinstance(image, Volume)):
        if isinstance(mask, Volume) and mask.array.dtype.kind == "f":
            return _mask(mask.array, mask)
        return _image(mask)
    whole = mask.astype(np.int32)
    if mask.shape != image.array.shape or (whole != mask).any():
        raise InputError(
            f"A mask must hold whole numbers in its scan's shape, {image.array.shape}."
        )
    return Volume(whole, image.affine)


def _text(value: Any) -> str:
    missing = value is None or str(value) == "<NA>" or value != value
    return "" if missing else str(value)
