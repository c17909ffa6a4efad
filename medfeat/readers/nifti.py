"""NIfTI volumes, converted from RAS to LPS."""

import itertools
import math
import zlib
from pathlib import Path
from typing import Any

import nibabel
import numpy as np
from nibabel.filebasedimages import ImageFileError
from nibabel.spatialimages import HeaderDataError
from nibabel.wrapstruct import WrapStructError

from medfeat.data.volume import Volume
from medfeat.errors import InputError
from medfeat.readers.voxels import check_affine, check_size, slowest_axis_first, stand_in

_MILLIMETRES_PER_UNIT = {1: 1000.0, 3: 0.001}
_DAMAGE = (ImageFileError, HeaderDataError, WrapStructError, EOFError, zlib.error, ValueError)


def read_nifti(path: Path, header_only: bool = False) -> Volume:
    """The scaled values in the type that the file gives them, or a stand-in for them."""
    try:
        return _read(path, header_only)
    except (InputError, FileNotFoundError, PermissionError):
        raise
    except (*_DAMAGE, OSError):
        raise InputError(
            f"{path} is an incomplete or damaged NIfTI file, or is not named .nii, .nii.gz or "
            ".hdr. Copy or export it again."
        ) from None


def _read(path: Path, header_only: bool) -> Volume:
    image: Any = nibabel.load(path, mmap=False)
    shape = image.shape
    if len(shape) < 3 or math.prod(shape[3:]) != 1 or 0 in shape:
        raise InputError(
            f"{path} has the shape {shape}, which is not one 3D volume. "
            "Save the volume that you need as a file of its own."
        )
    if image.get_data_dtype().kind not in "iuf":
        raise InputError(f"{path} holds colour or complex values. Give a scan or a label image.")
    check_size(shape, path)
    affine, notes = _affine(image, path)
    array = stand_in(shape) if header_only else np.asanyarray(image.dataobj)
    volume = slowest_axis_first(array.reshape(shape[:3], order="F"), affine)
    volume.notes += notes
    return volume


def _affine(image: Any, path: Path) -> tuple[np.ndarray, list[str]]:
    header, notes = image.header, []
    is_nifti = isinstance(header, nibabel.Nifti1Header)
    if not is_nifti or not (header["sform_code"] or header["qform_code"]):
        raise InputError(
            f"{path} does not say where it lies in the patient (it has no sform or qform). "
            "Convert it again from the DICOM series, or give the series itself."
        )
    unit = _MILLIMETRES_PER_UNIT.get(int(header["xyzt_units"]) & 7, 1.0)
    to_lps = np.diag([-unit, -unit, unit, 1.0])
    affine = to_lps @ (header.get_sform() if header["sform_code"] else header.get_qform())
    check_affine(affine, path)
    if header["sform_code"] and header["qform_code"]:
        corners = np.array(list(itertools.product(*((0, n - 1) for n in image.shape[:3]), [1])))
        apart = np.linalg.norm(corners @ (affine - to_lps @ header.get_qform()).T, axis=1).max()
        if apart > 0.1:
            notes.append(
                f"The NIfTI sform and qform disagree by up to {apart:.1f} mm; the sform was used."
            )
    return affine, notes
