"""A worker's fit of one step."""

import functools
from collections.abc import Callable, Iterable, Iterator, Sequence, Set
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from medfeat import cores
from medfeat.data.training import State, Training, TrainingCase
from medfeat.errors import InputError
from medfeat.pipeline import stored
from medfeat.pipeline.cache import Cache
from medfeat.pipeline.graph import Node
from medfeat.pipeline.keys import Keys
from medfeat.pipeline.state import join_state, split_state
from medfeat.pipeline.steps import Step
from medfeat.study.cases import Case

Inputs = Callable[["Member"], Iterator[Any]]


class LeakError(RuntimeError):
    """A held-out group was about to reach a fit: a fault in medfeat, never in the user's data."""


class Member(NamedTuple):
    """A training case."""

    keys: Keys
    groups: tuple[int, int]
    """Its group in the outer folds, and in the inner ones."""
    patient: int
    labels: np.ndarray
    lesion_mm: np.ndarray | None
    case: Case | None
    """For a sampler alone, which reads the image itself."""


@dataclass(frozen=True)
class Fit:
    cache: Cache
    node: Node
    members: Sequence[Member]
    held_out: frozenset[int]
    classes: int
    seed: int


def refuse_leak(step: Step, taught: Iterable[tuple[int, int]], held_out: Set[int]) -> None:
    if not all(map(held_out.isdisjoint, taught)):
        raise LeakError(f"A held-out group was about to reach the fit of the {step}.")


def run_fit(fit: Fit) -> None:
    state, notes = learn(fit, functools.partial(_stored_inputs, fit))
    fit.cache.put(stored.notes_key(fit.node), notes)
    fit.cache.put(fit.node.key, state)


def _stored_inputs(fit: Fit, member: Member) -> Iterator[Any]:
    if fit.node.step.surveys:
        return fit.cache.records(stored.survey_key(fit.node.step, member.keys))
    if member.case:
        return _image(member.case)
    if fit.node.parents[0].gives_bags:
        return stored.bags(fit.cache, fit.node.parents[0], member.keys)
    return stored.blocks(fit.cache, fit.node.parents, member.keys)


def _image(case: Case) -> Iterator[Any]:
    try:
        yield case.read()
    except InputError as error:
        raise InputError(f"{case.where}: {error}") from error


def learn(fit: Fit, inputs: Inputs) -> tuple[State, list[str]]:
    """The only place where a component's `fit` is called."""
    step = fit.node.step
    refuse_leak(step, (member.groups for member in fit.members), fit.held_out)
    sees_images = all(parent.gives_bags for parent in fit.node.parents)
    cases = []
    for member in fit.members:
        known = stored.annotation(fit.cache, member.keys) if sees_images else None
        cases.append(
            TrainingCase(
                functools.partial(inputs, member),
                member.labels,
                member.patient,
                member.lesion_mm,
                known.lesions if known else (),
                known.outlines if known else (),
            )
        )
    normalised = any(getattr(p.step.component, "normalised", False) for p in fit.node.parents)
    detection = getattr(fit.node.sampler.step.component, "at", None) == "candidates"
    training = Training(
        cases, fit.classes, fit.seed, cores.available(), normalised, detection, tile=_tile(fit)
    )
    with step.blamed():
        # Through its stored form, so that it acts the same fresh, cached or from a model file.
        state = join_state(*split_state(step.component.fit(training)))
    return state, training.notes


def _tile(fit: Fit) -> tuple[int, int, int] | None:
    sources = fit.node.parents
    if len(sources) != 1 or not getattr(sources[0].step.component, "keeps_image", False):
        return None
    record = next(fit.cache.records(fit.members[0].keys.entry(sources[0].key)))
    rows, columns = record["size"]
    return record["values"].shape[2] // (rows * columns), rows, columns
