"""Writing small simulated DICOM files with pydicom, independently of the reader."""

import copy
import io
import warnings
import zipfile

import numpy as np
import pydicom
from pydicom import uid
from pydicom.dataset import Dataset, FileMetaDataset
from pydicom.encaps import encapsulate

AXIAL = (1, 0, 0, 0, 1, 0)
SECRETS = ("Zxqvurt", "Wilhelmina", "19470316", "ACC90417")
PERSON = {
    "PatientName": "Zxqvurt^Wilhelmina",
    "PatientBirthDate": "19470316",
    "AccessionNumber": "ACC90417",
    "SeriesDescription": "Zxqvurt Wilhelmina 19470316 ACC90417",
}


def new_uid():
    return uid.generate_uid()


def item(**attributes):
    return update(Dataset(), **attributes)


def update(dataset, **attributes):
    """None removes an attribute. Invalid values are written as they are."""
    with warnings.catch_warnings(action="ignore"):
        for keyword, value in attributes.items():
            if value is None:
                dataset.pop(keyword, None)
            else:
                setattr(dataset, keyword, value)
    return dataset


def decimals(values):
    return [f"{value:.9g}" for value in np.ravel(values)]


def instance(sop_class, modality, **attributes):
    dataset = item(SOPClassUID=sop_class, SOPInstanceUID=new_uid(), Modality=modality, **PERSON)
    update(dataset, PatientID="P1", StudyInstanceUID="1.2.3", SeriesInstanceUID=new_uid())
    dataset.file_meta = FileMetaDataset()
    dataset.file_meta.TransferSyntaxUID = uid.ExplicitVRLittleEndian
    return update(dataset, **attributes)


def set_pixels(dataset, pixels, colour=False):
    rows, columns = pixels.shape[-3:-1] if colour else pixels.shape[-2:]
    bits = 8 * pixels.itemsize
    update(dataset, Rows=rows, Columns=columns, SamplesPerPixel=3 if colour else 1)
    update(dataset, BitsAllocated=bits, BitsStored=bits, HighBit=bits - 1)
    dataset.PhotometricInterpretation = "RGB" if colour else "MONOCHROME2"
    dataset.PixelRepresentation = int(pixels.dtype.kind == "i")
    if colour:
        dataset.PlanarConfiguration = 0
    if pixels.ndim == 3 + colour:
        dataset.NumberOfFrames = len(pixels)
    dataset.PixelData = pixels.tobytes()
    return dataset


def noise(shape=(5, 12, 10), seed=0):
    return np.random.default_rng(seed).integers(-900, 900, shape, dtype=np.int16)


def ct(pixels=None, positions=None, cosines=AXIAL, spacing=(1, 1), **attributes):
    """A dataset for each slice. `positions` are points, or heights."""
    if pixels is None:
        pixels = noise() if positions is None else noise((len(positions), 12, 10))
    positions = np.array(2.0 * np.arange(len(pixels)) if positions is None else positions, float)
    if positions.ndim == 1:
        positions = np.outer(positions, [0, 0, 1])
    common = {"SeriesInstanceUID": new_uid(), "FrameOfReferenceUID": new_uid(), "SeriesNumber": 2}
    slices = []
    for number, (plane, position) in enumerate(zip(pixels, positions, strict=True), 1):
        dataset = set_pixels(instance(uid.CTImageStorage, "CT", **common), plane)
        update(
            dataset,
            ImageType=["ORIGINAL", "PRIMARY", "AXIAL"],
            InstanceNumber=number,
            ImagePositionPatient=decimals(position),
            ImageOrientationPatient=decimals(cosines),
            PixelSpacing=decimals(spacing),
            RescaleSlope=1,
            RescaleIntercept=0,
        )
        slices.append(update(dataset, **attributes))
    return slices


def same_series(slices):
    return {key: slices[0][key].value for key in ("SeriesInstanceUID", "FrameOfReferenceUID")}


def plane_groups(position, cosines, spacing, **measures):
    return item(
        PlanePositionSequence=[item(ImagePositionPatient=decimals(position))],
        PlaneOrientationSequence=[item(ImageOrientationPatient=decimals(cosines))],
        PixelMeasuresSequence=[item(PixelSpacing=decimals(spacing), **measures)],
    )


def enhanced(slices, shared=("PlaneOrientationSequence", "PixelMeasuresSequence")):
    """One Enhanced CT file with these slices as frames, in their order."""
    dataset = instance(uid.EnhancedCTImageStorage, "CT", **same_series(slices), SeriesNumber=2)
    dataset.ImageType = ["ORIGINAL", "PRIMARY", "VOLUME", "NONE"]
    set_pixels(dataset, np.stack([one.pixel_array for one in slices]))
    frames = []
    for one in slices:
        groups = plane_groups(
            one.ImagePositionPatient, one.ImageOrientationPatient, one.PixelSpacing
        )
        groups.PixelValueTransformationSequence = [
            item(RescaleSlope=one.RescaleSlope, RescaleIntercept=one.RescaleIntercept)
        ]
        groups.FrameContentSequence = [item(TemporalPositionIndex=one.get("AcquisitionNumber", 1))]
        frames.append(groups)
    dataset.SharedFunctionalGroupsSequence = [item(**{k: frames[0][k].value for k in shared})]
    dataset.PerFrameFunctionalGroupsSequence = [update(f, **dict.fromkeys(shared)) for f in frames]
    return dataset


def compressed(dataset, syntax, frames, **options):
    dataset = copy.deepcopy(dataset)
    dataset.file_meta.TransferSyntaxUID = syntax
    dataset.PixelData = encapsulate([bytes(frame) for frame in frames], **options)
    dataset["PixelData"].VR = "OB"
    dataset["PixelData"].is_undefined_length = True
    return dataset


def _citing(slices):
    return [item(ReferencedSOPInstanceUID=one.SOPInstanceUID) for one in slices]


def seg(slices, frames, names=("Node",), kind="BINARY", cosines=None, spacing=None, **measures):
    """`frames` are (segment, position or index of a slice, pixels)."""
    first = slices[0]
    dataset = instance(uid.SegmentationStorage, "SEG", SegmentationType=kind)
    update(dataset, FrameOfReferenceUID=first.FrameOfReferenceUID, PatientID=first.PatientID)
    dataset.ReferencedSeriesSequence = [
        item(SeriesInstanceUID=first.SeriesInstanceUID, ReferencedInstanceSequence=_citing(slices))
    ]
    dataset.SegmentSequence = [
        item(SegmentNumber=number, SegmentLabel=name)
        for number, name in enumerate(names, int(kind != "LABELMAP"))
    ]
    dataset.PerFrameFunctionalGroupsSequence = []
    for segment, where, _ in frames:
        position = slices[where].ImagePositionPatient if np.ndim(where) == 0 else where
        orientation = first.ImageOrientationPatient if cosines is None else cosines
        groups = plane_groups(position, orientation, spacing or first.PixelSpacing, **measures)
        if segment:
            groups.SegmentIdentificationSequence = [item(ReferencedSegmentNumber=segment)]
        dataset.PerFrameFunctionalGroupsSequence.append(groups)
    pixels = np.array([plane for _, _, plane in frames], np.uint8)
    set_pixels(dataset, pixels)
    if kind == "BINARY":
        packed = np.packbits(pixels, bitorder="little").tobytes()
        update(dataset, BitsAllocated=1, BitsStored=1, HighBit=0, PixelData=packed)
    return dataset


def seg_of(slices, *masks, **options):
    frames = [
        (number, place, plane)
        for number, mask in enumerate(masks, 1)
        for place, plane in enumerate(mask)
        if plane.any()
    ]
    options.setdefault("names", [f"Node {number}" for number in range(1, len(masks) + 1)])
    return seg(slices, frames, **options)


def blob(*box, shape=(5, 12, 10)):
    mask = np.zeros(shape, bool)
    mask[box or np.s_[1:3, 2:6, 3:8]] = True
    return mask


def rtstruct(slices, regions):
    """`regions` has each name's contours, as arrays of points."""
    first = slices[0]
    frame = first.FrameOfReferenceUID
    dataset = instance(uid.RTStructureSetStorage, "RTSTRUCT", PatientID=first.PatientID)
    dataset.file_meta.TransferSyntaxUID = uid.ImplicitVRLittleEndian
    series = item(SeriesInstanceUID=first.SeriesInstanceUID, ContourImageSequence=_citing(slices))
    study = item(RTReferencedSeriesSequence=[series])
    dataset.ReferencedFrameOfReferenceSequence = [
        item(FrameOfReferenceUID=frame, RTReferencedStudySequence=[study])
    ]
    dataset.StructureSetROISequence = [
        item(ROINumber=number, ROIName=name, ReferencedFrameOfReferenceUID=frame)
        for number, name in enumerate(regions, 1)
    ]
    dataset.ROIContourSequence = [
        item(ReferencedROINumber=number, ContourSequence=[_contour(points) for points in contours])
        for number, contours in enumerate(regions.values(), 1)
    ]
    return dataset


def _contour(points):
    kind = "POINT" if len(points) == 1 else "CLOSED_PLANAR"
    return item(ContourGeometricType=kind, ContourData=decimals(points))


def square(low, high, z):
    return np.array([[low, low, z], [high, low, z], [high, high, z], [low, high, z]], float)


def encoded(dataset):
    buffer = io.BytesIO()
    with warnings.catch_warnings(action="ignore"):
        pydicom.dcmwrite(buffer, dataset, enforce_file_format=True)
    return buffer.getvalue()


def save(path, dataset):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(encoded(dataset))
    return path


def save_all(folder, datasets, name="{}.dcm"):
    for number, dataset in enumerate(datasets):
        save(folder / name.format(number), dataset)
    return folder


def zipped(path, datasets, name="export/{}.dcm"):
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
        for number, dataset in enumerate(datasets):
            archive.writestr(name.format(number), encoded(dataset))
    return path


def dicomdir():
    dataset = item(FileSetID="DISC", DirectoryRecordSequence=[item(DirectoryRecordType="PATIENT")])
    dataset.file_meta = FileMetaDataset()
    dataset.file_meta.MediaStorageSOPClassUID = uid.MediaStorageDirectoryStorage
    dataset.file_meta.MediaStorageSOPInstanceUID = new_uid()
    dataset.file_meta.TransferSyntaxUID = uid.ExplicitVRLittleEndian
    return dataset


def cine(pixels, colour=False, **attributes):
    dataset = instance(uid.UltrasoundMultiFrameImageStorage, "US", FrameTime=40)
    return update(set_pixels(dataset, pixels, colour), **attributes)


def has_secret(*texts):
    return any(secret.casefold() in str(text).casefold() for text in texts for secret in SECRETS)
