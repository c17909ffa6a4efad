"""The engine, watched from inside a plugin. Each picture's shade tells which case it is."""

import json
import os
from collections import Counter

import imageio.v3 as iio
import numpy as np
import pandas
import pytest

import medfeat
from medfeat import cores
from medfeat.pipeline.engine import open_engine
from medfeat.pipeline.fit_work import LeakError
from medfeat.pipeline.spec import load_spec
from medfeat.pipeline.teaching import Teaching, Trial
from medfeat.pipeline.workers import job_count
from medfeat.study.loading import load_study
from tests import spy_plugin

SAMPLER = {"name": "patches", "size": "whole", "scale": False, "field": "none"}
PATIENTS = 6
SHADES = {10 * patient + picture for patient in range(1, PATIENTS + 1) for picture in (0, 1)}


def write_picture(path, shade):
    picture = np.full((16, 16), shade, np.uint8)
    picture[-1, -1] = 255
    iio.imwrite(path, picture)


class Spy:
    def __init__(self, folder, run_medfeat):
        self.folder, self._run = folder, run_medfeat
        spy_plugin.install(folder / "site", "spy", spy_plugin.SOURCE)
        rows = ["path,patient,label"]
        for shade in sorted(SHADES):
            write_picture(folder / f"{shade}.png", shade)
            rows.append(f"{shade}.png,p{shade // 10},{'ab'[shade % 2]}")
        (folder / "m.csv").write_text("\n".join(rows))

    def run(self, command, *words, status=0, **steps):
        pipeline = {"sampler": SAMPLER, "descriptors": ["shade"], "classifier": "memory"} | steps
        (self.folder / "p.json").write_text(json.dumps(pipeline))
        log = self.folder / "log"
        log.write_text("")
        env = {"PYTHONPATH": str(self.folder / "site"), "SPY_LOG": str(log)}
        output = "f.csv" if command == "extract" else "run"
        words = (command, "p.json", "m.csv", "-o", output, "--overwrite", *words)
        self.done = self._run(*words, status=status, env=env | {"PYTHONDONTWRITEBYTECODE": "1"})
        return [json.loads(line) for line in log.read_text().splitlines()]

    def features(self):
        return pandas.read_csv(self.folder / "f.csv")["shade_0"].tolist()


@pytest.fixture
def spy(tmp_path, run_medfeat):
    return Spy(tmp_path, run_medfeat)


def fits(events, kind):
    return [frozenset(event["shades"]) for event in events if event["event"] == f"fit {kind}"]


def test_each_learned_step_sees_its_training_patients_alone_and_is_shared(spy):
    classifiers = {"name": "memory", "tag": {"compare": [1, 2]}}
    events = spy.run("evaluate", filters=["learner"], encoder="pool", classifier=classifiers)
    outer = {frozenset(s for s in SHADES if s // 10 != out) for out in range(1, PATIENTS + 1)}
    assert Counter(fits(events, "filter")) == Counter(outer)
    encoders = Counter(fits(events, "encoder"))
    assert [encoders[seen] for seen in outer] == [1] * PATIENTS
    assert all(any(seen <= allowed for allowed in outer) for seen in encoders)
    assert all(any(seen <= allowed for allowed in outer) for seen in fits(events, "classifier"))
    assert (pandas.read_csv(spy.folder / "run" / "predictions.csv")["score"] == 0).all()


def test_a_step_that_learns_nothing_runs_once_and_never_again(spy):
    events = spy.run("evaluate", encoder={"compare": ["pool", "mean-std"]})
    assert sorted(e["shade"] for e in events if e["event"] == "describe") == sorted(SHADES)
    assert spy.run("evaluate", encoder={"compare": ["pool", "mean-std"]}) == []
    again = spy.run("evaluate", encoder="pool", classifier={"name": "memory", "tag": 1})
    assert {event["event"] for event in again} == {"fit classifier"}


def test_a_changed_file_parameter_or_component_is_never_served_from_the_cache(spy):
    spy.run("extract")
    assert spy.features() == sorted(SHADES)
    path = spy.folder / "10.png"
    before = path.stat()
    write_picture(path, 12)
    os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))
    assert [event["shade"] for event in spy.run("extract")] == [12]
    spy.run("extract", "--set", "descriptors.shade.plus=100")
    assert spy.features()[:2] == [112, 111]
    source = spy_plugin.SOURCE.replace("FACTOR = 1", "FACTOR = 2")
    spy_plugin.install(spy.folder / "site", "spy", source)
    spy.run("extract")
    assert spy.features()[:2] == [24, 22]


def test_a_changed_label_refits(spy):
    spy.run("evaluate")
    manifest = spy.folder / "m.csv"
    manifest.write_text(manifest.read_text().replace("10.png,p1,a", "10.png,p1,b"))
    assert {event["event"] for event in spy.run("evaluate")} == {"fit classifier"}


def test_a_crash_names_its_case_and_the_others_are_kept(spy):
    crashing = [{"name": "shade", "crash_on": 30}]
    spy.run("extract", "--jobs", "2", status=2, descriptors=crashing)
    assert "m.csv, row 6: Reading it crashed" in spy.done.stderr
    assert not (spy.folder / "f.csv").exists()
    again = spy.run("extract", "--jobs", "2", status=2, descriptors=crashing)
    assert {event["shade"] for event in again} == {30}


def test_a_plugins_exception_names_the_plugin_and_the_case(spy):
    spy.run("extract", status=1, descriptors=[{"name": "shade", "raise_on": 11}])
    assert "row 3: The descriptor 'shade' (plugin 'spy') failed: ZeroDiv" in spy.done.stderr


def test_a_broken_plugin_breaks_only_itself(spy):
    spy_plugin.install(spy.folder / "site", "wreck", "raise RuntimeError('no licence server')")
    spy.run("extract")
    spy.run("extract", status=2, descriptors=["unloadable"])
    assert "no_such_module" in spy.done.stderr
    spy.run("extract", status=2, descriptors=["wrecked"])
    assert "'wreck' failed to load: RuntimeError: no licence server" in spy.done.stderr


def test_two_plugins_with_one_name_are_both_named(spy):
    spy_plugin.install(spy.folder / "site", "twin", spy_plugin.SOURCE)
    spy.run("extract", status=2)
    assert "'spy' and 'twin' both offer a descriptor 'shade'" in spy.done.stderr


def test_the_engine_refuses_a_fit_that_a_held_out_group_would_reach():
    pictures = list(np.random.default_rng(0).integers(0, 256, (4, 16, 16), np.uint8))
    study = load_study(pictures, labels="abab", patients="pqrs")
    steps = load_spec({"sampler": SAMPLER, "descriptors": ["glcm"]}).single("test")
    teaching = Teaching(["a", "b"], groups=[0, 1, 2, 0])
    with open_engine(study, [steps], teaching, jobs=1) as engine, pytest.raises(LeakError):
        engine.evaluate([Trial(steps, (0, 1, 2), (3,))])


def test_more_jobs_than_cores_start_no_more_workers():
    with cores.limited_to(3):
        assert [job_count(asked) for asked in (None, 2, 3, 64)] == [3, 2, 3, 3]


def test_results_depend_neither_on_workers_nor_on_the_order_of_rows(recordings):
    manifest = pandas.read_csv(recordings)
    manifest["path"] = [str(recordings.parent / path) for path in manifest["path"]]
    one, two = (
        medfeat.evaluate("vo2017", rows, jobs=jobs, cache=False).predictions
        for rows, jobs in ((manifest, 1), (manifest[::-1], 2))
    )
    one, two = (table.sort_values(["case", "unit"], ignore_index=True) for table in (one, two))
    pandas.testing.assert_frame_equal(one, two, check_exact=True)


@pytest.mark.parametrize("damage", ["flip", "cut", "delete"])
def test_a_damaged_cache_gives_the_same_result(recordings, tmp_path, damage):
    def predictions():
        return medfeat.evaluate("vo2017", recordings, jobs=1, cache=tmp_path, folds=2).predictions

    expected = predictions()
    entries = sorted(tmp_path.glob("*/*.entry"))
    for entry in entries[:: 2 if damage == "delete" else 1]:
        content = bytearray(entry.read_bytes())
        content[len(content) // 2] ^= 0x10
        entry.write_bytes(content if damage == "flip" else content[:30])
        if damage == "delete":
            entry.unlink()
    pandas.testing.assert_frame_equal(predictions(), expected, check_exact=True)


def test_the_cache_keeps_to_its_limit_and_to_its_own_files(recordings, tmp_path, monkeypatch):
    (tmp_path / "ab").mkdir()
    (tmp_path / "ab" / "thesis.entry").write_text("mine")
    monkeypatch.setenv("MEDFEAT_CACHE_GB", "0.000005")
    medfeat.extract("jaremenko2015", recordings, jobs=1, cache=tmp_path)
    assert 0 < sum(path.stat().st_size for path in tmp_path.glob("*/*.entry")) <= 5004
    assert (tmp_path / "ab" / "thesis.entry").read_text() == "mine"
