"""Whether a study's patients and labels can carry an evaluation."""

from medfeat.evaluation.classes import case_labels
from medfeat.evaluation.intervals import MIN_PATIENTS
from medfeat.pipeline.flow import counted
from medfeat.study.cases import Study, by_message
from medfeat.study.needs import has_truth


def label_remarks(study: Study) -> tuple[list[str], list[str]]:
    """Problems and notes. A study with no labels at all is sound, for features."""
    patients: dict[str, set[str]] = {}
    for case in study.cases:
        for label in filter(None, case_labels(case, "lesions") or [case.label]):
            patients.setdefault(label, set()).add(case.patient)
    problems, notes = [], []
    gaps = [(case, "patient") for case in study.cases if not case.patient]
    if not patients and not has_truth(study):
        return [], ["There are no labels or masks: features can be extracted, but not evaluated."]
    if patients:
        gaps += [(case, "label") for case in study.cases if "" in case_labels(case, "lesions")]
    if study.tables:
        remedy = "is empty, and evaluation needs it. Fill it in, or remove the row."
        problems += by_message((case, f"'{column}' {remedy}") for case, column in gaps)
    if len(patients) == 1:
        notes.append("There is only one class, so nothing can be classified.")
    for label, who in sorted(patients.items()) if len(patients) > 1 else ():
        text = f"The class '{label}' has {counted(len(who - {''}), 'patients')}"
        if len(who) < 2 and "" not in who:
            problems.append(
                f"{text}: too few for folds by patient. Add patients, or merge or remove the class."
            )
        elif len(who) < MIN_PATIENTS and "" not in who:
            notes.append(f"{text}: so few make its results very uncertain.")
    return problems, notes
