"""Training a small model around a component, and scoring with it before and after its file."""

import tempfile
from pathlib import Path
from typing import Any

from medfeat.api.training import load, train
from medfeat.data.bag import Sampling
from medfeat.models.model import Model
from medfeat.testing.probes.base import Probe
from medfeat.testing.rules import MODEL_FILE, hold, rule
from medfeat.testing.values import same

_ADVICE = (
    "Keep parameters as they were given, and return all that it learns from 'fit' as numbers, "
    "text, lists, dicts and arrays."
)


def check_model_file(kind: str, given: dict[str, Any], probe: Probe) -> None:
    with tempfile.TemporaryDirectory() as folder, rule(MODEL_FILE, _ADVICE, may_refuse=False):
        path = Path(folder) / "model"
        model = train(
            _pipeline(kind, given, probe),
            [patient.image for patient in probe.patients],
            path,
            patients=range(len(probe.patients)),
            generator=False,
            jobs=1,
            cache=False,
            **_truth(probe, Path(folder)),
        )
        scores, opened = _scores(model, probe), load(path)
        before, after = (each.fits[0].steps.to_json() for each in (model, opened))
        hold(same(before, after), MODEL_FILE, f"Its parameters came back changed. {_ADVICE}")
        hold(
            same(scores, _scores(opened, probe)),
            MODEL_FILE,
            f"The opened model scores differently. {_ADVICE}",
        )


def _pipeline(kind: str, given: dict[str, Any], probe: Probe) -> dict[str, Any]:
    views = {"name": "views", "offsets": [0.0]} | ({"size": 32} if probe.tile else {})
    patches = {"name": "patches", "field": "none", "colour": probe.images == "colour"}
    return {
        "sampler": views if probe.images == "scans" else patches,
        "descriptors": "pixels" if probe.tile else {"name": "lbp", "radius": 1},
        "classifier": "linear-svm",
        "evaluation": {"calibrate": False},
        f"{kind}s" if kind in ("filter", "descriptor") else kind: given,
    }


def _truth(probe: Probe, folder: Path) -> dict[str, Any]:
    labels = ["abc"[number % probe.classes] for number in range(len(probe.patients))]
    if probe.images != "scans":
        return {"labels": labels}
    truth: dict[str, Any] = {"labels": labels, "masks": [p.mask for p in probe.patients]}
    if probe.has_points:
        rows = [
            f"{number},{x},{y},{z}"
            for number, patient in enumerate(probe.patients)
            for x, y, z in patient.points  # type: ignore[union-attr]
        ]
        truth["candidates"] = folder / "candidates.csv"
        truth["candidates"].write_text("\n".join(["case,x,y,z", *rows]), encoding="utf-8")
    return truth


def _scores(model: Model, probe: Probe) -> list[Any]:
    fitted, patient = model.fits[0], probe.patients[0]
    sampling = Sampling(points=patient.points if probe.has_points else None)
    return [fitted.score(bag) for bag in fitted.sample(patient.image, sampling)]
