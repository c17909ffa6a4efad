"""From a model to its file and back."""

import json
from pathlib import Path
from typing import Any

import numpy as np
from pydantic import ValidationError

from medfeat.errors import InputError
from medfeat.evaluation.calibration import Calibration
from medfeat.models import archive
from medfeat.models.description import MODEL_FORMAT, NOTICE, Description, Fit, Plugin, Trained
from medfeat.models.familiar import Familiar
from medfeat.models.fitted import Fitted
from medfeat.models.model import Model
from medfeat.pipeline.state import join_state, split_state
from medfeat.pipeline.steps import Step
from medfeat.pipeline.validation import build_steps, component_class
from medfeat.registry.catalogue import SCRIPT, Entry, catalogue, loaded_digests
from medfeat.registry.importing import LOCAL

_FACTS = ("name", "classes", "patients", "cases", "seed", "versions", "notes")


def write_model(model: Model, path: Path) -> None:
    facts = {key: getattr(model, key) for key in _FACTS}
    fits = [_fit_record(fitted) for fitted in model.fits]
    plain, arrays = split_state({"format": MODEL_FORMAT, "notice": NOTICE, **facts, "fits": fits})
    archive.write_archive(path, json.dumps(plain, indent=1) + "\n", arrays)


def read_model(path: Path) -> Model:
    description = _validated(path, archive.read_description(path))
    steps = [step for fit in description.fits for step in fit.steps]
    remarks = [remark for step in steps for remark in _check_installed(path, step)]
    arrays = archive.read_arrays(path)
    try:
        fits = [_fitted(fit, arrays) for fit in description.fits]
        detects = [fitted.steps.at == "candidates" for fitted in fits]
        origins = [fitted.candidates is not None for fitted in fits]
        if detects != origins or (len(fits) > 1 and not all(detects)):
            raise ValueError("its samplers do not fit its candidates")
        for fitted in fits:
            fitted.try_out()
    except (ValueError, LookupError, TypeError) as error:
        raise archive.damaged_model(path, str(error).rstrip(".")) from error
    facts = {key: getattr(description, key) for key in _FACTS}
    return Model(fits=fits, cautions=list(dict.fromkeys(remarks)), **facts)


def _fit_record(fitted: Fitted) -> dict[str, Any]:
    steps = [
        {
            "kind": step.kind,
            "name": step.entry.name,
            "plugin": _plugin_record(step),
            "parameters": {key: value for key, value in step.to_json().items() if key != "name"},
            "state": fitted.states.get(step, {}),
        }
        for step in fitted.steps
    ]
    return {
        "candidates": fitted.candidates,
        "steps": steps,
        "calibration": fitted.calibration.to_json(),
        "counts": fitted.counts,
        "seen": vars(fitted.familiar),
    }


def _validated(path: Path, text: bytes) -> Description:
    try:
        version = json.loads(text)["format"]
        if version <= MODEL_FORMAT:
            return Description.model_validate_json(text)
    except ValidationError as error:
        fault = error.errors()[0]
        cause = f"{'.'.join(map(str, fault['loc']))}: {fault['msg'].removeprefix('Value error, ')}"
        raise archive.damaged_model(path, cause.removeprefix(": ")) from error
    except (ValueError, LookupError, TypeError, RecursionError) as error:
        raise archive.damaged_model(path, "its JSON states no format") from error
    raise InputError(
        f"{path} has model format {version}, and this medfeat reads up to {MODEL_FORMAT}. "
        "Upgrade it: pip install --upgrade medfeat"
    )


def _plugin_record(step: Step) -> dict[str, str]:
    code = _code(step.entry, type(step.component))
    record = {"name": step.entry.plugin, "version": step.entry.version}
    return record | ({"code": code} if code else {})


def _code(entry: Entry, component: type) -> str | None:
    if entry.origin != SCRIPT:
        return loaded_digests.get(component)
    from medfeat.registry.fingerprints import text_digest

    return text_digest(component)


def _check_installed(path: Path, step: Trained) -> list[str]:
    """A component of the same name from another plugin will not do. Returns remarks.

    A local one has no lasting name, as it may be renamed or packaged later.
    """
    plugin = step.plugin
    found = [
        entry
        for entry in catalogue().named(step.kind, step.name)
        if entry.plugin == plugin.name
        or (entry.origin and plugin.name != "medfeat" and LOCAL in (entry.version, plugin.version))
    ]
    if not found:
        raise InputError(f"{path} needs the {step.kind} '{step.name}' {_missing(plugin)}")
    if plugin.name == "medfeat":
        return []
    # Here, so that a plugin's fault is not taken for damage to the file.
    entry = catalogue().find(step.kind, step.name)
    code = _code(entry, component_class(entry))
    if LOCAL not in (entry.version, plugin.version) and entry.version != plugin.version:
        change = f"'{plugin.name}' {plugin.version}, and {entry.version} is installed"
    elif plugin.code and code != plugin.code:
        change = f"other code for the {step.kind} '{step.name}' than '{entry.plugin}' has now"
    else:
        return []
    return [f"The model was trained with {change}, so its scores may differ."]


def _missing(plugin: Plugin) -> str:
    failure = catalogue().broken.get(plugin.name)
    if (plugin.name, plugin.version) == (SCRIPT.name, LOCAL):
        return (
            "that was defined in a script or notebook. Pass it to medfeat.plugin.register first, "
            "or put it in a file and name that with --plugin."
        )
    if plugin.version == LOCAL:
        if failure:
            return f"of the plugin '{plugin.name}', which failed to load ({failure}). Correct it."
        return (
            f"of the plugin '{plugin.name}', which was a local file. If you trust that file, name "
            "it with --plugin FILE, or in Python with medfeat.plugin.register."
        )
    trouble, command = "is not installed", "pip install"
    if failure or any(entry.plugin == plugin.name for entry in catalogue().entries):
        trouble = f"failed to load ({failure})" if failure else "lacks it as installed"
        command += " --upgrade"
    return (
        f"of the plugin '{plugin.name}' {plugin.version}, which {trouble}. If you trust that "
        f"plugin, run: {command} {plugin.name}"
    )


def _fitted(fit: Fit, arrays: list[np.ndarray]) -> Fitted:
    def of_kind(kind: str) -> list[dict[str, Any]]:
        return [{**step.parameters, "name": step.name} for step in fit.steps if step.kind == kind]

    several = {f"{kind}s": of_kind(kind) for kind in ("filter", "descriptor")}
    single = {kind: step for kind in ("sampler", "encoder", "classifier") for step in of_kind(kind)}
    steps = build_steps(several | single)
    if [step.kind for step in steps] != [step.kind for step in fit.steps]:
        raise ValueError("its steps are out of order")
    states = {
        step: join_state(stored.state, arrays)
        for step, stored in zip(steps, fit.steps, strict=True)
        if step.learns(fit.candidates == "given" or steps.at == "lesions")
    }
    if not all(isinstance(state, dict) for state in states.values()):
        raise ValueError("a state is no mapping")
    calibration = Calibration(**fit.calibration.model_dump())
    familiar = Familiar(**join_state(fit.seen.model_dump(), arrays))
    return Fitted(steps, states, calibration, fit.counts, familiar, fit.candidates)
