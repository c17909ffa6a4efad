"""Writing over an earlier output removes what medfeat wrote, and nothing else."""

import shutil

import numpy as np
import pandas
import pytest

import medfeat
from medfeat import progress
from medfeat.api import demonstrating
from medfeat.models import predicting
from medfeat.writers.atomic import staged_files
from tests.models.fixture_models import FOLDER


def contents(folder):
    files = (path for path in folder.rglob("*") if path.is_file() and path.name != ".written")
    return {path.relative_to(folder).as_posix(): path.read_bytes() for path in files}


def add_own_files(folder, names):
    own = {name: f"my {name}".encode() for name in names}
    for name, text in own.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(text)
    return own


def test_predicting_on_videos(recordings, tmp_path):
    model, out = medfeat.load(FOLDER / "frames-vlad.model"), tmp_path / "out"
    for name in "ab":
        shutil.copy(recordings.parent / "P01_S1.mp4", tmp_path / f"{name}.mp4")
    model.predict(tmp_path / "a.mp4", out, jobs=1)
    own = add_own_files(out, ["videos/talk.mp4", "videos/b_mp4.mp4", "findings/a.txt"])

    model.predict(tmp_path / "b.mp4", out, jobs=1, overwrite=True)
    own["videos/b_mp4.kept-1.mp4"] = own.pop("videos/b_mp4.mp4")
    assert own.items() < contents(out).items()
    assert contents(out / "videos").keys() == {"talk.mp4", "b_mp4.mp4", "b_mp4.kept-1.mp4"}

    model.predict(tmp_path / "b.mp4", out, jobs=1, overwrite=True, video=False)
    tables = {"PREDICTIONS.txt", "predictions.csv", "verdicts.csv", "cases.csv"}
    assert contents(out).keys() == own.keys() | tables


def test_predicting_on_scans(tmp_path):
    model = medfeat.load(FOLDER / "candidates.model")
    scan = medfeat.Volume(np.indices((32, 32, 32)).sum(axis=0, dtype=np.int16), np.eye(4))
    points = pandas.DataFrame({"case": ["0"], "x": 16, "y": 16, "z": 16})
    model.predict(scan, tmp_path, candidates=points, jobs=1)
    assert contents(tmp_path / "findings").keys() == {"0/findings.png", "0/outlines.nii.gz"}
    own = add_own_files(tmp_path, ["findings/0/corrected.nii.gz", "failures.csv"])

    frames = np.random.default_rng(0).integers(50, 200, (256, 256), np.uint8)
    medfeat.predict(FOLDER / "frames-vlad.model", frames, tmp_path, jobs=1, overwrite=True)
    assert own.items() < contents(tmp_path).items()
    assert [name for name in contents(tmp_path) if "findings" in name] == [next(iter(own))]


def test_checking(tmp_path):
    pictures = list(np.random.default_rng(0).integers(50, 200, (19, 110, 110), np.uint8))
    assert len(medfeat.check(pictures[:1], tmp_path, jobs=1).sheets) == 1
    assert len(medfeat.check(pictures, tmp_path, jobs=1).sheets) == 2
    own = add_own_files(tmp_path, ["sheets/sheet-1 marked.png", "notes.txt"])
    medfeat.check(pictures[:1], tmp_path, jobs=1)
    assert own.items() < contents(tmp_path).items()
    assert contents(tmp_path).keys() - own.keys() == {"CHECKED.txt", "sheets/sheet-1.png"}


def test_the_demo(tmp_path, monkeypatch):
    def recordings(folder, seed, **_):
        folder.mkdir()
        (folder / f"P0{seed + 1}_S1.mp4").write_text("simulated")

    runs = []
    monkeypatch.setattr(demonstrating, "write_recordings", recordings)
    monkeypatch.setattr(demonstrating, "write_scans", lambda *_, **__: None)
    monkeypatch.setattr(demonstrating, "evaluate", lambda *_, **options: runs.append(options))
    medfeat.demo(tmp_path)
    own = add_own_files(tmp_path, ["video/mine.mp4", "video/run2/metrics.json", "ct/a"])
    medfeat.demo(tmp_path, seed=1, overwrite=True)
    assert own.items() < contents(tmp_path).items()
    assert contents(tmp_path).keys() - own.keys() == {"SIMULATED.txt", "video/P02_S1.mp4"}
    assert [options["overwrite"] for options in runs] == [False, False, True, True]


def test_a_file_in_the_place_of_a_folder_and_the_reverse_are_kept(tmp_path):
    (tmp_path / ".written").write_text("table.csv\n")
    add_own_files(tmp_path, ["videos", "videos.kept-1", "table.csv/a"])
    with staged_files(tmp_path) as staged:
        (staged / "videos").mkdir()
        (staged / "videos" / "v").write_text("new")
        (staged / "table.csv").write_text("new")
    assert contents(tmp_path) == {
        "videos/v": b"new",
        "table.csv": b"new",
        "videos.kept-1": b"my videos.kept-1",
        "videos.kept-2": b"my videos",
        "table.kept-1.csv/a": b"my table.csv/a",
    }


def test_a_failure_leaves_the_earlier_output_as_it_was(tmp_path):
    with staged_files(tmp_path / "out") as staged:
        (staged / "a").write_text("first")
    with pytest.raises(KeyboardInterrupt), staged_files(tmp_path / "out") as staged:
        (staged / "b").write_text("second")
        raise KeyboardInterrupt
    assert contents(tmp_path) == {"out/a": b"first"}


def test_nothing_is_removed_from_a_folder_without_a_list(tmp_path):
    own = add_own_files(tmp_path, ["a.csv", "b.csv"])
    with staged_files(tmp_path) as staged:
        (staged / "a.csv").write_text("new")
    assert contents(tmp_path) == {
        "a.csv": b"new",
        "a.kept-1.csv": own["a.csv"],
        "b.csv": own["b.csv"],
    }


@pytest.mark.parametrize("command", ["extract", "evaluate", "train", "predict"])
def test_a_run_that_finished_meanwhile_is_not_written_over(
    recordings, tmp_path, monkeypatch, command
):
    out = tmp_path / "out.csv"
    marker = {"evaluate": "metrics.json", "predict": "PREDICTIONS.txt"}.get(command, "")
    stage = progress.stage

    def the_other_run_ends(*arguments):
        (out / marker).parent.mkdir(exist_ok=True)
        (out / marker).write_text("theirs")
        return stage(*arguments)

    monkeypatch.setattr(progress, "stage", the_other_run_ends)
    monkeypatch.setattr(predicting, "stage", the_other_run_ends)
    first = FOLDER / "frames-vlad.model" if command == "predict" else "frames"
    with pytest.raises(medfeat.InputError, match="exists already"):
        getattr(medfeat, command)(first, recordings, out, jobs=1)
    assert (out / marker).read_text() == "theirs"
