"""Whether a study has what a job needs, judged from its tables before any image is read."""

from medfeat.errors import InputError, raise_problems
from medfeat.study.cases import Study, by_message
from medfeat.study.tables import missing_column


def has_truth(study: Study) -> bool:
    """Whether anything says which candidates are lesions."""
    return any(case.has_truth for case in study.cases)


def check_points(study: Study, at: str) -> None:
    raise_problems(study.problems)
    first = study.cases[0]
    if at == "frames" and (first.candidates is not None or first.lesions is not None):
        raise InputError(
            "--candidates and --lesions are points in a scan, but this pipeline samples frames. "
            "Leave them out, or use a pipeline with the sampler 'views'."
        )
    if at == "lesions" and not any(case.mask or case.lesions for case in study.cases):
        raise InputError(
            f"{study.name} has no lesions to describe. Add a 'mask' column, or give --lesions."
        )


def require_column(study: Study, column: str, why: str) -> None:
    """Every case must have a value in it."""
    empty = [case for case in study.cases if not case.value(column)]
    if not empty:
        return
    if not study.columns or (not study.tables and column not in study.columns):
        raise InputError(
            f"{study.name} has no {column}s, {why}. Give a manifest with a '{column}' column "
            "('medfeat scan' drafts one) or, in Python, lists of labels and patients."
        )
    if column not in study.columns:
        raise InputError(f"{missing_column(study.name, column, study.columns)}, {why}.")
    fault = f"'{column}' is empty. Fill it in, {why}, or remove the row."
    raise_problems(by_message((case, fault) for case in empty))
