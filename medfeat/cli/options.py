"""Arguments and options that several commands share."""

import os
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from medfeat.cli.printing import tell


def presets(incomplete: str) -> list[str]:
    """For the shell to complete."""
    from medfeat.pipeline.presets import preset_names

    return preset_names()


Pipeline = Annotated[
    str,
    Argument(
        metavar="PIPELINE",
        help="A JSON file, or a name from 'medfeat presets'.",
        autocompletion=presets,
    ),
]
Manifest = Annotated[Path, Argument(metavar="DATA", help="A manifest: CSV, TSV or xlsx.")]
Data = Annotated[Path, Argument(metavar="DATA", help="A manifest, or one file or folder.")]
Settings = Annotated[
    list[str] | None,
    Option("--set", metavar="PATH=VALUE", help="Change a parameter: sampler.size=64. Repeatable."),
]
Candidates = Annotated[
    Path | None, Option(metavar="FILE", help="Candidates: case, x, y, z in LPS millimetres.")
]
Lesions = Annotated[
    Path | None, Option(metavar="FILE", help="Lesions as points: case, lesion, x, y, z.")
]
Plugins = Annotated[
    list[Path] | None,
    Option("--plugin", metavar="FILE", help="Run this Python file for its components. Repeatable."),
]
Seed = Annotated[int | None, Option(metavar="N", help="Fixes every random choice. [default: 0]")]
Jobs = Annotated[int | None, Option(metavar="N", help="Use at most so many cores. [default: all]")]
Scheduler = Annotated[
    str | None,
    Option(metavar="ADDRESS", help="Run on this Dask cluster: tcp://HOST:8786."),
]
Cache = Annotated[
    Path | None, Option(metavar="DIR", help="Where finished steps are kept for later runs.")
]
NoCache = Annotated[bool, Option("--no-cache", help="Neither use nor keep finished steps.")]
Overwrite = Annotated[bool, Option("--overwrite", help="Replace an earlier output.")]


def use_plugins(files: list[Path] | None, warn: bool = True) -> None:
    """A file that fails to import breaks only what needs it, like any other plugin."""
    if files:
        from medfeat.registry.local import add_files

        failures = add_files(files)
        tell(*(f"Warning: {failure}" for failure in failures if warn))


def scheduler_choice(address: str | None) -> str | None:
    """Dask would log tracebacks for what medfeat says in a line."""
    if address is not None and not os.environ.get("MEDFEAT_DEBUG"):
        import logging

        logging.disable(logging.CRITICAL)
    return address


def cache_choice(folder: Path | None, no_cache: bool) -> Path | bool:
    return False if no_cache else folder or True
