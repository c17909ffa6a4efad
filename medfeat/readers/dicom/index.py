"""Remembering which files of an export hold which series.

Without it, reading each of N series from one flat export would read every header N times. Only
names are remembered: the chosen files themselves are always read afresh.
"""

import os
import time
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

from medfeat.readers.dicom.files import File, members, walk
from medfeat.readers.dicom.survey import Series, Survey, survey

_KEPT = 4
_indexes: dict[tuple[int, str, str], "_Index"] = {}


@dataclass
class _Index:
    changed: dict[str, int]
    files: dict[str, list[list[File]]]
    """By each value that names a series."""
    masks: list[File]
    notes: list[str]

    def is_current(self) -> bool:
        try:
            return all(Path(name).stat().st_mtime_ns == then for name, then in self.changed.items())
        except OSError:
            return False


def names_of(series: Series) -> set[str]:
    """What `series=` may say to mean it."""
    return {series.uid, series.number, *(header.uid for header in series.headers)} - {""}


def survey_of(export: Path, name: str | None = None) -> tuple[Survey, list[str]]:
    """A survey of a folder or zip that holds at least the named series, and notes on the rest."""
    index = _current(export) if name else None
    if index and name in index.files:
        found = survey({file for files in index.files[name] for file in files})
        if any(name in names_of(series) for series in found.series):
            return found, index.notes
    found = _survey_all(export)
    return found, found.notes()


def mask_files(export: Path) -> list[File]:
    index = _current(export)
    return index.masks if index else [header.file for header in _survey_all(export).masks]


def _key(export: Path) -> tuple[int, str, str]:
    return os.getpid(), str(export), str(export.absolute())


def _current(export: Path) -> _Index | None:
    index = _indexes.get(_key(export))
    return index if index and index.is_current() else None


def _survey_all(export: Path) -> Survey:
    started = time.time_ns()
    changed = {str(export): export.stat().st_mtime_ns}
    found = survey(walk(export, changed) if export.is_dir() else members(export))
    _indexes.pop(_key(export), None)
    if len(found.series) > 1 and _settled(changed.values(), started):
        files = defaultdict(list)
        for series in found.series:
            own = series.files
            for name in names_of(series):
                files[name].append(own)
        for key in list(_indexes)[: 1 - _KEPT]:
            _indexes.pop(key, None)
        masks = [header.file for header in found.masks]
        _indexes[_key(export)] = _Index(changed, dict(files), masks, found.notes())
    return found


def _settled(times: Iterable[int], now: int) -> bool:
    """Whether a further change would show, given how coarsely file systems keep time."""
    return all(abs(now - then) > (2e7 if then % 10**9 else 2e9) for then in times)
