"""The tables of large runs, with simulated scores and without any image."""

import numpy as np
import pandas

from medfeat.evaluation.predictions import Tables, class_columns, lesion_table
from medfeat.evaluation.run import Run
from medfeat.evaluation.summary import summarise
from medfeat.study.cases import Case


def cases_of(count, patients, classes):
    random = np.random.default_rng(0)
    columns = {"site": 5, "age": 60, "device": 12, "sex": 2}
    values = {name: random.integers(0, most, patients) for name, most in columns.items()}
    values["ward"] = np.arange(patients) % 2  # tells the label
    return [
        Case(
            f"case-{n}",
            "",
            None,
            f"patient-{n % patients}",
            classes[n % patients % len(classes)],
            f"case-{n}",
            extra={name: str(some[n % patients]) for name, some in values.items()},
        )
        for n in range(count)
    ]


def case_rows(cases):
    rows = [(c.name, c.patient, c.sequence, c.label, 0) for c in cases]
    return pandas.DataFrame(rows, columns=["case", "patient", "sequence", "label", "fold"])


def classified(frames, count, patients, classes=2, pipelines=1):
    """The tables and the cases."""
    names = [f"class-{n}" for n in range(classes)]
    cases, random = cases_of(count, patients, names), np.random.default_rng(1)
    table, of_case = case_rows(cases), np.arange(frames) * count // frames
    rows = table.iloc[of_case].reset_index(drop=True)
    rows["unit"] = rows.groupby("case").cumcount()
    truth, two, parts = np.eye(classes)[of_case % patients % classes], classes == 2, []
    for number in range(pipelines):
        noise = random.normal(size=(count, classes))[of_case] + random.normal(size=truth.shape)
        odds = np.exp(2 * truth + noise)
        scores = odds / odds.sum(axis=1, keepdims=True)
        part = rows.assign(pipeline=f"p{number}", prediction=np.array(names)[scores.argmax(axis=1)])
        for stem in ("score", "probability"):
            part[class_columns(stem, names)] = scores[:, two:]
        parts.append(part.assign(seconds=part["unit"] / 12, **{"threshold": 0.5} if two else {}))
    return Tables("frames", names, pandas.concat(parts), table, lesion_table([])), cases


def detected(candidates, count, pipelines=1):
    """One candidate in eight lies in a lesion, and a tenth of the lesions have none."""
    cases, random = cases_of(count, count, [""]), np.random.default_rng(1)
    table = case_rows(cases)
    rows = table.iloc[np.arange(candidates) * count // candidates].reset_index(drop=True)
    hit = random.random(candidates) < 1 / 7
    rows["unit"] = rows.groupby("case").cumcount()
    lesions = rows[hit].assign(lesion=rows["unit"].astype(str))
    lesions["short_axis_mm"] = random.uniform(5, 25, len(lesions))
    hit &= random.random(candidates) < 0.9
    rows["lesion"] = np.where(hit, rows["unit"].astype(str), "")
    rows["label"], parts = np.where(hit, "1", "0"), []
    for number in range(pipelines):
        score = random.normal(2 * hit - 1)
        part = rows.assign(pipeline=f"p{number}", score=score, threshold=0.3)
        part["probability"] = 1 / (1 + np.exp(-2 * score))
        parts.append(part.assign(prediction=np.where(score > 0.3, "1", "0")))
    return Tables("candidates", ["0", "1"], pandas.concat(parts), table, lesions), cases


def run_of(tables, cases):
    """With all that a report reads."""
    rows, patients = next(iter(tables.pipelines.values())), tables.patient_count
    used = {"patients": patients, "cases": len(cases), "used": len(rows), "set_aside": {}}
    flow = used | {"cases_without_units": 0, "notes": {}, "classes": {tables.classes[0]: used}}
    protocol = {"split": "patient", "folds": 6, "seed": 0, "patients_on_both_sides": False}
    protocol |= {"training_cases": len(cases), "training_patients": patients, "candidates": "given"}
    metrics = {"format": 1, "name": "simulated", "unit": tables.at, "classes": tables.classes}
    metrics |= summarise(tables, {}, 0) | {"protocol": protocol, "confounders": [], "notes": []}
    for result in metrics["results"]:
        result |= {"flow": flow, "folds": [{"calibration": {"slope": 1}}]}
    versions = {"medfeat": "0", "python": "3"}
    return Run(tables, metrics, {"evaluation": {"false_positives": 3}, "versions": versions})
