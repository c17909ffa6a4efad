"""NRRD volumes, and the segmentations that 3D Slicer saves in that format."""

import re
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import nrrd
import numpy as np

from medfeat.data.volume import Volume
from medfeat.errors import InputError
from medfeat.readers.voxels import check_affine, check_size, slowest_axis_first, stand_in

_SIGNS_TO_LPS = {
    "lps": (1, 1, 1),
    "left-posterior-superior": (1, 1, 1),
    "ras": (-1, -1, 1),
    "right-anterior-superior": (-1, -1, 1),
    "las": (1, -1, 1),
    "left-anterior-superior": (1, -1, 1),
}
_MILLIMETRES_PER_UNIT = {"m": 1000.0, "cm": 10.0, "um": 0.001, "microns": 0.001}


def read_nrrd(path: Path, header_only: bool = False) -> Volume:
    layers = read_layers(path, header_only)
    if len(layers) > 1:
        raise InputError(
            f"{path} holds {len(layers)} volumes. Save the one that you need as a file of its own."
        )
    return layers[0]


def read_layers(path: Path, header_only: bool = False) -> list[Volume]:
    """The volumes along a file's one axis that is not spatial, with their segments' names."""
    with _refusing_damage(path):
        header = nrrd.read_header(str(path))
        check_size(header["sizes"], path)
        affine, spatial = _affine(header, path)
        array = stand_in(header["sizes"]) if header_only else nrrd.read(str(path))[0]
    stacked = np.moveaxis(array, spatial, (0, 1, 2))
    stacked = stacked.reshape((*stacked.shape[:3], -1), order="F")
    layers = [slowest_axis_first(stacked[..., n], affine) for n in range(stacked.shape[3])]
    with _refusing_damage(path):
        for key, name in header.items():
            if match := re.fullmatch(r"(Segment(\d+))_Name", key):
                layer = int(header.get(f"{match[1]}_Layer", match[2]))
                layers[layer].segments[int(header.get(f"{match[1]}_LabelValue", 1))] = name
    return layers


def nrrd_files(path: Path) -> list[Path]:
    with _refusing_damage(path):
        header = nrrd.read_header(str(path))
    detached = header.get("data file", header.get("datafile"))
    return [path, path.parent / detached] if detached else [path]


@contextmanager
def _refusing_damage(path: Path) -> Iterator[None]:
    try:
        yield
    except (InputError, FileNotFoundError, PermissionError):
        raise
    except (nrrd.NRRDError, zlib.error, ValueError, LookupError, OSError, EOFError, StopIteration):
        raise InputError(
            f"{path} is an incomplete or damaged NRRD file. Copy or export it again."
        ) from None


def _affine(header: dict[str, Any], path: Path) -> tuple[np.ndarray, list[int]]:
    signs = _SIGNS_TO_LPS.get(header.get("space", "").lower())
    if signs is None or "space directions" not in header or "space origin" not in header:
        raise InputError(
            f"{path} does not say where it lies in the patient (it needs an anatomical space, "
            "space directions and a space origin). Convert it again from the DICOM series."
        )
    directions = header["space directions"]
    spatial = [n for n, row in enumerate(directions) if row is not None and np.isfinite(row).all()]
    if len(spatial) != 3 or 0 in header["sizes"]:
        raise InputError(f"{path} is not a 3D volume. Give a scan or a label image.")
    units = [_MILLIMETRES_PER_UNIT.get(unit, 1.0) for unit in header.get("space units", ["mm"])]
    affine = np.eye(4)
    affine[:3] = np.column_stack([*(directions[n] for n in spatial), header["space origin"]])
    affine[:3] *= np.multiply(signs, units)[:, None]
    check_affine(affine, path)
    return affine, spatial
