"""Outlines as a binary DICOM SEG on the slices of the source series."""

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
from pydicom import Dataset
from pydicom.sr.coding import Code
from pydicom.tag import Tag
from pydicom.uid import SegmentationStorage, generate_uid
from scipy import ndimage

from medfeat.data.volume import PREDICTED, Volume
from medfeat.writers.derived import (
    RESEARCH_ONLY,
    VERSION,
    SourceFrame,
    SourceSeries,
    code_item,
    coded,
    dataset,
    decimals,
    new_object,
    quietly,
)
from medfeat.writers.sequences import Item, encoded_sequence

SERIES_NUMBER = 9901
ABNORMAL = Code("49755003", "SCT", "Morphologically Abnormal Structure")
LESION = Code("52988006", "SCT", "Lesion")
_ARTIFICIAL_INTELLIGENCE = Code("123110", "DCM", "Artificial Intelligence")
_SEGMENTATION = Code("113076", "DCM", "Segmentation")
_SOURCE_IMAGE = Code("121322", "DCM", "Source image for image processing operation")
_PER_FRAME = "PerFrameFunctionalGroupsSequence"
_BINARY = {
    "ImageType": ["DERIVED", "PRIMARY"],
    "SegmentationType": "BINARY",
    "SegmentsOverlap": "NO",
    "SamplesPerPixel": 1,
    "PhotometricInterpretation": "MONOCHROME2",
    "PresentationLUTShape": "IDENTITY",
    "BitsAllocated": 1,
    "BitsStored": 1,
    "HighBit": 0,
    "PixelRepresentation": 0,
}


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

    shown = _frames(source, segments)
    frames = list(shown) or [(1, 0)]  # A SEG must have a frame, even if it is empty.
    ranks = {place: rank for rank, place in enumerate(sorted({place for _, place in frames}), 1)}
    size = source.shape[0] * source.shape[1]
    bits = np.zeros(-(-len(frames) * size // 16) * 2, np.uint8)
    for frame, pixels in enumerate(shown.values()):
        places, shifts = np.divmod(frame * size + pixels, 8)
        np.bitwise_or.at(bits, places, (1 << shifts).astype(np.uint8))
    with quietly():
        images = source.images()
        seg = new_object(
            description,
            SOPClassUID=SegmentationStorage,
            SOPInstanceUID=new_uid("instance"),
            SeriesInstanceUID=new_uid("series"),
            SeriesNumber=SERIES_NUMBER,
            Modality="SEG",
            DeviceSerialNumber="0",
            ContentLabel=content_label,
            ContentDescription=RESEARCH_ONLY,
            ContentCreatorName=None,
            FrameOfReferenceUID=source.frame_of_reference,
            PositionReferenceIndicator=None,
            SourceImageSequence=images,
            ReferencedSeriesSequence=[
                dataset(SeriesInstanceUID=source.uid, ReferencedInstanceSequence=images)
            ],
            SegmentSequence=[
                _describe(number, segment, new_uid(f"segment {number}"))
                for number, segment in enumerate(segments, 1)
            ],
            SharedFunctionalGroupsSequence=[_shared_groups(source)],
            NumberOfFrames=len(frames),
            Rows=source.shape[0],
            Columns=source.shape[1],
            LossyImageCompression="01" if source.lossy else "00",
            **_dimensions(new_uid("dimensions")),
            **_BINARY,
        )
        groups = (_frame_groups(source.frames[place], n, ranks[place]) for n, place in frames)
        seg[_PER_FRAME] = encoded_sequence(_PER_FRAME, groups)
        seg.add_new("PixelData", "OB", bits.tobytes())
        source.save(seg, path)
    return seg


def _frames(source: SourceSeries, segments: Sequence[Segment]) -> dict[tuple[int, int], np.ndarray]:
    """The flat indices of each segment's pixels on each slice. Later segments lie on top."""
    frames, taken = {}, dict[int, np.ndarray]()
    for number, (_, outline, *_) in reversed(list(enumerate(segments, 1))):
        for place, cut in _on_slices(source, outline).items() if outline else ():
            pixels = cut[0] * source.shape[1] + cut[1]
            others = taken.get(place, pixels[:0])
            if len(pixels := pixels[~np.isin(pixels, others)]):
                frames[number, place], taken[place] = pixels, np.append(others, pixels)
    return dict(sorted(frames.items()))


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


def _describe(number: int, segment: Segment, uid: str) -> Dataset:
    algorithm = dataset(
        AlgorithmFamilyCodeSequence=coded(_ARTIFICIAL_INTELLIGENCE),
        AlgorithmName="medfeat",
        AlgorithmVersion=VERSION,
    )
    return dataset(
        SegmentNumber=number,
        SegmentLabel=segment.name,
        SegmentedPropertyCategoryCodeSequence=coded(segment.category),
        SegmentedPropertyTypeCodeSequence=coded(segment.kind),
        SegmentAlgorithmType="AUTOMATIC",
        SegmentAlgorithmName="medfeat",
        SegmentationAlgorithmIdentificationSequence=[algorithm],
        TrackingID=segment.name,
        TrackingUID=uid,
    )


def _dimensions(uid: str) -> dict[str, list[Dataset]]:
    """Frames are ordered by segment, and then by position."""
    indices = [
        dataset(
            DimensionOrganizationUID=uid,
            DimensionIndexPointer=Tag(keyword),
            FunctionalGroupPointer=Tag(group),
        )
        for keyword, group in (
            ("ReferencedSegmentNumber", "SegmentIdentificationSequence"),
            ("ImagePositionPatient", "PlanePositionSequence"),
        )
    ]
    return {
        "DimensionOrganizationSequence": [dataset(DimensionOrganizationUID=uid)],
        "DimensionIndexSequence": indices,
    }


def _shared_groups(source: SourceSeries) -> Dataset:
    spacing = np.linalg.norm(source.steps, axis=1)
    measures = dataset(PixelSpacing=decimals(spacing), SliceThickness=decimals(source.thickness))
    if source.spacing is not None:
        measures.SpacingBetweenSlices = decimals(source.spacing)
    orientation = dataset(ImageOrientationPatient=decimals((source.steps / spacing[:, None])[::-1]))
    return dataset(PixelMeasuresSequence=[measures], PlaneOrientationSequence=[orientation])


def _frame_groups(frame: SourceFrame, segment: int, rank: int) -> Item:
    image: Item = {
        "ReferencedSOPClassUID": frame.sop_class,
        "ReferencedSOPInstanceUID": frame.uid,
        "SpatialLocationsPreserved": "YES",
        "PurposeOfReferenceCodeSequence": [code_item(_SOURCE_IMAGE)],
    }
    if frame.number is not None:
        image["ReferencedFrameNumber"] = frame.number
    return {
        "DerivationImageSequence": [
            {"SourceImageSequence": [image], "DerivationCodeSequence": [code_item(_SEGMENTATION)]}
        ],
        "FrameContentSequence": [{"DimensionIndexValues": [segment, rank]}],
        "PlanePositionSequence": [{"ImagePositionPatient": decimals(frame.position)}],
        "SegmentIdentificationSequence": [{"ReferencedSegmentNumber": segment}],
    }
