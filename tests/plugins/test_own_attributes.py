"""What a plugin's author may do without knowing medfeat's insides."""

import importlib
import json
import sys
from contextlib import nullcontext
from dataclasses import dataclass

import numpy as np
import pytest

import medfeat
from medfeat.models.sharing import refuse_stored_images
from medfeat.pipeline.spec import load_spec
from medfeat.plugin import register, unregister_all

WHOLE = {"name": "patches", "size": "whole"}
SOURCE = "from medfeat.plugin import descriptor\n@descriptor\ndef mine(tile):\n    return [{}]\n"
PICTURES = list(np.random.default_rng(0).integers(30, 200, (8, 16, 16), np.uint8))


@pytest.fixture(autouse=True)
def no_plugins_left():
    yield
    unregister_all()


@dataclass(frozen=True)
class Named:
    extra: bool = True
    pinned: bool = True
    table: str = ""

    def describe(self, bag):
        return bag.tiles()[:, 0, 0]


def test_a_file_that_was_imported_and_then_edited_runs_as_it_is_now(tmp_path, monkeypatch):
    (path := tmp_path / "edited_plugin.py").write_text(SOURCE.format(1))
    monkeypatch.syspath_prepend(tmp_path)
    importlib.import_module("edited_plugin")
    path.write_text(SOURCE.format(22))
    register(path)
    table = medfeat.extract({"sampler": WHOLE, "descriptors": ["mine"]}, PICTURES[:1], jobs=1)
    del sys.modules["edited_plugin"]
    assert table.iloc[0, -1] == 22


def test_parameters_may_have_any_name_and_a_path_among_them_is_not_shared(tmp_path):
    register(Named, "named")
    tables = {"compare": ["/home/ann/Smith.npy", "C:\\Smith\\t.npy"]}
    pipeline = {"sampler": WHOLE, "descriptors": [{"name": "named", "table": tables}]}
    study = {"labels": [*"ab"] * 4, "patients": range(8)}
    medfeat.evaluate(pipeline, PICTURES, tmp_path / "run", folds=2, jobs=1, **study)
    for name in ("pipeline.json", "metrics.json", "report.html"):
        assert "Smith" not in (tmp_path / "run" / name).read_text("utf-8")
    assert len(json.loads((tmp_path / "run" / "metrics.json").read_bytes())["results"]) == 2


@pytest.mark.parametrize(
    ("function", "is_picture"),
    [
        (lambda tile: tile[1:] - tile[:-1], True),
        (lambda tile: {"mean": tile.mean(), "small": tile[::4, ::4]}, True),
        (lambda tile: tile.ravel(), True),
        (lambda tile: np.histogram2d(tile[0], tile[1], 4)[0], False),
        (lambda tile: tile.mean(axis=0), False),
    ],
)
def test_a_function_that_returns_a_picture_is_kept_out_of_model_files(function, is_picture):
    register(function, "mine")
    steps = load_spec({"descriptors": ["mine"], "encoder": "vlad"}).single("train")
    refused = pytest.raises(medfeat.InputError, match="training images into the model file")
    with refused if is_picture else nullcontext():
        refuse_stored_images(steps)
