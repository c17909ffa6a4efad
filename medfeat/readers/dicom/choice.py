"""Choosing the one volume or video that the user means, or listing what there is."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from medfeat.errors import InputError
from medfeat.readers.dicom import acquisitions
from medfeat.readers.dicom.header import Header, damaged
from medfeat.readers.dicom.hounsfield import check_units
from medfeat.readers.dicom.index import names_of
from medfeat.readers.dicom.kinds import Kind, modality_of
from medfeat.readers.dicom.series import Series
from medfeat.readers.dicom.spacing import offsets
from medfeat.readers.dicom.stacks import Stack, stacks_of
from medfeat.readers.dicom.survey import Survey

_SHOWN = 30


class ChoiceError(InputError):
    """The message lists what there is to choose from."""


@dataclass(eq=False)
class Part:
    """One thing that could be read: a volume, a video or a picture."""

    series: Series
    content: Stack | Header
    place: int
    """Among the parts of its series, from 1; 0 for the only one."""

    @property
    def header(self) -> Header:
        return self.content.header if isinstance(self.content, Stack) else self.content

    def value(self, taken: Counter[str], short: bool = False) -> str:
        """What `series=` must say to pick it, given how many series answer to each name."""
        series = self.series
        for name in (series.number, series.uid) if short else (series.uid, series.number):
            if name and taken[name] == 1 and (short or isinstance(self.content, Stack)):
                return f"{name}#{self.place}" if self.place else name
        return self.header.uid

    def describe(self) -> str:
        header, content = self.header, self.content
        size = "{} x {}".format(*header.shape)
        if isinstance(content, Header):
            return f"{modality_of(header)}, {header.frames} frame(s) of {size}"
        words = [f"CT, {len(content.slices)} slice(s) of {size}"]
        if len(content.slices) > 1:
            view = ("sagittal", "coronal", "axial")[np.abs(content.slices[0].normal).argmax()]
            words.append(f"{view}, {np.median(np.diff(offsets(content.slices))):.3g} mm apart")
        numbers = sorted({f"{acquisitions.acquisition_number(s):.0f}" for s in content.slices})
        if content.rivals and len(numbers) == 1:
            words.append(f"acquisition number {numbers[0]}")
        return ", ".join(words)


def parts_of(series: Series, same: acquisitions.Same = acquisitions.same_pixels) -> list[Part]:
    contents: list[Stack | Header]
    if series.kind is Kind.CT:
        series.check_whole()
        stacks = stacks_of(series.headers, same)
        for stack in stacks if series.spare else ():
            stack.notes.append(f"Set aside {series.spare} damaged copies of whole slices.")
        contents = [*stacks]
    else:
        whole_last = sorted(series.headers, key=lambda header: not header.cut)
        distinct = {(h.uid or h.file.name, h.frames, h.shape): h for h in whole_last}.values()
        contents = [*sorted(distinct, key=lambda h: (h.tags.number("InstanceNumber") or 0, h.uid))]
    several = len(contents) > 1
    return [Part(series, content, n * several) for n, content in enumerate(contents, 1)]


def count_names(series: Sequence[Series]) -> Counter[str]:
    return Counter(name for one in series for name in {one.uid, one.number})


def choose(found: Survey, path: Path, wanted: str | None) -> tuple[Part, list[str]]:
    """The part to read, and notes on the series that were passed over."""
    if not found.series:
        raise _nothing(found, path)
    if wanted:
        return _named(found, path, wanted), []
    scans = [series for series in found.series if series.kind is Kind.CT]
    if len(scans or found.series) == 1:
        parts = parts_of((scans or found.series)[0])
    else:
        parts = _volumes(found, path) if scans else _every_part(found.series)[0]
    if len(parts) > 2 and all(map(_is_lone_slice, parts)):
        problem = (
            f"{path} holds {len(parts)} CT slices, each in a series of its own. If they are one "
            "scan, an anonymiser or converter has given each a new SeriesInstanceUID: export it "
            "again with consistent UIDs."
        )
        raise _listing(problem, found, parts)
    if len(parts) > 1:
        raise _listing(f"{path} holds {_several(parts)}.", found, parts)
    others = len(found.series) - 1
    return parts[0], [f"Set aside {others} series that are not CT volumes."] if others else []


def _volumes(found: Survey, path: Path) -> list[Part]:
    """A series that is damaged might be the one meant; one that is no volume cannot be."""
    parts, refused = _every_part([series for series in found.series if series.kind is Kind.CT])
    volumes = [part for part in parts if _is_volume(part)]
    doubtful = [series for series in refused if series.broken or _positions(series) > 1]
    if doubtful and volumes:
        raise _listing(f"{path} holds several CT series.", found, volumes, refused)
    if refused and not volumes:
        raise refused[(doubtful or list(refused))[0]]
    return volumes or parts


def _is_lone_slice(part: Part) -> bool:
    return isinstance(part.content, Stack) and len(part.content.slices) == 1 and not part.place


def _positions(series: Series) -> int:
    return len({header.tags.numbers("ImagePositionPatient") for header in series.headers})


def _is_volume(part: Part) -> bool:
    assert isinstance(part.content, Stack)
    try:
        check_units(part.content.slices)
    except InputError:
        return False
    return len(part.content.slices) > 1 or part.content.rivals


def _every_part(series: Sequence[Series]) -> tuple[list[Part], dict[Series, InputError]]:
    parts, refused = [], {}
    for one in series:
        try:
            parts += parts_of(one)
        except InputError as error:
            refused[one] = error
    return parts, refused


def _named(found: Survey, path: Path, wanted: str) -> Part:
    name, _, place = wanted.partition("#")
    matching = [series for series in found.series if name in names_of(series)]
    matching = [series for series in matching if series.kind is Kind.CT] or matching
    parts = [part for series in matching for part in parts_of(series)]
    if not any(name in (series.uid, series.number) for series in matching):
        parts = [part for part in parts if name in _image_uids(part)]
    if place:
        parts = [part for part in parts if place == str(part.place or 1)]
    if len(parts) == 1:
        return parts[0]
    if parts:
        raise _listing(f"In {path}, '{wanted}' names {_several(parts)}.", found, parts)
    problem = f"{path} holds no CT volume or video '{wanted}'."
    raise _listing(problem, found, *_every_part(found.series))


def _image_uids(part: Part) -> set[str]:
    headers = part.content.headers if isinstance(part.content, Stack) else [part.content]
    return {header.uid for header in headers}


def _several(parts: Sequence[Part]) -> str:
    if any(isinstance(part.content, Header) for part in parts):
        return f"{len(parts)} videos or pictures"
    rivals = all(isinstance(part.content, Stack) and part.content.rivals for part in parts)
    if rivals and len({part.series for part in parts}) == 1:
        return f"{len(parts)} acquisitions in one series, whose positions repeat or overlap"
    return f"{len(parts)} CT volumes"


def _listing(
    problem: str,
    found: Survey,
    parts: Sequence[Part],
    refused: dict[Series, InputError] | None = None,
) -> InputError:
    taken = count_names(found.series)
    lines = [f"{problem} Choose one with 'series' (a manifest column, or series= in Python):"]
    for part in parts[:_SHOWN]:
        value, uid = part.value(taken, short=True), part.series.uid
        also = f" (series UID {uid})" if uid and uid not in value else ""
        lines.append(f"  series={value}  {part.describe()}{also}")
    if len(parts) > _SHOWN:
        lines.append(f"  and {len(parts) - _SHOWN} more; 'medfeat scan' lists them all.")
    for series, error in list((refused or {}).items())[:_SHOWN]:
        lines.append(f"Series {series.number or series.uid} cannot be read: {error}")
    return ChoiceError("\n".join(lines))


def _nothing(found: Survey, path: Path) -> InputError:
    if cut := found.aside.get(Kind.UNKNOWN):
        return damaged(cut[0].file)
    if scans := found.aside.get(Kind.OTHER_SCAN):
        return InputError(
            f"{path} holds images of modality {modality_of(scans[0])}, not CT, so they have no "
            "Hounsfield units. Give a CT series."
        )
    if found.masks:
        return InputError(
            f"{path} holds a mask and no scan. Give the CT series, and name the mask in the "
            "manifest's 'mask' column or read it with medfeat.read_mask."
        )
    held = " and ".join(kind.value for kind in found.aside) or "other files"
    return InputError(f"{path} holds only {held}. Give a CT series or a video.")
