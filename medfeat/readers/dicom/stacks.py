"""Sorting the images of one CT series into volumes."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from medfeat.errors import InputError, NotAScan
from medfeat.readers.dicom import acquisitions
from medfeat.readers.dicom.header import Header
from medfeat.readers.dicom.slices import Slice, slices_of

_SMALLEST_VOLUME = 3


@dataclass(eq=False)
class Stack:
    """Parallel slices at distinct positions, in order along their normal."""

    slices: list[Slice]
    notes: list[str] = field(default_factory=list)
    rivals: bool = False
    """The series has other images at these positions."""

    @property
    def header(self) -> Header:
        return self.slices[0].header

    @property
    def headers(self) -> list[Header]:
        return list(dict.fromkeys(item.header for item in self.slices))


def stacks_of(headers: Sequence[Header], same: acquisitions.Same) -> list[Stack]:
    """The volumes in a series, which is usually one. `same` says if two slices are copies."""
    slices = [item for header in headers for item in slices_of(header)]
    groups = sorted(_alike([item for item in slices if item.is_placed]), key=len, reverse=True)
    enough = min(_SMALLEST_VOLUME, len(groups[0])) if groups else 0
    kept = [group for group in groups if len(group) >= enough]
    looks = {_look(group[0]) for group in kept}
    for item in slices:
        if not item.is_placed and (not kept or _look(item) in looks):
            raise InputError(
                f"{item.header.file} has no valid position, orientation or pixel spacing, so it "
                "cannot be placed in the patient. Export the original series again."
            )
    stacks = [stack for group in kept for stack in _acquisitions(group, same)]
    if odd := len(slices) - sum(map(len, kept)):
        for stack in stacks:
            stack.notes.append(
                f"Set aside {odd} of the series' images, of another type, size or orientation."
            )
    return stacks


def _look(item: Slice) -> tuple[object, ...]:
    return item.image_type[:3], item.header.shape


def _alike(slices: Sequence[Slice]) -> list[list[Slice]]:
    exact: dict[tuple[object, ...], list[Slice]] = {}
    for item in slices:
        exact.setdefault((_look(item), item.cosines, item.pixel_spacing), []).append(item)
    groups: list[list[Slice]] = []
    for part in exact.values():
        item = part[0]
        fitting = (g for g in groups if _look(g[0]) == _look(item) and g[0].is_parallel_to(item))
        if group := next(fitting, None):
            group += part
        else:
            groups.append(part)
    return groups


def _acquisitions(slices: list[Slice], same: acquisitions.Same) -> list[Stack]:
    positions = acquisitions.without_copies(acquisitions.by_position(slices), same)
    copies = len(slices) - sum(map(len, positions))
    notes = [f"Set aside {copies} exact copies of slices."] if copies else []
    if len(positions) == 1 and len(positions[0]) > 1:
        raise NotAScan(
            f"The series of {slices[0].header.file} is not a volume: its {len(positions[0])} "
            "images share one position, as in bolus tracking. Give the diagnostic series."
        )
    parts = acquisitions.split(positions)
    if parts is None:
        one, other = next(group for group in positions if len(group) > 1)[:2]
        raise InputError(
            f"{one.header.file} and {other.header.file} hold different images at the same "
            "position, and nothing tells their acquisitions apart. Remove the repeated image, or "
            "put each acquisition in its own folder."
        )
    return [Stack(part, list(notes), rivals=len(parts) > 1) for part in parts]
