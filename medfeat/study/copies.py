"""Finding the same images under two patients, or on two sides of a split."""

from collections.abc import Mapping, Sequence

from medfeat.study.cases import Case
from medfeat.study.manifest import frames_overlap, two_patients


def copy_problems(
    cases: Sequence[Case], digests: Mapping[int, str], groups: Sequence[int] | None = None
) -> list[str]:
    """`digests` are of the cases' content, by their number; `groups` are what folds keep apart."""
    seen: dict[str, list[int]] = {}
    problems = []
    for number, content in digests.items():
        case = cases[number]
        for earlier in seen.setdefault(content, []) if content else ():
            other = cases[earlier]
            if other.patient != case.patient and other.patient and case.patient:
                problems.append(two_patients(other, case))
                break
            apart = groups is not None and groups[earlier] != groups[number]
            if apart and frames_overlap(other.frames, case.frames):
                problems.append(
                    f"{case.where} holds the same images as {other.where}, and this split would "
                    "train on one and test on the other. Remove one, or split by patient."
                )
                break
        else:
            seen.setdefault(content, []).append(number)
    return problems
