"""A pipeline's steps as a report may show them: in words, and without the names of files."""

import dataclasses
from dataclasses import dataclass
from typing import Any, NamedTuple

from medfeat.pipeline.paths import without_paths
from medfeat.pipeline.schema import summary
from medfeat.pipeline.steps import Step


class Setting(NamedTuple):
    name: str
    value: str
    is_default: bool


@dataclass(frozen=True)
class Component:
    kind: str
    name: str
    summary: str
    citation: str
    settings: list[Setting]

    @property
    def settings_text(self) -> str:
        return ", ".join(f"{setting.name} {setting.value}" for setting in self.settings)


def describe(step: Step) -> Component:
    component = step.component
    settings = [
        Setting(field.name, _text(without_paths(value, relative=True)), value == field.default)
        for field in dataclasses.fields(component)
        if (value := getattr(component, field.name)) is not None
    ]
    about = summary(type(component)).removesuffix(".")
    citation = getattr(component, "citation", "") or ""
    return Component(step.kind, step.entry.name, about, citation, settings)


def _text(value: Any) -> str:
    if isinstance(value, bool):
        return "on" if value else "off"
    if isinstance(value, tuple | list):
        return _text(value[0]) if len(value) == 1 else f"[{', '.join(map(_text, value))}]"
    return f"{value:g}" if isinstance(value, float) else str(value)
