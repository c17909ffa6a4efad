"""Applying `--set path=value` to a pipeline's JSON, in every alternative that it fits."""

import copy
import dataclasses
import json
import re
from collections.abc import Iterable, Mapping
from typing import Any

from medfeat.errors import InputError, suggest
from medfeat.pipeline.choices import branches, choice_word
from medfeat.pipeline.given import GivenStep, given_step
from medfeat.registry.catalogue import catalogue

KIND_OF_KEY = {
    "sampler": "sampler",
    "filters": "filter",
    "descriptors": "descriptor",
    "encoder": "encoder",
    "classifier": "classifier",
}
_WORDS = {"true": True, "false": False, "null": None}
_PLACE = re.compile(r"\d{1,9}")


def plain(value: Any) -> Any:
    """A copy made of JSON values and given classifiers. NumPy's values are converted."""
    given: dict[str, GivenStep] = {}

    def convert(item: Any) -> Any:
        if not (isinstance(item, GivenStep) or hasattr(item, "fit")):
            return item.tolist()
        step = item if isinstance(item, GivenStep) else given_step(item)
        given[step.token] = step
        return {step.token: None}

    def restore(item: dict[str, Any]) -> Any:
        return given.get(next(iter(item), ""), item)

    try:
        return json.loads(json.dumps(value, default=convert), object_hook=restore)
    except InputError:
        raise
    except (AttributeError, TypeError, ValueError, RecursionError) as error:
        raise InputError(f"A pipeline may hold only JSON values: {error}.") from error


def parse_settings(settings: Mapping[str, Any] | Iterable[str]) -> list[tuple[str, Any]]:
    if isinstance(settings, Mapping):
        return [(path, plain(value)) for path, value in settings.items()]
    parsed = []
    for setting in [settings] if isinstance(settings, str) else settings:
        path, equals, text = setting.partition("=")
        if not equals:
            raise InputError(f"--set {setting}: write path=value, such as sampler.size=64.")
        parsed.append((path.strip(), _value(text.strip())))
    return parsed


def _value(text: str) -> Any:
    """JSON, with the quotation marks that a shell removes being optional in words and lists."""
    try:
        return json.loads(text)
    except (ValueError, RecursionError):
        if text.startswith("[") and text.endswith("]") and "[" not in text[1:]:
            return [_value(item.strip()) for item in text[1:-1].split(",")]
        return _WORDS.get(text.casefold(), text.strip("'"))


def override(pipeline: dict[str, Any], path: str, value: Any) -> None:
    key, *rest = path.split(".")
    if key not in KIND_OF_KEY:
        advice = suggest(key, [*KIND_OF_KEY, "evaluation", "name"])
        raise InputError(f"--set {path}: a pipeline has no '{key}'. {advice}")
    known: list[str] = []
    applied = False
    for leaf in _alternatives(pipeline):
        if rest:
            applied |= _set_within(leaf.get(key), KIND_OF_KEY[key], rest, value, known)
        else:
            leaf[key], applied = copy.deepcopy(value), True
    if not applied:
        wrong = next((part for part in rest if part not in known and not part.isdigit()), rest[-1])
        raise InputError(f"--set {path}: '{key}' has no '{wrong}'. {suggest(wrong, known)}")


def _alternatives(value: Any) -> list[Any]:
    word = choice_word(value)
    if word is None:
        return [value]
    return [leaf for option in branches(value, word, "") for leaf in _alternatives(option)]


def _set_within(holder: Any, kind: str, path: list[str], value: Any, known: list[str]) -> bool:
    applied = False
    for option in _alternatives(holder):
        by_place = bool(_PLACE.fullmatch(path[0])) and len(path) > 1
        if by_place and isinstance(option, dict) and kind in ("filter", "descriptor"):
            option = [option]  # A lone one may be written without its list.
        if isinstance(option, list):
            chosen = option[int(path[0]) : int(path[0]) + 1] if by_place else option
            for item in chosen:
                applied |= _set_within(item, kind, path[by_place:], value, known)
        elif isinstance(option, dict):
            applied |= _set_parameter(option, kind, path, value, known)
    return applied


def _set_parameter(
    component: dict[str, Any], kind: str, path: list[str], value: Any, known: list[str]
) -> bool:
    names = [name for name in _alternatives(component.get("name")) if isinstance(name, str)]
    fields = [field for name in names for field in _fields(kind, name)]
    known += [*names, *fields]
    *prefix, parameter = path
    if prefix not in ([], names) or parameter not in [*fields, "name"]:
        return False
    if parameter == "name" and isinstance(value, str) and [value] != names:
        component.clear()  # the old component's parameters mean nothing to the new one
    component[parameter] = copy.deepcopy(value)
    return True


def _fields(kind: str, name: str) -> list[str]:
    component = catalogue().find(kind, name).load()
    return (
        [f.name for f in dataclasses.fields(component)]
        if dataclasses.is_dataclass(component)
        else []
    )
