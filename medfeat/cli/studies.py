"""The commands that make or inspect a study: `demo`, `scan` and `check`."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Exit, Option

import medfeat
from medfeat.cli import options
from medfeat.cli.printing import show, tell

_ROUTINE_SHOWN = 20


def demo(
    output: Annotated[Path, Option("--output", "-o", metavar="DIR", help="A new folder.")],
    seed: options.Seed = None,
    jobs: options.Jobs = None,
    cache: options.Cache = None,
    no_cache: options.NoCache = False,
    overwrite: options.Overwrite = False,
) -> None:
    """Write a simulated video study and a simulated CT study, and evaluate both."""
    from medfeat.cli.results import show_run

    tell("The first run on a machine compiles medfeat's kernels, which takes a minute or two.")
    runs = medfeat.demo(
        output,
        seed=seed or 0,
        jobs=jobs,
        cache=options.cache_choice(cache, no_cache),
        overwrite=overwrite,
        progress=True,
    )
    for command, run in runs.items():
        show("", f"$ {command}")
        show_run(run)
    show("", "The data is simulated, so these figures say nothing about real patients.")
    show(*(f"Report: {run.folder / 'report.html'}" for run in runs.values() if run.folder))


def scan(
    folder: Annotated[Path, Argument(metavar="FOLDER", help="An export, or a folder of videos.")],
    output: Annotated[
        Path, Option("--output", "-o", metavar="FILE", help="The manifest to draft.")
    ] = Path("manifest.csv"),
    plugin: options.Plugins = None,
    overwrite: Annotated[
        bool, Option("--overwrite", help="Replace a draft that nobody has filled in.")
    ] = False,
) -> None:
    """Find the videos, series and masks in a folder, and draft a manifest."""
    from medfeat.pipeline.flow import counted, of_patients

    options.use_plugins(plugin)
    found = medfeat.scan(folder, output, overwrite=overwrite)
    faults = [str(item) for item in found.set_aside if not item.routine]
    routine = [str(item) for item in found.set_aside if item.routine]
    tell(*(f"Set aside: {text}" for text in faults + routine[:_ROUTINE_SHOWN]))
    if len(routine) > _ROUTINE_SHOWN:
        more = len(routine) - _ROUTINE_SHOWN
        tell(f"Set aside: localizers, reports and other such files in {more:,} more places.")
    tell(*found.notes)
    if found.rows:
        people = of_patients(len({row["patient"] for row in found.rows} - {""}))
        masks = counted(sum(bool(row.get("mask")) for row in found.rows), "masks")
        show(f"Found {counted(len(found.rows), 'cases')}{people}, with {masks}.")
    show(f"Wrote {', '.join(map(str, found.written))}.")
    if found.rows:
        show(f"Fill in 'label' if you want to classify, then run: medfeat check {output}")


def check(
    data: options.Data,
    output: Annotated[
        Path, Option("--output", "-o", metavar="DIR", help="A folder for the contact sheets.")
    ] = Path("medfeat-check"),
    pipeline: Annotated[
        str | None, Option(help="Check against this pipeline's sampler. [default: by the image]")
    ] = None,
    settings: options.Settings = None,
    plugin: options.Plugins = None,
    candidates: options.Candidates = None,
    lesions: options.Lesions = None,
    jobs: options.Jobs = None,
    cache: Annotated[Path | None, Option(hidden=True)] = None,  # common options; nothing is kept
    no_cache: Annotated[bool, Option("--no-cache", hidden=True)] = False,
) -> None:
    """Read a whole study, list every problem, and draw what a pipeline will see."""
    from medfeat.pipeline.flow import counted

    options.use_plugins(plugin)
    found = medfeat.check(
        data,
        output,
        pipeline=pipeline,
        settings=settings or (),
        candidates=candidates,
        lesions=lesions,
        jobs=jobs,
        progress=True,
    )
    show(*found.summary)
    tell(*(f"Note: {text}" for text in found.notes))
    if found.sheets:
        tell(f"Look at {found.sheets[0]} ({counted(len(found.sheets), 'sheets')} in all).")
    if found.problems:
        tell(f"{counted(len(found.problems), 'problems')}:", *(f"- {p}" for p in found.problems))
        raise Exit(2)
    show("No problems found.")
