"""What a DICOM SEG and SR share: the series that they refer to, and its patient and study."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from importlib.metadata import version
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from pydicom import Dataset, config

RESEARCH_ONLY = "For research, not a medical device"
VERSION = version("medfeat")

_REQUIRED = (
    "PatientName",
    "PatientID",
    "PatientBirthDate",
    "PatientSex",
    "StudyDate",
    "StudyTime",
    "StudyID",
    "AccessionNumber",
    "ReferringPhysicianName",
)
IDENTITY = (
    *_REQUIRED,
    "SpecificCharacterSet",
    "StudyInstanceUID",
    "StudyDescription",
    "IssuerOfPatientID",
    "IssuerOfPatientIDQualifiersSequence",
    "IssuerOfAccessionNumberSequence",
)
"""What an archive files by. Nothing else is copied from the source."""


class SourceFrame(NamedTuple):
    sop_class: str
    uid: str
    number: int | None
    """From 1, in an image with several frames."""
    position: np.ndarray


@dataclass(frozen=True, eq=False, repr=False)
class SourceSeries:
    identity: Dataset
    uid: str
    frame_of_reference: str
    frames: list[SourceFrame]
    steps: np.ndarray
    """(2, 3): millimetres from one row to the next, and from one column to the next."""
    shape: tuple[int, int]
    thickness: float
    spacing: float | None
    """Between slices, along their normal; None if it varies."""
    lossy: bool = False

    def blank_image(self, sop_class: str, uid: str) -> Dataset:
        """A stand-in for an image, with no patient.

        highdicom refuses, or logs, missing and malformed names and dates, so `save` adds them last.
        """
        return dataset(
            **dict.fromkeys(_REQUIRED),
            StudyInstanceUID=self.identity.StudyInstanceUID,
            SeriesInstanceUID=self.uid,
            SOPClassUID=sop_class,
            SOPInstanceUID=uid,
            Modality="CT",
        )

    def save(self, derived: Dataset, path: Path) -> None:
        """Write an object under the source's patient and study, in the source's character set."""
        for keyword in IDENTITY:
            if keyword in self.identity and not self.identity[keyword].is_empty:
                derived.add(self.identity[keyword])
        derived.save_as(path, enforce_file_format=True)


def dataset(**attributes: Any) -> Dataset:
    made = Dataset()
    for keyword, value in attributes.items():
        setattr(made, keyword, value)
    return made


@contextmanager
def quietly() -> Iterator[None]:
    """pydicom's complaints about a value quote it, and the source's values name the patient."""
    with config.disable_value_validation(), warnings.catch_warnings(action="ignore"):
        yield
