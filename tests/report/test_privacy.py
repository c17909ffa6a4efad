"""A report can be passed on, and its folder can be written again."""

import csv
import re
from xml.etree import ElementTree

import numpy as np
import pandas
import pytest
from hypothesis import given
from hypothesis import strategies as st

import medfeat
from medfeat.data.array_video import ArrayVideo
from medfeat.data.bag import Bag
from medfeat.pipeline.previews import MOST_FRAMES, Previews, preview_stride
from medfeat.pipeline.spec import load_spec
from medfeat.report.components import describe
from medfeat.report.pseudonyms import draw_pseudonyms
from tests.report.studies import AWKWARD, PIPELINE, arrays, page, pictures, shared_text


def test_no_identifier_or_path_is_shared(awkward_run, detection_run):
    for run in (awkward_run, detection_run):
        text = shared_text(run)
        key = pandas.read_csv(run.folder / "pseudonyms.csv")
        assert sorted(key["case"]) == sorted(run.tables.cases["case"])
        for private in (*key["case"], *key["patient"], "Secret", run.folder.parent.name):
            assert private not in text
        assert any(name in text for name in key["pseudonym"])


def test_pseudonyms_follow_neither_names_nor_order():
    names = [f"{n:05}" for n in range(60_000)]
    cases = pandas.DataFrame({"case": names, "patient": sorted(names[:30_000] * 2), "sequence": ""})
    first, second = (draw_pseudonyms(cases).set_index("case").loc[names] for _ in range(2))
    assert first["pseudonym"].is_unique
    assert (first.groupby("patient")["patient_pseudonym"].nunique() == 1).all()
    assert first["patient_pseudonym"].nunique() == 30_000
    assert (first["pseudonym"] == second["pseudonym"]).mean() < 0.01
    assert abs(np.corrcoef(first["pseudonym"].rank(), range(len(names)))[0, 1]) < 0.05
    assert 0.45 < first["pseudonym"][::2].str.endswith("-1").mean() < 0.55


@pytest.mark.parametrize("path", ["C:\\ann\\w.pt", "C:/ann/w", "~ann/w", "../ann/w", "ann/w.pt"])
def test_a_path_among_parameters_is_in_no_name_or_setting(path, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "ann" / "w.pt").mkdir(parents=True)
    # Any parameter that takes text will do.
    choice = {"compare": [[path], ["maker/model"]]}
    spec = load_spec({"descriptors": [{"name": "rays", "maps": choice}]}).pinned()
    for row, steps, shown in zip(
        spec.pipelines, spec.all_steps(), ["(path withheld)", "maker/model"], strict=True
    ):
        assert shown in row.name and "ann" not in row.name
        assert describe(steps.descriptors[0]).settings[-1].value == shown


def test_labels_stay_text(awkward_run):
    assert not re.search("<script|<img src=x|<b>tuned", page(awkward_run))
    drawings = {f.stem: ElementTree.parse(f) for f in awkward_run.folder.glob("figures/*.svg")}
    assert not any("script" in node.tag for tree in drawings.values() for node in tree.iter())
    words = list(drawings["flow"].getroot().itertext())
    assert all(any(label in line for line in words) for label in AWKWARD)
    cells = [
        cell
        for file in awkward_run.folder.glob("tables/*.csv")
        for row in csv.reader(file.read_text(encoding="utf-8").splitlines())
        for cell in row
    ]
    assert "'=1+1" in cells
    assert not any(cell.startswith(("=", "@", "+")) for cell in cells)


def test_nothing_outside_a_round_field_is_shown(tmp_path):
    settings = {"sampler.size": "whole", "sampler.scale": False}
    run = medfeat.evaluate(PIPELINE, **arrays(), output=tmp_path, settings=settings, jobs=1)
    shown = pictures(page(run))
    assert len(shown) == 12
    assert all(100 < picture.max() < 255 and not picture[:5, :5].any() for picture in shown)
    assert not (tmp_path / "gallery-local.html").exists()


@pytest.mark.parametrize(
    ("round_field", "field"), [(False, "auto"), (True, "none"), (True, [32, 32, 500])]
)
def test_other_fields_go_to_the_local_gallery(tmp_path, round_field, field):
    study = arrays(round_field=round_field)
    settings = {"sampler.field": field}
    run = medfeat.evaluate(PIPELINE, **study, output=tmp_path, settings=settings, jobs=1)
    assert "data:image" not in page(run)
    assert len(pictures(page(run, "gallery-local.html"))) >= 12


def test_a_tile_shows_the_frame_that_it_names(tmp_path):
    study = arrays(frames=21, signal=False, round_field=False, side=32)
    settings = {"sampler.size": "whole", "sampler.scale": False, "sampler.field": "none"}
    run = medfeat.evaluate(PIPELINE, **study, output=tmp_path, settings=settings, jobs=1)
    text = page(run, "gallery-local.html")
    cases = pandas.read_csv(tmp_path / "pseudonyms.csv").set_index("pseudonym")["case"]
    named = re.findall(r"<b>([\w-]+)</b> frame (\d+)", text)
    assert len(named) > 12 and len({frame for _, frame in named}) > 2
    for (pseudonym, frame), picture in zip(named, pictures(text), strict=True):
        np.testing.assert_array_equal(picture, study["data"][cases[pseudonym]][int(frame)])


@given(st.integers(0, 300))
def test_previews_are_few_and_evenly_spread(frames):
    previews = Previews("frames")
    for n in range(frames):
        previews.add(
            n, Bag(np.zeros((1, 1, 4, 4), np.uint8), np.zeros((1, 3), int), (4, 4), unit=n)
        )
    kept = [bag.unit for bag in previews.bags()]
    assert kept == list(range(0, frames, preview_stride(frames)))
    assert min(frames, MOST_FRAMES // 2) <= len(kept) <= MOST_FRAMES


def test_another_classifier_samples_no_video(tmp_path, monkeypatch):
    study = arrays(signal=False)
    medfeat.evaluate(PIPELINE, **study, jobs=1)
    monkeypatch.setattr("medfeat.samplers.frame_bags.frame_bags", None)
    run = medfeat.evaluate(PIPELINE | {"classifier": "svm"}, **study, output=tmp_path, jobs=1)
    assert len(pictures(page(run))) > 12


def test_a_gallery_follows_an_extract_that_kept_no_previews(tmp_path):
    study = arrays()
    study["data"] = [ArrayVideo(frames, fps=10) for frames in study["data"]]
    medfeat.extract(PIPELINE, study["data"], jobs=1)
    run = medfeat.evaluate(PIPELINE, **study, output=tmp_path, jobs=1)
    assert len(pictures(page(run))) == 12
    assert "0.5 s" in page(run)


def test_overwriting_removes_what_is_stale_and_keeps_the_users_files(tmp_path):
    folder = tmp_path / "run"
    medfeat.evaluate(PIPELINE, **arrays(round_field=False), output=folder, jobs=1)
    stale = [folder / "gallery-local.html", folder / "figures" / "calibration.svg"]
    assert all(file.exists() for file in stale)
    own = [folder / "lesions.csv", folder / "figures" / "roc-edited.svg", tmp_path / "beside.txt"]
    for file in own:
        file.write_text("mine")
    with (folder / ".written").open("a") as listing:
        listing.write("../beside.txt\n")
    settings = {"evaluation.calibrate": False}
    medfeat.evaluate(PIPELINE, **arrays(), output=folder, settings=settings, overwrite=True, jobs=1)
    assert not any(file.exists() for file in stale)
    assert all(file.read_text() == "mine" for file in own)
