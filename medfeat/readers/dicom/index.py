"""Remembering which files of an export hold which series.

Without it, reading each of N series from one flat export would read every header N times. Only
names are remembered: the chosen files themselves are always read afresh.
"""

import os
import time
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from medfeat.readers.dicom.files import File, members, walk
from medfeat.readers.dicom.header import Header
from medfeat.readers.dicom.references import References
from medfeat.readers.dicom.series import Series
from medfeat.readers.dicom.survey import Survey, survey

_KEPT = 4
_indexes: dict[tuple[int, str, str], "Index"] = {}


@dataclass
class Index:
    changed: dict[str, int]
    files: dict[str, list[list[File]]]
    """By each value that names a series."""
    masks: list[Header]
    notes: list[str]

    def is_current(self) -> bool:
        try:
            return all(Path(name).stat().st_mtime_ns == then for name, then in self.changed.items())
        except OSError:
            return False

    def masks_citing(self, uids: Iterable[str | None]) -> list[Header]:
        """By the UIDs of images, or of a frame of reference."""
        return list(dict.fromkeys(mask for uid in uids for mask in self._cited.get(uid or "", ())))

    @cached_property
    def _cited(self) -> dict[str, list[Header]]:
        cited = defaultdict(list)
        for mask in self.masks:
            references = References.of(mask)
            for uid in references.images | references.frames:
                cited[uid].append(mask)
        return cited


def names_of(series: Series) -> set[str]:
    """What `series=` may say to mean it."""
    return {series.uid, series.number, *(header.uid for header in series.headers)} - {""}


def survey_of(export: Path, name: str | None = None) -> tuple[Survey, list[str]]:
    """A survey of a folder or zip that holds at least the named series, and notes on the rest."""
    index = _remembered(export) if name else None
    if index and name in index.files:
        found = survey({file for files in index.files[name] for file in files})
        if any(name in names_of(series) for series in found.series):
            return found, index.notes
    found, index = _survey_all(export)
    return found, index.notes


def index_of(export: Path) -> Index:
    return _remembered(export) or _survey_all(export)[1]


def _key(export: Path) -> tuple[int, str, str]:
    return os.getpid(), str(export), str(export.absolute())


def _remembered(export: Path) -> Index | None:
    index = _indexes.get(_key(export))
    return index if index and index.is_current() else None


def _survey_all(export: Path) -> tuple[Survey, Index]:
    started = time.time_ns()
    changed = {str(export): export.stat().st_mtime_ns}
    found = survey(walk(export, changed) if export.is_dir() else members(export))
    files = defaultdict(list)
    for series in found.series:
        own = series.files
        for name in names_of(series):
            files[name].append(own)
    index = Index(changed, dict(files), found.masks, found.notes())
    _indexes.pop(_key(export), None)
    if len(found.series) > 1 and _settled(changed.values(), started):
        for key in list(_indexes)[: 1 - _KEPT]:
            _indexes.pop(key, None)
        _indexes[_key(export)] = index
    return found, index


def _settled(times: Iterable[int], now: int) -> bool:
    """Whether a further change would show, given how coarsely file systems keep time."""
    return all(abs(now - then) > (2e7 if then % 10**9 else 2e9) for then in times)
