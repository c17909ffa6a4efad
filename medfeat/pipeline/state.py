"""State as JSON and a list of plain arrays: the form in which it is stored."""

from collections.abc import Sequence
from typing import Any

import numpy as np

_ARRAY = "$array"
PLAIN_KINDS = "biuf"


def split_state(state: Any) -> tuple[Any, list[np.ndarray]]:
    """JSON in which each array is replaced by its place in the list."""
    arrays: list[np.ndarray] = []
    return _plain(state, arrays), arrays


def _plain(value: Any, arrays: list[np.ndarray]) -> Any:
    # As a closure it would refer to itself, and keep the arrays until the next garbage collection.
    if isinstance(value, np.ndarray) and value.dtype.kind in PLAIN_KINDS:
        arrays.append(value)
        return {_ARRAY: len(arrays) - 1}
    if isinstance(value, np.generic):
        return value.item()
    if isinstance(value, dict) and all(isinstance(key, str) for key in value):
        return {key: _plain(item, arrays) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_plain(item, arrays) for item in value]
    if value is None or isinstance(value, str | int | float):
        return value
    if getattr(value, "stays_in_memory", False):
        return value  # it is no JSON, so an attempt to store it fails
    raise TypeError(
        f"State holds a {type(value).__name__}; it may hold only numbers, text, lists, "
        "dicts with text keys, and numeric arrays"
    )


def join_state(value: Any, arrays: Sequence[np.ndarray]) -> Any:
    if isinstance(value, dict):
        if _ARRAY in value:
            return arrays[value[_ARRAY]]
        return {key: join_state(item, arrays) for key, item in value.items()}
    return [join_state(item, arrays) for item in value] if isinstance(value, list) else value
