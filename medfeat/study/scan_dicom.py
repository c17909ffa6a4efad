"""The DICOM series of an export as cases, each with its masks."""

import os
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from pathlib import Path

from medfeat.data.volume import PREDICTED
from medfeat.errors import InputError
from medfeat.readers.dicom.acquisitions import same_by_header
from medfeat.readers.dicom.choice import Part, parts_of
from medfeat.readers.dicom.header import Header, damaged
from medfeat.readers.dicom.kinds import Kind
from medfeat.readers.dicom.pixels import check_whole
from medfeat.readers.dicom.references import References
from medfeat.readers.dicom.series import Series
from medfeat.readers.dicom.stacks import Stack
from medfeat.readers.dicom.survey import Survey
from medfeat.readers.dicom.volume import outline
from medfeat.study.scan_findings import Findings, Found
from medfeat.study.scan_patients import name_dicom_patients


def dicom_cases(surveys: dict[Path | None, Survey], findings: Findings) -> list[Found]:
    """`surveys` has one entry for each zip, and one under None for the files on disk."""
    parts: dict[Found, Part] = {}
    listed: dict[object, Found] = {}
    for archive, survey in surveys.items():
        for found, part in _cases(survey, archive, findings):
            images = found.grid.instance_uids if found.grid else (part.header.uid,)
            key = (images, part.series.uid, part.place, part.header.tags.code("PatientID"))
            if all(images) and (first := listed.setdefault(key, found)) is not found:
                findings.put_aside(found.path, f"It repeats images that are in {first.path}.")
            else:
                parts[found] = part
        for kind, headers in survey.aside.items():
            _put_aside_by_folder(headers, kind, archive, findings)
    name_dicom_patients({found: part.header for found, part in parts.items()}, findings)
    for found, part in parts.items():
        words = (found.patient or "dicom", part.series.number and f"s{part.series.number}")
        found.name = "-".join(str(word) for word in (*words, part.place) if word)
    pairing = _Pairing(parts)
    for archive, survey in surveys.items():
        for header in survey.masks:
            pairing.attach(header, archive, findings)
    return list(parts)


def _cases(
    survey: Survey, archive: Path | None, findings: Findings
) -> Iterator[tuple[Found, Part]]:
    homes = {s: archive or _common_folder(h.file.folder for h in s.headers) for s in survey.series}
    below: dict[Path, Counter[str]] = defaultdict(Counter)
    for series in survey.series:
        folders = {archive or Path(name) for name in {h.file.folder for h in series.headers}}
        for folder in {above for one in folders for above in (one, *one.parents)}:
            below[folder].update({series.uid, series.number, "any series"})
    for series, home in homes.items():
        try:
            parts = parts_of(series, same_by_header)
        except InputError as error:
            findings.put_aside(home, error)
            continue
        for part in parts:
            found = Found("", home)
            if isinstance(part.content, Header) and not archive:
                found.path = Path(part.header.file.name)
            elif len(series.headers) == 1 and not archive:
                found.path = Path(part.header.file.name)
                found.series = part.value(Counter([series.uid])) if part.place else ""
            elif len(parts) > 1 or below[home]["any series"] > 1:
                found.series = part.value(below[home])
            if _is_readable(found, part, findings):
                if part.place and isinstance(part.content, Header) and part.header.frames == 1:
                    found.sequence = series.uid
                yield found, part


def _is_readable(found: Found, part: Part, findings: Findings) -> bool:
    try:
        if isinstance(part.content, Header):
            check_whole(part.content)
            return True
        found.grid, _ = outline(part.content)
        for header in part.content.headers:
            check_whole(header)
    except InputError as error:
        choice = f" Its 'series' is {found.series}." if found.series else ""
        findings.put_aside(found.path, type(error)(f"{error}{choice}"))
        return False
    if len(part.content.slices) == 1:
        findings.put_aside(part.header.file.name, "A single CT slice is not a volume.")
        return False
    for note in part.content.notes:
        findings.put_aside(found.path, f"Series {_label(part.series)}: {note}")
    if part.content.rivals:
        findings.note("Series that hold several acquisitions have a row for each.")
    return True


def _label(series: Series) -> str:
    return series.number or series.uid


def _common_folder(folders: Iterable[str]) -> Path:
    return Path(os.path.commonpath(list(set(folders))))


def _put_aside_by_folder(
    headers: list[Header], kind: Kind, archive: Path | None, findings: Findings
) -> None:
    if kind is Kind.UNKNOWN:
        for header in headers:
            findings.put_aside(header.file.name, damaged(header.file))
        return
    for folder, count in Counter(archive or header.file.folder for header in headers).items():
        findings.put_aside(folder, f"{kind.value}: {count}.", kind is not Kind.OTHER_SCAN)


class _Pairing:
    """Finds a mask's scan by the images that it cites, else the series, else the frame."""

    def __init__(self, parts: dict[Found, Part]) -> None:
        self._parts = parts
        self._by_uid: dict[str, list[Found]] = defaultdict(list)
        self._attached: set[tuple[Found, str]] = set()
        for found, part in parts.items():
            if found.grid and isinstance(part.content, Stack):
                grid = found.grid
                for uid in {*grid.instance_uids, part.series.uid, grid.frame_of_reference or ""}:
                    self._by_uid[uid].append(found)

    def attach(self, mask: Header, archive: Path | None, findings: Findings) -> None:
        if mask.tags.code("ContentLabel") == PREDICTED:
            findings.put_aside(mask.file.name, "It holds medfeat's own findings.", routine=True)
            return
        try:
            if mask.cut:
                raise damaged(mask.file)
            scans = self._scans(mask)
        except InputError as error:
            findings.put_aside(mask.file.name, error)
            return
        if len(scans) != 1:
            reason = (
                f"This mask fits {len(scans)} scans and does not say which it was drawn on; "
                "write it into the 'mask' column of the right one."
                if scans
                else "The scan that this mask was drawn on is absent or was set aside."
            )
            findings.put_aside(mask.file.name, reason)
            return
        (scan,) = scans
        if mask.uid and (scan, mask.uid) in self._attached:
            findings.put_aside(mask.file.name, "It repeats another mask.")
        elif (scan, str(archive)) not in self._attached:
            scan.attach(archive or Path(mask.file.name), findings)
        self._attached |= {(scan, mask.uid), (scan, str(archive or mask.file))}

    def _scans(self, mask: Header) -> list[Found]:
        references, patient = References.of(mask), mask.tags.code("PatientID")
        for uids in (references.images, references.series, references.frames):
            votes = Counter(found for uid in uids for found in self._by_uid.get(uid, ()))
            most = max(votes.values(), default=0)
            scans = [found for found, count in votes.items() if count == most]
            own = [s for s in scans if self._parts[s].header.tags.code("PatientID") == patient]
            # Anonymisers may give every patient one frame of reference.
            if own or (scans and uids is references.images):
                return own or scans
        return []
