"""The engine: it decides what is to be fitted and stored, and in which order."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from medfeat import progress
from medfeat.data.training import State
from medfeat.errors import InputError, raise_problems
from medfeat.pipeline import stored
from medfeat.pipeline.adapting import Adapter
from medfeat.pipeline.cache import Cache
from medfeat.pipeline.case_runs import CaseRuns
from medfeat.pipeline.digests import digest
from medfeat.pipeline.fit_work import Fit, run_fit
from medfeat.pipeline.fold_work import FoldTask, Test, run_fold
from medfeat.pipeline.graph import Graph, Node
from medfeat.pipeline.steps import Step, Steps
from medfeat.pipeline.teaching import Teaching, TrainingSets, Trial
from medfeat.pipeline.upkeep import CacheChoice, mended, open_cache
from medfeat.pipeline.workers import Crashed, Scheduler, open_workers
from medfeat.study.cases import Study

_SHARE_THE_CACHE = "Name a folder on storage that all share with --cache."


class Outcome(NamedTuple):
    classifier: Node
    scores: dict[int, np.ndarray]
    """(bags, classes) for each test case."""


@contextmanager
def open_engine(
    study: Study,
    pipelines: Sequence[Steps],
    teaching: Teaching | None = None,
    *,
    jobs: int | None = None,
    scheduler: Scheduler = None,
    cache: CacheChoice = True,
    show_progress: bool = False,
    previews: bool = False,
) -> Iterator["Engine"]:
    """With `previews`, a few small pictures of each case are kept for the report."""
    raise_problems(study.problems)
    kinds = {steps.at for steps in pipelines}
    if len(kinds) > 1:
        raise InputError(
            f"The pipelines sample at {' and '.join(sorted(kinds))}, which cannot be compared. "
            "Run them separately."
        )
    teaching = teaching or Teaching()
    used = [step for steps in pipelines for step in steps]
    with (
        open_cache(cache) as keeper,
        open_workers(
            jobs, scheduler, used, study.cases, keeper.cache.folder, _SHARE_THE_CACHE
        ) as workers,
    ):
        runs = CaseRuns(study, kinds.pop(), keeper, workers, show_progress, previews)
        runs.refuse_copies(teaching.groups)
        yield Engine(runs, teaching)


class Engine:
    def __init__(self, cases: CaseRuns, teaching: Teaching) -> None:
        self.cases, self.teaching = cases, teaching
        self.notes: dict[str, None] = {}
        """What components said while they were fitted, each once."""
        self._graph = Graph()
        self._adapter = Adapter(cases, self.notes)
        self._train: dict[Node, tuple[int, ...]] = {}
        self._held_out: dict[Node, set[int]] = {}
        self._sets = TrainingSets(cases, teaching)
        self._has_points = cases.study.has_points(cases.at)

    @property
    def cache(self) -> Cache:
        return self.cases.cache

    def learns(self, step: Step) -> bool:
        return step.learns(self._has_points)

    def evaluate(self, trials: Sequence[Trial], title: str = "Testing folds") -> list[Outcome]:
        taught = {n for trial in trials for n in trial.teacher(trial.steps.sampler).train}
        mended(lambda: self._adapter.measure({trial.steps.sampler for trial in trials}, taught))
        heads = [self._add(trial) for trial in trials]
        return mended(lambda: self._evaluate(dict(zip(trials, heads, strict=True)), trials, title))

    def adapted(self, trial: Trial) -> Steps:
        """The trial's steps, with what its sampler leaves open taken from the training cases."""
        sampler = trial.steps.sampler
        if not sampler.adapts:
            return trial.steps
        source = trial.teacher(sampler)
        self._sets.refuse_leak(sampler, source)
        sampler = mended(lambda: self._adapter.adapted(sampler, source.train))
        return replace(trial.steps, sampler=sampler)

    def train(self, steps: Steps, cases: Sequence[int]) -> Node:
        """Fit every step that learns; `state` then gives what each node of the lineage learned."""
        head = self._add(Trial(steps, tuple(cases), ()))
        mended(lambda: self._compute({}, fitted=[head]))
        return head

    def prepare(self, pipelines: Sequence[Steps]) -> Node:
        """Run on every case, in one pass, all that comes before the first fit of each pipeline.

        Returns the first pipeline's sampler.
        """
        heads = [
            self._graph.add(steps, lambda step: "not yet" if self.learns(step) else None)
            for steps in pipelines
        ]
        inputs = (p for head in heads for n in head.lineage() if n.level for p in n.parents)
        self.apply([node for node in dict.fromkeys(inputs) if node.level == 0])
        return heads[0].sampler

    def state(self, node: Node) -> State:
        """What the node learned. It is fitted again if that has been lost."""

        def recalled() -> State:
            if node in self._train and not self.cache.has(node.key):
                self._compute({}, fitted=[node])
            return stored.state(self.cache, node)

        return mended(recalled)

    def restore(self, steps: Steps, states: dict[Step, State]) -> Node:
        """The classifier's node, for steps whose states were learned elsewhere."""
        head = self._graph.add(steps, lambda step: digest(states[step]) if step in states else None)
        for node in head.lineage():
            if node.learns:
                self.cache.put(node.key, states[node.step])
        return head

    def apply(self, nodes: Sequence[Node]) -> None:
        """Store, for every case, the output of nodes that need no further fit."""
        everyone = range(len(self.cases.study.cases))
        mended(lambda: self.cases.store(dict.fromkeys(everyone, nodes)))

    def _add(self, trial: Trial) -> Node:
        def lesson(step: Step) -> str | None:
            return self._sets.lesson(trial.teacher(step).train) if self.learns(step) else None

        head = self._graph.add(self.adapted(trial), lesson)
        for node in head.lineage():
            if node.learns:
                source = trial.teacher(node.step)
                self._train[node] = source.train
                self._held_out.setdefault(node, set()).update(self._sets.unseen(source))
        return head

    def _evaluate(
        self, heads: dict[Trial, Node], trials: Sequence[Trial], title: str
    ) -> list[Outcome]:
        keys = {
            trial: digest(head.key, [self.cases.keys[number].inputs for number in trial.test])
            for trial, head in heads.items()
        }
        pending = [trial for trial in heads if not self.cache.has(keys[trial])]
        wanted: dict[Node, set[int]] = {}
        for trial in pending:
            learner = _learned_encoder(heads[trial]) or heads[trial]
            for source in learner.parents:
                wanted.setdefault(source, set()).update(self._train[learner], trial.test)
        self._compute(wanted)
        tests: dict[tuple[Node, ...], dict[str, Test]] = {}
        for trial in pending:
            cases = [(self.cases.study.cases[n].where, self.cases.keys[n]) for n in trial.test]
            test = Test(self._fit(heads[trial]), cases, keys[trial])
            tests.setdefault(heads[trial].parents, {})[test.key] = test
        tasks = [task for alike in tests.values() for task in self._fold_tasks([*alike.values()])]
        self._map(run_fold, tasks, title, [len(task.tests) for task in tasks])
        self._recall_units(heads)
        return [self._outcome(trial, heads[trial], keys[trial]) for trial in trials]

    def _fold_tasks(self, tests: list[Test]) -> list[FoldTask]:
        if encoder := _learned_encoder(tests[0].fit.node):
            return [FoldTask(self._fit(encoder), tests)]
        # No fit is shared, so divide them finely enough to keep every worker busy to the end.
        count = min(len(tests), 3 * self.cases.workers.jobs)
        return [FoldTask(None, tests[n::count]) for n in range(count)]

    def _recall_units(self, heads: dict[Trial, Node]) -> None:
        """Scores may outlive in the cache the record of which bags they belong to."""
        lost: dict[Node, set[int]] = {}
        for trial, head in heads.items():
            gone = [n for n in trial.test if not self.cases.has_units(head.sampler, n)]
            for source in (_learned_encoder(head) or head).parents if gone else ():
                lost.setdefault(source, set()).update(gone)
        self._compute(lost)

    def _outcome(self, trial: Trial, head: Node, key: str) -> Outcome:
        record = self.cache.get(key)
        self.notes |= dict.fromkeys(record["notes"])
        ends = np.cumsum([len(self.cases.units(head.sampler, number)) for number in trial.test])
        return Outcome(head, dict(zip(trial.test, np.split(record["scores"], ends), strict=False)))

    def _compute(self, wanted: dict[Node, set[int]], fitted: Sequence[Node] = ()) -> None:
        """Store nodes' outputs for these cases, fitting level by level whatever they need."""
        every = dict.fromkeys(step for end in [*wanted, *fitted] for step in end.lineage())
        learners = [node for node in every if node.learns]
        unfitted = [node for node in learners if not stored.is_fitted(self.cache, node)]
        for node in learners:
            # What a learner takes in is stored for its test cases too: it serves every fold.
            cases = {n for end, numbers in wanted.items() if node in end.lineage() for n in numbers}
            for parent in node.parents if node in unfitted else ():
                wanted.setdefault(parent, set()).update(cases, self._train[node])
        for level in range(max((node.level for node in every), default=-1) + 1):
            fits = [self._fit(node) for node in unfitted if node.level == level]
            names = dict.fromkeys(fit.node.step.entry.name for fit in fits)
            self._map(run_fit, fits, f"Fitting {', '.join(names)}", [1] * len(fits))
            samplers = [node for node in unfitted if level == 0 and not node.parents]
            orders: dict[int, list[Node]] = {n: [] for node in samplers for n in self._train[node]}
            for node, numbers in wanted.items():
                for number in numbers if node.level == level else ():
                    orders.setdefault(number, []).append(node)
            surveyors = {node.step.key: node.step for node in samplers if node.step.surveys}
            self.cases.store(orders, list(surveyors.values()))
        self.notes |= dict.fromkeys(stored.notes(self.cache, fitted))

    def _fit(self, node: Node) -> Fit:
        members = self._sets.members(node.sampler if node.parents else None, self._train[node])
        held_out = frozenset(self._held_out[node])
        classes, seed = len(self.teaching.classes), self.teaching.seed
        return Fit(self.cache, node, members, held_out, classes, seed)

    def _map(
        self, function: Callable[[Any], None], tasks: Sequence[Any], title: str, sizes: list[int]
    ) -> None:
        if not tasks:
            return
        with progress.stage(title, sum(sizes), self.cases.show_progress) as advance:
            for place, result in self.cases.workers.map(function, tasks):
                if isinstance(result, Crashed):
                    raise MemoryError(f"A worker died while {title.lower()}")
                self.cases.keeper.note_work()
                advance(sizes[place])


def _learned_encoder(classifier: Node) -> Node | None:
    source = classifier.parents[0]
    return source if source.step.kind == "encoder" and source.learns else None
