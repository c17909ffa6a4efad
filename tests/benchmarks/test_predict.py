"""Live video on one core, and a whole scan from DICOM to findings. All data is simulated."""

import csv
import itertools
import os
import time
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from threadpoolctl import threadpool_limits

import medfeat
from medfeat.simulation.recordings import write_recordings
from medfeat.simulation.scans import write_scans
from tests.benchmarks.processes import command

FRAMES = int(os.environ.get("MEDFEAT_STREAM_FRAMES", 100_000))
WARM_UP = 1000


@pytest.fixture(scope="module")
def study(tmp_path_factory):
    folder = tmp_path_factory.mktemp("video")
    manifest = write_recordings(folder, patients=6, frames=12)
    model = medfeat.train("vo2017", manifest, cache=False, jobs=1)
    videos = map(medfeat.read, sorted(folder.glob("*.mp4")))
    return model, [frame.pixels for video in videos for frame in video.frames(grey=True)]


def resident_mb():
    return int(Path("/proc/self/statm").read_text().split()[1]) * os.sysconf("SC_PAGE_SIZE") / 1e6


def test_a_stream_is_fast_prompt_and_flat_in_memory(study):
    model, frames = study
    # From a frame's arrival to its record, by the clock and in processor time.
    latency, scored = np.zeros((FRAMES, 2)) + np.nan, np.zeros(FRAMES, bool)

    def camera():
        for number, frame in zip(range(FRAMES), itertools.cycle(frames)):
            latency[number] = time.perf_counter(), time.process_time()
            yield frame

    with threadpool_limits(1):
        for record in model.stream(camera()):
            number = record["frame"]
            latency[number] = (time.perf_counter(), time.process_time()) - latency[number]
            scored[number] = record["score"] is not None
            if number == WARM_UP:
                start, early = time.process_time(), resident_mb()
            elif number == FRAMES - 1:
                seconds, growth = time.process_time() - start, resident_mb() - early
    rate = scored[WARM_UP:].sum() / seconds
    wall, processor = np.percentile(latency[WARM_UP:][scored[WARM_UP:]], 99, axis=0) * 1e3
    print(
        f"\n576 x 576, {FRAMES:,} frames: {rate:.0f} scored a second; p99 {wall:.1f} ms "
        f"({processor:.1f} ms of processor time); memory {growth:+.1f} MB from {early:.0f} MB"
    )
    assert rate >= 200
    assert growth < 5
    assert wall < 20


def with_candidates(model, count):
    """As if trained with `sampler.most_candidates`, which would only make training longer."""
    (fitted,) = model.fits
    old = fitted.steps.sampler
    new = replace(old, component=replace(old.component, most_candidates=count))
    steps, states = replace(fitted.steps, sampler=new), fitted.states | {new: fitted.states[old]}
    return replace(model, fits=[replace(fitted, steps=steps, states=states)])


def test_a_600_slice_scan_takes_under_90_seconds(tmp_path):
    manifest = write_scans(tmp_path / "train", patients=4)
    with_candidates(medfeat.train("seff2015", manifest), 300).save(tmp_path / "m")
    write_scans(tmp_path / "new", patients=1, seed=9, shape=(512, 512, 600), spacing=(0.8, 0.8, 1))

    def predict(scan, output):
        return command("predict", tmp_path / "m", scan, "-o", output, "--jobs", "2")

    predict(tmp_path / "train" / "scan-01" / "ct", tmp_path / "compiled")
    wall, processor, memory = predict(tmp_path / "new" / "scan-01" / "ct", tmp_path / "out")
    candidates, findings = (
        len(list(csv.DictReader((tmp_path / "out" / name).read_text().splitlines())))
        for name in ("predictions.csv", "findings.csv")
    )
    print(
        f"\n512 x 512 x 600, {candidates} candidates, {findings} findings: {wall:.0f} s "
        f"({processor:.0f} s of processor time), {memory / 1e9:.1f} GB"
    )
    assert candidates == 300
    assert wall < 90
