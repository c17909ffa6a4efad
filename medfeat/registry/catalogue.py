"""Every installed component, by kind and name."""

import functools
import importlib.metadata
import pkgutil
from dataclasses import dataclass, field

import pluggy

from medfeat.errors import InputError, suggest
from medfeat.registry import hooks

KINDS = ("reader", "sampler", "filter", "descriptor", "encoder", "classifier")


@dataclass(frozen=True)
class Entry:
    kind: str
    name: str
    target: str
    plugin: str
    version: str

    def load(self) -> type:
        try:
            return pkgutil.resolve_name(self.target)
        except Exception as error:
            raise InputError(
                f"The {self.kind} '{self.name}' of the plugin '{self.plugin}' cannot be loaded: "
                f"{type(error).__name__}: {error}. Reinstall or update that plugin."
            ) from error


@dataclass
class Catalogue:
    entries: list[Entry] = field(default_factory=list)
    broken: dict[str, str] = field(default_factory=dict)
    """Why each plugin that could not declare its components failed."""

    def of_kind(self, kind: str) -> list[Entry]:
        return [entry for entry in self.entries if entry.kind == kind]

    def find(self, kind: str, name: str) -> Entry:
        found = [entry for entry in self.of_kind(kind) if entry.name == name]
        if len(found) > 1:
            plugins = " and ".join(f"'{entry.plugin}'" for entry in found)
            raise InputError(f"The plugins {plugins} both offer a {kind} '{name}'. Uninstall one.")
        if not found:
            advice = suggest(name, (entry.name for entry in self.of_kind(kind)))
            failures = "".join(
                f" The plugin '{plugin}' failed to load: {why}."
                for plugin, why in self.broken.items()
            )
            raise InputError(f"There is no {kind} '{name}'. {advice}{failures}")
        return found[0]

    def add(self, module: object, plugin: str, version: str) -> None:
        # A manager for each plugin, so that one which raises cannot hide the others' answers.
        manager = pluggy.PluginManager("medfeat")
        manager.add_hookspecs(hooks)
        manager.register(module)
        manager.check_pending()
        self.entries += [
            Entry(kind, name, target, plugin, version)
            for kind in KINDS
            for declared in getattr(manager.hook, f"medfeat_{kind}s")()
            for name, target in declared.items()
        ]


@functools.cache
def catalogue() -> Catalogue:
    found = Catalogue()
    for point in sorted(importlib.metadata.entry_points(group="medfeat"), key=lambda p: p.value):
        metadata = point.dist.metadata if point.dist else {"Name": point.name, "Version": ""}
        try:
            found.add(point.load(), metadata["Name"], metadata["Version"])
        except Exception as error:
            found.broken[metadata["Name"]] = f"{type(error).__name__}: {error}"
    return found
