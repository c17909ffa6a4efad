"""All that a report shows, gathered as plain data. Only the key holds identifiers."""

from collections import Counter
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pandas

from medfeat.evaluation.classification import confusion
from medfeat.evaluation.intervals import patient_weights
from medfeat.evaluation.predictions import class_columns
from medfeat.evaluation.run import Run
from medfeat.evaluation.summary import no_skill_rows
from medfeat.evaluation.testing import Tested
from medfeat.pipeline.engine import Engine
from medfeat.report import curves
from medfeat.report.components import Component, describe
from medfeat.report.curves import Curve
from medfeat.report.gallery import Gallery, gather_gallery
from medfeat.report.pseudonyms import draw_pseudonyms
from medfeat.report.timelines import Timeline, timelines, true_lead, video_frames

MOST_RIVALS = 4


@dataclass(eq=False)
class Findings:
    """Details are of the best pipeline."""

    metrics: dict[str, Any]
    evaluation: dict[str, Any]
    versions: dict[str, str]
    lesions: int
    roc: list[Curve] = field(default_factory=list)
    froc: dict[str, Curve] = field(default_factory=dict)
    froc_no_skill: Curve | None = None
    rivals: list[Curve] = field(default_factory=list)
    """The one ROC or FROC curve of each of the best few pipelines."""
    calibration: list[Curve] = field(default_factory=list)
    decision: list[tuple[Curve, Curve]] = field(default_factory=list)
    confusion: list[list[int]] = field(default_factory=list)
    components: list[Component] = field(default_factory=list)
    """If it was tuned, those of the variant chosen most often."""
    others: dict[str, list[Component]] = field(default_factory=dict)
    """Likewise for the pipelines that the best was compared with."""
    frames: pandas.DataFrame = field(default_factory=pandas.DataFrame)
    """The scores of every video's frames, by pseudonym."""
    timelines: list[Timeline] = field(default_factory=list)
    gallery: Gallery = field(default_factory=Gallery)
    key: pandas.DataFrame = field(default_factory=pandas.DataFrame)

    @property
    def at(self) -> str:
        return self.metrics["unit"]

    @property
    def classes(self) -> list[str]:
        return curves.class_names(self.at, self.metrics["classes"])

    @property
    def primary(self) -> str:
        return self.metrics["primary_metric"]

    @property
    def ranked(self) -> list[dict[str, Any]]:
        return sorted(self.metrics["results"], key=lambda r: -r["metrics"][self.primary]["value"])

    @property
    def best(self) -> dict[str, Any]:
        return self.ranked[0]


def main_findings(run: Run) -> tuple[Findings, pandas.DataFrame, np.ndarray]:
    """The results and the main curves, with the rows and weights from which they came."""
    tables, recorded = run.tables, run.pipeline
    found = Findings(run.metrics, recorded["evaluation"], recorded["versions"], len(tables.lesions))
    rows = tables.pipelines[found.best["pipeline"]]
    weights = patient_weights(tables.patient_count, run.metrics["protocol"]["seed"])
    if tables.at == "candidates":
        found.froc = curves.froc_curves(tables, rows, weights)
        found.froc_no_skill = curves.froc_curves(tables, no_skill_rows(tables), weights[:1])[""]
    else:
        found.roc = curves.roc_curves(tables, rows, weights)
    return found, rows, weights


def gather(tested: Tested, engine: Engine) -> Findings:
    found, rows, weights = main_findings(tested.run)
    tables, names = tested.run.tables, [result["pipeline"] for result in found.ranked]
    found.calibration = curves.calibration_curves(tables, rows, weights)
    found.decision = curves.decision_curves(tables, rows, weights)
    found.confusion = found.best.get("confusion") or confusion(tables, rows)

    for name, shown in zip(names, found.ranked, strict=True):
        ((steps, _),) = Counter(choice.steps for choice in tested.choices[name]).most_common(1)
        found.others[shown["pipeline"]] = [describe(step) for step in steps]
    found.components = found.others.pop(found.best["pipeline"])
    if len(names) > 1 and len(tables.classes) == 2:
        for name, shown in zip(names[:MOST_RIVALS], found.ranked, strict=False):
            own = tables, tables.pipelines[name], weights[:1]
            lines = [curves.froc_curves(*own)[""]] if found.froc else curves.roc_curves(*own)
            found.rivals += [replace(line, name=shown["pipeline"]) for line in lines]

    found.key = draw_pseudonyms(tables.cases)
    pseudonyms = found.key.set_index("case")["pseudonym"].reindex(rows["case"]).to_numpy()
    rows = rows.assign(pseudonym=pseudonyms, lead=true_lead(tables, rows))
    found.gallery = gather_gallery(engine, tested.outcomes[names[0]], rows)
    if tables.at == "frames":
        columns = ["pseudonym", "unit", "seconds", "label", "prediction", "lead"]
        found.frames = video_frames(rows)[[*columns, *class_columns("score", tables.classes)]]
        found.timelines = timelines(found.frames)
    return found
