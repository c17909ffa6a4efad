"""Finding the same images under two patients, on two sides of a split, or with two truths."""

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
            alike = (other.mask, other.segment) == (case.mask, case.segment)
            if alike and other.label != case.label and frames_overlap(other.frames, case.frames):
                problems.append(
                    f"{case.where} holds the same images as {other.where}, under another label. "
                    "Remove the wrong row."
                )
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


def detection_problems(
    cases: Sequence[Case], pixels: Mapping[int, str], exams: Mapping[int, str]
) -> list[str]:
    """Rows in which a lesion that another row marks would count as a false positive."""
    problems = []
    first: dict[tuple[str, str], Case] = {}
    for number, content in pixels.items():
        case = cases[number]
        if content and (other := first.setdefault((case.patient, content), case)) is not case:
            problems.append(
                f"{case.where} is the same scan as {other.where}, but detection needs all the "
                "lesions of a scan in one row. Keep one row, with | between its masks or segments."
            )
    keys = {n: (cases[n].patient, exam) for n, exam in exams.items() if exam}
    marked = {key: cases[n] for n, key in keys.items() if cases[n].has_truth}
    for number, key in keys.items():
        if key in marked and not (case := cases[number]).has_truth:
            problems.append(
                f"{case.where} is another series of the examination in {marked[key].where}, and "
                "would count as free of its lesions. Remove the row, or give it a mask too."
            )
    return problems
