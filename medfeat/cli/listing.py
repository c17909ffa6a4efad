"""The commands `plugins` and `presets`."""

import json
from typing import Annotated

from typer import Argument, Option

import medfeat
from medfeat.cli.printing import show, show_table
from medfeat.errors import InputError, suggest


def plugins(
    name: Annotated[str | None, Argument(help="A component, to see its parameters.")] = None,
    schema: Annotated[
        bool, Option("--schema", help="Print the JSON Schema of pipelines, for an editor.")
    ] = False,
) -> None:
    """List the installed components, or describe one."""
    from medfeat.registry.catalogue import catalogue

    if schema:
        from medfeat.pipeline.schema import pipeline_schema

        print(json.dumps(pipeline_schema(), indent=1))
    elif name:
        _describe(name)
    else:
        rows = ([e.kind, e.name, f"{e.plugin} {e.version}"] for e in medfeat.plugins())
        show_table(["Kind", "Name", "Plugin"], rows)
        broken = catalogue().broken.items()
        show(*(f"The plugin '{plugin}' failed to load: {why}" for plugin, why in broken))
        show("'medfeat plugins NAME' describes one.")


def _describe(name: str) -> None:
    from medfeat.pipeline.schema import parameter_rows, summary
    from medfeat.pipeline.validation import component_class
    from medfeat.registry.catalogue import catalogue

    found = [entry for entry in catalogue().entries if entry.name == name]
    if not found:
        names = (entry.name for entry in catalogue().entries)
        raise InputError(f"There is no component '{name}'. {suggest(name, names)}")
    for entry in found:
        component = component_class(entry)
        show(f"{entry.kind} '{name}' ({entry.plugin} {entry.version}): {summary(component)}")
        if rows := parameter_rows(component):
            show_table(["Parameter", "Default", "Meaning"], rows)


def presets(
    name: Annotated[str | None, Argument(help="A preset, to see its JSON.")] = None,
) -> None:
    """List the ready-made pipelines, or print one to start your own from."""
    from medfeat.pipeline.presets import preset_text

    if name is None:
        rows = ([known, preset["description"]] for known, preset in medfeat.presets().items())
        show_table(["Preset", "What it is"], rows)
    else:
        print(preset_text(name), end="")
