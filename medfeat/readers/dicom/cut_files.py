"""Finding the series that a cut file belongs to.

A lost first or last slice leaves no gap, so the series must be refused on the file's account.
"""

import bisect
import itertools
import re
from collections import defaultdict
from functools import cached_property

from medfeat.readers.dicom.files import PREAMBLE, ZIP_DAMAGE, File
from medfeat.readers.dicom.header import Header
from medfeat.readers.dicom.series import Series

_IDENTITY = ("PatientID", "PatientName", "StudyInstanceUID")


def blame(scans: list[Series], orphans: list[Header], others: list[File]) -> list[Header]:
    """Fill in `Series.broken`, and return the orphans that harm no series.

    `orphans` end before they name their series, and `others` do not look like DICOM at all.
    """
    whole = {header.uid for series in scans for header in series.headers if not header.cut} - {""}
    folders: dict[str, _Folder] = defaultdict(_Folder)
    for series in scans:
        copies = {header for header in series.headers if header.cut and header.uid in whole}
        if 0 < len(copies) < len(series.headers):
            series.headers = [header for header in series.headers if header not in copies]
            series.spare = len(copies)
        series.broken = [header.file for header in series.headers if header.cut]
        for header in series.headers:
            folders[header.file.folder].slices.append((header.file, series))
    harmless = []
    for orphan in orphans:
        folder = folders[orphan.file.folder]
        fitting = [series for series in folder.series if _may_hold(series, orphan)]
        if orphan.uid in whole or not fitting:
            harmless.append(orphan)
            continue
        for series in [s for s in folder.around(orphan.file) if s in fitting] or fitting:
            series.broken.append(orphan.file)
    for file in others:
        folder = folders[file.folder]
        if _pattern(file) in folder.patterns and _is_stump(file):
            for series in folder.around(file) or folder.patterns[_pattern(file)]:
                series.broken.append(file)
    return harmless


class _Folder:
    def __init__(self) -> None:
        self.slices: list[tuple[File, Series]] = []

    @cached_property
    def series(self) -> list[Series]:
        return list(dict.fromkeys(series for _, series in self.slices))

    @cached_property
    def patterns(self) -> dict[str, set[Series]]:
        patterns = defaultdict(set)
        for file, series in self.slices:
            patterns[_pattern(file)].add(series)
        return dict(patterns)

    @cached_property
    def _in_order(self) -> list[tuple[str, Series]]:
        """By name, if the files were numbered one series after another."""
        ordered = sorted(((_sortable(f), s) for f, s in self.slices), key=lambda pair: pair[0])
        runs = sum(1 for _ in itertools.groupby(series for _, series in ordered))
        return ordered if runs == len(self.series) else []

    def around(self, file: File) -> set[Series]:
        """The series of the files before and after it, where names say anything."""
        place = bisect.bisect(self._in_order, _sortable(file), key=lambda pair: pair[0])
        return {series for _, series in self._in_order[max(0, place - 1) : place + 1]}


def _may_hold(series: Series, orphan: Header) -> bool:
    known = series.headers[0].tags
    return all(orphan.tags.code(name) in ("", known.code(name)) for name in _IDENTITY)


def _sortable(file: File) -> str:
    return re.sub(r"\d+", lambda number: number[0].zfill(12), file.name[len(file.folder) :])


def _pattern(file: File) -> str:
    """A file's name without the part that counts or identifies."""
    return re.sub(r"[0-9a-fA-F-]{16,}|\d+(\.\d+)*", "#", file.name[len(file.folder) :])


def _is_stump(file: File) -> bool:
    """Whether too little of a file is there to show that it is DICOM."""
    try:
        with file.open() as stream:
            head = stream.read(2 * PREAMBLE)
    except (OSError, *ZIP_DAMAGE):
        return True
    return len(head) < PREAMBLE or not any(head)
