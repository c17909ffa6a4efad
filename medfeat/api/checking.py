"""`check`: read everything, list every problem, and draw contact sheets."""

import itertools
import os
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from medfeat.checking.inspection import Drawing, Inspection, Samplers, inspect_cases
from medfeat.checking.labels import label_remarks
from medfeat.checking.sheets import MOST_IN_FULL, examples, write_sheets
from medfeat.errors import InputError
from medfeat.pipeline.flow import counted, of_patients
from medfeat.pipeline.spec import PipelineSource, Settings, load_spec
from medfeat.pipeline.steps import Step
from medfeat.pipeline.workers import Workers, job_count
from medfeat.study.cases import Study, by_message
from medfeat.study.copies import copy_problems, detection_problems
from medfeat.study.loading import load_study
from medfeat.study.needs import has_truth
from medfeat.writers.atomic import check_free, staged_files

_MARKER = "CHECKED.txt"


@dataclass(frozen=True)
class Checked:
    summary: list[str]
    problems: list[str]
    """What would stop an evaluation or spoil it."""
    notes: list[str]
    """Repairs that were made, and things worth knowing."""
    sheets: list[Path] = field(default_factory=list)


def check(
    data: Any,
    output: str | os.PathLike[str] | None = None,
    *,
    pipeline: PipelineSource | None = None,
    settings: Settings = (),
    candidates: Any = None,
    lesions: Any = None,
    jobs: int | None = None,
    progress: bool = False,
) -> Checked:
    """Faults in the study are returned, not raised. With an `output`, sheets are drawn there.

    The sheets show patients' images and the manifest's identifiers: keep them local.
    """
    samplers = _samplers(pipeline, settings)
    if output is not None:
        check_free(Path(output), overwrite=True, marker=_MARKER)
    study = load_study(data, candidates=candidates, lesions=lesions)
    workers = Workers(job_count(jobs), isolate=len(study.cases) > 1)
    draw: Drawing = "full" if len(study.cases) <= MOST_IN_FULL else "small stills"
    seen = inspect_cases(study.cases, samplers, None if output is None else draw, workers, progress)
    pairs = list(zip(study.cases, seen, strict=True))
    label_problems, label_notes = label_remarks(study)
    problems = [
        *study.problems,
        *by_message((case, text) for case, found in pairs for text in found.problems),
        *copy_problems(study.cases, {number: found.pixels for number, found in enumerate(seen)}),
        *label_problems,
    ]
    doubled = _detection_problems(study, seen)
    # With labels, the rows may well be meant for classifying lesions, one segment each.
    labelled = any(case.label for case in study.cases)
    problems += [] if labelled else doubled
    label_notes += doubled if labelled else []
    notes = by_message((case, text) for case, found in pairs for text in found.notes)
    checked = Checked(_summary(study, seen), problems, [*study.notes, *notes, *label_notes])
    if output is not None:
        chosen = examples(pairs)
        again = inspect_cases([study.cases[n] for n in chosen], samplers, "full", workers, False)
        for place, found in zip(chosen, again, strict=True):
            seen[place].picture = found.picture
        with staged_files(Path(output)) as folder:
            names = write_sheets(folder / "sheets", pairs)
            lines = [*checked.summary, *(f"Problem: {text}" for text in problems)]
            lines += (f"Note: {text}" for text in checked.notes)
            (folder / _MARKER).write_text("\n".join(lines) + "\n", "utf-8", "backslashreplace")
        checked.sheets.extend(Path(output) / "sheets" / name for name in names)
    return checked


def _detection_problems(study: Study, seen: Sequence[Inspection]) -> list[str]:
    exams = {number: found.exam for number, found in enumerate(seen) if found.exam is not None}
    pixels = {number: seen[number].pixels for number in exams}
    return detection_problems(study.cases, pixels, exams) if has_truth(study) else []


def _samplers(pipeline: PipelineSource | None, settings: Settings) -> Samplers:
    if pipeline is not None:
        sampler = load_spec(pipeline, settings).all_steps()[0].sampler
        return Samplers(sampler, sampler)
    defaults: list[Step] = []
    refusals = []
    # A fixed window would draw the lesions of a lung, or of bone, as plain black or white.
    for default in ({"name": "patches"}, {"name": "views", "window": "auto"}):
        bare = {"sampler": default, "descriptors": ["lbp"]}
        try:
            spec = load_spec(bare, settings)
        except InputError as error:
            spec = load_spec(bare)  # the settings may be meant for the other kind of image
            refusals.append(str(error))
        defaults.append(spec.all_steps()[0].sampler)
    if len(refusals) == len(defaults):
        raise InputError("\n".join(dict.fromkeys(refusals)))
    return Samplers(defaults[0], defaults[1], named=False)


def _summary(study: Study, seen: Sequence[Inspection]) -> list[str]:
    totals = sum((found.counts for found in seen), Counter[str]())
    held = ", ".join(counted(count, what) for what, count in totals.items())
    people = of_patients(len({case.patient for case in study.cases} - {""}))
    lines = [f"{counted(len(study.cases), 'cases')}{people}{held and ': '}{held}."]
    pairs = sorted(zip(study.cases, seen, strict=True), key=lambda pair: pair[0].label)
    for label, (*ours,) in itertools.groupby(pairs, lambda pair: pair[0].label):
        aside = sum((found.set_aside for _, found in ours), Counter[str]())
        reasons = ", ".join(f"{count:,} {why}" for why, count in sorted(aside.items()))
        if label or reasons:
            people = of_patients(len({case.patient for case, _ in ours} - {""}))
            lines.append(
                f"{label or 'No label'}: {counted(len(ours), 'cases')}{people}"
                + (f"; frames set aside: {reasons}." if reasons else ".")
            )
    return lines
