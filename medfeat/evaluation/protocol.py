"""Who is trained on and who is tested: the folds of a run, or its external test."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from medfeat.errors import InputError, raise_problems
from medfeat.evaluation import splits
from medfeat.evaluation.classes import study_classes
from medfeat.evaluation.splits import Fold
from medfeat.pipeline.spec import Evaluation
from medfeat.pipeline.teaching import Teaching
from medfeat.study.cases import Case, Study
from medfeat.study.manifest import spelt_two_ways
from medfeat.study.needs import check_points
from medfeat.study.tables import column_name

MOST_FOLDS = 2000


@dataclass
class Protocol:
    study: Study
    at: str
    plan: Evaluation
    split: str
    """As the plan says; or "external" for a test set of its own, "none" for training on all."""
    teaching: Teaching
    folds: list[Fold] = field(default_factory=list)

    def __post_init__(self) -> None:
        self.counts: np.ndarray = splits.class_counts(self.study, self.at)

    def draw_holdout(self, sizes: Sequence[int]) -> None:
        """It alone depends on the number of frames, which is known only after reading."""
        assert self.teaching.groups is not None
        self.use([splits.holdout(self.study.cases, self.teaching.groups, sizes, self.plan.seed)])

    def use(self, folds: list[Fold]) -> None:
        for number, fold in enumerate(folds):
            if missing := splits.class_missing(self.study, self.at, fold):
                raise InputError(self._explain_missing(number, *missing))
        self.folds = folds

    def inner_folds(self, train: tuple[int, ...]) -> list[Fold] | None:
        """Folds within a training set; None where one of them would lack a class."""
        groups = self.teaching.inner_groups
        assert groups is not None
        folds = splits.stratified_folds(
            train, groups, self.counts, self.plan.inner_folds, self.plan.seed
        )
        sound = all(f.train and not splits.class_missing(self.study, self.at, f) for f in folds)
        return folds if sound else None

    def patients_on_both_sides(self) -> bool | None:
        """None where the study does not say who the patients are."""
        patients = [case.patient for case in self.study.cases]
        if not all(patients):
            return None
        return any(
            not {patients[n] for n in fold.train}.isdisjoint(patients[n] for n in fold.test)
            for fold in self.folds
        )

    def _explain_missing(self, number: int, label: str, case: Case) -> str:
        what = "a lesion" if self.at == "candidates" else f"the class '{label}'"
        if self.split == "external":
            return f"{case.where}: no training case has {what}. Correct it, or add such cases."
        unit = "sequence" if self.split == "holdout" else self.split
        return (
            f"{case.where}: fold {number} tests every case with {what}, so it has none to train "
            f"on. Add such cases from another {unit}, or merge or remove the class."
        )


def cross_validation(study: Study, at: str, plan: Evaluation) -> Protocol:
    check_points(study, at)
    split = column_name(plan.split)
    classes = study_classes(study, at, plan.positive)
    groups = splits.split_groups(study, split)
    protocol = Protocol(study, at, plan, split, _teaching(study, classes, plan, groups))
    if split == "holdout" and plan.folds:
        raise InputError("--split holdout makes one split, so it takes no --folds. Leave one out.")
    count = splits.fold_count(groups, "sequence" if split == "holdout" else split, plan.folds)
    if split != "holdout":
        if count > MOST_FOLDS:
            raise InputError(
                f"That makes {count:,} folds by {split}, over the limit of {MOST_FOLDS:,}. "
                "Ask for fewer with --folds."
            )
        everyone = range(len(study.cases))
        protocol.use(splits.stratified_folds(everyone, groups, protocol.counts, count, plan.seed))
    return protocol


def external_test(study: Study, trained: int, at: str, plan: Evaluation) -> Protocol:
    """`study` is the training cases followed by the test cases."""
    check_points(study, at)
    if plan.folds or column_name(plan.split) != "patient":
        raise InputError("--test replaces the folds, so it takes no --split or --folds.")
    raise_problems([p for name in ("patient", "label") for p in spelt_two_ways(study.cases, name)])
    first = {case.patient: case for case in reversed(study.cases[:trained])}
    shared = {case.patient: case for case in study.cases[trained:] if case.patient in first}
    raise_problems(
        [
            f"{case.where}: the patient '{patient}' is also trained on ({first[patient].where}). "
            "Remove them from one side or, if they are two people, give them different names."
            for patient, case in shared.items()
        ]
    )
    classes = study_classes(study, at, plan.positive)
    groups = splits.split_groups(study, "patient")
    protocol = Protocol(study, at, plan, "external", _teaching(study, classes, plan, groups))
    protocol.use([Fold(tuple(range(trained)), tuple(range(trained, len(study.cases))))])
    return protocol


def training_on_all(study: Study, at: str, plan: Evaluation) -> Protocol:
    check_points(study, at)
    classes = study_classes(study, at, plan.positive)
    groups = splits.split_groups(study, "patient")
    protocol = Protocol(study, at, plan, "none", _teaching(study, classes, plan, groups))
    protocol.use([Fold(tuple(range(len(study.cases))), ())])
    return protocol


def _teaching(study: Study, classes: list[str], plan: Evaluation, groups: list[int]) -> Teaching:
    return Teaching(classes, plan.seed, groups, splits.inner_groups(study, groups))
