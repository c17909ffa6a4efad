"""NIfTI volumes, converted from RAS to LPS."""

import gzip
import itertools
import logging
import math
from pathlib import Path
from typing import Any

import numpy as np
from nibabel.nifti1 import Nifti1Header
from nibabel.nifti2 import Nifti2Header
from nibabel.spatialimages import HeaderDataError
from nibabel.wrapstruct import WrapStructError

from medfeat.data.volume import Volume
from medfeat.errors import InputError
from medfeat.readers.medical import nifti_files
from medfeat.readers.unpacking import GZIP, UNPACKING_FAULTS, unpack
from medfeat.readers.voxels import check_affine, check_size, narrowed, slowest_axis_first, stand_in

_MILLIMETRES_PER_UNIT = {1: 1000.0, 3: 0.001}
_DAMAGE = (HeaderDataError, WrapStructError, ValueError, OverflowError, *UNPACKING_FAULTS)
_SILENT = logging.Logger("nibabel's repairs", logging.CRITICAL + 1)


def read_nifti(path: Path, header_only: bool = False) -> Volume:
    """The values, scaled if the file asks for it, or a stand-in for them."""
    try:
        with np.errstate(all="ignore"):
            return _read(path, header_only)
    except (InputError, FileNotFoundError, PermissionError):
        raise
    except _DAMAGE:
        raise InputError(
            f"{path} is an incomplete or damaged NIfTI file. Copy or export it again."
        ) from None


def _read(path: Path, header_only: bool) -> Volume:
    files = nifti_files(path)
    header = _header(files[0])
    shape, dtype = header.get_data_shape(), header.get_data_dtype()
    if len(shape) < 3 or math.prod(shape[3:]) != 1 or min(shape) < 1:
        raise InputError(
            f"{path} has the shape {shape}, which is not one 3D volume. "
            "Save the volume that you need as a file of its own."
        )
    if dtype.kind not in "iuf":
        raise InputError(f"{path} holds colour or complex values. Give a scan or a label image.")
    check_size(shape, path)
    affine, notes = _affine(header, path)
    array = stand_in(shape[2::-1])
    if not header_only:
        # The standard takes an offset inside the header to mean its end.
        offset = max(header.get_data_offset(), header.single_vox_offset if len(files) == 1 else 0)
        size = offset + array.size * dtype.itemsize
        is_packed = _is_gzip(files[0]) if len(files) == 1 else files[1].suffix == ".gz"
        with files[-1].open("rb") as file:
            content = unpack(file, "gzip" if is_packed else "raw", size)
        array = content[offset:size].view(dtype).reshape(array.shape)
        slope, intercept = header.get_slope_inter()
        if (slope, intercept) not in ((None, None), (1, 0)):
            array = narrowed(array, slope, intercept)
    volume = slowest_axis_first(array.T, affine)
    volume.notes += notes
    return volume


def _is_gzip(path: Path) -> bool:
    with path.open("rb") as file:
        return file.read(2) == GZIP


def _header(path: Path) -> Any:
    """Without its extensions, which medfeat has no use for."""
    with gzip.open(path) if _is_gzip(path) else path.open("rb") as file:
        content = file.read(Nifti2Header.sizeof_hdr)
    kind: Any = Nifti2Header if content[4:8] in (b"n+2\0", b"ni2\0") else Nifti1Header
    header = kind(content[: kind.sizeof_hdr], check=False)
    if header["magic"] not in (kind.single_magic, kind.pair_magic):  # Analyze, its forerunner.
        header["magic"], header["sform_code"], header["qform_code"] = kind.pair_magic, 0, 0
    if not header["pixdim"][1:4].all():  # nibabel would make up a voxel size of 1 mm.
        header["qform_code"] = 0
    header.check_fix(logger=_SILENT)
    return header


def _affine(header: Any, path: Path) -> tuple[np.ndarray, list[str]]:
    notes = []
    if not (header["sform_code"] or header["qform_code"]):
        raise InputError(
            f"{path} does not say where it lies in the patient (it has no sform or qform). "
            "Convert it again from the DICOM series, or give the series itself."
        )
    unit = _MILLIMETRES_PER_UNIT.get(int(header["xyzt_units"]) & 7, 1.0)
    to_lps = np.diag([-unit, -unit, unit, 1.0])
    affine = to_lps @ (header.get_sform() if header["sform_code"] else header.get_qform())
    check_affine(affine, path)
    if header["sform_code"] and header["qform_code"]:
        ends = [(0, n - 1) for n in header.get_data_shape()[:3]]
        corners = np.array(list(itertools.product(*ends, [1])))
        apart = np.linalg.norm(corners @ (affine - to_lps @ header.get_qform()).T, axis=1).max()
        if apart > 0.1:
            notes.append(
                f"The NIfTI sform and qform disagree by up to {apart:.1f} mm; the sform was used."
            )
    return affine, notes
