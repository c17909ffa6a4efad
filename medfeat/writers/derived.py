"""What a DICOM SEG and SR share: the series that they refer to, and its patient and study."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import datetime
from importlib.metadata import version
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from pydicom import Dataset, FileMetaDataset, config
from pydicom.charset import convert_encodings, default_encoding
from pydicom.sr.coding import Code
from pydicom.uid import ExplicitVRLittleEndian
from pydicom.valuerep import format_number_as_ds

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

    def images(self) -> list[Dataset]:
        """A reference to each image, once however many frames it has."""
        classes = {frame.uid: frame.sop_class for frame in self.frames}
        return [reference(sop_class, uid) for uid, sop_class in classes.items()]

    def save(self, derived: Dataset, path: Path) -> None:
        """Write an object under the source's patient and study, in the source's character set."""
        for keyword in IDENTITY:
            if keyword in self.identity and not self.identity[keyword].is_empty:
                derived.add(self.identity[keyword])
        derived.file_meta = FileMetaDataset()
        derived.file_meta.TransferSyntaxUID = ExplicitVRLittleEndian
        # Or else pydicom would parse the sequences that are encoded already, to encode them again.
        named = derived.get("SpecificCharacterSet")
        derived.set_original_encoding(
            False, True, convert_encodings(named) if named else default_encoding
        )
        derived.save_as(path, enforce_file_format=True)


def new_object(description: str, **attributes: Any) -> Dataset:
    """The sole instance of a series of ours. It has no patient until it is saved."""
    now = datetime.now()
    date, time = now.strftime("%Y%m%d"), now.strftime("%H%M%S")
    return dataset(
        **dict.fromkeys(_REQUIRED),
        InstanceCreationDate=date,
        InstanceCreationTime=time,
        ContentDate=date,
        ContentTime=time,
        InstanceNumber=1,
        Manufacturer="medfeat",
        ManufacturerModelName="medfeat",
        SoftwareVersions=VERSION,
        SeriesDescription=f"{description}. {RESEARCH_ONLY}",
        **attributes,
    )


def reference(sop_class: str, uid: str, **more: Any) -> Dataset:
    return dataset(ReferencedSOPClassUID=sop_class, ReferencedSOPInstanceUID=uid, **more)


def coded(code: Code) -> list[Dataset]:
    """The value of a code sequence."""
    return [dataset(**code_item(code))]


def code_item(code: Code) -> dict[str, Any]:
    scheme = code.scheme_designator
    return {"CodeValue": code.value, "CodingSchemeDesignator": scheme, "CodeMeaning": code.meaning}


def decimals(values: np.ndarray | float) -> list[str]:
    return [
        format_number_as_ds(value) for value in np.ravel(values).astype(float).round(8).tolist()
    ]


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
