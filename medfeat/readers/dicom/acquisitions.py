"""Telling copies of a slice from second acquisitions at the same positions."""

import itertools
from collections import defaultdict
from collections.abc import Callable, Sequence

import numpy as np

from medfeat.readers.dicom.hounsfield import rescale_of
from medfeat.readers.dicom.pixels import stored_frames
from medfeat.readers.dicom.slices import Slice
from medfeat.readers.dicom.spacing import SAME_MM, is_even, offsets

Same = Callable[[Slice, Slice], bool]


def by_position(slices: Sequence[Slice]) -> list[list[Slice]]:
    """The slices at each position, in order along the normal."""
    along = offsets(slices)
    order = np.argsort(along, kind="stable")
    breaks = [0, *(np.flatnonzero(np.diff(along[order]) > SAME_MM) + 1).tolist(), len(order)]
    ordered = [slices[n] for n in order]
    return [ordered[start:stop] for start, stop in itertools.pairwise(breaks)]


def same_pixels(one: Slice, other: Slice) -> bool:
    if rescale_of(one) != rescale_of(other):
        return False
    if not np.allclose(one.position, other.position, rtol=0, atol=SAME_MM):
        return False
    (first,), (second,) = (stored_frames(item.header, [item.number]) for item in (one, other))
    return np.array_equal(first.decode(), second.decode())


def same_by_header(one: Slice, other: Slice) -> bool:
    """Takes two files with one UID to be copies, and reads pixels only for the rest."""
    return _same_uid(one, other) or same_pixels(one, other)


def without_copies(positions: list[list[Slice]], same: Same) -> list[list[Slice]]:
    if all(same(group[0], other) for group in positions for other in group[1:]):
        return [group[:1] for group in positions]
    # There are several acquisitions, whose slices of bare air may well be equal.
    return [
        [
            item
            for place, item in enumerate(group)
            if not any(_same_uid(item, other) and same(item, other) for other in group[:place])
        ]
        for group in positions
    ]


def split(positions: list[list[Slice]]) -> list[list[Slice]] | None:
    """The acquisitions in the order of taking, each sorted; None if they cannot be told apart."""
    repeats = max(map(len, positions))
    if repeats == 1:
        return _interleaved([group[0] for group in positions])
    ways = []
    for mark in _MARKS:
        if all(len({*map(mark, group)}) == len(group) for group in positions):
            parts = _grouped([item for group in positions for item in group], mark)
            if len(parts) == repeats:
                return parts
            ways.append(parts)
    return _in_turn(positions) or next((p for p in ways if min(map(len, p)) > 1), None)


def acquisition_number(item: Slice) -> float:
    number = item.content.integer("FrameAcquisitionNumber")
    return number if number is not None else item.header.tags.number("AcquisitionNumber") or 0


def _phase(item: Slice) -> float:
    index = item.content.integer("TemporalPositionIndex")
    return index or item.header.tags.number("TemporalPositionIdentifier") or 0


def _time(item: Slice) -> str:
    return item.content.code("FrameAcquisitionDateTime") or item.header.tags.code("AcquisitionTime")


_MARKS: tuple[Callable[[Slice], float | str], ...] = (
    acquisition_number,
    _phase,
    lambda item: item.content.code("StackID"),
    _time,
    lambda item: item.header.tags.code("ConvolutionKernel"),
    lambda item: "\\".join(item.image_type),
    lambda item: item.header.tags.code("StudyInstanceUID"),
    lambda item: item.header.file.name if item.header.frames > 1 else "",
    lambda item: item.header.file.folder,
)


def _same_uid(one: Slice, other: Slice) -> bool:
    return bool(one.header.uid) and (one.header.uid, one.number) == (other.header.uid, other.number)


def _grouped(slices: Sequence[Slice], mark: Callable[[Slice], float | str]) -> list[list[Slice]]:
    parts = defaultdict(list)
    for item in slices:
        parts[mark(item)].append(item)
    return [parts[key] for key in sorted(parts)]


def _in_turn(positions: list[list[Slice]]) -> list[list[Slice]] | None:
    """The first image of every position, the second, and so on, if the counting bears it out."""

    def count(item: Slice) -> float:
        return item.number if item.header.frames > 1 else item.instance or 0

    if any(len({*map(count, group)}) != len(positions[0]) for group in positions):
        return None
    if len({*map(len, positions)}) > 1:
        return None
    parts = [list(part) for part in zip(*(sorted(g, key=count) for g in positions), strict=True)]
    directions = (np.sign(np.diff([*map(count, part)])) for part in parts)
    return parts if all(abs(signs.sum()) == len(signs) for signs in directions) else None


def _interleaved(slices: list[Slice]) -> list[list[Slice]]:
    """Two passes over one region need not hit the same positions; mixed, they look uneven."""
    if is_even(offsets(slices)):
        return [slices]
    parts = _grouped(slices, acquisition_number)
    if min(map(len, parts)) < 3:
        return [slices]
    spans = sorted((offsets(part) for part in parts), key=lambda along: along[0])
    overlap = any(earlier[-2] > later[0] for earlier, later in itertools.pairwise(spans))
    return parts if overlap and all(map(is_even, spans)) else [slices]
