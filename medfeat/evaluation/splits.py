"""Dividing a study's cases into folds. Cases go by their place in the study."""

from collections.abc import Hashable, Sequence
from typing import NamedTuple

import numpy as np

from medfeat.errors import InputError, raise_problems, suggest
from medfeat.evaluation.classes import case_labels
from medfeat.study.cases import Case, Study
from medfeat.study.manifest import spelt_two_ways
from medfeat.study.needs import require_column

SPLITS = ("patient", "sequence", "case", "holdout")
LEAVE_ONE_OUT_UP_TO = 10
DEFAULT_FOLDS = 6
TEST_SHARE = 0.3


class Fold(NamedTuple):
    train: tuple[int, ...]
    test: tuple[int, ...]


def split_groups(study: Study, split: str) -> list[int]:
    """The group of each case. No group is ever on both sides of a fold."""
    cases = study.cases
    if split in ("sequence", "holdout"):
        return _numbered([(case.patient, case.sequence) for case in cases])
    if split == "case":
        return _numbered([case.name for case in cases])
    if split != "patient" and split not in cases[0].extra:
        advice = suggest(split, [*SPLITS, *cases[0].extra])
        raise InputError(f"--split {split}: the manifest has no such extra column. {advice}")
    require_column(study, "patient", "since folds must keep each patient on one side")
    require_column(study, split, "since the folds are drawn by it")
    raise_problems(spelt_two_ways(cases, split))
    return _numbered(_joined_by_patients(cases, split))


def inner_groups(study: Study, groups: Sequence[int]) -> Sequence[int]:
    """Inner folds are by patient whatever the outer ones are, if the patients are known."""
    patients = [case.patient for case in study.cases]
    return _numbered(patients) if all(patients) else groups


def class_counts(study: Study, at: str) -> np.ndarray:
    """(cases, classes), with the classes by name. From the tables, so equal for all pipelines."""
    labels = [case_labels(case, at) for case in study.cases]
    names = sorted({name for some in labels for name in some})
    return np.array([[some.count(name) for name in names] for some in labels])


def fold_count(groups: Sequence[int], split: str, asked: int | None) -> int:
    available = len(set(groups))
    if available < (asked or 2):
        remedy = f"Give --folds {available}" if available > 1 else "Add more, or split otherwise"
        joined = "" if split in SPLITS else " (values that share a patient count as one)"
        raise InputError(
            f"{asked or 2} folds by {split} need as many different values of it, and the study has "
            f"{available}{joined}. {remedy}."
        )
    leave_one_out = split == "sequence" or available <= LEAVE_ONE_OUT_UP_TO
    return asked or (available if leave_one_out else DEFAULT_FOLDS)


def stratified_folds(
    cases: Sequence[int], groups: Sequence[int], counts: np.ndarray, folds: int, seed: int
) -> list[Fold]:
    """Whole groups, dealt so that each fold has about the same share of each class."""
    distinct, member_of = np.unique([groups[case] for case in cases], return_inverse=True)
    totals = np.zeros((len(distinct), counts.shape[1]))
    np.add.at(totals, member_of, counts[list(cases)])
    fold_of = np.arange(len(distinct))
    if folds < len(distinct):
        shares = totals / np.maximum(totals.sum(axis=0), 1)
        order = np.random.default_rng(seed).permutation(len(distinct))
        # Groups too large to be evened out later go first; the others stay in random order.
        bulk = np.where(shares.max(axis=1) > 0.5 / folds, shares.max(axis=1), 0)
        held, sizes = np.zeros((folds, counts.shape[1])), np.zeros(folds)
        for dealt, group in enumerate(order[np.argsort(-bulk[order], kind="stable")]):
            crowding = np.round(held @ shares[group], 12)
            if len(distinct) - dealt <= (sizes == 0).sum():
                crowding = sizes
            fold_of[group] = fold = np.lexsort((sizes, crowding))[0]
            held[fold] += shares[group]
            sizes[fold] += 1
    places = np.array(cases)
    tested = (fold_of[member_of] == fold for fold in range(min(folds, len(distinct))))
    return [Fold(tuple(places[~test].tolist()), tuple(places[test].tolist())) for test in tested]


def holdout(cases: Sequence[Case], groups: Sequence[int], sizes: Sequence[int], seed: int) -> Fold:
    """The 70:30 split of Vo et al. (2017): whole sequences, every patient and class tested."""
    size = np.bincount(groups, sizes)
    order = np.random.default_rng(seed).permutation(len(size)).tolist()
    rank = {group: place for place, group in enumerate(order)}
    kinds: dict[tuple[str, str], set[int]] = {}
    of_label: dict[str, set[int]] = {}
    labels_of: dict[int, set[str]] = {}
    for case, group in zip(cases, groups, strict=True):
        kinds.setdefault((case.patient, case.label), set()).add(group)
        of_label.setdefault(case.label, set()).add(group)
        labels_of.setdefault(group, set()).add(case.label)

    test = {min(some, key=rank.__getitem__) for some in kinds.values()}
    if size[list(test)].sum() > size.sum() / 2 or any(some <= test for some in of_label.values()):
        # With one or two sequences a patient the paper's rule would leave little to train on.
        test = {min(some, key=rank.__getitem__) for some in of_label.values()}
    trained = {label: len(some - test) for label, some in of_label.items()}
    short = TEST_SHARE * size.sum() - size[list(test)].sum()
    for group in order:
        nearer = abs(short - size[group]) < abs(short)
        if group not in test and nearer and all(trained[name] > 1 for name in labels_of[group]):
            test.add(group)
            short -= size[group]
            trained |= {name: trained[name] - 1 for name in labels_of[group]}
    return Fold(
        tuple(place for place, group in enumerate(groups) if group not in test),
        tuple(place for place, group in enumerate(groups) if group in test),
    )


def class_missing(study: Study, at: str, fold: Fold) -> tuple[str, Case] | None:
    """A class that the fold tests but never trains on, and a case of it."""
    trained = {label for place in fold.train for label in case_labels(study.cases[place], at)}
    for place in fold.test:
        for label in case_labels(study.cases[place], at):
            # A scan without lesions is no class of its own: every scan has false candidates.
            if label not in trained and (at, label) != ("candidates", "0"):
                return label, study.cases[place]
    return None


def _numbered(values: Sequence[Hashable]) -> list[int]:
    """By sorted value, so that the order of the manifest's rows does not change the folds."""
    numbers = {value: number for number, value in enumerate(sorted(set(values), key=repr))}
    return [numbers[value] for value in values]


def _joined_by_patients(cases: Sequence[Case], column: str) -> list[str]:
    """Each case's value, where values that share a patient have become one."""
    leader: dict[str, str] = {}

    def find(value: str) -> str:
        while leader.setdefault(value, value) != value:
            value = leader[value]
        return value

    first: dict[str, str] = {}
    for case in cases:
        value = case.value(column)
        low, high = sorted([find(value), find(first.setdefault(case.patient, value))])
        leader[high] = low
    return [find(case.value(column)) for case in cases]
