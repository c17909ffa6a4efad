"""The classes of a study, in the order in which they are numbered."""

import re

from medfeat.errors import InputError, suggest
from medfeat.pipeline.units import CANDIDATE_CLASSES
from medfeat.study.cases import Case, Study
from medfeat.study.needs import has_truth, require_column

MAX_CLASSES = 100
_NEGATIVE = {"healthy", "normal", "benign", "negative", "neg", "control", "physiological", "absent"}
_DISEASE = ("cancer", "carcinom", "adenocarcinom", "malign", "metasta", "neoplas", "tumo", "abnorm")
_DENIALS = {"no", "not", "non", "without"}


def case_labels(case: Case, at: str) -> list[str]:
    """What the tables say of a case's classes, before its image or mask is read."""
    if at == "candidates":
        marked = case.lesions or any(mark.label for mark in case.candidates or ())
        return [CANDIDATE_CLASSES[bool(marked or (case.mask and case.lesions is None))]]
    if at == "lesions" and case.lesions is not None:
        return [lesion.label or case.label for lesion in case.lesions]
    return [case.label]


def study_classes(study: Study, at: str, positive: str | None = None) -> list[str]:
    """Sorted by name; of two classes, the positive one comes last."""
    if at == "candidates":
        if not has_truth(study):
            raise InputError(
                f"Nothing says which candidates of {study.name} are lesions. Add a 'mask' column, "
                "give --lesions, or add a 'label' column to the candidates."
            )
        return list(CANDIDATE_CLASSES)
    found = {label for case in study.cases for label in case_labels(case, at)}
    if "" in found:
        require_column(study, "label", "since training needs the true class")
    classes = sorted(found)
    if not 2 <= len(classes) <= MAX_CLASSES:
        listed = f" ('{classes[0]}')" if len(classes) == 1 else ""
        raise InputError(
            f"{study.name} has {len(classes)} distinct label{'s' * (len(classes) != 1)}{listed}. "
            f"Give it from 2 to {MAX_CLASSES} classes."
        )
    if positive is None:
        if len(classes) == 2:
            classes.sort(key=lambda name: -_negativity(name, found - {name}))
        return classes
    if len(classes) > 2:
        raise InputError(
            f"evaluation.positive needs two classes, not {len(classes)}. Leave it out."
        )
    if positive not in classes:
        raise InputError(
            f"evaluation.positive: no label is '{positive}'. {suggest(positive, classes)}"
        )
    return sorted(classes, key=lambda name: name == positive)


def _negativity(name: str, others: set[str]) -> int:
    """How surely a label means the absence of disease."""
    words = re.findall(r"[^\W_]+", name.casefold())
    if denied := _DENIALS.intersection(words):
        if _NEGATIVE.intersection(words):
            return -1
        return 3 * (denied != {"non"} or _denies(words, others))
    if _denies(words, others) or words in (["0"], ["false"]) or words[-1:] == ["free"]:
        return 3
    return 2 if _NEGATIVE.intersection(words) else -any(w.startswith(_DISEASE) for w in words)


def _denies(words: list[str], others: set[str]) -> bool:
    before, _, denied = "".join(words).partition("non")
    names = {re.sub(r"[\W_]", "", other.casefold()) for other in others}
    return not before and (denied in names or denied.startswith(_DISEASE))
