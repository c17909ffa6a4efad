"""Outlines as a binary DICOM SEG on the slices of the source series."""

from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import highdicom
import numpy as np
from pydicom import Dataset
from pydicom.sr.coding import Code
from pydicom.uid import CTImageStorage, generate_uid
from pydicom.valuerep import format_number_as_ds
from scipy import ndimage

from medfeat.data.volume import PREDICTED, Volume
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
    seed: Sequence[str] = (),
    content_label: str = PREDICTED,
) -> Dataset:
    """Segments are numbered from 1, and must not overlap. A `seed` makes the UIDs repeatable."""

    def new_uid(role: str) -> str:
        return generate_uid(entropy_srcs=[*seed, role] if seed else None)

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
            content_label=content_label,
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
    dtype = np.min_scalar_type(len(segments))
    planes: dict[int, np.ndarray] = defaultdict(lambda: np.zeros(source.shape, dtype))
    for number, segment in enumerate(segments, 1):
        if segment.outline is not None:
            for place, pixels in _on_slices(source, segment.outline).items():
                planes[place][tuple(pixels)] = number
    return dict(sorted(planes.items())) or {0: planes[0]}


def _on_slices(source: SourceSeries, outline: Volume) -> dict[int, np.ndarray]:
    """The rows and columns (2, pixels) inside an outline, for each stored slice that it meets."""
    normal = np.cross(*source.steps)
    normal /= np.linalg.norm(normal)
    origins = np.array([frame.position for frame in source.frames])
    heights = origins @ normal
    voxels = outline.index_to_lps(np.argwhere(outline.array))
    along, margin = np.sort(voxels @ normal), outline.spacing.max()
    places = np.flatnonzero((heights > along[0] - margin) & (heights < along[-1] + margin))
    cuts = {place: _cut(source, outline, origins[place]) for place in places.tolist()}
    if met := {place: pixels for place, pixels in cuts.items() if pixels.size}:
        return met
    # In a resampled scan, a thin outline may lie wholly between two stored slices.
    lifts = along[len(along) // 2] - heights
    nearest = int(np.abs(lifts).argmin())
    return {nearest: _cut(source, outline, origins[nearest] + lifts[nearest] * normal)}


def _cut(source: SourceSeries, outline: Volume, origin: np.ndarray) -> np.ndarray:
    corners = np.indices((2, 2, 2)).reshape(3, -1).T * outline.array.shape - 0.5
    reach = (outline.index_to_lps(corners) - origin) @ np.linalg.pinv(source.steps)
    low = np.floor(reach.min(axis=0)).clip(0, source.shape).astype(int)
    high = np.ceil(reach.max(axis=0) + 1).clip(0, source.shape).astype(int)
    inside = ndimage.affine_transform(
        outline.array,
        np.linalg.solve(outline.affine[:3, :3], np.column_stack([*source.steps, np.zeros(3)])),
        outline.lps_to_index(origin + low @ source.steps),
        (*(high - low), 1),
        order=0,
        mode="grid-constant",
    )
    return np.array(inside[..., 0].nonzero()) + low[:, None]


def _describe(number: int, segment: Segment, uid: str) -> highdicom.seg.SegmentDescription:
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
