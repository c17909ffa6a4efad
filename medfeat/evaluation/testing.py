"""Running a protocol's folds through the engine."""

import importlib.metadata
import platform
from dataclasses import dataclass
from typing import Any

import pandas

from medfeat.errors import InputError
from medfeat.evaluation.nested import Choice, choose
from medfeat.evaluation.predictions import Tables, case_table, lesion_table, prediction_table
from medfeat.evaluation.protocol import Protocol
from medfeat.evaluation.run import RUN_FORMAT, Run
from medfeat.evaluation.subgroups import confounders, subgroups
from medfeat.evaluation.summary import summarise
from medfeat.pipeline.engine import Engine, Outcome
from medfeat.pipeline.flow import count_flow
from medfeat.pipeline.needs import LIBRARIES
from medfeat.pipeline.paths import without_paths
from medfeat.pipeline.spec import Spec
from medfeat.pipeline.teaching import Trial
from medfeat.pipeline.units import Units
from medfeat.study.cases import Case


@dataclass(frozen=True, eq=False)
class Tested:
    """A run with what made it. The nodes are of use only while the engine is open."""

    run: Run
    protocol: Protocol
    choices: dict[str, list[Choice]]
    """For each pipeline's name and each fold; likewise the outcomes."""
    outcomes: dict[str, list[Outcome]]


def run_folds(engine: Engine, protocol: Protocol, spec: Spec) -> Tested:
    cases = protocol.study.cases
    sampler = engine.prepare(spec.all_steps())
    if protocol.split == "holdout":
        if sampler.step.adapts:  # Only to count the bags, which every value of it leaves alone.
            everyone = Trial(spec.all_steps()[0], tuple(range(len(cases))), ())
            sampler = engine.prepare([engine.adapted(everyone)])
        protocol.draw_holdout(
            [
                1 if sampler.learns else engine.cases.units(sampler, n).offered
                for n in range(len(cases))
            ]
        )
    names = [pipeline.name for pipeline in spec.pipelines]
    choices = dict(zip(names, choose(engine, protocol, spec.pipelines), strict=True))
    trials = [
        Trial(choice.steps, *fold)
        for name in names
        for choice, fold in zip(choices[name], protocol.folds, strict=True)
    ]
    results = iter(engine.evaluate(trials))
    outcomes = {name: [next(results) for _ in protocol.folds] for name in names}
    sampled = {name: _sampled(engine, outcomes[name]) for name in names}
    tables = _tables(protocol, choices, outcomes, sampled)
    tested = [case for case, _ in sampled[names[0]].values()]
    metrics: dict[str, Any] = {"format": RUN_FORMAT, "name": spec.name, "unit": protocol.at}
    metrics |= {"classes": list(protocol.teaching.classes), "protocol": _protocol(protocol)}
    metrics |= summarise(tables, subgroups(tested), protocol.plan.seed)
    for result, name in zip(metrics["results"], names, strict=True):
        result["flow"] = count_flow(protocol.at, sampled[name].values())
        result["folds"] = [_learned(choice) for choice in choices[name]]
    labelled = protocol.at != "candidates"
    metrics["confounders"] = confounders(cases, protocol.plan.seed) if labelled else []
    metrics["notes"] = [*protocol.study.notes, *_unmasked(protocol), *sorted(engine.notes)]
    pipeline = without_paths(spec.to_json())
    if pipeline != spec.to_json():
        metrics["notes"].append("pipeline.json withholds full paths; to repeat it, --set them.")
    pipeline["versions"] = versions(spec)
    return Tested(Run(tables, metrics, pipeline), protocol, choices, outcomes)


def versions(spec: Spec) -> dict[str, str]:
    plugins = {s.entry.plugin: s.entry.version for steps in spec.all_steps() for s in steps}
    libraries = {name: importlib.metadata.version(name) for name in ("medfeat", *LIBRARIES)}
    return plugins | libraries | {"python": platform.python_version()}


def _sampled(engine: Engine, outcomes: list[Outcome]) -> dict[int, tuple[Case, Units]]:
    """Each tested case with the bags of the fold that tested it."""
    samplers = {n: outcome.classifier.sampler for outcome in outcomes for n in outcome.scores}
    cases = engine.cases
    return {n: (cases.study.cases[n], cases.units(samplers[n], n)) for n in sorted(samplers)}


def _tables(
    protocol: Protocol,
    choices: dict[str, list[Choice]],
    outcomes: dict[str, list[Outcome]],
    sampled: dict[str, dict[int, tuple[Case, Units]]],
) -> Tables:
    at, classes = protocol.at, protocol.teaching.classes
    parts = []
    for name in choices:
        if not any(len(units) for _, units in sampled[name].values()):
            raise InputError(f"The test cases give no {at}. See why with 'medfeat check'.")
        for fold, (choice, outcome) in enumerate(zip(choices[name], outcomes[name], strict=True)):
            scored = [(*sampled[name][n], scores) for n, scores in outcome.scores.items()]
            part = prediction_table(at, classes, scored, choice.calibration)
            part.insert(0, "pipeline", name)
            part.insert(4, "fold", fold)
            parts += [part] if len(part) else []
    first = next(iter(sampled.values()))
    fold_of = {n: number for number, fold in enumerate(protocol.folds) for n in fold.test}
    cases = case_table([(case, fold_of[number]) for number, (case, _) in first.items()])
    lesions = lesion_table(list(first.values()) if at == "candidates" else [])
    if at == "candidates" and lesions.empty:
        raise InputError("The test cases have no lesion, so no sensitivity can be measured.")
    return Tables(at, classes, pandas.concat(parts, ignore_index=True), cases, lesions)


def _protocol(protocol: Protocol) -> dict[str, Any]:
    trained = [protocol.study.cases[n] for n in {n for fold in protocol.folds for n in fold.train}]
    return {
        "split": protocol.split,
        "folds": len(protocol.folds),
        "seed": protocol.plan.seed,
        "patients_on_both_sides": protocol.patients_on_both_sides(),
        "training_cases": len(trained),
        "training_patients": len({case.patient for case in trained} - {""}),
        "candidates": (
            ("given" if protocol.study.has_points(protocol.at) else "generated")
            if protocol.at == "candidates"
            else None
        ),
    }


def _learned(choice: Choice) -> dict[str, Any]:
    tuning = {"chosen": choice.variant, "inner_results": choice.merits} if choice.merits else {}
    return tuning | {"calibration": choice.calibration.to_json()}


def _unmasked(protocol: Protocol) -> list[str]:
    cases = protocol.study.cases
    bare = sum(case.mask is None and case.lesions is None for case in cases)
    if protocol.at == "frames" or bare in (0, len(cases)):
        return []
    return [f"{bare} of the scans have no mask, and count as scans without lesions."]
