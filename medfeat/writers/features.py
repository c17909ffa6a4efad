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
_VALUES_A_BATCH, _ROWS_A_BATCH = 2**22, 2**15


class Identities:
    """The columns before the features, of text or whole numbers, held once for each bag.

    With the number of `windows` of each bag, there is a row for each window.
    """

    def __init__(self, of_bags: dict[str, list[Any]], windows: Sequence[int] | None = None) -> None:
        self._of_bags, self._by_window = of_bags, windows is not None
        counts = np.ones(len(of_bags["case"]), int) if windows is None else windows
        self._starts = np.append(0, np.cumsum(counts))
        self.names = [*of_bags, *["window"] * self._by_window]

    def __len__(self) -> int:
        return int(self._starts[-1])

    def runs(self, name: str, start: int, count: int) -> tuple[Any, Any]:
        """A column's values in these rows, and how often each repeats."""
        stop = min(start + count, len(self))
        first, last = self._starts.searchsorted([start, stop - 1], "right") - 1
        repeats = np.diff(self._starts[first : last + 2].clip(start, stop))
        if name == "window":
            return np.arange(start, stop) - self._starts[first : last + 1].repeat(repeats), 1
        return self._of_bags[name][first : last + 1], repeats

    def column(self, name: str) -> np.ndarray:
        values, repeats = self.runs(name, 0, len(self))
        return np.array(values, object if isinstance(values[0], str) else np.int64).repeat(repeats)

    def dtype(self, name: str) -> np.dtype:
        values = self._of_bags.get(name, [0])
        return np.array(max(values, key=len) if isinstance(values[0], str) else np.int64(0)).dtype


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
    def add(name: str, dtype: np.dtype, shape: tuple[int, ...], parts: Iterable[Any]) -> None:
        with archive.open(f"{name}.npy", "w", force_zip64=True) as file:
            header = {"descr": dtype.str, "fortran_order": False, "shape": shape}
            np.lib.format.write_array_header_1_0(file, header)
            for part in parts:
                file.write(np.ascontiguousarray(part, dtype).ravel().view(np.uint8).data)

    rows = len(identities)
    with zipfile.ZipFile(path, "w") as archive:
        add("names", np.array(names).dtype, (len(names),), [names])
        for name in identities.names:
            starts = range(0, rows, _ROWS_A_BATCH)
            parts = (np.repeat(*identities.runs(name, start, starts.step)) for start in starts)
            add(name, identities.dtype(name), (rows,), parts)
        add("features", np.dtype(np.float32), (rows, len(names)), blocks)


def _write_arrow(
    path: Path, identities: Identities, names: Sequence[str], blocks: Iterable[np.ndarray]
) -> None:
    import pyarrow

    as_csv = path.suffix.casefold() == ".csv"
    if as_csv:
        from pyarrow.csv import CSVWriter as Writer
    else:
        from pyarrow.parquet import ParquetWriter as Writer

    def leading(start: int, count: int) -> list[Any]:
        return [_arrow_column(*identities.runs(n, start, count), as_csv) for n in identities.names]

    real = pyarrow.float32()
    schema = pyarrow.schema(
        [(name, column.type) for name, column in zip(identities.names, leading(0, 1), strict=True)]
        + [(protect(name) if as_csv else name, real) for name in names]
    )
    rows, options = min(_ROWS_A_BATCH, 1 + _VALUES_A_BATCH // len(names)), {}
    if not as_csv:
        options = {"use_dictionary": identities.names, "write_statistics": False}
        # Parquet's footer holds 900 bytes for each column of each batch: this balances the two.
        rows = max(rows, int(15 * len(identities) ** 0.5))
    with Writer(str(path), schema, **options) as writer:
        start = 0
        for batch in _batched(blocks, len(names), min(rows, len(identities))):
            columns = leading(start, batch.shape[1]) + [_from_numpy(real, row) for row in batch]
            writer.write(pyarrow.RecordBatch.from_arrays(columns, schema=schema))
            start += batch.shape[1]


def _arrow_column(values: Any, repeats: Any, for_spreadsheets: bool) -> Any:
    import pyarrow

    if not isinstance(values[0], str):
        return _from_numpy(pyarrow.int64(), np.array(values, np.int64).repeat(repeats))
    spelt = {text: (protect(text) if for_spreadsheets else text).encode() for text in set(values)}
    texts = list(map(spelt.__getitem__, values))
    offsets = np.append(0, np.repeat(list(map(len, texts)), repeats).cumsum(dtype=np.int64))
    joined = b"".join(map(bytes.__mul__, texts, repeats.tolist()))
    buffers = [None, *map(pyarrow.py_buffer, (offsets, joined))]
    return pyarrow.Array.from_buffers(pyarrow.large_string(), len(offsets) - 1, buffers)


def _from_numpy(kind: Any, values: np.ndarray) -> Any:
    import pyarrow

    # pyarrow.array would import pandas, which takes longer than writing most tables.
    return pyarrow.Array.from_buffers(kind, len(values), [None, pyarrow.py_buffer(values)])


def _batched(blocks: Iterable[np.ndarray], features: int, rows: int) -> Iterator[np.ndarray]:
    """(features, rows), as Arrow wants them. Each overwrites the one before."""
    batch, filled = np.empty((features, rows), np.float32), 0
    for block in blocks:
        while len(block):
            part, block = block[: rows - filled], block[rows - filled :]
            batch[:, filled : filled + len(part)] = part.T
            filled = (filled + len(part)) % rows
            if not filled:
                yield batch
    if filled:
        yield batch[:, :filled]
