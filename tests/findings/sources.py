"""The same tilted, feet-first scan as hospitals might export it: a path, and its images."""

import numpy as np

from tests.findings.phantoms import series
from tests.readers import dicom_files as dicom

UNEVEN = np.concatenate([np.arange(22, -2, -1.0), np.arange(-2, -23, -3.0)])
_OPTIONAL = (
    "PatientBirthDate PatientSex PatientName PatientID AccessionNumber StudyID StudyDate StudyTime "
    "SliceThickness FrameOfReferenceUID"
)


def folder(path, heights=None, **attributes):
    images = series(heights, **attributes)
    return dicom.save_all(path, images), images


def zipped(path):
    images = series()
    return dicom.zipped(path, images), images


def disc(path):
    _, images = folder(path / "IMAGES")
    return dicom.save(path / "DICOMDIR", dicom.dicomdir()), images


def enhanced(path, parts=1):
    slices = series()
    size = len(slices) // parts
    images = [dicom.enhanced(slices[n : n + size]) for n in range(0, len(slices), size)]
    for image in images:
        for keyword in ("StudyInstanceUID", "StudyID", "StudyDate", "StudyTime"):
            image[keyword] = slices[0][keyword]
    dicom.save_all(path, images)
    return path / "0.dcm" if parts == 1 else path, images


def rounded(path):
    images = series()
    for image in images[::2]:
        image.ImageOrientationPatient = [f"{value:.5f}" for value in image.ImageOrientationPatient]
    return dicom.save_all(path, images), images


SOURCES = {
    "folder": folder,
    "zip": zipped,
    "disc": disc,
    "enhanced": enhanced,
    "enhanced in parts": lambda path: enhanced(path, 2),
    "uneven": lambda path: folder(path, UNEVEN),
    "rounded": rounded,
    "bare": lambda path: folder(path, **dict.fromkeys(_OPTIONAL.split())),
    "lossy": lambda path: folder(path, LossyImageCompression="01"),
    "accents": lambda path: folder(
        path, SpecificCharacterSet="ISO_IR 100", PatientName="Müller^Zoë"
    ),
}
