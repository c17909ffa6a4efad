"""A zip of one JSON file and plain arrays. Reading it runs no code and trusts no stated size."""

import io
import math
import tokenize
import zipfile
import zlib
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from medfeat.errors import InputError
from medfeat.pipeline.state import PLAIN_KINDS
from medfeat.registry.reading import unreadable
from medfeat.writers.atomic import staged_file

DESCRIPTION = "model.json"
MAX_BYTES = 2**31
MAX_JSON_BYTES = 2**25
MAX_ARRAYS = 20_000
MAX_EXPANSION = 100
"""Times the size of the file. Learned numbers shrink to about a half."""

_HEADER_BYTES = 10_000
_DAMAGE = (zipfile.BadZipFile, zlib.error, EOFError, ValueError, RuntimeError, OverflowError)
_HEADER_DAMAGE = (tokenize.TokenError, SyntaxError, TypeError)


def damaged_model(name: object, cause: object) -> InputError:
    return InputError(
        f"{name} is damaged or is no medfeat model ({cause}). Copy it again, or make one with "
        "'medfeat train'."
    )


def write_archive(path: Path, text: str, arrays: Sequence[np.ndarray]) -> None:
    """The same content gives the same bytes: no date, owner or system is recorded."""

    def member(name: str) -> zipfile.ZipInfo:
        info = zipfile.ZipInfo(name)
        info.compress_type, info.create_system = zipfile.ZIP_DEFLATED, 3
        info.external_attr = 0o644 << 16
        return info

    with staged_file(path) as staged:
        with zipfile.ZipFile(staged, "w") as archive:
            archive.writestr(member(DESCRIPTION), text)
            for place, array in enumerate(arrays):
                plain = np.asarray(array, array.dtype.newbyteorder("<"), order="C")
                with archive.open(member(_array_name(place)), "w", force_zip64=True) as file:
                    np.lib.format.write_array(file, plain, (1, 0), allow_pickle=False)
        if excess := _excess(archive.infolist(), staged.stat().st_size):
            raise InputError(f"The model is too large to be opened again: {excess}. Learn less.")


def read_description(path: Path) -> bytes:
    return _read(path, with_arrays=False)[0]


def read_arrays(path: Path) -> list[np.ndarray]:
    return _read(path, with_arrays=True)[1]


def _read(path: Path, with_arrays: bool) -> tuple[bytes, list[np.ndarray]]:
    try:
        file = path.open("rb")
    except OSError as error:
        raise unreadable(path, error) from error
    try:
        with file, zipfile.ZipFile(file) as archive:
            members = archive.infolist()
            if excess := _excess(members, path.stat().st_size):
                raise ValueError(excess)
            if DESCRIPTION not in archive.namelist():
                raise ValueError(f"it holds no {DESCRIPTION}")
            if not with_arrays:
                return _content(archive, DESCRIPTION), []
            names = [_array_name(place) for place in range(len(members) - 1)]
            if sorted(archive.namelist()) != sorted([DESCRIPTION, *names]):
                raise ValueError("it lacks an array, or holds other files")
            return b"", [_array(_content(archive, name)) for name in names]
    except (*_DAMAGE, *_HEADER_DAMAGE, OSError) as error:
        raise damaged_model(path, error) from error


def _array_name(place: int) -> str:
    return f"arrays/{place}.npy"


def _excess(members: Sequence[zipfile.ZipInfo], file_bytes: int) -> str:
    limit = min(MAX_BYTES, MAX_JSON_BYTES + MAX_EXPANSION * file_bytes)
    if sum(member.file_size for member in members) > limit:
        return f"it expands to over {limit >> 20:,} MB"
    if any(m.filename == DESCRIPTION and m.file_size > MAX_JSON_BYTES for m in members):
        return f"its JSON is over {MAX_JSON_BYTES >> 20} MB"
    return f"it has over {MAX_ARRAYS:,} arrays" if len(members) > MAX_ARRAYS + 1 else ""


def _content(archive: zipfile.ZipFile, name: str) -> bytes:
    member = archive.getinfo(name)
    if member.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
        raise ValueError("it is compressed by a method other than deflate")
    with archive.open(member) as file:
        # With a size, since an unbounded read inflates first and looks at the stated size after.
        return file.read(member.file_size + 1)


def _array(content: bytes) -> np.ndarray:
    header = io.BytesIO(content[:_HEADER_BYTES])
    if np.lib.format.read_magic(header) != (1, 0):
        raise ValueError("an array has an unknown header")
    shape, by_columns, dtype = np.lib.format.read_array_header_1_0(header)
    if dtype.kind not in PLAIN_KINDS or dtype.itemsize > 8 or by_columns:
        raise ValueError("an array holds something other than plain numbers")
    if math.prod(shape) * dtype.itemsize != len(content) - header.tell():
        raise ValueError("an array is not as long as it says")
    values = np.frombuffer(content, dtype, offset=header.tell()).reshape(shape)
    return values.astype(dtype.newbyteorder("="))
