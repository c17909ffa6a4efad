import io
import json
import random
import zipfile
from pathlib import Path

import jsonschema
import numpy as np
import pytest

import medfeat
from tests.models.fixture_models import FOLDER, PIPELINES, probe_scores

SCHEMA = Path(__file__).parents[2] / "schemas" / "model.schema.json"


def members(path):
    with zipfile.ZipFile(path) as archive:
        return {name: archive.read(name) for name in archive.namelist()}


def rewritten(source, target, edit=lambda description: None, **replaced):
    parts = members(source)
    description = json.loads(parts["model.json"])
    edit(description)
    with zipfile.ZipFile(target, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in (parts | {"model.json": json.dumps(description)} | replaced).items():
            if content is not None:
                archive.writestr(name, content)
    return target


def npy(array):
    np.save(file := io.BytesIO(), array)
    return file.getvalue()


@pytest.mark.parametrize("name", PIPELINES)
def test_a_kept_model_opens_and_scores_as_it_did(name, tmp_path):
    path = FOLDER / f"{name}.model"
    jsonschema.validate(json.loads(members(path)["model.json"]), json.loads(SCHEMA.read_text()))
    expected = json.loads(path.with_suffix(".json").read_text())
    for found, wanted in zip(probe_scores(medfeat.load(path)), expected, strict=True):
        np.testing.assert_allclose(found, wanted, rtol=1e-3, atol=1e-4)


def step(description, kind):
    return next(s for s in description["fits"][0]["steps"] if s["kind"] == kind)


@pytest.mark.parametrize(
    ("edit", "message"),
    [
        (lambda d: d.update(format=2, more=1), "format 2.*pip install --upgrade medfeat"),
        (lambda d: d.pop("format"), "states no format"),
        (lambda d: d.pop("classes"), "classes: Field required"),
        (lambda d: d["classes"].append("third"), "does not fit its classes"),
        (lambda d: d["fits"].append(d["fits"][0]), "damaged"),
        (lambda d: d["fits"][0]["steps"].reverse(), "out of order"),
        (lambda d: d["fits"][0]["seen"].update(axes={"$array": 99}), "damaged"),
        (lambda d: step(d, "encoder")["parameters"].update(words=4), "damaged"),
        (lambda d: step(d, "classifier").update(state={}), "damaged"),
        (lambda d: step(d, "classifier").update(name="linear-svm", parameters={}), "damaged"),
        (lambda d: step(d, "classifier").update(name="os:system"), "lacks it as installed"),
        (
            lambda d: step(d, "descriptor").update(plugin={"name": "their-lbp", "version": "2"}),
            "descriptor 'lbp' of the plugin 'their-lbp' 2.*pip install their-lbp",
        ),
        (lambda d: step(d, "descriptor")["plugin"].update(name="a; b"), "damaged"),
    ],
)
def test_a_description_at_fault_is_refused(model_file, tmp_path, edit, message):
    with pytest.raises(medfeat.InputError, match=message):
        medfeat.load(rewritten(model_file, tmp_path / "m", edit))


@pytest.mark.parametrize(
    ("replaced", "message"),
    [
        ({"arrays/0.npy": npy(np.array([{}], object))}, "plain numbers"),
        ({"arrays/0.npy": npy(np.zeros(9))[:-8]}, "not as long"),
        ({"arrays/0.npy": None}, "lacks an array"),
        ({"extra.py": "pass"}, "other files"),
        ({"model.json": None}, "no model.json"),
        ({"model.json": "[" * 100_000}, "states no format"),
    ],
    ids=range(6),
)
def test_a_member_at_fault_is_refused(model_file, tmp_path, replaced, message):
    with pytest.raises(medfeat.InputError, match=message):
        medfeat.load(rewritten(model_file, tmp_path / "m", **replaced))


def test_a_file_that_expands_too_far_is_refused(model_file, tmp_path):
    path = rewritten(model_file, tmp_path / "m", **{"arrays/0.npy": bytes(50_000_000)})
    with pytest.raises(medfeat.InputError, match="expands to over"):
        medfeat.load(path)


def test_damaged_bytes_are_refused_or_harmless(model, model_file, tmp_path):
    whole, chance, path = model_file.read_bytes(), random.Random(0), tmp_path / "m"
    block = np.random.default_rng(0).random((1, 9, len(model.fits[0].familiar.centre)), "f4")
    refused = 0
    for trial in range(400):
        place = chance.randrange(len(whole))
        rest = bytes([chance.randrange(256)]) + whole[place + 1 :] if trial % 8 else b""
        path.write_bytes(whole[:place] + rest)
        try:
            opened = medfeat.load(path).fits[0]
        except medfeat.InputError:
            refused += 1
        else:
            assert (opened.score_features(block) == model.fits[0].score_features(block)).all()
    assert refused > 250


@pytest.mark.filterwarnings("error")
def test_numbers_that_overflow_are_refused_without_a_warning(tmp_path):
    source = FOLDER / "frames-vlad.model"
    place = step(json.loads(members(source)["model.json"]), "encoder")["state"]["centres"]["$array"]
    centres = {f"arrays/{place}.npy": npy(np.full((5, 18), np.inf, "f4"))}
    with pytest.raises(medfeat.InputError, match=r"damaged.*NaN or infinity"):
        medfeat.load(rewritten(source, tmp_path / "m", **centres))


@pytest.mark.parametrize("name", PIPELINES)
def test_arrays_that_do_not_fit_their_component_never_crash(name, tmp_path):
    source, refused = FOLDER / f"{name}.model", 0
    arrays = {key: value for key, value in members(source).items() if key != "model.json"}
    for key, content in arrays.items():
        array = np.load(io.BytesIO(content))
        for wrong in (array.reshape(-1)[: array.size // 2], np.full_like(array, 2**30)):
            try:
                probe_scores(medfeat.load(rewritten(source, tmp_path / "m", **{key: npy(wrong)})))
            except medfeat.InputError:
                refused += 1
    assert refused >= len(arrays)
