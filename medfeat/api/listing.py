"""`plugins` and `presets`: what is installed."""

from typing import Any

from medfeat.pipeline.presets import preset, preset_names
from medfeat.registry.catalogue import KINDS, Entry, catalogue


def plugins() -> list[Entry]:
    """Every component, with its `kind`, `name`, `plugin` and `version`. None is imported."""
    return [entry for kind in KINDS for entry in catalogue().of_kind(kind)]


def presets() -> dict[str, dict[str, Any]]:
    """Each preset's JSON by its name, as a copy that may be edited and used as a pipeline."""
    return {name: preset(name) for name in preset_names()}
