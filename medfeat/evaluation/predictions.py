"""A run's predictions, cases and lesions as tables: all that its metrics are computed from."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any, Self

import numpy as np
import pandas

from medfeat.evaluation.calibration import Calibration, ranking_score
from medfeat.pipeline.units import Units
from medfeat.spreadsheet_text import restore
from medfeat.study.cases import Case
from medfeat.writers.tables import write_frame

LESION_SEPARATOR = ";"
_TEXT = ("pipeline", "case", "patient", "sequence", "label", "prediction", "lesion", "unit")


@dataclass(frozen=True, eq=False)
class Tables:
    at: str
    classes: Sequence[str]
    predictions: pandas.DataFrame
    cases: pandas.DataFrame
    """Every tested case, also one without a prediction: case, patient, sequence, label, fold."""
    lesions: pandas.DataFrame
    """In detection, every lesion of those cases: case, patient, lesion, short_axis_mm."""

    @cached_property
    def pipelines(self) -> dict[str, pandas.DataFrame]:
        return dict(iter(self.predictions.groupby("pipeline", sort=False)))

    @cached_property
    def _patient_of_case(self) -> pandas.Series:
        # Where patients are unknown, the sequence is the largest thing known to belong together.
        who = self.cases["patient"].where(self.cases["patient"] != "", self.cases["sequence"])
        return pandas.Series(pandas.factorize(who, sort=True)[0], self.cases["case"])

    @property
    def patient_count(self) -> int:
        return int(self._patient_of_case.max()) + 1

    def patient_numbers(self, rows: pandas.DataFrame) -> np.ndarray:
        return self._patient_of_case.reindex(rows["case"]).to_numpy(np.intp)

    def class_numbers(self, labels: pandas.Series) -> np.ndarray:
        return pandas.Index(self.classes).get_indexer(labels)

    def of_cases(self, names: Sequence[str]) -> Self:
        parts = {"predictions": self.predictions, "cases": self.cases, "lesions": self.lesions}
        return replace(self, **{key: t[among(t, names)] for key, t in parts.items()})

    def check(self, pipelines: Sequence[str]) -> None:
        """Raise a ValueError or KeyError if tables read from files do not fit together."""
        rows = self.predictions
        known = [rows[name].isin(self.classes) for name in ("label", "prediction")]
        scores = rows[class_columns("score", self.classes)].to_numpy(float)
        if list(self.pipelines) != list(pipelines) or not np.isfinite(scores).all():
            raise ValueError("predictions.csv lacks a pipeline or a score")
        if not (known[0] & known[1] & among(rows, self.cases["case"])).all():
            raise ValueError("predictions.csv names an unknown class or case")

    def write(self, folder: Path) -> None:
        parts = {"predictions": self.predictions, "cases": self.cases, "lesions": self.lesions}
        for name, table in parts.items():
            if name != "lesions" or self.at == "candidates":
                write_frame(folder / f"{name}.csv", table)

    @classmethod
    def read(cls, folder: Path, at: str, classes: Sequence[str]) -> Self:
        lesions = _read(folder / "lesions.csv") if at == "candidates" else lesion_table([])
        return cls(
            at, classes, _read(folder / "predictions.csv"), _read(folder / "cases.csv"), lesions
        )


def among(rows: pandas.DataFrame, cases: Sequence[str] | pandas.Series) -> np.ndarray:
    """Which rows are of these cases. `isin` takes ten times as long for many names."""
    return pandas.Index(cases).unique().get_indexer(pandas.Index(rows["case"])) >= 0


def class_columns(stem: str, classes: Sequence[str]) -> list[str]:
    """One column for two classes, which speaks for the second; else one for each class."""
    return [stem] if len(classes) == 2 else [f"{stem}_{name}" for name in classes]


def prediction_table(
    at: str,
    classes: Sequence[str],
    scored: Sequence[tuple[Case, Units, np.ndarray]],
    calibration: Calibration,
) -> pandas.DataFrame:
    """A row for each bag of these cases, from its (bags, classes) scores."""
    scores = np.concatenate([some for _, _, some in scored])
    sizes = [len(units) for _, units, _ in scored]

    def of_case(field: str) -> np.ndarray:
        return np.array([getattr(case, field) for case, _, _ in scored], object).repeat(sizes)

    columns: dict[str, Any] = {
        "case": of_case("name"),
        "patient": of_case("patient"),
        "unit": [name for _, units, _ in scored for name in units.names],
        "label": [label for _, units, _ in scored for label in units.labels],
        "prediction": np.array(classes, object)[calibration.predict(scores)],
    }
    two = len(classes) == 2
    shown = ranking_score(scores, calibration.probabilities)[:, None] if two else scores
    columns |= zip(class_columns("score", classes), shown.T, strict=True)
    if at != "frames":
        positions = np.concatenate([units.positions for _, units, _ in scored])
        columns |= zip("xyz", positions.T, strict=True)
        columns["lesion"] = [
            LESION_SEPARATOR.join(units.lesions[place].name for place in hit)
            for _, units, _ in scored
            for hit in units.hits
        ]
    if two:
        columns["threshold"] = np.full(len(scores), calibration.threshold)
    if (probability := calibration.probability(scores)) is not None:
        columns |= zip(class_columns("probability", classes), probability[:, two:].T, strict=True)
    if at == "frames":
        columns["sequence"] = of_case("sequence")
        columns["seconds"] = np.concatenate([units.seconds for _, units, _ in scored])
    return pandas.DataFrame(columns)


def case_table(tested: Sequence[tuple[Case, int]]) -> pandas.DataFrame:
    rows = [(case.name, case.patient, case.sequence, case.label, fold) for case, fold in tested]
    return pandas.DataFrame(rows, columns=["case", "patient", "sequence", "label", "fold"])


def lesion_table(sampled: Sequence[tuple[Case, Units]]) -> pandas.DataFrame:
    rows = [
        (case.name, case.patient, lesion.name, *lesion.centre, lesion.short_axis_mm)
        for case, units in sampled
        for lesion in units.lesions
    ]
    return pandas.DataFrame(rows, columns=["case", "patient", "lesion", *"xyz", "short_axis_mm"])


def _read(path: Path) -> pandas.DataFrame:
    # All as text first: pandas would take a patient called NA for a missing value.
    table = pandas.read_csv(path, dtype=object, na_filter=False)
    for name in table:
        cells = table[name].tolist()
        table[name] = [restore(c) if name in _TEXT else float(c or "nan") for c in cells]
    return table
