"""Sharing the cases of a study among workers, and reading back what they stored."""

import functools
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

import numpy as np

from medfeat import progress
from medfeat.data.source import Source
from medfeat.errors import InputError, raise_problems
from medfeat.pipeline import stored
from medfeat.pipeline.case_work import CRASHED, CaseOrder, CaseTask, run_cases
from medfeat.pipeline.graph import Node
from medfeat.pipeline.keys import Keys, case_keys
from medfeat.pipeline.steps import Step
from medfeat.pipeline.units import Units, make_units
from medfeat.pipeline.upkeep import Keeper
from medfeat.pipeline.workers import Crashed, Workers
from medfeat.study.cases import Study, by_message
from medfeat.study.copies import copy_problems, detection_problems


class CaseRuns:
    def __init__(
        self,
        study: Study,
        at: str,
        keeper: Keeper,
        workers: Workers,
        show_progress: bool,
        previews: bool,
    ) -> None:
        self.study, self.at, self.cache, self.workers = study, at, keeper.cache, workers
        self.keeper = keeper
        self.show_progress, self._previews = show_progress, previews
        # Images in memory are not sent off merely for their digests.
        on_disk = all(isinstance(case.image, Source) for case in study.cases)
        readers = workers if on_disk else replace(workers, cluster=None)
        digested = readers.scan(functools.partial(case_keys, at=at), study.cases)
        found = {n: CRASHED if isinstance(k, Crashed) else k for n, k in enumerate(digested)}
        self.keys = {number: keys for number, keys in found.items() if isinstance(keys, Keys)}
        self.faults = {number: str(found[number]) for number in found.keys() - self.keys.keys()}
        self._units: dict[tuple[Node, int], Units] = {}
        self._groups: Sequence[int] | None = None
        self._raise_faults()

    def refuse_copies(self, groups: Sequence[int] | None) -> None:
        """Now by the files' bytes, and after each pass by the pixels."""
        self._groups = groups
        self._refuse_copies({number: keys.image for number, keys in self.keys.items()}, {})

    def store(self, wanted: Mapping[int, Sequence[Node]], surveyors: Sequence[Step] = ()) -> None:
        """See that the cache has each case's annotation, surveys and output of these nodes."""
        orders = [
            CaseOrder(number, self.study.cases[number], self.keys[number], nodes, surveyors)
            for number, nodes in sorted(wanted.items())
            if not (self._is_stored(number, nodes) and self._is_surveyed(number, surveyors))
        ]
        if orders:
            level = max((node.level for order in orders for node in order.outputs), default=-1)
            title = {-1: "Measuring cases", 0: "Reading cases"}.get(level, "Applying fitted steps")
            with progress.stage(title, len(orders), self.show_progress) as advance:
                for done in self._run(self.workers.batched(orders, lambda order: order.keys.size)):
                    advance(done)
        pixels: dict[Node, dict[int, str]] = {}
        for number, nodes in sorted(wanted.items()):
            for sampler in {node.sampler for node in nodes} if number not in self.faults else ():
                try:
                    pixels.setdefault(sampler, {})[number] = self.units(sampler, number).pixels
                except InputError as error:
                    self.faults[number] = str(error)
        self._raise_faults()
        for sampler, digests in pixels.items():
            self._refuse_copies(digests, {n: self.units(sampler, n).exam for n in digests})
        self._refuse_uneven_features(wanted)

    def has_units(self, sampler: Node, number: int) -> bool:
        return (sampler, number) in self._units or self._is_stored(number, [sampler], stored.UNITS)

    def units(self, sampler: Node, number: int) -> Units:
        if (sampler, number) not in self._units:
            keys = self.keys[number]
            record = self.cache.get(keys.entry(sampler.key, stored.UNITS))
            known = stored.annotation(self.cache, keys)
            units = make_units(self.at, self.study.cases[number], record, known)
            self._units[sampler, number] = units
        return self._units[sampler, number]

    def blocks(self, nodes: Sequence[Node], number: int) -> Iterator[np.ndarray]:
        return stored.blocks(self.cache, nodes, self.keys[number])

    def _is_stored(self, number: int, nodes: Sequence[Node], part: str = "") -> bool:
        keys = self.keys[number]
        entries = {keys.entry(node.key, part) for node in nodes}
        entries |= {keys.entry(node.sampler.key, stored.UNITS) for node in nodes}
        return all(map(self.cache.has, filter(None, [keys.truth, *entries])))

    def _is_surveyed(self, number: int, steps: Sequence[Step]) -> bool:
        return all(self.cache.has(stored.survey_key(s, self.keys[number])) for s in steps)

    def _run(self, batches: list[list[CaseOrder]]) -> Iterator[int]:
        # Also the one case that is left to read may be the one that crashes its decoder.
        workers = replace(self.workers, isolate=min(self.workers.jobs, len(self.study.cases)) > 1)
        for batch, faults in workers.map_batches(
            run_cases, batches, lambda batch: CaseTask(self.cache, self.at, batch, self._previews)
        ):
            self.faults |= {batch[0].number: CRASHED} if isinstance(faults, Crashed) else faults
            self.keeper.note_work()
            yield len(batch)

    def _refuse_uneven_features(self, wanted: Mapping[int, Sequence[Node]]) -> None:
        """Windows of different sizes are fine, unless the number of features follows the size."""
        examples: dict[Node, dict[tuple[int, ...], int]] = {}
        for number, nodes in wanted.items():
            for node in nodes:
                if not node.gives_bags and len(units := self.units(node.sampler, number)):
                    examples.setdefault(node, {}).setdefault(units.size, number)
        for node, by_size in examples.items():
            numbers = by_size.values() if len(by_size) > 1 else ()
            widths = {next(self.blocks([node], n)).shape[2]: self.study.cases[n] for n in numbers}
            if len(widths) > 1:
                (width, case), (other_width, other), *_ = widths.items()
                raise InputError(
                    f"{case.where} gives {width} features and {other.where} gives {other_width}, "
                    "since their pictures differ in size. Set sampler.size to a number of pixels."
                )

    def _raise_faults(self) -> None:
        raise_problems(
            by_message((self.study.cases[n], self.faults[n]) for n in sorted(self.faults))
        )

    def _refuse_copies(self, digests: Mapping[int, str], exams: Mapping[int, str]) -> None:
        raise_problems(copy_problems(self.study.cases, digests, self._groups))
        if self.at == "candidates":
            raise_problems(detection_problems(self.study.cases, digests, exams))
