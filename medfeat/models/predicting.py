"""`predict`: from a model and new cases to scores, verdicts, pictures and findings."""

import os
import warnings
from collections.abc import Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import TYPE_CHECKING, Any

from medfeat.errors import raise_problems
from medfeat.models import outputs
from medfeat.models.batch import Order, Result, score_cases
from medfeat.models.description import NOTICE
from medfeat.models.journal import hand_over
from medfeat.models.model import Model
from medfeat.models.new_cases import new_cases
from medfeat.models.storing import read_model
from medfeat.pipeline.workers import Scheduler, job_count
from medfeat.progress import stage
from medfeat.study.cases import Study, by_message
from medfeat.writers.atomic import guard_output, needing_room
from medfeat.writers.working import working_folder

if TYPE_CHECKING:
    import pandas

ModelSource = Model | str | os.PathLike[str]


class SomeCasesFailed(UserWarning):
    """The predictions lack these cases."""


def predict(
    model: ModelSource,
    data: Any,
    output: str | os.PathLike[str] | None = None,
    *,
    candidates: Any = None,
    lesions: Any = None,
    masks: Sequence[Any] | None = None,
    video: bool = True,
    jobs: int | None = None,
    scheduler: Scheduler = None,
    overwrite: bool = False,
    progress: bool = False,
) -> "pandas.DataFrame":
    """A row for each frame, candidate or lesion of `data`, which is as for `extract`.

    The frame's `attrs` hold lists under "verdicts", "cases", "failures" and "notes". A case that
    fails raises a warning, or an InputError if all do. The folder `output` gets the tables and,
    unless `video` is false, annotated videos; in detection, it and `attrs` also get "findings".
    """
    model = model if isinstance(model, Model) else read_model(Path(model))
    job_count(jobs)
    refuse_taken = guard_output(output, overwrite, marker=outputs.MARKER)
    study = new_cases(data, model.at, masks, candidates, lesions)
    notes, folder, work = [*model.cautions, *study.notes], None, None
    with ExitStack() as stack:
        if output is not None:
            stack.enter_context(needing_room(path := Path(output)))
            beside = Path(f"{path.resolve()}.scored")
            work = stack.enter_context(working_folder(beside, resume=True))
            folder = stack.enter_context(outputs.output_folder(path, model, notes))
        orders = _orders(model, study, work, video)
        results: dict[int, Result | str] = {}
        with stage("Scoring cases", len(study.cases), progress) as advance:
            for place, result in score_cases(model, orders, jobs, scheduler, work):
                results[place] = result
                advance(1)
        table = _tabulate(
            model, study, [results[place] for place in sorted(results)], folder, notes
        )
        refuse_taken()
        for result in results.values():
            if folder and work and isinstance(result, Result) and result.pictures:
                hand_over(work / result.pictures, folder / result.pictures)
    if failures := [row["problem"] for row in table.attrs["failures"]]:
        more = f" (and {len(failures) - 1} more in attrs['failures'])" * (len(failures) > 1)
        warnings.warn(failures[0] + more, SomeCasesFailed, stacklevel=2)
    return table


def _orders(model: Model, study: Study, folder: Path | None, video: bool) -> list[Order]:
    places: list[Path | None] = [None] * len(study.cases)
    stems = outputs.file_stems([case.name for case in study.cases])
    if folder and model.at == "candidates":
        places = [folder / outputs.FINDINGS / stem for stem in stems]
    elif folder and model.at == "frames" and video:
        places = [folder / outputs.VIDEOS / f"{stem}.mp4" for stem in stems]
    return [Order(*pair) for pair in zip(study.cases, places, strict=True)]


def _tabulate(
    model: Model, study: Study, results: list[Result | str], folder: Path | None, notes: list[str]
) -> "pandas.DataFrame":
    from medfeat.models import tabulating

    pairs = list(zip(study.cases, results, strict=True))
    scored = [(case, result) for case, result in pairs if isinstance(result, Result)]
    faults = [(c, r if isinstance(r, str) else r.fault) for c, r in pairs]
    if not scored:
        raise_problems(study.problems + by_message(faults))
    failures = [{"case": "", "problem": problem} for problem in study.problems]
    failures += [{"case": c.name, "problem": f"{c.where}: {why}"} for c, why in faults if why]
    notes += tabulating.remarks(model, scored)
    table = tabulating.predictions(model, scored)
    lists = {"cases": tabulating.cases(scored), "failures": failures}
    if model.at == "frames":
        lists["verdicts"] = tabulating.verdicts(model, scored)
    if folder:
        cells = zip(*(table[name].tolist() for name in table), strict=True)
        rows = (dict(zip(table.columns, row, strict=True)) for row in cells)
        outputs.write_table(folder / "predictions.csv", list(table), rows)
        for name, listed in lists.items():
            if listed:
                outputs.write_table(folder / f"{name}.csv", list(listed[0]), listed)
        if model.at == "candidates":
            from medfeat.findings.writing import COLUMNS

            lists["findings"] = found = tabulating.findings(scored)
            columns = ["case", "patient", *COLUMNS, "flags"]
            outputs.write_table(folder / "findings.csv", columns, found)
    table.attrs |= {name: _Shared(listed) for name, listed in lists.items()}
    table.attrs |= {"notes": notes, "notice": NOTICE}
    return table


class _Shared(list[dict[str, Any]]):
    """pandas copies `attrs` deeply at every step, which for long lists outlasts the step."""

    def __deepcopy__(self, memo: object) -> "_Shared":
        return self
