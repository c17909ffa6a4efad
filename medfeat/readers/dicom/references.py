"""Which scan a DICOM mask says that it was drawn on."""

from dataclasses import dataclass

from medfeat.data.volume import Volume
from medfeat.errors import InputError
from medfeat.readers.dicom.header import Header, refusing_damage
from medfeat.readers.dicom.identity import Identity
from medfeat.readers.dicom.tags import Tags
from medfeat.readers.drawing import Drawing


@dataclass
class References:
    frames: set[str]
    series: set[str]
    images: set[str]

    @classmethod
    def of(cls, header: Header) -> "References":
        """Those at the head of the file. Single frames and contours may cite more."""
        tags = header.tags
        with refusing_damage(header.file):
            frames = tags.items("ReferencedFrameOfReferenceSequence")
            series = tags.items("ReferencedSeriesSequence")
            for frame in frames:
                series += frame.items("RTReferencedStudySequence", "RTReferencedSeriesSequence")
            images = [
                image
                for item in series
                for image in item.items("ReferencedInstanceSequence")
                + item.items("ContourImageSequence")
            ]
            regions = tags.items("StructureSetROISequence")
        return cls(
            codes([tags, *frames], "FrameOfReferenceUID")
            | codes(regions, "ReferencedFrameOfReferenceUID"),
            codes(series, "SeriesInstanceUID"),
            codes(images, "ReferencedSOPInstanceUID"),
        )

    def cite(self, like: Volume) -> bool:
        return not self.images.isdisjoint(like.instance_uids)

    def check(self, like: Volume, name: str) -> list[str]:
        """Refuse a mask of another scan, and note what had to be taken on trust."""
        if like.frame_of_reference is None and not like.instance_uids:
            return ["The scan has no DICOM references, so the mask was matched by position alone."]
        if like.frame_of_reference in self.frames:
            if self.images and not self.cite(like):
                return ["The slices that the mask cites are absent; it was matched by position."]
            return []
        if self.cite(like):
            return [
                "The mask cites these slices but another frame of reference; check the overlay."
            ]
        raise InputError(
            f"{name} belongs to another scan: neither its frame of reference nor the slices that "
            "it cites are this scan's. Give the series that it was drawn on."
        )


def codes(items: list[Tags], keyword: str) -> set[str]:
    return {item.code(keyword) for item in items} - {""}


def name_segments(drawing: Drawing, header: Header, names: dict[int, str]) -> None:
    identity = Identity.of(header)
    for label, name in names.items():
        if identity.is_in(name):
            drawing.hidden_names[label] = name
        shown = name and label not in drawing.hidden_names
        drawing.segments[label] = name if shown else f"Segment {label}"
