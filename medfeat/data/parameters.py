"""Declaring the parameters of a component."""

import dataclasses
from typing import Any


def parameter(default: Any, description: str, **limits: Any) -> Any:
    """A dataclass field with help text and pydantic's limits (ge, le, gt, lt, min_length...).

    Validation, the JSON Schema and the reference page all come from these fields.
    """
    return dataclasses.field(default=default, metadata={"description": description, **limits})
