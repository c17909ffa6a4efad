"""Who teaches a step, and who is kept from it."""

import functools
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from medfeat.errors import InputError
from medfeat.pipeline.case_runs import CaseRuns
from medfeat.pipeline.digests import digest
from medfeat.pipeline.fit_work import Member, refuse_leak
from medfeat.pipeline.graph import Node
from medfeat.pipeline.steps import Step, Steps
from medfeat.pipeline.units import Units


class ClassAbsent(InputError):
    def __init__(self, message: str, train: tuple[int, ...]) -> None:
        super().__init__(message)
        self.train = train


@dataclass(frozen=True)
class Trial:
    """Fit a pipeline on some cases and score others. Cases go by their place in the study."""

    steps: Steps
    train: tuple[int, ...]
    test: tuple[int, ...]
    outer: "Trial | None" = None
    """For an inner fold, the trial whose training cases it divides."""
    shares_features: bool = False
    """Share the sampler and the filters with `outer`, and refit the rest.

    A codebook cannot be shared: its residuals sum to zero over all that it learned from, so those
    of the held-out patients would oppose those of the rest. Nor can a network, which knows their
    labels.
    """

    def teacher(self, step: Step) -> "Trial":
        """The trial whose training cases this step learns from."""
        shared = self.shares_features and step.kind in ("sampler", "filter")
        return self.outer if shared and self.outer else self


@dataclass(frozen=True)
class Teaching:
    """What all the fits of a run have in common."""

    classes: Sequence[str] = ()
    seed: int = 0
    groups: Sequence[int] | None = None
    """For each case, the group that folds keep together."""
    inner_groups: Sequence[int] | None = None


class TrainingSets:
    """The digest (`lesson`) and the `members` of each, worked out once for all pipelines."""

    def __init__(self, cases: CaseRuns, teaching: Teaching) -> None:
        self.cases, self.teaching = cases, teaching
        outer = teaching.groups or range(len(cases.study.cases))
        # Inner groups are negative, so that one set can hold both kinds.
        inner = [-1 - group for group in teaching.inner_groups or outer]
        self._groups = list(zip(outer, inner, strict=True))
        self.lesson = functools.cache(self._digest_lesson)
        self.members = functools.cache(self._gather_members)
        self._truth = functools.cache(self._number_truth)

    def unseen(self, trial: Trial) -> set[int]:
        """The groups that nothing fitted in this trial may see."""
        outer = {self._groups[n][0] for n in (trial.outer or trial).test}
        return outer | {self._groups[n][1] for n in trial.test if trial.outer}

    def refuse_leak(self, step: Step, trial: Trial) -> None:
        refuse_leak(step, (self._groups[n] for n in trial.train), self.unseen(trial))

    def _digest_lesson(self, train: tuple[int, ...]) -> str:
        cases, keys = self.cases.study.cases, self.cases.keys
        facts = [
            (keys[number].inputs, keys[number].truth, cases[number].label, patient)
            for number, patient in self._in_order(train)
        ]
        return digest(facts, self.teaching.classes, self.teaching.seed)

    def _in_order(self, train: tuple[int, ...]) -> list[tuple[int, int]]:
        """Each case with its patient's number, by name, so that the manifest's order is nothing."""
        cases = self.cases.study.cases
        numbers: dict[object, int] = {}
        return [
            (number, numbers.setdefault(cases[number].patient or number, len(numbers)))
            for number in sorted(train, key=lambda number: cases[number].name)
        ]

    def _gather_members(self, sampler: Node | None, train: tuple[int, ...]) -> list[Member]:
        members, present = [], set[str]()
        for number, patient in self._in_order(train):
            known = (self.cases.keys[number], self._groups[number], patient)
            if sampler is None:
                case = self.cases.study.cases[number]
                members.append(Member(*known, np.empty(0, np.int64), None, case))
            elif len(units := self.cases.units(sampler, number)):
                members.append(Member(*known, *self._truth(units), None))
                present.update(units.labels)
        for name in self.teaching.classes if sampler else ():
            if name not in present:
                raise ClassAbsent(_class_absent(self.cases.at, name), train)
        return members

    def _number_truth(self, units: Units) -> tuple[np.ndarray, np.ndarray | None]:
        return np.array([*map(self.teaching.classes.index, units.labels)]), units.lesion_mm()


def _class_absent(at: str, name: str) -> str:
    if at == "candidates":
        kind = "hits a lesion" if name == "1" else "is false"
        return (
            f"No candidate of a training set {kind}, so nothing can be learned. Add patients, and "
            "see with 'medfeat check' that the candidates and the masks line up."
        )
    return (
        f"A training set has no usable {at} of the class '{name}'. Add patients of that class, "
        "merge it with another, or see with 'medfeat check' why its images are set aside."
    )
