"""Outlines as a binary DICOM SEG on the slices of the source series."""

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import highdicom
import numpy as np
from pydicom import Dataset
from pydicom.sr.coding import Code
from pydicom.uid import CTImageStorage, generate_uid
from pydicom.valuerep import format_number_as_ds

from medfeat.data.volume import Volume
from medfeat.writers.derived import (
    RESEARCH_ONLY,
    VERSION,
    SourceFrame,
    SourceSeries,
    dataset,
    quietly,
)

SERIES_NUMBER = 9901
ABNORMAL = Code("49755003", "SCT", "Morphologically Abnormal Structure")
LESION = Code("52988006", "SCT", "Lesion")
_ARTIFICIAL_INTELLIGENCE = Code("123110", "DCM", "Artificial Intelligence")


class Segment(NamedTuple):
    name: str
    outline: Volume | None
    """Boolean, on any grid; None for an empty segment."""
    category: Code = ABNORMAL
    kind: Code = LESION


def write_seg(
    path: Path,
    source: SourceSeries,
    segments: Sequence[Segment],
    description: str,
    seed: Sequence[str] | None = None,
) -> Dataset:
    """Segments are numbered from 1, and must not overlap. A `seed` makes the UIDs repeatable."""

    def new_uid(role: str) -> str:
        return generate_uid(entropy_srcs=seed and [*seed, role])

    planes = _label_planes(source, segments)
    with quietly():
        seg = highdicom.seg.Segmentation(
            source_images=[_stand_in(source, place) for place in planes],
            pixel_array=np.stack(list(planes.values())),
            segmentation_type="BINARY",
            segment_descriptions=[
                _describe(number, segment, new_uid(f"segment {number}"))
                for number, segment in enumerate(segments, 1)
            ],
            series_instance_uid=new_uid("series"),
            series_number=SERIES_NUMBER,
            sop_instance_uid=new_uid("instance"),
            instance_number=1,
            manufacturer="medfeat",
            manufacturer_model_name="medfeat",
            software_versions=VERSION,
            device_serial_number="0",
            series_description=f"{description}. {RESEARCH_ONLY}",
            content_label="RESEARCH",
            content_description=RESEARCH_ONLY,
            omit_empty_frames=any(plane.any() for plane in planes.values()),
        )
        if source.spacing is None:
            # highdicom infers one from the slices that it was given.
            measures = seg.SharedFunctionalGroupsSequence[0].PixelMeasuresSequence[0]
            measures.pop("SpacingBetweenSlices", None)
        _cite_sources(seg, source)
        source.save(seg, path)
    return seg


def _label_planes(source: SourceSeries, segments: Sequence[Segment]) -> dict[int, np.ndarray]:
    """The segment of each pixel, for the slices that have any, or else for the first."""
    normal = np.cross(*source.steps)
    normal /= np.linalg.norm(normal)
    to_pixels = np.linalg.pinv(source.steps)
    heights = np.array([frame.position for frame in source.frames]) @ normal
    planes: dict[int, np.ndarray] = {}
    blank = np.zeros(source.shape, np.min_scalar_type(len(segments)))

    def paint(number: int, outline: Volume, voxels: np.ndarray, place: int, lift: float) -> bool:
        origin = source.frames[place].position + lift * normal
        reach = (voxels - origin) @ to_pixels
        low = np.floor(reach.min(axis=0) - 1).clip(0, source.shape).astype(int)
        high = np.ceil(reach.max(axis=0) + 2).clip(0, source.shape).astype(int)
        pixels = np.moveaxis(np.indices(high - low), 0, -1) + low
        rows, columns = pixels[outline.nearest(origin + pixels @ source.steps)].T
        if len(rows):
            planes.setdefault(place, blank.copy())[rows, columns] = number
        return len(rows) > 0

    for number, (_, outline, *_) in enumerate(segments, 1):
        if outline is None:
            continue
        voxels = outline.index_to_lps(np.argwhere(outline.array))
        along, margin = np.sort(voxels @ normal), outline.spacing.max()
        places = np.flatnonzero((heights > along[0] - margin) & (heights < along[-1] + margin))
        if not sum(paint(number, outline, voxels, place, 0) for place in places.tolist()):
            # In a resampled scan, a thin outline may lie wholly between two stored slices.
            lifts = along[len(along) // 2] - heights
            nearest = int(np.abs(lifts).argmin())
            paint(number, outline, voxels, nearest, lifts[nearest])
    return dict(sorted(planes.items())) or {0: blank}


def _describe(number: int, segment: Segment, uid: str) -> Dataset:
    return highdicom.seg.SegmentDescription(
        segment_number=number,
        segment_label=segment.name,
        segmented_property_category=segment.category,
        segmented_property_type=segment.kind,
        algorithm_type="AUTOMATIC",
        algorithm_identification=highdicom.AlgorithmIdentificationSequence(
            "medfeat", _ARTIFICIAL_INTELLIGENCE, VERSION
        ),
        tracking_id=segment.name,
        tracking_uid=uid,
    )


def _stand_in(source: SourceSeries, place: int) -> Dataset:
    """A plain CT header for one slice, whose UID is its place in the series.

    highdicom takes only some of the series that medfeat reads: it refuses, for instance,
    orientations that differ by rounding and Enhanced images in several files.
    """
    pixel_spacing = np.linalg.norm(source.steps, axis=1)
    image = source.blank_image(CTImageStorage, str(place))
    image.FrameOfReferenceUID = source.frame_of_reference
    image.Rows, image.Columns = source.shape
    image.ImagePositionPatient = decimals(source.frames[place].position)
    image.ImageOrientationPatient = decimals((source.steps / pixel_spacing[:, None])[::-1])
    image.PixelSpacing = decimals(pixel_spacing)
    (image.SliceThickness,) = decimals(source.thickness)
    if source.spacing is not None:
        (image.SpacingBetweenSlices,) = decimals(source.spacing)
    image.LossyImageCompression = "01" if source.lossy else "00"
    return image


def _cite_sources(seg: Dataset, source: SourceSeries) -> None:
    """Replace references to the stand-ins by references to the images and their frames."""

    def cite(frame: SourceFrame) -> Dataset:
        return dataset(ReferencedSOPClassUID=frame.sop_class, ReferencedSOPInstanceUID=frame.uid)

    for groups in seg.PerFrameFunctionalGroupsSequence:
        derivation = groups.DerivationImageSequence[0]
        (old,) = derivation.SourceImageSequence
        frame = source.frames[int(old.ReferencedSOPInstanceUID)]
        new = cite(frame)
        if frame.number is not None:
            new.ReferencedFrameNumber = frame.number
        new.PurposeOfReferenceCodeSequence = old.PurposeOfReferenceCodeSequence
        new.SpatialLocationsPreserved = "YES"
        derivation.SourceImageSequence = [new]
    images = [cite(frame) for frame in {frame.uid: frame for frame in source.frames}.values()]
    seg.SourceImageSequence = images
    seg.ReferencedSeriesSequence[0].ReferencedInstanceSequence = images


def decimals(values: np.ndarray | float) -> list[str]:
    return [format_number_as_ds(value) for value in np.ravel(values).round(8).tolist()]
