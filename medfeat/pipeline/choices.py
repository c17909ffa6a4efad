"""Expanding `compare` and `tune` in a pipeline's JSON."""

import itertools
import json
from collections.abc import Sequence
from typing import Any

from medfeat.errors import InputError
from medfeat.pipeline.given import GivenStep

WORDS = ("compare", "tune")
MAX_ALTERNATIVES = 1000
MAX_BYTES = 8 * 2**20
_VALUE_BYTES = 8

Expansion = tuple[Any, list[str]]
"""One alternative, and the words that tell it from the others."""


def choice_word(value: Any) -> str | None:
    return next((word for word in WORDS if isinstance(value, dict) and word in value), None)


def branches(value: dict[str, Any], word: str, where: str) -> list[Any]:
    options = value[word]
    if not isinstance(options, list) or not options:
        raise InputError(f"{where or word}: '{word}' takes a list of one or more alternatives.")
    return options


def check_count(alternatives: int) -> None:
    if alternatives > MAX_ALTERNATIVES:
        raise InputError(
            f"'compare' and 'tune' give more than {MAX_ALTERNATIVES} alternatives. List fewer."
        )


def check_extent(value: Any, words: Sequence[str] = WORDS) -> None:
    """Refuse what would be too much once these words are expanded, without expanding them."""
    if _extent(value, words)[1] > MAX_BYTES:
        raise InputError(
            f"With every alternative written out, it is over the limit of {MAX_BYTES >> 20} MB. "
            "Shorten it."
        )


def _extent(value: Any, words: Sequence[str], is_choice: bool = False) -> tuple[int, int]:
    """How many alternatives it has, and about how many bytes they take together."""
    if not isinstance(value, dict | list):
        return 1, _VALUE_BYTES + (len(value) if isinstance(value, str) else 0)
    count, size = int(not is_choice), _VALUE_BYTES
    for key, item in value.items() if isinstance(value, dict) else enumerate(value):
        more, part = _extent(item, words, key in words and isinstance(item, list))
        if is_choice:
            count, size = count + more, size + part
        else:
            count, size = count * more, size * more + part * count
        check_count(count)
    return max(count, 1), size


def named_alternatives(tree: dict[str, Any], word: str) -> dict[str, Any]:
    check_extent(tree, [word])
    named: dict[str, Any] = {}
    for value, words in _expand(tree, word):
        own = value.pop("name", "")
        stem = ", ".join(filter(None, [own, *words])) or _step_names(value)
        name, copies = stem, 1
        while name in named:
            copies += 1
            name = f"{stem} ({copies})"
        named[name] = value
    return named


def _expand(value: Any, word: str, where: str = "") -> list[Expansion]:
    """Every combination of the choices written with `word`; those with the other word remain."""
    if choice_word(value) == word:
        if len(value) > 1:
            raise InputError(
                f"{where}: '{word}' stands alone in its braces. Move the other keys into each "
                "alternative."
            )
        return [
            (result, [*filter(None, [_label(option, where)]), *words])
            for option in branches(value, word, where)
            for result, words in _expand(option, word, where)
        ]
    if not isinstance(value, dict | list):
        return [(value, [])]
    keys = list(value) if isinstance(value, dict) else list(range(len(value)))
    parts = [_expand(value[key], word, f"{where}.{key}".lstrip(".")) for key in keys]
    return [
        (
            dict(zip(keys, (item for item, _ in chosen), strict=True))
            if isinstance(value, dict)
            else [item for item, _ in chosen],
            [text for _, words in chosen for text in words],
        )
        for chosen in itertools.product(*parts)
    ]


def _step_names(value: dict[str, Any]) -> str:
    held = [value.get(key) for key in ("filters", "descriptors", "encoder", "classifier")]
    steps = [step for part in held for step in (part if isinstance(part, list) else [part])]
    names = [step.get("name") for step in steps if isinstance(step, dict)]
    names += [step.component.estimator for step in steps if isinstance(step, GivenStep)]
    return ", ".join(name for name in names if isinstance(name, str)) or "tuned"


def _label(option: Any, where: str) -> str:
    field = where.rpartition(".")[2]
    if not where:
        return ""
    if field.isdigit() or "." not in where or field == "name":
        return _component_label(option) or f"no {field}"
    return "" if choice_word(option) else setting(field, option)


def _component_label(option: Any) -> str:
    if isinstance(option, GivenStep):
        return option.component.estimator
    if isinstance(option, list):
        return " + ".join(map(_component_label, option))
    if not isinstance(option, dict):
        return str(option or "")
    fixed = {key: item for key, item in option.items() if not choice_word(item)}
    settings = [setting(key, item) for key, item in fixed.items() if key != "name"]
    return " ".join([str(fixed.get("name", "")), *settings]).strip()


def setting(key: str, value: Any) -> str:
    """A parameter as it stands in the name of an alternative."""
    text = json.dumps(value, separators=(",", ":"), ensure_ascii=False)
    return f"{key}=" + text.replace('"', "")
