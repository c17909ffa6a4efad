"""A pipeline as users write it, in a file, a dict or a preset's name, brought into one form."""

import json
import os
import re
import sys
from collections import Counter
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from medfeat.errors import InputError, suggest
from medfeat.pipeline.choices import MAX_BYTES, WORDS, branches, check_extent, choice_word
from medfeat.pipeline.given import GivenStep
from medfeat.pipeline.overrides import KIND_OF_KEY, plain
from medfeat.pipeline.presets import preset, preset_names
from medfeat.registry.reading import unreadable

MAX_DEPTH = 32
_REMARKS = ("$schema", "description", "versions")
_DEFAULTS = {"sampler": {"name": "patches"}, "classifier": {"name": "svm"}}
_SURROGATE = re.compile(r"[\ud800-\udfff]")

PipelineSource = str | os.PathLike[str] | Mapping[str, Any]


def read_document(source: PipelineSource) -> tuple[dict[str, Any], str]:
    if isinstance(source, Mapping):
        return plain(dict(source)), "The pipeline"
    if hasattr(source, "fit"):
        raise InputError(
            'A classifier is one step of a pipeline. Write {"descriptors": ["lbp"], "classifier": '
            '...}, or name a preset and add settings={"classifier": ...}.'
        )
    path = Path(source)
    if not os.path.isfile(path):  # noqa: PTH113 - pathlib raises for a name that is too long
        if str(source).casefold() in preset_names():
            return preset(str(source).casefold()), str(source)
        raise InputError(
            f"'{source}' is neither a pipeline file nor a preset. "
            f"{suggest(str(source), preset_names())}"
        )
    try:
        if path.stat().st_size > MAX_BYTES:
            raise ValueError(f"it is over {MAX_BYTES >> 20} MB")
        document = json.loads(path.read_bytes(), object_pairs_hook=_without_repeats)
    except OSError as error:
        raise unreadable(path, error) from error
    except (ValueError, RecursionError) as error:
        raise InputError(
            f"{path} is not a pipeline in JSON: {error}. Correct it there; JSON allows neither "
            "comments nor a comma before a closing bracket."
        ) from error
    if not isinstance(document, dict):
        raise InputError(f"{path} must hold one JSON object; 'medfeat presets frames' shows one.")
    return {"name": path.stem, **document}, str(path)


def _without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    for key, count in Counter(key for key, _ in pairs).items():
        if count > 1:
            raise ValueError(f"the key '{key}' appears twice in one object")
    return dict(pairs)


def check_values(value: Any, key: str = "") -> None:
    """Hold a document or a setting to the limits, before it is copied for each alternative."""
    _check_parts(value, key, 0)
    check_extent(value)


def _check_parts(value: Any, key: str, depth: int) -> None:
    """`key` is the nearest above the value that is no choice."""
    if depth > MAX_DEPTH:
        raise InputError(f"It is nested more than {MAX_DEPTH} deep. Flatten it.")
    if isinstance(value, dict):
        for name, item in value.items():
            _check_parts(item, key if name in WORDS else name, depth + 1)
    elif isinstance(value, list):
        for item in value:
            _check_parts(item, key, depth + 1)
    elif isinstance(value, str) and _SURROGATE.search(value):
        raise InputError(f"{key}: its text is not valid Unicode. Type it again.")
    elif isinstance(value, int) and abs(value) > sys.float_info.max:
        raise InputError(f"{key}: numbers must be finite.")
    elif isinstance(value, GivenStep) and key != "classifier":
        raise InputError(f"{key}: only the 'classifier' itself may be a Python object. Move it.")


def normalised(value: Any, shared: dict[str, Any], prefix: str | None = None) -> dict[str, Any]:
    """Choices among whole pipelines at the top, and below them pipelines with all their keys.

    Keys beside such a choice are shared by its alternatives, and a preset's name is that preset.
    """
    if isinstance(value, str):
        value = {key: item for key, item in preset(value).items() if key != "evaluation"}
        value = _overridden(value, shared)
    if not isinstance(value, dict):
        raise InputError("Each alternative must be a pipeline or a preset's name.")
    if "evaluation" in value:
        raise InputError("evaluation: all alternatives share it, so move it to the top level.")
    valid = [*KIND_OF_KEY, "name", "evaluation", *WORDS]
    for key in value:
        if key not in (*valid, *_REMARKS):
            raise InputError(f"{key}: a pipeline has no such key. {suggest(key, valid)}")
    steps = shared | {key: value[key] for key in KIND_OF_KEY if key in value}
    name = ", ".join(str(part) for part in (prefix, value.get("name")) if part)
    if all(word in value for word in WORDS):
        raise InputError("'compare' and 'tune' stand side by side. Put one inside the other.")
    if "compare" in value:
        return {"compare": [normalised(v, steps, name) for v in branches(value, "compare", "")]}
    if "tune" in value:
        options = [normalised(option, steps) for option in branches(value, "tune", "")]
        return {"name": name, "tune": options}
    return {"name": name} | {key: step_value(key, v) for key, v in (_DEFAULTS | steps).items()}


def _overridden(named: dict[str, Any], shared: dict[str, Any]) -> dict[str, Any]:
    """A preset spells out every step, so the keys that the user wrote beside it go first."""
    kept = {key: item for key, item in named.items() if key not in shared}
    return kept | {
        w: [_overridden(option, shared) for option in kept[w]] for w in WORDS if w in kept
    }


def step_value(key: str, value: Any) -> Any:
    """A fresh copy in which a bare name has become {"name": ...}."""
    if word := choice_word(value):
        return value | {word: [step_value(key, option) for option in branches(value, word, key)]}
    if isinstance(value, list):
        return [step_value(key, item) for item in value]
    if isinstance(value, str):
        return None if value == "none" else {"name": value}
    return plain(value)
