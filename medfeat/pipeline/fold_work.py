"""A worker's fold: classifiers are fitted, and score the held-out cases."""

import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import groupby
from typing import NamedTuple

import numpy as np

from medfeat.data.training import State
from medfeat.errors import ComponentError
from medfeat.pipeline import stored
from medfeat.pipeline.applying import apply_to_block
from medfeat.pipeline.fit_work import Fit, learn, run_fit
from medfeat.pipeline.keys import Keys

Blocks = Callable[[Keys], Iterator[np.ndarray]]
_MOST_HELD_BYTES = 2**27


class Test(NamedTuple):
    fit: Fit
    cases: Sequence[tuple[str, Keys]]
    """Each with the words that name it in an error."""
    key: str
    """Where the scores go."""


@dataclass(frozen=True)
class FoldTask:
    """Classifiers on the same features, which are encoded once and stay in memory.

    Storing each fold's encoding of each case would cost more than making it.
    """

    encoder: Fit | None
    tests: Sequence[Test]


def run_fold(task: FoldTask) -> None:
    cache = task.tests[0].fit.cache
    sources = task.tests[0].fit.node.parents
    encoder_state: State = {}
    if task.encoder:
        if not stored.is_fitted(cache, task.encoder.node):
            run_fit(task.encoder)
        encoder_state = stored.state(cache, task.encoder.node)

    def features(keys: Keys) -> Iterator[np.ndarray]:
        if task.encoder is None:
            return stored.blocks(cache, sources, keys)
        node = task.encoder.node
        blocks = stored.blocks(cache, node.parents, keys)
        return (apply_to_block(node.step, encoder_state, block) for block in blocks)

    # Features of every window may fill the memory. Encodings are small, and dear to make again.
    inputs = _Held(features, math.inf if task.encoder else _MOST_HELD_BYTES)
    earlier_notes = stored.notes(cache, sources)
    for test in task.tests:
        if cache.has(test.key):  # from a worker that died with this task
            continue
        state, notes = learn(test.fit, lambda member: inputs(member.keys))
        scores = _scores(test.fit, state, test.cases, inputs)
        cache.put(test.key, {"scores": scores, "notes": earlier_notes + notes})


class _Held:
    """Streams each case's blocks, and keeps the first ones until `room` bytes are full."""

    def __init__(self, read: Blocks, room: float) -> None:
        self._read, self._room = read, room
        self._held: dict[str, list[np.ndarray]] = {}

    def __call__(self, keys: Keys) -> Iterator[np.ndarray]:
        if keys.inputs not in self._held:
            if self._room <= 0:
                return self._read(keys)
            self._held[keys.inputs] = blocks = list(self._read(keys))
            self._room -= sum(block.nbytes for block in blocks)
        return iter(self._held[keys.inputs])


def _scores(
    fit: Fit, state: State, cases: Sequence[tuple[str, Keys]], inputs: Blocks
) -> np.ndarray:
    blocks = _joined(block for _, keys in cases for block in inputs(keys))
    try:
        found = [apply_to_block(fit.node.step, state, block)[:, 0] for block in blocks]
        if any(scores.shape[1] != fit.classes for scores in found):
            raise ComponentError(f"The {fit.node.step} must give a score for each of the classes.")
    except ComponentError as error:
        if len(cases) == 1:
            raise ComponentError(f"{cases[0][0]}: {error}") from error
        found = [_scores(fit, state, [case], inputs) for case in cases]  # to name the one at fault
    return np.concatenate([np.empty((0, fit.classes)), *found])


def _joined(blocks: Iterable[np.ndarray]) -> Iterator[np.ndarray]:
    """Calling a classifier for each still would cost more than its arithmetic."""
    for (windows, _), alike in groupby(blocks, lambda block: block.shape[1:]):
        run, bags = [], 0
        for block in alike:
            run.append(block)
            if (bags := bags + len(block)) * windows >= stored.WINDOWS_A_BLOCK:
                yield np.concatenate(run)
                run, bags = [], 0
        if run:
            yield np.concatenate(run)
