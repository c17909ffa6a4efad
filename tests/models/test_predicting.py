import json
import shutil
from dataclasses import replace

import imageio.v3 as iio
import numpy as np
import pandas
import pytest

import medfeat
from medfeat.evaluation.calibration import Calibration
from medfeat.models.description import NOTICE
from medfeat.models.familiar import FEATURES, Familiar
from medfeat.models.outputs import file_stems
from medfeat.models.predicting import SomeCasesFailed
from medfeat.models.verdicts import Evidence
from medfeat.writers.annotated_video import PANEL
from tests import spy_plugin
from tests.models.fixture_models import FOLDER, pipeline


def grey(path):
    return np.array([frame.pixels for frame in medfeat.read(path).frames(grey=True)])


def test_the_commands_train_predict_and_extract(run_medfeat, recordings, tmp_path):
    (tmp_path / "p.json").write_text(json.dumps(pipeline("frames-vlad")))
    run_medfeat("train", "p.json", recordings, "-o", "m", "--jobs", 1)
    shutil.copy(recordings.parent / "P02_S1.mp4", tmp_path / "good.mp4")
    shutil.copy(recordings.parent / "P01_S1.mp4", tmp_path / "also.mp4")
    (tmp_path / "cut.mp4").write_bytes((tmp_path / "good.mp4").read_bytes()[:3000])
    (tmp_path / "new.csv").write_text(
        "path,label,patient\ncut.mp4,,\ngood.mp4,A,p\nlost.mp4,,\nalso.mp4,a,P\n"
    )
    done = run_medfeat("predict", "m", "new.csv", "-o", "out", "--jobs", 1, status=2)
    assert "2 failed" in done.stderr
    tables = {path.stem: pandas.read_csv(path) for path in (tmp_path / "out").glob("*.csv")}
    assert set(tables) == {"predictions", "verdicts", "cases", "failures"}
    assert all(set(table["notice"]) == {NOTICE} for table in tables.values())
    assert list(tables["verdicts"]["leaning"]) == ["cancer", "healthy"]
    problems = " ".join(tables["failures"]["problem"])
    assert "lost.mp4 does not exist" in problems
    assert "cut.mp4 is incomplete" in problems
    assert all((tmp_path / "out" / name).is_file() for name in tables["cases"]["pictures"])

    run_medfeat("predict", "m", "good.mp4", "-o", "out", "--no-video", "--overwrite")
    assert not {"failures.csv", "videos"} & {path.name for path in (tmp_path / "out").iterdir()}
    run_medfeat("extract", "--model", "m", "good.mp4", "-o", "f.csv")
    assert "vlad_word0" in (tmp_path / "f.csv").read_text()


def test_a_plugin_is_named_when_missing_and_its_crash_costs_one_case(run_medfeat, tmp_path):
    spy_plugin.install(tmp_path / "site", "spy", spy_plugin.SOURCE)
    env = {"PYTHONPATH": str(tmp_path / "site"), "SPY_LOG": str(tmp_path / "log")}
    for shade in range(1, 21):
        iio.imwrite(tmp_path / f"{shade}.png", np.full((16, 16), shade, np.uint8))
    rows = [f"{shade}.png,p{shade},{'ab'[shade % 2]}" for shade in range(1, 21)]
    for name, count in (("train.csv", 3), ("new.csv", 20)):
        (tmp_path / name).write_text("\n".join(["path,patient,label", *rows[:count]]))
    steps = {
        "sampler": {"name": "patches", "size": "whole", "scale": False, "field": "none"},
        "descriptors": [{"name": "shade", "crash_on": 8}],
        "classifier": "memory",
    }
    (tmp_path / "p.json").write_text(json.dumps(steps))
    run_medfeat("train", "p.json", "train.csv", "-o", "m", "--jobs", 1, env=env)
    with pytest.raises(medfeat.InputError, match=r"'shade' of the plugin 'spy'.*pip install spy"):
        medfeat.load(tmp_path / "m")
    run_medfeat("predict", "m", "new.csv", "-o", "out", "--jobs", 1, env=env, status=2)
    assert list(pandas.read_csv(tmp_path / "out" / "failures.csv")["case"]) == ["8.png"]
    assert (
        list(pandas.read_csv(tmp_path / "out" / "predictions.csv")["score"]) == [1] * 3 + [0] * 16
    )


def test_python_warns_of_failed_cases_and_raises_if_all_fail(model, recordings):
    scan = medfeat.Volume(np.zeros((9, 9, 9)), np.eye(4))
    with pytest.warns(
        SomeCasesFailed, match="Image 0: This is a scan, and the model takes a video"
    ):
        table = model.predict([scan, recordings.parent / "P01_S1.mp4"], jobs=1)
    assert set(table["case"]) == {"1"}
    with pytest.raises(medfeat.InputError, match="This is a scan"):
        model.predict(scan)


def test_the_annotated_video_has_every_frame_and_marks_the_right_half(recordings, tmp_path):
    model = medfeat.train("jaremenko2015", recordings, settings={"sampler.size": 64}, jobs=1)
    frames, cancer = (grey(recordings.parent / f"P0{n}_S1.mp4") for n in (1, 2))
    frames[:, :, 128:] = cancer[:, :, 128:]
    frames[3] = 0
    assert 3 not in set(model.predict(frames, tmp_path / "out")["unit"])
    film = np.array(list(medfeat.read(tmp_path / "out" / "videos" / "0.mp4")), float)
    assert film.shape == (len(frames), 480 + PANEL, 480, 3)
    warmth = (film[..., 0] - film[..., 2])[:, 150:330]
    assert warmth[:, :, 60:160].mean() < -5 < 5 < warmth[:, :, 320:420].mean()


def test_unlike_input_is_flagged_and_undecided(model, recordings):
    frames = grey(recordings.parent / "P01_S1.mp4")
    assert set(model.predict(frames)["flags"]) == {""}
    zoomed = model.predict(frames.repeat(2, axis=1).repeat(2, axis=2))
    assert (
        zoomed["flags"].str.contains("picture size 512 pixels (trained on 256)", regex=False).all()
    )
    noise = model.predict(np.random.default_rng(0).integers(30, 250, (4, 256, 256), np.uint8))
    assert noise["flags"].str.contains(f"no round field.*{FEATURES}").all()
    assert noise.attrs["verdicts"][0]["reason"] == "unlike the training data"
    (dark,) = model.predict(np.zeros((20, 256, 256), np.uint8)).attrs["verdicts"]
    assert (dark["verdict"], dark["reason"]) == ("undecided", "the frames show nothing")


@pytest.mark.parametrize("features", [5, 300])
def test_the_limit_allows_for_new_patients_and_flags_far_ones(features):
    random = np.random.default_rng(0)
    patients = np.arange(60).repeat(20)
    rows = random.normal(size=(60, features))[patients] + random.normal(0, 0.1, (1200, features))
    rows = rows.astype(np.float32)
    familiar = Familiar.learn([{}], rows[:400], patients[:400])
    assert np.mean([bool(familiar.feature_flags(row[None])) for row in rows[400:]]) <= 0.05
    assert np.mean([bool(familiar.feature_flags(row[None] + 6)) for row in rows[400:]]) > 0.95


@pytest.mark.parametrize(
    ("scores", "verdict"),
    [
        ([2, 2, 2], ("cancer", "")),
        ([-2, -2, -2], ("healthy", "")),
        ([2, 2], ("undecided", "too few frames show anything")),
        ([0.1, 0.1, 0.1], ("undecided", "weak evidence")),
        ([-5, -5, 1], ("undecided", "the frames disagree")),
    ],
)
def test_verdicts_do_not_lean_on_how_common_a_class_was(model, scores, verdict):
    calibration = Calibration(False, 0.0, 1.0, tuple(np.log([0.99, 0.01])))
    evidence = Evidence(
        replace(model.fits[0], calibration=calibration, counts=[99, 1]), model.classes
    )
    for score in scores:
        evidence.add(np.array([-score, score]), False)
    assert evidence.verdict() == verdict


def test_a_bare_dicom_folder_gives_findings(scans, tmp_path):
    model = medfeat.load(FOLDER / "candidates.model")
    table = model.predict(scans.parent / "scan-01" / "ct", tmp_path / "out")
    found = pandas.read_csv(tmp_path / "out" / "findings.csv")
    assert found["candidates"].sum() == (table["prediction"] == "1").sum() > 0
    assert len(list((tmp_path / "out" / "findings").glob("*/*.dcm"))) == 2
    assert "learned on generated" in (tmp_path / "out" / "PREDICTIONS.txt").read_text()


def test_scans_need_no_masks_and_are_flagged_by_their_voxels(scans, tmp_path):
    model = medfeat.load(FOLDER / "candidates.model")
    manifest = pandas.DataFrame({"path": [scans.parent / "scan-01" / "ct"], "mask": "lost.dcm"})
    assert not model.predict(manifest)["flags"].str.contains("size|spacing").any()
    scan = medfeat.read(manifest["path"][0])
    thick = replace(scan, array=scan.array[::3], affine=scan.affine * [3, 1, 1, 1])
    assert model.predict(thick)["flags"].str.contains("slice spacing").all()
    iio.imwrite(tmp_path / "a.png", np.eye(99, dtype=np.uint8))
    for image, cause in (
        (tmp_path / "a.png", "takes a scan"),
        (replace(scan, modality="MR"), "MR"),
    ):
        with pytest.raises(medfeat.InputError, match=cause):
            model.predict(image)


def test_findings_that_cannot_be_written_cost_no_scores(scans, tmp_path, monkeypatch):
    monkeypatch.setattr("medfeat.findings.writing.write_findings", lambda *a, **k: 1 / 0)
    with pytest.warns(SomeCasesFailed, match="findings could not be written"):
        medfeat.predict(
            FOLDER / "candidates.model", scans.parent / "scan-01" / "ct", tmp_path / "o"
        )
    assert len(pandas.read_csv(tmp_path / "o" / "predictions.csv")) == 8


def test_names_of_cases_become_distinct_files_inside_the_folder():
    assert file_stems(["../a", "A", "a", "..", "NUL"]) == ["a", "A-2", "a-3", "case", "NUL-2"]


def test_a_frame_that_is_one_window_is_not_tinted(recordings, tmp_path):
    medfeat.train("frames", recordings, jobs=1).predict(
        next(recordings.parent.rglob("*.mp4")), tmp_path / "out", jobs=1
    )
    (film,) = (tmp_path / "out" / "videos").iterdir()
    middle = list(medfeat.read(film))[-1][80:160, 80:160].astype(int)
    assert np.ptp(middle, axis=2).mean() < 3


def test_a_scan_without_candidates_does_not_pass_for_a_negative():
    air = medfeat.Volume(np.full((30, 30, 30), -1000, np.int16), np.eye(4))
    table = medfeat.predict(FOLDER / "candidates.model", air, jobs=1)
    assert table.empty
    assert any(note.startswith("Nothing was scored in 1 case") for note in table.attrs["notes"])
