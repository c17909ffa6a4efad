"""DICOM SEG: binary, fractional and label-map segmentations."""

from collections import defaultdict
from collections.abc import Collection, Iterator

import numpy as np

from medfeat.data.volume import Volume
from medfeat.errors import InputError
from medfeat.readers.dicom.header import Header, damaged, refusing_damage
from medfeat.readers.dicom.pixels import stored_frames
from medfeat.readers.dicom.planes import Plane, Slicing, blocks
from medfeat.readers.dicom.references import References, codes, name_segments
from medfeat.readers.dicom.slices import Slice, slices_of
from medfeat.readers.dicom.spacing import offsets
from medfeat.readers.drawing import Drawing
from medfeat.readers.placing import labels_in, occupied_box
from medfeat.readers.voxels import check_size, is_plausible


class Segmentation(Drawing):
    def __init__(self, header: Header, like: Volume) -> None:
        super().__init__(str(header.file))
        if header.cut or header.pixel_offset is None:
            raise damaged(header.file)
        self._header, self._like, tags = header, like, header.tags
        self._type = tags.code("SegmentationType")
        self._frames = slices_of(header)
        references = References.of(header)
        if not references.images:
            references.images = self._sources(self._frames)
        self.notes += references.check(like, self.name)
        if not all(frame.is_placed for frame in self._frames):
            raise InputError(
                f"{self.name} has frames with no valid position, orientation or pixel spacing. "
                "Export the segmentation again."
            )
        check_size([len(set(offsets(self._frames).round(1))), *header.shape], self.name)
        names = {
            item.integer("SegmentNumber") or 0: header.text("SegmentLabel", item)
            for item in tags.items("SegmentSequence")
        }
        self._background = {0, tags.integer("PixelPaddingValue") or 0}
        if self._type == "LABELMAP":
            names = {label: name for label, name in names.items() if label not in self._background}
        name_segments(self, header, names)
        if self._type == "FRACTIONAL":
            self.notes.append("Fractions of one half and above were counted as inside.")

    def pieces(self, labels: Collection[int]) -> Iterator[Volume]:
        with refusing_damage(self._header.file):
            owners = {frame.number: self._owner(frame) for frame in self._frames}
            wanted = [number for number, owner in owners.items() if not owner or owner in labels]
            planes = self._planes(wanted, owners, labels) if wanted else {}
            for group in _parallel(self._frames):
                slicing = Slicing.of(self._like, group[0].normal)
                thickness = self._thickness(group, slicing)
                by_owner = defaultdict(list)
                for frame in group:
                    if frame.number in planes:
                        by_owner[owners[frame.number]].append(planes[frame.number])
                for own in by_owner.values():
                    yield from blocks(own, group[0].steps, slicing, thickness)

    def _owner(self, frame: Slice) -> int:
        """The frame's segment; 0 in a label map, where it may hold any."""
        if self._type == "LABELMAP":
            return 0
        name = "SegmentIdentificationSequence"
        item = frame.groups.item(name) or self._header.tags.item(
            "SharedFunctionalGroupsSequence", name
        )
        only = next(iter(self.segments)) if len(self.segments) == 1 else 0
        owner = item.integer("ReferencedSegmentNumber") or only
        if not owner or owner not in self.segments:
            raise damaged(self._header.file)
        return owner

    def _planes(
        self, numbers: list[int], owners: dict[int, int], labels: Collection[int]
    ) -> dict[int, Plane]:
        full = self._header.tags.integer("MaximumFractionalValue") or 255
        planes, voxels = {}, 0
        for frame in stored_frames(self._header, numbers):
            values = frame.decode()
            if values.ndim != 2:
                raise damaged(self._header.file)
            if self._type == "FRACTIONAL":
                values = values >= full / 2
            elif self._type == "LABELMAP":
                if labels_in(values) - self._background - set(self.segments):
                    raise damaged(self._header.file)
                values = values * np.isin(values, list(labels))
            if box := occupied_box(values):
                owner, part = owners[frame.number], values[box]
                check_size([voxels := voxels + part.size], self.name)
                planes[frame.number] = Plane(
                    np.array(self._frames[frame.number].position),
                    (box[0].start, box[1].start),
                    (part != 0) * np.min_scalar_type(owner).type(owner) if owner else part.copy(),
                )
        return planes

    def _thickness(self, frames: list[Slice], slicing: Slicing) -> float | None:
        """How deep a frame is, or None if each stands for one slice of the scan.

        Empty frames may be absent, so the gaps alone do not tell; nor do the tags, which writers
        often copy from the scan, right or wrong.
        """
        along = slicing.distinct(offsets(frames))
        gaps = np.diff(along)
        closest = float(gaps[gaps < 1.05 * gaps.min()].mean()) if len(gaps) else np.inf
        between = abs(frames[0].measures.number("SpacingBetweenSlices") or 0)
        between *= is_plausible([between])
        stated = between or frames[0].thickness or slicing.spacing
        if slicing.holds(along):
            coarser = stated > 1.5 * slicing.spacing and (
                abs(closest / stated - 1) < 0.05 or (between and closest > stated)
            )
            on_slices = not self._sources(frames[:1]).isdisjoint(self._like.instance_uids)
            if on_slices or not coarser:
                return None
        ratio = closest / stated
        skips = ratio > 1.5 and (not len(gaps) or abs(ratio - round(ratio)) < 0.05 * ratio)
        return stated if skips else closest

    @staticmethod
    def _sources(frames: list[Slice]) -> set[str]:
        path = ("DerivationImageSequence", "SourceImageSequence")
        images = [image for frame in frames for image in frame.groups.items(*path)]
        return codes(images, "ReferencedSOPInstanceUID")


def _parallel(frames: list[Slice]) -> list[list[Slice]]:
    groups: list[list[Slice]] = []
    for frame in frames:
        if group := next((group for group in groups if group[0].is_parallel_to(frame)), None):
            group.append(frame)
        else:
            groups.append([frame])
    return groups
