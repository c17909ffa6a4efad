"""Arguments and options that several commands share."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

Pipeline = Annotated[
    str, Argument(metavar="PIPELINE", help="A JSON file, or a name from 'medfeat presets'.")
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
Seed = Annotated[int | None, Option(metavar="N", help="Fixes every random choice. [default: 0]")]
Jobs = Annotated[int | None, Option(metavar="N", help="Cores to use. [default: all]")]
Cache = Annotated[
    Path | None, Option(metavar="DIR", help="Where finished steps are kept for later runs.")
]
NoCache = Annotated[bool, Option("--no-cache", help="Neither use nor keep finished steps.")]
Overwrite = Annotated[bool, Option("--overwrite", help="Replace an earlier output.")]


def cache_choice(folder: Path | None, no_cache: bool) -> Path | bool:
    return False if no_cache else folder or True
