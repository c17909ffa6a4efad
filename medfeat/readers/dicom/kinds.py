"""What a DICOM file is, judged from its header."""

import re
from enum import Enum

from medfeat.readers.dicom.header import Header

_STORAGE = "1.2.840.10008.5.1.4.1.1."
_DIRECTORY = "1.2.840.10008.1.3.10"
_CT = {"2", "2.1", "2.2"}
_SEGMENTATIONS = {"66.4", "66.7"}
_STRUCTURE_SET = "481.3"
_CAPTURES = {"7", "7.1", "7.2", "7.3", "7.4"}
_PICTURES = {"1", "1.1", "1.2", "3", "3.1", "6", "6.1", "12.1", "12.2"}
_VISIBLE_LIGHT = "77.1."
_SLICED = {"MR", "PT", "NM", "RTDOSE"}
_FILMED = {"US", "ES", "XC"}
_NOT_SLICES = {"LOCALIZER", "SCREEN SAVE", "SCOUT", "TOPOGRAM", "DOSE_INFO"}


class Kind(Enum):
    """The values word a count of files that were set aside."""

    CT = "CT images"
    PICTURE = "videos or pictures"
    MASK = "segmentations or structure sets"
    LOCALIZER = "localizers or screen captures"
    OTHER_SCAN = "images that are not CT (such as MR, PET or dose)"
    NO_IMAGE = "DICOM files without an image (such as directories and reports)"
    UNKNOWN = "damaged DICOM files"


def kind_of(header: Header) -> Kind:
    storage, modality = header.sop_class.removeprefix(_STORAGE), header.tags.code("Modality")
    has_image = all(header.shape) or header.pixel_offset is not None
    if storage in _SEGMENTATIONS or storage == _STRUCTURE_SET or modality in ("SEG", "RTSTRUCT"):
        return Kind.MASK
    if is_directory(header):
        return Kind.NO_IMAGE
    if not header.sop_class and not has_image and not modality:
        return Kind.UNKNOWN
    if modality in _SLICED and has_image:
        return Kind.OTHER_SCAN
    if (storage in _CT and modality not in _FILMED) or (modality == "CT" and has_image):
        colour = header.tags.integer("SamplesPerPixel") == 3
        flat = colour or storage in _CAPTURES or _NOT_SLICES & {*header.tags.codes("ImageType")}
        return Kind.LOCALIZER if flat else Kind.CT
    if has_image or storage in _PICTURES or storage.startswith(_VISIBLE_LIGHT):
        is_slice = header.tags.raw("ImagePositionPatient") and header.frames == 1
        return Kind.OTHER_SCAN if is_slice else Kind.PICTURE
    return Kind.NO_IMAGE


def is_directory(header: Header) -> bool:
    return header.sop_class == _DIRECTORY


def is_capture(header: Header) -> bool:
    return header.sop_class.removeprefix(_STORAGE) in _CAPTURES


def is_structure_set(header: Header) -> bool:
    is_class = header.sop_class == _STORAGE + _STRUCTURE_SET
    return is_class or header.tags.code("Modality") == "RTSTRUCT"


def modality_of(header: Header) -> str:
    """Safe to print, unlike a field of free text."""
    modality = header.tags.code("Modality")
    return modality if re.fullmatch("[A-Z]{2,8}", modality) else "unknown"
