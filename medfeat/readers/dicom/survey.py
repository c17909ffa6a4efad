"""Reading the headers of an export and sorting them into series."""

import re
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field

from medfeat.errors import InputError
from medfeat.readers.dicom.files import PREAMBLE, ZIP_DAMAGE, File
from medfeat.readers.dicom.header import Header, damaged, read_header
from medfeat.readers.dicom.kinds import Kind, is_capture, kind_of

_IDENTITY = ("PatientID", "PatientName", "StudyInstanceUID", "SeriesInstanceUID")


@dataclass(eq=False)
class Series:
    """The images of one series that are of one kind: CT slices, or videos and pictures."""

    kind: Kind
    headers: list[Header] = field(default_factory=list)
    broken: list[File] = field(default_factory=list)
    """Files that are cut short and belong to it, or may."""
    spare: int = 0
    """Cut files of which there is also a whole copy."""

    @property
    def uid(self) -> str:
        return self.headers[0].series_uid

    @property
    def number(self) -> str:
        number = self.headers[0].tags.number("SeriesNumber")
        return "" if number is None else f"{number:.0f}"

    @property
    def files(self) -> list[File]:
        return list(dict.fromkeys([*(header.file for header in self.headers), *self.broken]))

    def check_whole(self) -> None:
        if self.broken:
            more = f" So are {len(self.broken) - 1} more files." if len(self.broken) > 1 else ""
            raise InputError(f"{damaged(self.broken[0])}{more}")


@dataclass
class Survey:
    series: list[Series] = field(default_factory=list)
    masks: list[Header] = field(default_factory=list)
    aside: dict[Kind, list[Header]] = field(default_factory=lambda: defaultdict(list))
    others: list[File] = field(default_factory=list)
    """Files that are not DICOM."""

    def notes(self) -> list[str]:
        return [f"Set aside {kind.value}: {len(found)}." for kind, found in self.aside.items()]


def survey(files: Iterable[File]) -> Survey:
    found = Survey()
    by_key: dict[tuple[object, ...], Series] = {}
    orphans: list[Header] = []
    for file in sorted(files, key=str):
        try:
            header = read_header(file)
        except OSError:
            header = None
        if header is None:
            found.others.append(file)
            continue
        kind = kind_of(header)
        if kind in (Kind.CT, Kind.PICTURE):
            header = header.in_full()
            header.cut |= header.pixel_offset is None
        if kind is Kind.MASK:
            found.masks.append(header)
        elif kind is Kind.UNKNOWN or (kind is Kind.CT and header.cut and not header.series_uid):
            orphans.append(header)
        elif kind in (Kind.CT, Kind.PICTURE):
            by_key.setdefault((kind, *_key(header)), Series(kind)).headers.append(header)
        else:
            found.aside[kind].append(header)
    found.series = list(by_key.values())
    _set_aside_captures(found)
    _blame(found, orphans)
    return found


def _key(header: Header) -> tuple[object, ...]:
    # Careless anonymisers give the series of different patients one UID, or none.
    rest = () if header.series_uid else ("StudyInstanceUID", "SeriesNumber")
    return tuple(map(header.tags.code, ("SeriesInstanceUID", "PatientID", *rest)))


def _set_aside_captures(found: Survey) -> None:
    """A captured screen in a CT study is a dose report or the like, whatever its modality."""
    studies = {_study(series) for series in found.series if series.kind is Kind.CT} - {""}
    kept = []
    for series in found.series:
        captured = all(is_capture(header) and header.frames == 1 for header in series.headers)
        if captured and _study(series) in studies:
            found.aside[Kind.LOCALIZER] += series.headers
        else:
            kept.append(series)
    found.series = kept


def _study(series: Series) -> str:
    return series.headers[0].tags.code("StudyInstanceUID")


def _blame(found: Survey, orphans: list[Header]) -> None:
    """Give each cut file to the CT series that it belongs to, or may belong to."""
    scans = [series for series in found.series if series.kind is Kind.CT]
    whole = {header.uid for series in scans for header in series.headers if not header.cut} - {""}
    in_folder: dict[str, list[Series]] = defaultdict(list)
    for series in scans:
        copies = [header for header in series.headers if header.cut and header.uid in whole]
        if 0 < len(copies) < len(series.headers):
            series.headers = [header for header in series.headers if header not in copies]
            series.spare = len(copies)
        series.broken = [header.file for header in series.headers if header.cut]
        for folder in {header.file.folder for header in series.headers}:
            in_folder[folder].append(series)
    for orphan in orphans:
        suspects = [s for s in in_folder[orphan.file.folder] if _may_hold(s, orphan)]
        if orphan.uid in whole or not suspects:
            found.aside[Kind.UNKNOWN].append(orphan)
            continue
        for series in suspects:
            series.broken.append(orphan.file)
    named_alike: dict[tuple[str, str], set[Series]] = defaultdict(set)
    for series in scans if found.others else ():
        for header in series.headers:
            named_alike[_pattern(header.file)].add(series)
    for file in found.others:
        if (owners := named_alike.get(_pattern(file))) and _is_stump(file):
            for series in owners:
                series.broken.append(file)


def _may_hold(series: Series, orphan: Header) -> bool:
    known = series.headers[0].tags
    return all(orphan.tags.code(name) in ("", known.code(name)) for name in _IDENTITY)


def _pattern(file: File) -> tuple[str, str]:
    """A file's folder, and its name without the part that counts or identifies."""
    name = file.name[len(file.folder) + 1 :]
    return file.folder, re.sub(r"[0-9a-fA-F-]{16,}|\d+(\.\d+)*", "#", name)


def _is_stump(file: File) -> bool:
    """Whether too little of a file is there to show that it is DICOM."""
    try:
        with file.open() as stream:
            head = stream.read(2 * PREAMBLE)
    except (OSError, *ZIP_DAMAGE):
        return True
    return len(head) < PREAMBLE or not any(head)
