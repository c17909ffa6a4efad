"""Each frame of a file with its place in the patient, from plain or Enhanced headers."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from medfeat.readers.dicom.header import Header, damaged, refusing_damage
from medfeat.readers.dicom.tags import NO_TAGS, Tags
from medfeat.readers.voxels import is_plausible


@dataclass(frozen=True, slots=True, eq=False)
class Slice:
    header: Header
    number: int
    """Of the frame in its file, from 0."""
    position: tuple[float, ...]
    cosines: tuple[float, ...]
    pixel_spacing: tuple[float, ...]
    """Between rows, then between columns."""
    image_type: tuple[str, ...]
    measures: Tags
    rescale: Tags
    content: Tags
    groups: Tags
    """The frame's own functional groups."""

    @property
    def is_placed(self) -> bool:
        if (len(self.position), len(self.cosines), len(self.pixel_spacing)) != (3, 6, 2):
            return False
        a, b, c, d, e, f = self.cosines
        lengths = (a * a + b * b + c * c, d * d + e * e + f * f)
        is_frame = (
            all(0.9 < length < 1.1 for length in lengths) and abs(a * d + b * e + c * f) < 0.1
        )
        return is_frame and is_plausible(self.pixel_spacing, self.position)

    @property
    def steps(self) -> np.ndarray:
        """(2, 3): millimetres from one row to the next, and from one column to the next."""
        directions = np.reshape(self.cosines, (2, 3))[::-1]
        return directions * (self.pixel_spacing / np.linalg.norm(directions, axis=1))[:, None]

    @property
    def normal(self) -> np.ndarray:
        normal = np.cross(self.cosines[:3], self.cosines[3:])
        return normal / np.linalg.norm(normal)

    @property
    def thickness(self) -> float | None:
        stated = abs(self.measures.number("SliceThickness") or 0)
        return stated if is_plausible([stated]) else None

    @property
    def instance(self) -> float | None:
        """The scanner's count of images, which skips where one is missing."""
        if self.header.frames > 1:
            return self.content.integer("InStackPositionNumber")
        return self.header.tags.number("InstanceNumber")

    def is_parallel_to(self, other: "Slice") -> bool:
        """Whether the two have one size, orientation and pixel spacing, rounding aside."""
        mine, theirs = self.cosines + self.pixel_spacing, other.cosines + other.pixel_spacing
        alike = mine == theirs or all(abs(a - b) <= 6e-4 for a, b in zip(mine, theirs, strict=True))
        return alike and self.header.shape == other.header.shape


def slices_of(header: Header) -> list[Slice]:
    """The header must have been read in full."""
    with refusing_damage(header.file):
        return list(_slices(header))


def _slices(header: Header) -> Iterator[Slice]:
    tags = header.tags
    per_frame = tags.items("PerFrameFunctionalGroupsSequence")
    if per_frame and len(per_frame) != header.frames:
        raise damaged(header.file)
    shared = tags.item("SharedFunctionalGroupsSequence")
    names = (
        "PlanePositionSequence",
        "PlaneOrientationSequence",
        "PixelMeasuresSequence",
        "PixelValueTransformationSequence",
        "CTImageFrameTypeSequence",
    )
    common = [shared.item(name) or tags for name in names] if shared else [tags] * len(names)
    for number, groups in enumerate(per_frame or [NO_TAGS]):
        position, orientation, measures, rescale, frame_type = (
            [groups.item(name) or rest for name, rest in zip(names, common, strict=True)]
            if groups
            else common
        )
        # Several frames with one position between them have no place.
        has_position = per_frame or header.frames == 1
        yield Slice(
            header,
            number,
            position.numbers("ImagePositionPatient") if has_position else (),
            orientation.numbers("ImageOrientationPatient"),
            measures.numbers("PixelSpacing"),
            frame_type.codes("ImageType" if frame_type is tags else "FrameType"),
            measures,
            rescale,
            groups.item("FrameContentSequence") if groups else NO_TAGS,
            groups,
        )
