"""Fitting a pipeline on a whole study, as `evaluate --test` does before it tests."""

import functools
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from medfeat.errors import InputError
from medfeat.evaluation.nested import choose
from medfeat.evaluation.protocol import training_on_all
from medfeat.models.description import Origin
from medfeat.models.familiar import Familiar
from medfeat.models.fitted import Fitted
from medfeat.pipeline import stored
from medfeat.pipeline.cache import Cache
from medfeat.pipeline.engine import Engine, open_engine
from medfeat.pipeline.flow import count_flow, flow_sentences
from medfeat.pipeline.graph import Node
from medfeat.pipeline.keys import Keys
from medfeat.pipeline.spec import Spec
from medfeat.pipeline.teaching import Trial
from medfeat.pipeline.upkeep import mended
from medfeat.pipeline.workers import Crashed
from medfeat.study.cases import Study
from medfeat.study.truth import annotate

_MOST_VALUES = 2**24
"""Of the features that the familiar range is learned from."""


def fit_all(study: Study, spec: Spec, **running: object) -> tuple[Fitted, list[str], list[str]]:
    """The fitted pipeline, its classes and notes. `running` goes to the engine."""
    at = spec.all_steps()[0].at
    protocol = training_on_all(study, at, spec.evaluation)
    classes, everyone = list(protocol.teaching.classes), range(len(study.cases))
    with open_engine(study, spec.all_steps(), protocol.teaching, **running) as engine:  # type: ignore[arg-type]
        engine.prepare(spec.all_steps())
        ((choice,),) = choose(engine, protocol, spec.pipelines)

        def fit() -> tuple[Fitted, list[str]]:
            steps = engine.adapted(Trial(choice.steps, tuple(everyone), ()))
            head = engine.train(steps, everyone)
            states = {node.step: engine.state(node) for node in head.lineage() if node.learns}
            familiar = _familiar(engine, head)
            sampled = [(study.cases[n], engine.cases.units(head.sampler, n)) for n in everyone]
            labels = Counter(label for _, units in sampled for label in units.labels)
            origin: Origin = "given" if study.has_points(at) else "generated"
            fitted = Fitted(
                steps,
                states,
                choice.calibration,
                [labels[name] for name in classes],
                familiar,
                origin if at == "candidates" else None,
            )
            return fitted, flow_sentences(count_flow(at, sampled))

        fitted, notes = mended(fit)
    tuning = [f"Inner folds chose '{choice.variant}'."] if choice.merits else []
    return fitted, classes, [*notes, *tuning, *sorted(engine.notes)]


def without_candidates(study: Study) -> Study:
    """The same scans and lesions. Those that only candidates marked must not pass for healthy."""
    if not any(case.mask or case.lesions for case in study.cases):
        raise InputError("Nothing says which generated candidates would be lesions.")
    cases = [
        case if case.mask or case.lesions is not None or not case.candidates
        else replace(case, lesions=annotate(case, None).lesions)
        for case in study.cases
    ]  # fmt: skip
    return replace(study, cases=[replace(case, candidates=None) for case in cases])


def _bag_means(
    cache: Cache, descriptors: Sequence[Node], total: int, cases: Sequence[Keys]
) -> list[np.ndarray]:
    """The mean features of each case's bags, thinned to its share among `total` cases."""
    rows = []
    for keys in cases:
        means = np.concatenate([b.mean(axis=1) for b in stored.blocks(cache, descriptors, keys)])
        rows.append(means[:: 1 + means.size * total // _MOST_VALUES].copy())
    return rows


def _familiar(engine: Engine, head: Node) -> Familiar:
    runs = engine.cases
    descriptors = [node for node in head.lineage() if node.step.kind == "descriptor"]
    engine.apply(descriptors)
    cases = runs.study.cases
    used = [n for n in range(len(cases)) if len(runs.units(head.sampler, n))]
    used.sort(key=lambda number: cases[number].name)
    rows, patients = [], []
    thinned = functools.partial(_bag_means, engine.cache, descriptors, len(used))
    found = runs.workers.scan(thinned, [runs.keys[number] for number in used])
    for number, means in zip(used, found, strict=True):
        if isinstance(means, Crashed):
            raise MemoryError("A worker died while summing up the training features")
        rows.append(means)
        patients += [cases[number].patient] * len(rows[-1])
    sizes = [runs.units(head.sampler, number).measures for number in used]
    return Familiar.learn(sizes, np.concatenate(rows), np.array(patients))
