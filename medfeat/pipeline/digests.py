"""Digests of values, files and code: what the cache is keyed by."""

import functools
import inspect
import json
import secrets
import sys
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import numpy as np
from xxhash import xxh3_128


def digest(*values: Any) -> str:
    """Of JSON values and arrays."""
    return xxh3_128(json.dumps(values, sort_keys=True, default=_array_digest).encode()).hexdigest()


def _array_digest(value: Any) -> list[Any]:
    array = np.ascontiguousarray(value)
    if array.dtype.hasobject:
        raise TypeError(f"{type(value).__name__} is neither a JSON value nor a plain array")
    return [
        array.dtype.str,
        array.shape,
        xxh3_128(array.reshape(-1).view(np.uint8).data).hexdigest(),
    ]


def file_digest(path: Path) -> str:
    # Always the bytes: sizes and dates survive too many edits and copies to be trusted.
    state = xxh3_128()
    with path.open("rb", buffering=0) as file:
        while chunk := file.read(2**20):
            state.update(chunk)
    return state.hexdigest()


def files_digest(paths: Iterable[Path]) -> str:
    return digest([(path.name, file_digest(path)) for path in paths])


def code_digest(component: Any) -> str:
    """Of all the source of the component's package, since an edited helper changes results too."""
    return _class_digest(component.__class__)


@functools.cache
def _class_digest(component: type) -> str:
    top = sys.modules.get(component.__module__.partition(".")[0])
    try:
        if component.__module__.startswith("medfeat."):
            return own_digest()
        if getattr(top, "__file__", None) and hasattr(top, "__path__"):
            return _package_digest(Path(inspect.getfile(top)).parent)  # type: ignore[arg-type]
        return file_digest(Path(inspect.getfile(component)))
    except (OSError, TypeError):
        # Typed into a prompt or a notebook: with no source to compare, never match another run.
        return secrets.token_hex(16)


@functools.cache
def own_digest() -> str:
    return _package_digest(Path(__file__).parents[1])


def _package_digest(folder: Path) -> str:
    return files_digest(sorted(folder.rglob("*.py")))
