"""Reading the headers of an export and sorting them into series."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field

from medfeat.readers.dicom.cut_files import blame
from medfeat.readers.dicom.files import File
from medfeat.readers.dicom.header import Header, read_header
from medfeat.readers.dicom.kinds import Kind, is_capture, kind_of
from medfeat.readers.dicom.series import Series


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
    scans = [series for series in found.series if series.kind is Kind.CT]
    if strays := blame(scans, orphans, found.others):
        found.aside[Kind.UNKNOWN] = strays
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
