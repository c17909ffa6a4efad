"""Findings as a DICOM structured report, following the template TID 1500."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from highdicom import sr
from highdicom.coding_schemes import CodingSchemeIdentificationItem
from pydicom import Dataset
from pydicom.sr.coding import Code
from pydicom.uid import generate_uid

from medfeat.writers.derived import RESEARCH_ONLY, VERSION, SourceSeries, quietly
from medfeat.writers.segmentation import ABNORMAL, LESION, SERIES_NUMBER

_MILLIMETRE = Code("mm", "UCUM", "millimeter")
_SIZES = {
    "short_axis_mm": (Code("103340004", "SCT", "Short Axis"), _MILLIMETRE),
    "long_axis_mm": (Code("103339001", "SCT", "Long Axis"), _MILLIMETRE),
    "volume_mm3": (Code("118565006", "SCT", "Volume"), Code("mm3", "UCUM", "cubic millimeter")),
}
_CERTAINTY = Code("111012", "DCM", "Certainty of Finding"), Code("%", "UCUM", "Percent")
_SCORE = Code("score", "99MEDFEAT", "Classifier score"), Code("1", "UCUM", "no units")
_CENTRE = Code("111010", "DCM", "Center")
_COMMENT = Code("121106", "DCM", "Comment")
_EVALUATIONS = Code("C0034375", "UMLS", "Qualitative Evaluations")
_CT = Code("25045-6", "LN", "CT unspecified body region")
_DEVICE = sr.CodedConcept("121007", "DCM", "Device")


def write_sr(
    path: Path,
    source: SourceSeries,
    seg: Dataset,
    rows: Sequence[Mapping[str, Any]],
    summary: str,
) -> None:
    """One measurement group for each row of the findings table, citing the segment of its rank."""
    with quietly():
        images = {frame.uid: frame.sop_class for frame in source.frames}
        evidence = [source.blank_image(sop_class, uid) for uid, sop_class in images.items()]
        report = sr.Comprehensive3DSR(
            evidence=[*evidence, seg],
            content=_content([_group(row, source, seg) for row in rows], summary),
            series_instance_uid=generate_uid(),
            series_number=SERIES_NUMBER + 1,
            sop_instance_uid=generate_uid(),
            instance_number=1,
            manufacturer="medfeat",
            manufacturer_model_name="medfeat",
            software_versions=VERSION,
            series_description=f"medfeat findings. {RESEARCH_ONLY}",
            is_complete=True,
            coding_schemes=[
                CodingSchemeIdentificationItem("99MEDFEAT", name="medfeat's own terms")
            ],
        )
        source.save(report, path)


def _content(groups: list[Any], summary: str) -> Dataset:
    device = sr.DeviceObserverIdentifyingAttributes(
        generate_uid(entropy_srcs=["medfeat"]), name="medfeat", model_name=f"medfeat {VERSION}"
    )
    observer = sr.ObservationContext(observer_device_context=sr.ObserverContext(_DEVICE, device))
    # The template allows a report without measurements, but highdicom builds none.
    stand_in = sr.MeasurementsAndQualitativeEvaluations(sr.TrackingIdentifier(identifier="none"))
    (root,) = sr.MeasurementReport(observer, _CT, groups or [stand_in])
    if not groups:
        del root.ContentSequence[-1]
    remarks = sr.ContainerContentItem(_EVALUATIONS, relationship_type="CONTAINS")
    remarks.ContentSequence = sr.ContentSequence(
        [sr.TextContentItem(_COMMENT, text, "CONTAINS") for text in (f"{RESEARCH_ONLY}.", summary)]
    )
    root.ContentSequence.append(remarks)
    return root


def _group(row: Mapping[str, Any], source: SourceSeries, seg: Dataset) -> Any:
    segment = seg.SegmentSequence[row["rank"] - 1]
    measurements = [sr.Measurement(name, row[key], unit) for key, (name, unit) in _SIZES.items()]
    measurements.append(sr.Measurement(_SCORE[0], row["score"], _SCORE[1]))
    if row["probability"] is not None:
        percent = round(100 * row["probability"], 2)
        measurements.append(sr.Measurement(_CERTAINTY[0], percent, _CERTAINTY[1]))
    group = sr.VolumetricROIMeasurementsAndQualitativeEvaluations(
        sr.TrackingIdentifier(segment.TrackingUID, segment.TrackingID),
        referenced_segment=sr.ReferencedSegment(
            seg.SOPClassUID,
            seg.SOPInstanceUID,
            row["rank"],
            source_series=sr.SourceSeriesForSegmentation(source.uid),
        ),
        finding_category=ABNORMAL,
        finding_type=LESION,
        algorithm_id=sr.AlgorithmIdentification("medfeat", VERSION),
        measurements=measurements,
    )
    position = np.array([[row["x"], row["y"], row["z"]]])
    group[0].ContentSequence.append(
        sr.Scoord3DContentItem(
            _CENTRE, "POINT", position, source.frame_of_reference, relationship_type="CONTAINS"
        )
    )
    return group
