"""Readers for DICOM, NIfTI and NRRD. They judge an input without importing those libraries."""

import zlib
from dataclasses import dataclass
from pathlib import Path

from medfeat.data.source import Source
from medfeat.data.video import Video
from medfeat.data.volume import Volume
from medfeat.errors import InputError
from medfeat.readers.dicom.files import holds_dicom, is_dicom, is_zip


@dataclass(frozen=True)
class NiftiReader:
    """A NIfTI volume (.nii, .nii.gz, or a .hdr and .img pair)."""

    def claims(self, source: Source) -> bool:
        if source.path.name.lower().endswith((".img", ".img.gz")):
            header, *image = nifti_files(source.path)
            return bool(image) and header.is_file()
        head = source.head
        if head.startswith(b"\x1f\x8b"):
            try:
                head = zlib.decompressobj(wbits=31).decompress(head, 352)
            except zlib.error:
                return False
        sizes = {int.from_bytes(head[:4], order) for order in ("little", "big")}
        return (348 in sizes and head[128:132] != b"DICM") or head[4:8] in (b"n+2\0", b"ni2\0")

    def read(self, source: Source) -> Volume:
        from medfeat.readers.nifti import read_nifti
        from medfeat.readers.voxels import as_scan

        return as_scan(read_nifti(source.path), source.path)

    def outline(self, source: Source) -> Volume:
        """The volume's grid, from the header alone."""
        from medfeat.readers.nifti import read_nifti

        return read_nifti(source.path, header_only=True)

    def files(self, source: Source) -> list[Path]:
        return nifti_files(source.path)


@dataclass(frozen=True)
class NrrdReader:
    """A NRRD volume (.nrrd, or .nhdr with its data file)."""

    def claims(self, source: Source) -> bool:
        return source.head.startswith(b"NRRD000")

    def read(self, source: Source) -> Volume:
        from medfeat.readers.nrrd import read_nrrd
        from medfeat.readers.voxels import as_scan

        return as_scan(read_nrrd(source.path), source.path)

    def outline(self, source: Source) -> Volume:
        """The volume's grid, from the header alone."""
        from medfeat.readers.nrrd import read_nrrd

        return read_nrrd(source.path, header_only=True)

    def files(self, source: Source) -> list[Path]:
        from medfeat.readers.nrrd import nrrd_files

        return nrrd_files(source.path)


def nifti_files(path: Path) -> list[Path]:
    """The header and the image, if the name is that of a pair; otherwise the file itself."""
    for ending in (".hdr", ".img", ".hdr.gz", ".img.gz", ".HDR", ".IMG"):
        if path.name.endswith(ending):
            stem, kinds = path.name.removesuffix(ending), (".hdr", ".img")
            cased = [kind.upper() if ending.isupper() else kind for kind in kinds]
            return [path.with_name(stem + kind + ending[4:]) for kind in cased]
    return [path]


@dataclass(frozen=True)
class DicomReader:
    """DICOM: a CT series in a folder, a zip, a disc or one file; also video and stills."""

    def claims(self, source: Source) -> bool:
        if source.path.is_dir():
            return holds_dicom(source.path)
        if not is_zip(source.head):
            return is_dicom(source.head)
        try:
            return holds_dicom(source.path)
        except InputError:
            # Reading it says what is wrong. Other formats are zips too, and not ours to judge.
            return source.path.suffix.lower() in (".zip", "")

    def read(self, source: Source) -> Video | Volume:
        from medfeat.readers.dicom.reading import read_dicom

        return read_dicom(source)

    def files(self, source: Source) -> list[Path]:
        from medfeat.readers.dicom.reading import dicom_files

        return dicom_files(source)
