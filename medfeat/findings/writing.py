"""All that is written for the findings of one scan."""

from pathlib import Path
from typing import Any

import numpy as np

from medfeat.data.source import Source
from medfeat.data.volume import Volume
from medfeat.findings.measuring import long_axis_mm, volume_mm3
from medfeat.findings.merging import Finding, find
from medfeat.findings.sheet import write_sheets
from medfeat.findings.source import slice_number, source_series, source_slices
from medfeat.readers.dicom.slices import Slice
from medfeat.study.cases import Case
from medfeat.study.outlines import short_axis_mm, slice_axis
from medfeat.writers.derived import RESEARCH_ONLY, SourceSeries

ENLARGED_MM = 10
COLUMNS = (
    "rank",
    "x",
    "y",
    "z",
    "slice",
    "score",
    "probability",
    "short_axis_mm",
    "long_axis_mm",
    "volume_mm3",
    "at_least_10_mm",
    "candidates",
)
_NO_REFERENCES = "The images lack their DICOM UIDs, so outlines are given as NIfTI, with no report."


def write_findings(
    folder: Path,
    case: Case,
    volume: Volume,
    positions: np.ndarray,
    scores: np.ndarray,
    probabilities: np.ndarray | None,
    threshold: float,
    *,
    window: tuple[float, float],
) -> list[dict[str, Any]]:
    """Write the sheets and outlines of one scan, and return a row of `COLUMNS` for each finding.

    Candidates lie at `positions` (n, 3), in LPS millimetres, and count from a score of `threshold`.
    A scan read from DICOM files gets a SEG and an SR, and any other a NIfTI label image.
    """
    positions, scores = np.reshape(positions, (-1, 3)).astype(float), np.asarray(scores, float)
    findings = find(volume, positions, scores, threshold, window)
    slices = []
    if volume.instance_uids and isinstance(case.image, Source):
        slices = source_slices(case.image, volume)
    rows = [
        _row(rank, finding, volume, slices, scores, probabilities)
        for rank, finding in enumerate(findings, 1)
    ]
    summary = (
        f"{len(rows) or 'No'} finding{'s' * (len(rows) != 1)} among {len(scores)} "
        f"candidate{'s' * (len(scores) != 1)}, at a score of {round(threshold, 9):.3g} or more."
    )
    if not rows:
        summary += " This does not show that the scan is normal."
    source = source_series(slices) if slices else None
    if source:
        _write_dicom(folder, source, findings, rows, summary)
    else:
        from medfeat.writers.label_image import write_labels

        outlines = [finding.outline for finding in findings]
        write_labels(folder / "outlines.nii.gz", volume, outlines, RESEARCH_ONLY)
        if slices:
            volume.notes.append(_NO_REFERENCES)
            summary += f" {_NO_REFERENCES}"
    write_sheets(folder, volume, window, findings, rows, (RESEARCH_ONLY, summary))
    return rows


def _row(
    rank: int,
    finding: Finding,
    volume: Volume,
    slices: list[Slice],
    scores: np.ndarray,
    probabilities: np.ndarray | None,
) -> dict[str, Any]:
    best, position = finding.candidates[0], finding.position
    short_axis = round(short_axis_mm(finding.outline), 1)
    stored = round(volume.lps_to_index(position)[slice_axis(volume)]) + 1
    values = (
        rank,
        *position.round(2).tolist(),
        slice_number(slices, position) if slices else stored,
        float(scores[best]),
        None if probabilities is None else float(probabilities[best]),
        short_axis,
        round(long_axis_mm(finding.outline), 1),
        round(volume_mm3(finding.outline), 1),
        short_axis >= ENLARGED_MM,
        len(finding.candidates),
    )
    return dict(zip(COLUMNS, values, strict=True))


def _write_dicom(
    folder: Path,
    source: SourceSeries,
    findings: list[Finding],
    rows: list[dict[str, Any]],
    summary: str,
) -> None:
    from medfeat.writers.measurement_report import write_sr
    from medfeat.writers.segmentation import Segment, write_seg

    segments = [Segment(f"Finding {n}", finding.outline) for n, finding in enumerate(findings, 1)]
    # A SEG must have a segment and a frame.
    segments = segments or [Segment("No findings", None)]
    seg = write_seg(folder / "outlines.seg.dcm", source, segments, "medfeat outlines")
    write_sr(folder / "report.sr.dcm", source, seg, rows, summary)
