"""Paths among parameters. They may name a user or a patient, so shared files go without them."""

import os
import re
from typing import Any

WITHHELD = "(path withheld)"
_FULL_PATH = re.compile(r"(~\w*|[A-Za-z]:)?[/\\].")


def without_paths(value: Any, *, relative: bool = False) -> Any:
    """A copy of JSON values; equal to them if they hold no path.

    What is only shown goes without `relative` paths too. A pipeline or model needs those to run.
    """
    if isinstance(value, dict):
        return {key: without_paths(item, relative=relative) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return type(value)(without_paths(item, relative=relative) for item in value)
    if isinstance(value, str) and (_FULL_PATH.match(value) or (relative and _is_relative(value))):
        return WITHHELD
    return value


def _is_relative(text: str) -> bool:
    """Not a model's name, such as "maker/model"."""
    exists = ("/" in text or "." in text) and os.path.exists(text)  # noqa: PTH110
    return exists or "\\" in text or text.startswith(("./", "../"))
