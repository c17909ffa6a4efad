"""Writing a table of features, block by block, as CSV, Parquet or NumPy's npz."""

import zipfile
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from medfeat.errors import InputError
from medfeat.spreadsheet_text import protect
from medfeat.writers.atomic import staged_file

SUFFIXES = (".csv", ".parquet", ".npz")
_VALUES_A_BATCH = 2**22

Identities = dict[str, list[Any]]
"""The columns before the features, each of text or of whole numbers."""


def check_suffix(path: Path) -> None:
    if path.suffix.casefold() not in SUFFIXES:
        raise InputError(f"{path}: end the name in {', '.join(SUFFIXES)}, to choose the format.")


def write_features(
    path: Path, identities: Identities, names: Sequence[str], blocks: Iterable[np.ndarray]
) -> None:
    """`blocks` are float32 (rows, features), in the order of the identities."""
    with staged_file(path) as staged:
        if path.suffix.casefold() == ".npz":
            _write_npz(staged, identities, names, blocks)
        else:
            _write_arrow(staged, identities, names, blocks)


def _write_npz(
    path: Path, identities: Identities, names: Sequence[str], blocks: Iterable[np.ndarray]
) -> None:
    np.savez(path.with_suffix(".npz"), names=np.array(names), allow_pickle=False, **identities)
    path.with_suffix(".npz").replace(path)
    header = {
        "descr": "<f4",
        "fortran_order": False,
        "shape": (len(identities["case"]), len(names)),
    }
    with (
        zipfile.ZipFile(path, "a") as archive,
        archive.open("features.npy", "w", force_zip64=True) as file,
    ):
        np.lib.format.write_array_header_1_0(file, header)
        for block in blocks:
            file.write(block.astype("<f4", copy=False).tobytes())


def _write_arrow(
    path: Path, identities: Identities, names: Sequence[str], blocks: Iterable[np.ndarray]
) -> None:
    import pyarrow

    as_csv = path.suffix.casefold() == ".csv"
    if as_csv:
        from pyarrow.csv import CSVWriter as Writer
    else:
        from pyarrow.parquet import ParquetWriter as Writer
    leading = [_arrow_column(values, as_csv) for values in identities.values()]
    schema = pyarrow.schema(
        [(name, column.type) for name, column in zip(identities, leading, strict=True)]
        + [(protect(name) if as_csv else name, pyarrow.float32()) for name in names]
    )
    options = {} if as_csv else {"use_dictionary": list(identities), "write_statistics": False}
    with Writer(str(path), schema, **options) as writer:
        start = 0
        for batch in _batched(blocks):
            columns = [column.slice(start, len(batch)) for column in leading]
            columns += [_from_numpy(pyarrow.float32(), row) for row in batch.T.copy()]
            writer.write(pyarrow.RecordBatch.from_arrays(columns, schema=schema))
            start += len(batch)


def _arrow_column(values: list[Any], for_spreadsheets: bool) -> Any:
    import pyarrow

    if not isinstance(values[0], str):
        return _from_numpy(pyarrow.int64(), np.array(values, np.int64))
    spelt = {text: (protect(text) if for_spreadsheets else text).encode() for text in set(values)}
    offsets = np.cumsum([0, *(len(spelt[text]) for text in values)], dtype=np.int64)
    buffers = [None, *map(pyarrow.py_buffer, (offsets, b"".join(map(spelt.__getitem__, values))))]
    return pyarrow.Array.from_buffers(pyarrow.large_string(), len(values), buffers)


def _from_numpy(kind: Any, values: np.ndarray) -> Any:
    import pyarrow

    # pyarrow.array would import pandas, which takes longer than writing most tables.
    return pyarrow.Array.from_buffers(kind, len(values), [None, pyarrow.py_buffer(values)])


def _batched(blocks: Iterable[np.ndarray]) -> Iterator[np.ndarray]:
    held, size = [], 0
    for block in blocks:
        held.append(block)
        size += block.size
        if size >= _VALUES_A_BATCH:
            yield np.concatenate(held)
            held, size = [], 0
    if held:
        yield np.concatenate(held)
