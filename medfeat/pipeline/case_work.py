"""A worker's pass over cases: each image is read once for all the nodes that are wanted."""

import functools
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from itertools import chain, islice
from typing import Any, NamedTuple

import numpy as np

from medfeat import cores
from medfeat.data.bag import Bag
from medfeat.data.training import State
from medfeat.data.video import Video
from medfeat.data.volume import Volume
from medfeat.errors import ComponentError, InputError
from medfeat.pipeline import previews, stored
from medfeat.pipeline.applying import apply_to_bag, apply_to_block, sample, sampling_of
from medfeat.pipeline.cache import Cache
from medfeat.pipeline.graph import Node
from medfeat.pipeline.keys import Keys
from medfeat.pipeline.steps import Step
from medfeat.pipeline.units import recorded
from medfeat.study.cases import Case
from medfeat.study.truth import annotate

CRASHED = (
    "Reading it crashed the decoder or ran out of memory. Export the file again, or remove the row."
)
_RUN_BYTES = 2**22


class CaseOrder(NamedTuple):
    number: int
    case: Case
    keys: Keys
    outputs: Sequence[Node]
    """The nodes whose output is to be stored."""
    surveyors: Sequence[Step] = ()
    """The samplers whose survey is to be stored, before they are fitted."""


@dataclass(frozen=True)
class CaseTask:
    cache: Cache
    at: str
    orders: Sequence[CaseOrder]
    previews: bool


def run_cases(task: CaseTask) -> dict[int, str]:
    """Why each case that failed did so."""
    state = functools.cache(functools.partial(stored.state, task.cache))
    faults = {}
    for order in task.orders:
        try:
            work = _CasePass(task.cache, task.at, order.case, order.keys, state, task.previews)
            work.run(order.outputs)
            for step in order.surveyors:
                work.survey(step)
        except InputError as error:
            faults[order.number] = str(error)
        except MemoryError:
            faults[order.number] = CRASHED
        except ComponentError as error:
            raise ComponentError(f"{order.case.where}: {error}") from error
    return faults


def case_previews(cache: Cache, at: str, case: Case, keys: Keys, sampler: Node) -> list[Bag]:
    """From the cache; a still, or a case that only `extract` has read, is sampled once more."""
    if not cache.has(keys.entry(sampler.key, previews.PART)):
        again = _CasePass(cache, at, case, keys, functools.partial(stored.state, cache))
        again.run([])
        for _ in again.sample(sampler, preview=True):
            pass
    return list(stored.bags(cache, sampler, keys, previews.PART))


@dataclass
class _CasePass:
    cache: Cache
    at: str
    case: Case
    keys: Keys
    state: Callable[[Node], State]
    keeps_previews: bool = False
    _image: Video | Volume | None = None

    @property
    def image(self) -> Video | Volume:
        if self._image is None:
            self._image = self.case.read()
        return self._image

    def run(self, outputs: Sequence[Node]) -> None:
        if self.keys.truth and not self.cache.has(self.keys.truth):
            image = self.image if self.case.mask or self.case.lesions else None
            stored.put_annotation(self.cache, self.keys, annotate(self.case, image))
        missing = list(dict.fromkeys(self._missing(outputs)))
        by_root: dict[Node, list[Node]] = {
            node.sampler: [] for node in outputs if not self._has(node.sampler, stored.UNITS)
        }
        unsampled = set(by_root)
        for node in filter(_from_bags, missing):
            by_root.setdefault(self._root(node), []).append(node)
        for root, nodes in by_root.items():
            fresh = root in unsampled or not self._has(root)
            bags = self.sample(root) if fresh else stored.bags(self.cache, root, self.keys)
            self._store(root, bags, nodes)
        for node in missing:
            if not _from_bags(node):
                with self.cache.writer(self.keys.entry(node.key)) as write:
                    for block in stored.blocks(self.cache, node.parents, self.keys):
                        write({"values": apply_to_block(node.step, self.state(node), block)})

    def survey(self, step: Step) -> State:
        key = stored.survey_key(step, self.keys)
        if not self.cache.has(key):
            image = self.image
            lesions = stored.annotation(self.cache, self.keys).lesions
            with step.blamed():
                if step.adapts:
                    self.cache.put(key, step.component.measure(image, lesions))
                else:
                    self.cache.put(key, step.component.survey(image, cores.available()))
        return self.cache.get(key)

    def _has(self, node: Node, part: str = "") -> bool:
        return self.cache.has(self.keys.entry(node.key, part))

    def _missing(self, nodes: Iterable[Node]) -> Iterator[Node]:
        for node in nodes:
            if not self._has(node):
                if not _from_bags(node):
                    yield from self._missing(node.parents)
                yield node

    def _root(self, node: Node) -> Node:
        """The nearest bags that are stored already, or else the sampler."""
        while node.parents and not (node.gives_bags and self._has(node)):
            node = node.parents[0]
        return node

    def sample(self, node: Node, preview: bool = False) -> Iterator[Bag]:
        image = self.image
        still = isinstance(image, Video) and image.still
        preview = preview or (self.keeps_previews and not still)
        pictures = previews.Previews(self.at)
        lesions = stored.annotation(self.cache, self.keys).lesions
        sampling = sampling_of(self.case, image, self.at, lesions)
        if node.learns and node.step.surveys and sampling.points is None:
            sampling.survey = self.survey(node.step)
        record: dict[str, Any] = {}
        bags = sample(node.step, self.state(node), image, sampling)
        for place, bag in enumerate(recorded(bags, image, sampling, record)):
            if preview:
                pictures.add(place, bag)
            yield bag
        if preview:
            with self.cache.writer(self.keys.entry(node.key, previews.PART)) as write:
                for picture in pictures.bags():
                    write(stored.bag_record(picture))
        self.cache.put(self.keys.entry(node.key, stored.UNITS), record)

    def _store(self, root: Node, bags: Iterator[Bag], nodes: Sequence[Node]) -> None:
        lineages = (list(node.lineage()) for node in nodes)
        needed = dict.fromkeys(n for line in lineages for n in line[line.index(root) + 1 :])
        states = {node: self.state(node) for node in needed}

        def outputs(bag: Bag) -> dict[Node, Any]:
            found: dict[Node, Any] = {root: bag}
            for node, state in states.items():
                found[node] = apply_to_bag(node.step, state, found[node.parents[0]])
            return found

        with ExitStack() as stack:
            writers = [
                stack.enter_context(self.cache.writer(self.keys.entry(n.key))) for n in nodes
            ]
            sinks = [_Sink(node, write) for node, write in zip(nodes, writers, strict=True)]
            alone = isinstance(self._image, Video) and self._image.still
            threads = 1 if alone else cores.available()
            # A frame is over so soon that handing over each would leave the threads waiting.
            runs = _runs(bags, _RUN_BYTES if threads > 1 and self.at == "frames" else 0)
            done = cores.map_in_threads(lambda run: list(map(outputs, run)), runs, threads)
            for found in chain.from_iterable(done):
                for sink in sinks:
                    sink.add(found)
            for sink in sinks:
                sink.flush()


class _Sink:
    """Writes a node's bags one by one, or its features in blocks.

    Blocks end where the bags alone decide, so that those of different descriptors line up.
    """

    def __init__(self, node: Node, write: Callable[[Any], None]) -> None:
        self._node, self._write = node, write
        self._rows: list[np.ndarray] = []
        self._layout: tuple[Any, ...] = ()

    def add(self, found: dict[Node, Any]) -> None:
        if self._node.gives_bags:
            self._write(stored.bag_record(found[self._node]))
            return
        bag = found[self._node.parents[0]]
        layout = (bag.channels, bag.size, len(bag.windows))
        full = len(self._rows) * len(bag.windows) >= stored.WINDOWS_A_BLOCK
        if full or layout != self._layout:
            self.flush()
        self._layout = layout
        self._rows.append(found[self._node])

    def flush(self) -> None:
        if self._rows:
            channels, size, _ = self._layout
            with self._node.step.blamed():
                values = np.stack(self._rows)
            self._write({"values": values, "channels": channels, "size": size})
            self._rows = []


def _runs(bags: Iterator[Bag], least_bytes: int) -> Iterator[list[Bag]]:
    for first in bags:
        yield [first, *islice(bags, min(least_bytes // first.planes.nbytes, 15))]


def _from_bags(node: Node) -> bool:
    return node.gives_bags or node.step.kind == "descriptor"
