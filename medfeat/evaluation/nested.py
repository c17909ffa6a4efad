"""What is learned on inner folds: the choice among a pipeline's variants, and its calibration."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from medfeat.errors import InputError
from medfeat.evaluation.calibration import (
    Calibration,
    calibrate,
    ranking_score,
    threshold_for_rate,
)
from medfeat.evaluation.froc import CPM_RATES, Marks, froc_curve
from medfeat.evaluation.protocol import Protocol
from medfeat.evaluation.splits import Fold
from medfeat.pipeline.engine import Engine, Outcome
from medfeat.pipeline.spec import Pipeline
from medfeat.pipeline.steps import Steps
from medfeat.pipeline.teaching import ClassAbsent, Trial
from medfeat.pipeline.units import Units

TOO_FEW = (
    "Too few patients of some class for inner folds: no probabilities were learned, and the "
    "classifier's own threshold was used."
)


@dataclass(frozen=True, eq=False)
class Choice:
    """For one pipeline in one fold, from its training cases alone."""

    variant: str
    steps: Steps
    calibration: Calibration
    merits: dict[str, float]
    """The average recall or CPM of each variant on the inner folds; empty if none was tuned."""


def choose(engine: Engine, protocol: Protocol, pipelines: Sequence[Pipeline]) -> list[list[Choice]]:
    """For each pipeline and each fold. All inner trials run together, sharing what they can."""
    needed = protocol.plan.calibrate or any(len(p.variants) > 1 for p in pipelines)
    inner = [protocol.inner_folds(fold.train) if needed else None for fold in protocol.folds]
    while True:
        plans = [
            [_trials(p, protocol, *folds) for folds in zip(protocol.folds, inner, strict=True)]
            for p in pipelines
        ]
        trials = [t for plan in plans for fold in plan for some in fold.values() for t in some]
        try:
            outcomes = dict(zip(trials, engine.evaluate(trials, "Inner folds"), strict=True))
            break
        except ClassAbsent as error:
            # The tables promised a class that the images did not give.
            spoilt = [bool(f) and error.train in {x.train for x in f or ()} for f in inner]
            if not any(spoilt):
                raise
            inner = [None if lost else f for f, lost in zip(inner, spoilt, strict=True)]
    if protocol.plan.calibrate and None in inner:
        engine.notes[TOO_FEW] = None
    return [
        [
            _choice(
                engine, protocol, pipeline, {v: [outcomes[t] for t in ts] for v, ts in fold.items()}
            )
            for fold in plan
        ]
        for pipeline, plan in zip(pipelines, plans, strict=True)
    ]


def _trials(
    pipeline: Pipeline, protocol: Protocol, fold: Fold, inner: list[Fold] | None
) -> dict[str, list[Trial]]:
    tuned = len(pipeline.variants) > 1
    if tuned and inner is None:
        raise InputError(
            f"'{pipeline.name}' tunes on inner folds, and a training set has fewer than two "
            "patients of some class to make them from. Add patients, or replace 'tune' by a value."
        )
    if inner is None or not (tuned or protocol.plan.calibrate):
        return {}
    return {
        name: [
            Trial(steps, *part, Trial(steps, *fold), shares_features=not tuned) for part in inner
        ]
        for name, steps in pipeline.variants.items()
    }


def _choice(
    engine: Engine, protocol: Protocol, pipeline: Pipeline, outcomes: dict[str, list[Outcome]]
) -> Choice:
    pooled = {
        name: _Pooled(engine, protocol, some, pipeline.variants[name].gives_probabilities)
        for name, some in outcomes.items()
    }
    merits = {name: scored.merit() for name, scored in pooled.items() if len(pooled) > 1}
    variant = max(pipeline.variants, key=lambda name: merits.get(name, 0))
    steps = pipeline.variants[variant]
    calibration = Calibration.unlearned(len(protocol.teaching.classes), steps.gives_probabilities)
    if protocol.plan.calibrate and pooled:
        calibration = pooled[variant].calibration()
    return Choice(variant, steps, calibration, merits)


class _Pooled:
    """The held-out scores of one variant's inner folds."""

    def __init__(
        self, engine: Engine, protocol: Protocol, outcomes: Sequence[Outcome], probabilities: bool
    ) -> None:
        self._protocol, self._probabilities = protocol, probabilities
        groups, classes = protocol.teaching.inner_groups, protocol.teaching.classes
        assert groups is not None
        rows = sorted(
            ((case, outcome) for outcome in outcomes for case in outcome.scores),
            key=lambda row: protocol.study.cases[row[0]].name,
        )
        self._units: list[Units] = [engine.cases.units(o.classifier.sampler, c) for c, o in rows]
        self._by_case = [outcome.scores[case] for case, outcome in rows]
        self._scores = np.concatenate(self._by_case)
        self._labels = np.array([classes.index(n) for units in self._units for n in units.labels])
        self._patients = np.repeat([groups[case] for case, _ in rows], list(map(len, self._units)))

    def merit(self) -> float:
        if self._protocol.at != "candidates":
            right = self._scores.argmax(axis=1) == self._labels
            return float(np.mean([right[self._labels == n].mean() for n in set(self._labels)]))
        found = np.concatenate(
            [
                units.lesion_scores(ranking_score(scores, self._probabilities))
                for units, scores in zip(self._units, self._by_case, strict=True)
            ]
        )
        false = self._false_scores()
        nobody = (np.zeros(len(items), np.intp) for items in (found, false, self._units))
        marks = Marks(found, next(nobody), false, next(nobody), next(nobody))
        return float(np.interp(CPM_RATES, *froc_curve(marks)).mean())

    def calibration(self) -> Calibration:
        learned = calibrate(self._scores, self._labels, self._patients, self._probabilities)
        if self._protocol.at != "candidates":
            return learned
        rate = self._protocol.plan.false_positives
        threshold = threshold_for_rate(self._false_scores(), len(self._units), rate)
        return learned if threshold is None else replace(learned, threshold=threshold)

    def _false_scores(self) -> np.ndarray:
        return ranking_score(self._scores, self._probabilities)[self._labels == 0]
