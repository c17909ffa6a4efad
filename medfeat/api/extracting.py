"""`extract`: from a study to a table of features."""

import os
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from medfeat.data.training import State
from medfeat.errors import InputError
from medfeat.pipeline.engine import Engine, open_engine
from medfeat.pipeline.feature_names import feature_names
from medfeat.pipeline.flow import Flow, count_flow, flow_sentences
from medfeat.pipeline.graph import Node
from medfeat.pipeline.spec import PipelineSource, Settings, load_spec
from medfeat.pipeline.steps import Step, Steps
from medfeat.pipeline.teaching import Trial
from medfeat.pipeline.upkeep import CacheChoice, mended
from medfeat.pipeline.workers import Scheduler
from medfeat.study.cases import Study
from medfeat.study.loading import load_study
from medfeat.study.needs import check_points, has_truth
from medfeat.writers.atomic import guard_output
from medfeat.writers.features import Identities, check_suffix, write_features


@dataclass(frozen=True)
class Extracted:
    """What was written to a file."""

    path: Path
    rows: int
    names: list[str]
    flow: Flow
    notes: list[str]


def extract(
    pipeline: PipelineSource | None,
    data: Any,
    output: str | os.PathLike[str] | None = None,
    *,
    model: Any = None,
    settings: Settings = (),
    per_window: bool = False,
    labels: Sequence[Any] | None = None,
    patients: Sequence[Any] | None = None,
    masks: Sequence[Any] | None = None,
    candidates: Any = None,
    lesions: Any = None,
    jobs: int | None = None,
    scheduler: Scheduler = None,
    cache: CacheChoice = True,
    overwrite: bool = False,
    progress: bool = False,
) -> Any:
    """A row of features for each frame, candidate or lesion; without an encoder, for each window.

    `data` is a manifest (a file or a pandas frame), a file, a folder, an array, or a list of
    arrays, paths, videos or volumes. Returns a pandas frame or, given an `output` file, streams
    the rows to it and returns an `Extracted`. Steps that learn take their states from a `model`
    or its file; `pipeline` is then the model's, or None.
    """
    states: dict[Step, State] = {}
    if model is not None:
        from medfeat.models.borrowing import borrow

        steps, states = borrow(model, pipeline, settings, candidates is not None)
    elif pipeline is None:
        raise InputError("Name a pipeline and the data, or the data and --model.")
    else:
        steps = load_spec(pipeline, settings).single("extract").pinned()
    steps = replace(steps, encoder=None) if per_window else steps
    if output is not None:
        check_suffix(Path(output))
    refuse_taken = guard_output(output, overwrite)
    study = load_study(
        data, labels=labels, patients=patients, masks=masks, candidates=candidates, lesions=lesions
    )
    if output is not None:
        study.refuse_as_output(Path(output))
    check_points(study, steps.at)
    _refuse_learned(steps, study, states)
    path = None if output is None else Path(output)
    with open_engine(
        study, [steps], jobs=jobs, scheduler=scheduler, cache=cache, show_progress=progress
    ) as engine:
        steps = engine.adapted(Trial(steps, tuple(range(len(study.cases))), ()))

        def table() -> Any:
            engine.apply(nodes := engine.restore(steps, states).parents)
            refuse_taken()
            return _table(engine, nodes, path)

        return mended(table)


def _refuse_learned(steps: Steps, study: Study, states: dict[Step, State]) -> None:
    remedies = {
        "sampler": "give --candidates, or describe known lesions with --set sampler.at=lesions",
        "filter": "use a pipeline without it",
        "descriptor": "use a pipeline without it",
        "encoder": "add --set encoder=mean-std, or --per-window for the raw descriptors",
    }
    if steps.sampler.adapts and steps.at == "frames":
        del remedies["sampler"]  # It looks at the files alone, and at nothing known of them.
    elif steps.sampler.adapts:
        remedies["sampler"] = "give a value with --set where it says 'auto'"
    for step in steps:
        if step.kind in remedies and step not in states and step.learns(study.has_points(steps.at)):
            raise InputError(
                f"The {step} learns from training data, which 'extract' does not do; give --model "
                f"with a file from 'medfeat train', or {remedies[step.kind]}."
            )


def _table(engine: Engine, nodes: Sequence[Node], output: Path | None) -> Any:
    runs = engine.cases
    sampled = [(c, runs.units(nodes[0].sampler, n)) for n, c in enumerate(runs.study.cases)]
    flow = count_flow(runs.at, sampled)
    used = [number for number, (_, units) in enumerate(sampled) if len(units)]
    if not used:
        raise InputError(
            f"{runs.study.name} gives nothing to describe. {' '.join(flow_sentences(flow))} "
            "See what it holds with 'medfeat check'."
        )
    names = feature_names(engine.cache, nodes, runs.keys[used[0]])

    def blocks() -> Iterator[np.ndarray]:
        for number in used:
            for block in runs.blocks(nodes, number):
                yield block.reshape(-1, block.shape[2])

    identities = _identities(engine, nodes, used)
    if output is None:
        import pandas

        values = pandas.DataFrame(np.concatenate(list(blocks())), columns=names)
        leading = pandas.DataFrame({name: identities.column(name) for name in identities.names})
        frame = pandas.concat([leading, values], axis=1)
        frame.attrs |= {"flow": flow, "notes": runs.study.notes}
        return frame
    write_features(output, identities, names, blocks())
    return Extracted(output, len(identities), names, flow, runs.study.notes)


def _identities(engine: Engine, nodes: Sequence[Node], used: Sequence[int]) -> Identities:
    runs = engine.cases
    by_window = nodes[0].step.kind != "encoder"
    labelled = runs.at != "candidates" or has_truth(runs.study)
    columns: dict[str, list[Any]] = {name: [] for name in ("case", "patient", "label", "unit")}
    windows: list[int] = []
    for number in used:
        case, units = runs.study.cases[number], runs.units(nodes[0].sampler, number)
        columns["case"] += [case.name] * len(units)
        columns["patient"] += [case.patient] * len(units)
        columns["label"] += units.labels if labelled else [""] * len(units)
        columns["unit"] += units.names
        windows += units.windows.tolist()
    return Identities(columns, windows if by_window else None)
