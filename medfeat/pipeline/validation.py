"""Checking JSON against a dataclass's typed fields, with errors that name the field."""

import dataclasses
import functools
import json
from collections.abc import Callable
from typing import Any, TypeVar

from pydantic import TypeAdapter, ValidationError

from medfeat.errors import InputError, suggest
from medfeat.pipeline.given import GivenStep, refuse_description
from medfeat.pipeline.overrides import KIND_OF_KEY
from medfeat.pipeline.steps import Step, Steps
from medfeat.registry.blame import explained
from medfeat.registry.catalogue import Entry, catalogue

MAX_STEPS = 100
"""Of filters, and of descriptors."""

Built = TypeVar("Built")

adapter: Callable[[type], TypeAdapter[Any]] = functools.cache(TypeAdapter)


def component_class(entry: Entry) -> type:
    component = entry.load()
    if entry.origin and (fault := _parameters_fault(component)):
        catalogue(refresh=False).note_outcome(entry, failed=True)
        raise InputError(f"The {entry} cannot be used: {fault}")
    return component


def _parameters_fault(component: type) -> str | None:
    """Parameters travel as JSON: in pipelines, cache keys and model files."""
    if not dataclasses.is_dataclass(component):
        return None
    for field in dataclasses.fields(component):
        if field.name in ("name", "compare", "tune"):
            return f"pipelines reserve the word '{field.name}'. Rename that parameter."
        if not field.init:
            return f"its field '{field.name}' is no parameter. Compute it in a cached_property."
        try:
            json.dumps(None if field.default is dataclasses.MISSING else field.default)
        except TypeError:
            return f"the default of '{field.name}' is no JSON value. Use numbers, text or tuples."
    try:
        adapter(component).json_schema()
    except Exception as error:
        cause = str(error).partition("\n")[0].partition(". ")[0]
        return f"{cause}. Give its parameters types that JSON has: int, float, bool, str or tuple."
    return None


def build_steps(value: dict[str, Any]) -> Steps:
    def several(key: str) -> tuple[Step, ...]:
        items = value.get(key) or []
        items = items if isinstance(items, list) else [items]
        if len(items) > MAX_STEPS:
            raise InputError(f"{key}: there are over {MAX_STEPS}, which is the limit. List fewer.")
        kind = KIND_OF_KEY[key]
        return tuple(build_step(kind, item, f"{key}.{n}") for n, item in enumerate(items))

    if not value.get("descriptors"):
        raise InputError('descriptors: name at least one, such as [{"name": "lbp"}].')
    head = value.get("classifier")
    refuse_description(head)
    return Steps(
        build_step("sampler", value.get("sampler"), "sampler"),
        several("filters"),
        several("descriptors"),
        build_step("encoder", value["encoder"], "encoder") if value.get("encoder") else None,
        head if isinstance(head, GivenStep) else build_step("classifier", head, "classifier"),
    )


def build_step(kind: str, value: Any, where: str) -> Step:
    if not isinstance(value, dict) or not isinstance(value.get("name"), str):
        names = ", ".join(entry.name for entry in catalogue().of_kind(kind))
        raise InputError(f'{where}: write {{"name": ...}}, with one of: {names}.')
    try:
        entry = catalogue().find(kind, value["name"])
    except InputError as error:
        raise InputError(f"{where}.name: {error}") from error
    parameters = {key: item for key, item in value.items() if key != "name"}
    return Step(entry, build(component_class(entry), parameters, where, f"'{entry.name}'"))


def build(cls: type[Built], values: dict[str, Any], where: str, owner: str) -> Built:
    fields = [field.name for field in dataclasses.fields(cls)]  # type: ignore[arg-type]
    for key in values:
        if key not in fields:
            raise InputError(
                f"{where}.{key}: {owner} has no parameter '{key}'. {suggest(key, fields)}"
            )
    try:
        return _validated(cls, values)
    except ValidationError as error:
        raise InputError(_explain(error, values, where)) from error
    except ValueError as error:
        raise InputError(f"{where}: numbers must be finite.") from error
    except (Exception, SystemExit) as error:
        raise InputError(f"{where}: {owner} could not be set up: {explained(error)}.") from error


def _validated(cls: type[Built], values: dict[str, Any]) -> Built:
    """In JSON, 48.0 is a whole number too; programs write it so."""
    text = json.dumps(values, allow_nan=False)
    try:
        return adapter(cls).validate_json(text, strict=True)
    except ValidationError:
        whole = json.loads(text, parse_float=lambda n: int(x) if (x := float(n)) % 1 == 0 else x)
        return adapter(cls).validate_json(json.dumps(whole), strict=True)


def _explain(error: ValidationError, values: dict[str, Any], where: str) -> str:
    faults = error.errors()
    if not faults[0]["loc"]:
        return f"{where}: {faults[0]['msg'].removeprefix('Value error, ')}"
    field = str(faults[0]["loc"][0])
    if faults[0]["type"] == "missing" and len(faults[0]["loc"]) == 1:
        return f"{where}.{field}: it has no default. Give it a value."
    wanted = dict.fromkeys(
        fault["msg"].removeprefix("Input should be ")
        for fault in faults
        if fault["loc"][0] == field
    )
    lead = "it should be " if faults[0]["msg"].startswith("Input should be ") else ""
    given = json.dumps(values.get(field), ensure_ascii=False)
    return f"{where}.{field}: {given} will not do; {lead}{', or '.join(wanted)}."
