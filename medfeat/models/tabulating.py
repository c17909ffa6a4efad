"""The tables of a batch, from the results of its cases."""

from collections import Counter
from collections.abc import Sequence
from typing import Any

import pandas

from medfeat.evaluation.predictions import prediction_table
from medfeat.models.batch import Result
from medfeat.models.model import Model
from medfeat.models.verdicts import Evidence
from medfeat.pipeline.flow import counted
from medfeat.study.cases import Case

Scored = Sequence[tuple[Case, Result]]
Rows = list[dict[str, Any]]


def predictions(model: Model, scored: Scored) -> pandas.DataFrame:
    parts = []
    for given in (True, False):
        some = [pair for pair in scored if (pair[0].candidates is not None) == given]
        if some:
            bags = [(case, result.units, result.scores) for case, result in some]
            part = prediction_table(model.at, model.classes, bags, model.fit_for(given).calibration)
            if model.at == "candidates":
                del part["lesion"]
                part["candidates"] = "given" if given else "generated"
            part["flags"] = [flags for _, result in some for flags in result.flags]
            parts.append(part.drop(columns="label"))
    return pandas.concat([part for part in parts if len(part)] or parts, ignore_index=True)


def verdicts(model: Model, scored: Scored) -> Rows:
    sequences: dict[tuple[str, str], Evidence] = {}
    for case, result in scored:
        fresh = Evidence(model.fits[0], model.classes)
        evidence = sequences.setdefault((case.sequence, case.patient), fresh)
        evidence.set_aside.update(result.units.set_aside)
        for scores, flags in zip(result.scores, result.flags, strict=True):
            evidence.add(scores, bool(flags), result.still)
    return [
        {"sequence": sequence, "patient": patient} | evidence.summary()
        for (sequence, patient), evidence in sequences.items()
    ]


def findings(scored: Scored) -> Rows:
    return [
        {"case": case.name, "patient": case.patient, **row, "flags": _case_flags(result)}
        for case, result in scored
        for row in result.findings
    ]


def cases(scored: Scored) -> Rows:
    return [
        {
            "case": case.name,
            "patient": case.patient,
            "scored": len(result.units),
            "set_aside": sum(result.units.set_aside.values()),
            "flagged": sum(map(bool, result.flags)),
            "flags": _case_flags(result),
            "pictures": result.pictures,
            "notes": " ".join(result.units.notes),
        }
        for case, result in scored
    ]


def remarks(model: Model, scored: Scored) -> list[str]:
    """What a reader of the scores must know about the whole batch."""
    notes = []
    if unlike := sum(bool(_case_flags(result)) for _, result in scored):
        notes.append(f"Unlike the training data: {counted(unlike, 'cases')}. See 'flags'.")
    if empty := sum(not len(result.units) for _, result in scored):
        notes.append(
            f"Nothing was scored in {counted(empty, 'cases')}, for want of usable {model.at}. "
            "That is no negative result: see 'cases'."
        )
    if model.at != "candidates":
        return notes
    generated = sum(case.candidates is None for case, _ in scored)
    if generated:
        notes.append(
            f"Candidates were generated for {counted(generated, 'scans')}, and scored with the "
            "classifier, probabilities and threshold that were learned on generated ones."
        )
    if generated < len(scored) and model.fit_for(True).candidates == "generated":
        notes.append(
            "The model was trained on generated candidates, so its probabilities and threshold "
            "may not suit the given ones. Train it with --candidates from the same source."
        )
    elif generated < len(scored):
        notes.append(
            "Probabilities and the threshold hold for given candidates only if those come from "
            "the same source as in training."
        )
    return notes


def _case_flags(result: Result) -> str:
    """The flags that most of its bags have."""
    counts = Counter(flag for flags in result.flags for flag in flags.split("; ") if flag)
    return "; ".join(flag for flag, count in counts.items() if 2 * count > len(result.flags))
