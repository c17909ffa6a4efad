"""NRRD volumes, and the segmentations that 3D Slicer saves in that format."""

import io
import math
import re
import warnings
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from pathlib import Path
from typing import Any, BinaryIO

import nrrd
import numpy as np

from medfeat.data.volume import Volume
from medfeat.errors import InputError
from medfeat.readers.unpacking import UNPACKING_FAULTS, unpack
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
_PACKINGS = {"gzip": "gzip", "gz": "gzip", "bzip2": "bzip2", "bz2": "bzip2"}
_MOST_LAYERS = 4096


def read_nrrd(path: Path, header_only: bool = False) -> Volume:
    layers = read_layers(path, header_only)
    if len(layers) > 1:
        raise InputError(
            f"{path} holds {len(layers)} volumes. Save the one that you need as a file of its own."
        )
    return layers[0]


def read_layers(path: Path, header_only: bool = False) -> list[Volume]:
    """The volumes along a file's one axis that is not spatial, with their segments' names."""
    with _refusing_damage(path), path.open("rb") as file:
        header = nrrd.read_header(file)
        check_size(header["sizes"], path)
        affine, spatial = _affine(header, path)
        array = stand_in(header["sizes"]) if header_only else _values(header, path, file)
        stacked = np.moveaxis(array, spatial, (0, 1, 2))
        stacked = stacked.reshape((*stacked.shape[:3], -1), order="F")
        layers = [slowest_axis_first(stacked[..., n], affine) for n in range(stacked.shape[3])]
        for key, name in header.items():
            if match := re.fullmatch(r"(Segment(\d+))_Name", key):
                layer = int(header.get(f"{match[1]}_Layer", match[2]))
                layers[layer].segments[int(header.get(f"{match[1]}_LabelValue", 1))] = name
    return layers


def nrrd_files(path: Path) -> list[Path]:
    with _refusing_damage(path):
        header = nrrd.read_header(str(path))
    return list(dict.fromkeys([path, _data_file(header, path)]))


def _field(header: dict[str, Any], name: str) -> Any:
    return header.get(name) or header.get(name.replace(" ", "")) or 0


def _data_file(header: dict[str, Any], path: Path) -> Path:
    file = path.parent / (_field(header, "data file") or path.name)
    if not file.is_file():
        raise InputError(f"{path} needs its data file {file}. Put it back.")
    return file


def _values(header: dict[str, Any], path: Path, file: BinaryIO) -> np.ndarray:
    """`file` stands at the end of the header."""
    data_file, lines = _data_file(header, path), _field(header, "line skip")
    if lines > data_file.stat().st_size:
        raise EOFError
    if header["encoding"] not in _PACKINGS:
        return nrrd.read_data(header, file, str(path))
    # pynrrd would inflate all that a file holds, whatever its header says. It only names the type.
    one: dict[str, Any] = {key: header[key] for key in ("type", "endian") if key in header}
    one |= {"encoding": "raw", "dimension": 1, "sizes": np.array([1])}
    dtype = nrrd.read_data(one, io.BytesIO(bytes(8))).dtype
    size, skip = math.prod(header["sizes"].tolist()) * dtype.itemsize, _field(header, "byte skip")
    with nullcontext(file) if data_file == path else data_file.open("rb") as data:
        for _ in range(lines):
            data.readline()
        content = unpack(data, _PACKINGS[header["encoding"]], max(skip, 0) + size)
    return content[-size if skip == -1 else skip :].view(dtype).reshape(header["sizes"], order="F")


@contextmanager
def _refusing_damage(path: Path) -> Iterator[None]:
    try:
        with warnings.catch_warnings(action="ignore"):
            yield
    except (InputError, FileNotFoundError, PermissionError):
        raise
    except (nrrd.NRRDError, ValueError, LookupError, OverflowError, *UNPACKING_FAULTS):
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
    others = [int(size) for n, size in enumerate(header["sizes"]) if n not in spatial]
    if len(spatial) != 3 or min(header["sizes"]) < 1 or math.prod(others) > _MOST_LAYERS:
        raise InputError(f"{path} is not a 3D volume. Give a scan or a label image.")
    units = [_MILLIMETRES_PER_UNIT.get(unit, 1.0) for unit in header.get("space units", ["mm"])]
    affine = np.eye(4)
    affine[:3] = np.column_stack([*(directions[n] for n in spatial), header["space origin"]])
    affine[:3] *= np.multiply(signs, units)[:, None]
    check_affine(affine, path)
    return affine, spatial
