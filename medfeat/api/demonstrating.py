"""`demo`: a simulated study of each kind, written as real files and evaluated."""

import os
import shlex
from pathlib import Path

from medfeat.api.evaluating import evaluate
from medfeat.errors import InputError
from medfeat.evaluation.run import Run
from medfeat.pipeline.upkeep import CacheChoice
from medfeat.simulation.recordings import write_recordings
from medfeat.simulation.scans import write_scans
from medfeat.writers.atomic import check_free, staged_files

_MARKER = "SIMULATED.txt"


def demo(
    output: str | os.PathLike[str],
    *,
    seed: int = 0,
    jobs: int | None = None,
    cache: CacheChoice = True,
    overwrite: bool = False,
    progress: bool = False,
) -> dict[str, Run]:
    """Each run, under the command that gives it."""
    folder = Path(output)
    check_free(folder, overwrite, marker=_MARKER)
    if seed < 0:
        raise InputError(f"--seed is {seed}. Give 0 or more.")
    with staged_files(folder) as staged:
        (staged / _MARKER).write_text("Everything here is simulated: it shows no real patient.\n")
        write_recordings(staged / "video", patients=20, sequences=1, seed=seed)
        write_scans(staged / "ct", patients=6, seed=seed)
    runs: dict[str, Run] = {}
    for kind, preset, candidates in (
        ("video", "frames", None),
        ("ct", "nodes", folder / "ct" / "candidates.csv"),
    ):
        manifest, run = folder / kind / "manifest.csv", folder / kind / "run"
        words = ["medfeat", "evaluate", preset, manifest, "-o", run]
        words += ["--candidates", candidates] if candidates else []
        runs[shlex.join(map(str, words))] = evaluate(
            preset,
            manifest,
            run,
            candidates=candidates,
            jobs=jobs,
            cache=cache,
            overwrite=overwrite,
            progress=progress,
        )
    return runs
