import csv

import numpy as np

from medfeat.registry.reading import read
from medfeat.simulation.recordings import write_recordings
from tests.samplers.scenes import sample


def test_recordings_are_round_with_a_dark_and_a_repeated_frame(tmp_path):
    manifest = write_recordings(tmp_path, patients=2, sequences=1)
    rows = list(csv.DictReader(manifest.read_text().splitlines()))
    assert list(rows[0]) == ["path", "patient", "label", "sequence"]
    assert [row["label"] for row in rows] == ["healthy", "cancer"]
    for row in rows:
        bags, sampling = sample(read(tmp_path / row["path"]), size=105)
        assert (len(bags), len(bags[0].windows), sampling.notes) == (10, 52, [])
        assert sampling.set_aside == {"repeated": 1, "dark": 1}


def test_the_seed_decides_the_files(tmp_path):
    def content(name, seed):
        write_recordings(tmp_path / name, patients=1, frames=2, size=64, seed=seed)
        return (tmp_path / name / "P01_S1.mp4").read_bytes()

    assert content("a", 0) == content("b", 0) != content("c", 1)


def test_labels_follow_the_texture_only_with_signal(tmp_path):
    def separation(signal):
        write_recordings(tmp_path, patients=40, sequences=1, frames=1, size=192, signal=signal)
        pictures = [next(iter(read(path))) for path in sorted(tmp_path.glob("*.mp4"))]
        means = np.array([picture.mean() for picture in pictures])
        return (means[1::2] > means[::2, None]).mean()

    assert separation(True) > 0.9
    assert 0.3 < separation(False) < 0.7
