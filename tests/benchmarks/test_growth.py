"""The default presets at the papers' sizes and at ten times them, on simulated data.

It writes 30 GB of studies and takes 45 minutes on two cores.
"""

import pytest

from medfeat.cores import available
from medfeat.simulation.recordings import write_recordings
from medfeat.simulation.scans import write_scans
from tests.benchmarks import studies
from tests.benchmarks.processes import command

MOST_GROWTH = 11
MOST_MEMORY_GROWTH = 1.2
COMMANDS = ["train", "extract", "predict", "evaluate"]


@pytest.fixture(scope="module")
def models(tmp_path_factory):
    """A folder for them. Tiny studies run first, or compiling would flatter the growth."""
    folder = tmp_path_factory.mktemp("models")
    for preset, write in (("frames", write_recordings), ("nodes", write_scans)):
        manifest = write(tiny := folder / f"tiny-{preset}", patients=4)
        command("train", preset, manifest, "-o", tiny / "model", "--no-cache")
        command("predict", tiny / "model", manifest, "-o", tiny / "predictions")
    return folder


def run(name, preset, data, folder, model):
    """Cold: with no cache. `extract` and `predict` take the small study's model at both sizes."""
    # The generator's work is by the scan, and would only hide how the rest grows.
    train = [preset, *data, "--no-generator", "-o", folder / "model" if model.exists() else model]
    if name in ("extract", "predict") and not model.exists():
        command("train", *train)
    words = {
        "train": train,
        "extract": [*data, "--model", model, "-o", folder / "features.parquet"],
        "predict": [model, *data, "-o", folder / "predictions"],
        "evaluate": [preset, *data, "-o", folder / "run"],
    }
    return command(name, *words[name], "--no-cache")


def expect_linear(name, preset, small, large, tmp_path, model):
    one, ten = (
        run(name, preset, data, tmp_path / str(n), model) for n, data in enumerate((small, large))
    )
    print(
        f"\n| `{preset}` | `{name}` | {one.cpu:.0f} s | {ten.cpu:.0f} s | {ten.cpu / one.cpu:.1f} "
        f"| {one.memory / 1e9:.2f} GB | {ten.memory / 1e9:.2f} GB | "
        f"by the clock {one.wall:.0f} s and {ten.wall:.0f} s on {available()} cores"
    )
    assert ten.cpu <= MOST_GROWTH * one.cpu
    if name in ("extract", "predict"):
        assert ten.memory <= MOST_MEMORY_GROWTH * one.memory


@pytest.mark.parametrize("name", COMMANDS)
def test_4440_frames_and_ten_times_as_many(tmp_path_factory, tmp_path, models, name):
    # Two of each recording's 39 frames are set aside.
    large = studies.study(tmp_path_factory, studies.recordings, 120, 10, 39, 576)
    small = studies.first_rows(large, 120)
    expect_linear(name, "frames", [small], [large], tmp_path, models / "frames")


@pytest.mark.parametrize("name", COMMANDS)
def test_4200_candidates_and_ten_times_as_many(tmp_path_factory, tmp_path, models, name):
    manifest = studies.study(tmp_path_factory, studies.full_scans, 90, 600)
    small, large = (
        [manifest, "--candidates", manifest.with_name(table)]
        for table in ("candidates.csv", "candidates-10x.csv")
    )
    expect_linear(name, "nodes", small, large, tmp_path, models / "nodes")
