"""A pipeline with its alternatives as validated steps, and how it is to be evaluated."""

import dataclasses
import json
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Annotated, Any

from pydantic import Field

from medfeat.data.parameters import parameter
from medfeat.errors import InputError
from medfeat.pipeline.choices import check_count, check_extent, named_alternatives, setting
from medfeat.pipeline.documents import (
    PipelineSource,
    check_values,
    normalised,
    read_document,
    step_value,
)
from medfeat.pipeline.given import GivenStep
from medfeat.pipeline.overrides import KIND_OF_KEY, override, parse_settings, plain
from medfeat.pipeline.paths import without_paths
from medfeat.pipeline.steps import Steps
from medfeat.pipeline.validation import build, build_steps

Settings = Mapping[str, Any] | Iterable[str]


@dataclass(frozen=True)
class Evaluation:
    """How a pipeline is evaluated. The command line overrides it."""

    split: str = parameter(
        "patient", "What folds keep apart: patient, sequence, case, holdout or a manifest column."
    )
    folds: Annotated[int, Field(ge=2)] | None = parameter(
        None, "By default one for each group up to ten groups, else six; one for each sequence."
    )
    seed: int = parameter(0, "Fixes the folds and every random choice.", ge=0, lt=2**31)
    positive: str | None = parameter(
        None, "Of two labels, the one that 'score' is for. By default the one that is not healthy."
    )
    inner_folds: int = parameter(
        3, "Folds within each training set, for tuning, calibration and the threshold.", ge=2, le=20
    )
    calibrate: bool = parameter(True, "Learn probabilities and a threshold on inner folds.")
    false_positives: float = parameter(
        3.0, "In detection, the false positives a scan at which the threshold is set.", gt=0
    )


@dataclass(frozen=True, eq=False)
class Pipeline:
    """One row of results. With several variants, inner folds choose among them."""

    name: str
    variants: dict[str, Steps]

    def to_json(self) -> dict[str, Any]:
        if len(self.variants) == 1:
            return {"name": self.name, **next(iter(self.variants.values())).to_json()}
        variants = [{"name": name, **steps.to_json()} for name, steps in self.variants.items()]
        return {"name": self.name, "tune": variants}


@dataclass(frozen=True, eq=False)
class Spec:
    name: str
    pipelines: list[Pipeline]
    evaluation: Evaluation

    def all_steps(self) -> list[Steps]:
        return [steps for pipeline in self.pipelines for steps in pipeline.variants.values()]

    def given(self) -> list[GivenStep]:
        """The classifiers that are Python objects."""
        heads = dict.fromkeys(steps.classifier for steps in self.all_steps())
        return [step for step in heads if isinstance(step, GivenStep)]

    def pinned(self) -> "Spec":
        """Ready to run here, and with no path in the name of an alternative."""
        pinned = {steps: steps.pinned() for steps in self.all_steps()}
        stand_ins: dict[str, str] = {}
        for before, after in (pair for s in pinned for pair in zip(s, pinned[s], strict=True)):
            shared = without_paths(after.to_json(), relative=True)
            for key, value in before.to_json().items():
                if value is not None and value != (new := shared[key]):
                    number = len(stand_ins) + 1
                    stand_ins.setdefault(setting(key, value), setting(key, f"{new} {number}"))

        def renamed(name: str) -> str:
            for old in sorted(stand_ins, key=len, reverse=True):
                name = name.replace(old, stand_ins[old])
            return name

        rows = [
            Pipeline(renamed(row.name), {renamed(n): pinned[s] for n, s in row.variants.items()})
            for row in self.pipelines
        ]
        return Spec(self.name, rows, self.evaluation)

    def single(self, command: str) -> Steps:
        """The steps, for a command that can use no alternatives."""
        first, *others = self.all_steps()
        if others:
            raise InputError(
                f"'{self.name}' has {len(others) + 1} alternatives, and '{command}' takes one "
                "pipeline. Choose one with --set, or in a pipeline file of its own."
            )
        return first

    def to_json(self) -> dict[str, Any]:
        """With every default written out, so that it means the same in a later release."""
        rows = [pipeline.to_json() for pipeline in self.pipelines]
        body = rows[0] if len(rows) == 1 else {"name": self.name, "compare": rows}
        return {**body, "evaluation": dataclasses.asdict(self.evaluation)}


def load_spec(source: PipelineSource, settings: Settings = (), **evaluation: Any) -> Spec:
    """`settings` are those of --set; `evaluation` overrides that key, where not None."""
    document, origin = read_document(source)
    try:
        check_values(document)
        chosen = document.pop("evaluation", {})
        if not isinstance(chosen, dict):
            raise InputError('evaluation: write it like {"split": "patient", "folds": 6}.')
        name = document.get("name", "pipeline")
        tree = normalised(document | {"name": None}, {})
        for path, value in parse_settings(settings):
            check_values(value, path)
            if path.startswith("evaluation."):
                chosen[path.removeprefix("evaluation.")] = value
            elif path == "evaluation":
                raise InputError("--set evaluation: set one key, such as evaluation.folds=3.")
            elif path == "name":
                name = value
            else:
                override(tree, path, step_value(path, value) if path in KIND_OF_KEY else value)
        chosen |= plain({key: value for key, value in evaluation.items() if value is not None})
        if type(chosen.get("positive")) is int:
            chosen["positive"] = str(chosen["positive"])
        plan = build(Evaluation, chosen, "evaluation", "the evaluation")
        return Spec(str(name), _pipelines(tree, str(name)), plan)
    except InputError as error:
        raise InputError(f"{origin}: {error}") from error


def _pipelines(tree: dict[str, Any], run_name: str) -> list[Pipeline]:
    check_extent(tree)
    rows = named_alternatives(tree, "compare")
    pipelines: dict[str, Pipeline] = {}
    total = 0
    for name, row in rows.items():
        variants = {label: build_steps(v) for label, v in named_alternatives(row, "tune").items()}
        total += len(variants)
        check_count(total)
        pipeline = Pipeline(name if len(rows) > 1 else run_name, variants)
        # --set can make alternatives equal, and they are then one result.
        same = [(s.to_json(), getattr(s.classifier, "token", "")) for s in variants.values()]
        pipelines.setdefault(json.dumps(same), pipeline)
    return list(pipelines.values())
