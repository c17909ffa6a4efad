import json
import shutil
import subprocess
import sys

import av
import numpy as np
import pandas
import pytest

import medfeat
from medfeat.simulation.recordings import write_recordings


@pytest.fixture
def study(recordings, tmp_path):
    """A copy that the test may edit."""
    shutil.copytree(recordings.parent, tmp_path / "study")
    return tmp_path / "study" / "manifest.csv"


def metrics_of(folder):
    return json.loads((folder / "metrics.json").read_text())


def test_help_imports_nothing_heavy():
    command = [sys.executable, "-X", "importtime", "-m", "medfeat", "--help"]
    done = subprocess.run(command, capture_output=True, text=True, check=True)
    imported = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
    assert "typer" in imported
    assert not imported & {"sklearn", "numba", "torch", "numpy", "pandas"}


def test_listings(run_medfeat):
    assert ("descriptor", "lbp") in {(entry.kind, entry.name) for entry in medfeat.plugins()}
    assert medfeat.presets()["vo2017"]["encoder"]["name"] == "vlad"
    assert "sketch-tokens" in run_medfeat("plugins").stdout
    assert "radius" in run_medfeat("plugins", "lbp").stdout
    assert "vo2017-table1" in run_medfeat("presets").stdout
    assert json.loads(run_medfeat("presets", "vo2017").stdout)["encoder"]["name"] == "vlad"


def test_a_run_is_repeated_by_its_pipeline_and_compared_with_another(run_medfeat, study, tmp_path):
    options = ["--folds", "3", "--seed", "5", "--set", "sampler.size=48"]
    done = run_medfeat("evaluate", "vo2017", study, "-o", "a", *options)
    assert "3 folds by patient" in done.stdout
    assert "no skill" in done.stdout
    assert "Set aside in cancer" in done.stderr
    rows = pandas.read_csv(tmp_path / "a" / "predictions.csv")
    assert list(rows)[:8] == [
        "pipeline",
        "case",
        "patient",
        "unit",
        "fold",
        "label",
        "prediction",
        "score",
    ]
    assert rows.groupby("patient")["fold"].nunique().max() == 1
    assert metrics_of(tmp_path / "a")["results"][0]["metrics"]["auc"]["value"] > 0.8
    for shared_file in ("metrics.json", "pipeline.json"):
        text = (tmp_path / "a" / shared_file).read_text()
        assert not any(word in text for word in [*rows["case"], *rows["patient"], str(tmp_path)])

    run_medfeat("evaluate", "a/pipeline.json", study, "-o", "b", "--no-cache")
    for name in ("predictions.csv", "metrics.json", "pipeline.json"):
        assert (tmp_path / "b" / name).read_text() == (tmp_path / "a" / name).read_text()
    assert "+0.0 points" in run_medfeat("compare", "a", "b").stdout

    run_medfeat("evaluate", "jaremenko2015", study, "-o", "c", "--split", "sequence")
    assert metrics_of(tmp_path / "c")["protocol"]["patients_on_both_sides"] is True
    assert "their folds differ" in run_medfeat("compare", "a", "c", status=2).stderr


def test_another_classifier_decodes_no_video(recordings, tmp_path, monkeypatch):
    medfeat.evaluate("vo2017", recordings, tmp_path / "a", jobs=1, folds=2)
    monkeypatch.setattr(av, "open", lambda *_, **__: pytest.fail("a video was opened"))
    settings = ["classifier=logistic"]
    run = medfeat.evaluate("vo2017", recordings, tmp_path / "b", settings=settings, jobs=1, folds=2)
    assert run.pipeline["classifier"]["name"] == "logistic"


def test_a_texture_for_each_patient_gives_skill_only_when_patients_leak(tmp_path):
    manifest = write_recordings(
        tmp_path, patients=24, sequences=3, frames=6, size=256, signal=False
    )
    honest, leaky = (
        medfeat.evaluate("vo2017", manifest, split=split, folds=6).metrics["results"][0]["metrics"]
        for split in ("patient", "sequence")
    )
    assert honest["average_recall"]["low"] < 0.5 < honest["average_recall"]["high"]
    assert honest["auc"]["low"] < 0.5
    assert leaky["auc"]["value"] > honest["auc"]["value"] + 0.15


def test_every_format_holds_the_features_that_python_gives(run_medfeat, recordings, tmp_path):
    expected = medfeat.extract("jaremenko2015", recordings, jobs=1)
    assert list(expected)[:5] == ["case", "patient", "label", "unit", expected.columns[4]]
    assert expected.columns[4].startswith("glcm8_")
    for name in ("f.csv", "f.parquet", "f.npz"):
        run_medfeat("extract", "jaremenko2015", recordings, "-o", name)
    for table in (pandas.read_csv(tmp_path / "f.csv"), pandas.read_parquet(tmp_path / "f.parquet")):
        assert table.iloc[:, :4].values.tolist() == expected.iloc[:, :4].values.tolist()
        assert np.array_equal(table.iloc[:, 4:].to_numpy(np.float32), expected.iloc[:, 4:])
    with np.load(tmp_path / "f.npz", allow_pickle=False) as arrays:
        assert np.array_equal(arrays["features"], expected[arrays["names"].tolist()])
        assert arrays["case"].tolist() == expected["case"].tolist()


def test_windows_average_to_the_frame_and_a_range_picks_its_frames(recordings):
    row = pandas.read_csv(recordings)[:1]
    path = str(recordings.parent / row["path"][0])
    frames = medfeat.extract("jaremenko2015", path)
    windows = medfeat.extract("jaremenko2015", path, per_window=True)
    means = windows.groupby("unit")["glcm8_contrast"].mean()
    np.testing.assert_allclose(means, frames["glcm8_contrast_mean"], rtol=1e-5)
    part = medfeat.extract("jaremenko2015", pandas.DataFrame({"path": [path], "frames": ["4-6"]}))
    assert set(part["unit"]) <= {4, 5, 6}
    assert len(part)


def cut_file(study, rows):
    path = study.parent / rows["path"][2]
    path.write_bytes(path.read_bytes()[: path.stat().st_size // 2])


def copy_file(study, rows):
    shutil.copy(study.parent / rows["path"][0], study.parent / rows["path"][2])


def remux_file(study, rows):
    with (
        av.open(study.parent / rows["path"][0]) as old,
        av.open(study.parent / "x.mov", "w") as new,
    ):
        stream = new.add_stream_from_template(old.streams.video[0])
        for packet in old.demux(video=0):
            if packet.size:
                packet.stream = stream
                new.mux(packet)
    rows.loc[2, "path"] = "x.mov"


def rename_patient(study, rows):
    rows["patient_id"] = rows.pop("patient")


def lone_class(study, rows):
    rows.loc[2, "label"] = "dysplasia"


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (cut_file, "manifest.csv, row 4: "),
        (copy_file, "row 4: the same images are listed under two patients"),
        (remux_file, "row 4: the same images are listed under two patients"),
        (rename_patient, "Rename 'patient_id' to 'patient'"),
        (lone_class, "row 4: fold 1 tests every case with the class 'dysplasia'"),
    ],
)
def test_bad_input_gives_one_message_and_no_output(run_medfeat, study, tmp_path, spoil, message):
    rows = pandas.read_csv(study)
    spoil(study, rows)
    rows.to_csv(study, index=False)
    done = run_medfeat("evaluate", "vo2017", study, "-o", "run", status=2)
    assert message in done.stderr.splitlines()[-1]
    assert [path.name for path in tmp_path.iterdir()] == ["study"]


def test_nothing_is_overwritten_unasked(run_medfeat, study, tmp_path):
    command = ["evaluate", "jaremenko2015", study, "--folds", "2", "-o"]
    run_medfeat(*command, "run")
    (tmp_path / "run" / "my-notes.txt").write_text("keep")
    assert "--overwrite" in run_medfeat(*command, "run", "--seed", "1", status=2).stderr
    assert metrics_of(tmp_path / "run")["protocol"]["seed"] == 0
    run_medfeat(*command, "run", "--seed", "1", "--overwrite")
    assert metrics_of(tmp_path / "run")["protocol"]["seed"] == 1
    assert (tmp_path / "run" / "my-notes.txt").read_text() == "keep"
    assert "holds other files" in run_medfeat(*command, "study", "--overwrite", status=2).stderr
    run_medfeat("extract", "jaremenko2015", study, "-o", study, "--overwrite", status=2)


def test_an_external_test_keeps_patients_and_images_apart(run_medfeat, study, tmp_path):
    rows = pandas.read_csv(study)

    def evaluate(test, status=0):
        rows[:8].to_csv(study.parent / "train.csv", index=False)
        test.to_csv(study.parent / "test.csv", index=False)
        words = ["vo2017", "study/train.csv", "--test", "study/test.csv", "-o", "run"]
        return run_medfeat("evaluate", *words, status=status).stderr

    assert "is also trained on" in evaluate(rows[7:], 2)
    assert "differs only by letter case" in evaluate(
        rows[7:].assign(patient=rows["patient"].str.swapcase()), 2
    )
    assert "two patients" in evaluate(rows[7:].assign(patient="other"), 2)
    evaluate(rows[8:])
    tested = pandas.read_csv(tmp_path / "run" / "predictions.csv")["patient"]
    assert set(tested) == set(rows["patient"][8:])


def test_check_lists_every_problem_at_once(run_medfeat, study, tmp_path):
    assert "No problems found" in run_medfeat("check", study).stdout
    assert (tmp_path / "medfeat-check" / "sheets" / "sheet-1.png").exists()
    rows = pandas.read_csv(study)
    cut_file(study, rows)
    shutil.copy(study.parent / rows["path"][0], study.parent / rows["path"][4])
    rows.loc[6, "path"] = "gone.mp4"
    rows.loc[8, "label"] = "dysplasia"
    rows.to_csv(study, index=False)
    text = run_medfeat("check", study, status=2).stderr
    for part in (
        "4 problems",
        "row 4: ",
        "row 6: the same images",
        "gone.mp4",
        "'dysplasia' has 1",
    ):
        assert part in text


def test_the_cellvizio_export(run_medfeat, shared, tmp_path):
    video = shared / "pcle-samples" / "cellvizio_colon_S01V01.mpeg"
    run_medfeat("extract", "jaremenko2015", video, "-o", "f.csv")
    assert 128 <= len(pandas.read_csv(tmp_path / "f.csv")) <= 132
    assert "--per-window" in run_medfeat("extract", "vo2017", video, "-o", "g.csv", status=2).stderr


def test_table_1_on_real_ultrasound(run_medfeat, shared, tmp_path):
    rows = pandas.read_csv(shared / "lung-us-video" / "manifest.csv")
    rows = rows.drop_duplicates("patient").groupby("label").head(2).assign(frames="0-19")
    rows["path"] = [shared / "lung-us-video" / path for path in rows["path"]]
    rows.to_csv(tmp_path / "m.csv", index=False)
    run_medfeat(
        "evaluate", "vo2017-table1", "m.csv", "-o", "r", "--folds=2", "--set=sampler.every=10"
    )
    predictions = pandas.read_csv(tmp_path / "r" / "predictions.csv")
    assert len(metrics_of(tmp_path / "r")["results"]) == predictions["pipeline"].nunique() == 26
    assert {"score_covid", "score_healthy", "score_pneumonia"} <= set(predictions)
