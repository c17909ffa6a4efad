"""The cases to predict on: whatever `extract` takes, with no use for labels or patients."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from medfeat.errors import raise_problems
from medfeat.study import manifest
from medfeat.study.cases import Candidate, Study
from medfeat.study.loading import load_study
from medfeat.study.needs import check_points
from medfeat.study.point_tables import add_candidates, add_lesions
from medfeat.study.tables import Row, read_table


def new_cases(
    data: Any, at: str, masks: Sequence[Any] | None, candidates: Any, lesions: Any
) -> Study:
    """Rows at fault are among the study's `problems`. A fault in a table of points is raised."""
    study = load_study(data, masks=masks)
    if study.tables or hasattr(data, "to_csv"):
        study = replace(_without_truth(data, at), tables=study.tables)
    elif at == "candidates":
        # A folder has a case for each mask of a scan, and masks mean nothing here.
        study.cases = list({case.image: case for case in reversed(study.cases)}.values())[::-1]
    failed, study.problems = study.problems, []
    if not study.cases:
        raise_problems(failed)
    for add, table in ((add_candidates, candidates), (add_lesions, lesions)):
        if table is not None:
            add(study, table)
    check_points(study, at)
    for number, case in enumerate(study.cases):
        points = [Candidate(mark.position) for mark in case.candidates or ()]
        known: dict[str, Any] = {"mask": None, "lesions": None} if at == "candidates" else {}
        study.cases[number] = replace(case, label="", candidates=points or None, **known)
    return replace(study, problems=failed)


def _without_truth(data: Any, at: str) -> Study:
    """Read again, so that a lost mask or a label spelt two ways costs no row.

    Outside detection a mask is no truth: it says where to look.
    """
    table = read_table(data, manifest.REQUIRED, manifest.OPTIONAL)
    unused = {"label", "patient"} | ({"mask", "segment"} if at == "candidates" else set())
    rows = [
        Row(row.where, {name: cell for name, cell in row.cells.items() if name not in unused})
        for row in table.rows
    ]
    if at == "candidates":
        scans = {(row["path"] or row.where, row["series"]): row for row in reversed(rows)}
        rows = [row for row in rows if scans[row["path"] or row.where, row["series"]] is row]
    folder = Path() if hasattr(data, "to_csv") else Path(data).parent
    study = manifest.manifest_study(replace(table, rows=rows), folder)
    # The patient is only carried along, to tell whose result a row is.
    patients = {row.where: row["patient"] for row in table.rows}
    cases = [replace(case, patient=patients[case.where]) for case in study.cases]
    harmless = manifest.spelt_two_ways(study.cases, "sequence")
    return replace(study, cases=cases, problems=[p for p in study.problems if p not in harmless])
