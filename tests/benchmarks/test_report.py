"""A report for 100,000 simulated frames takes under 30 s and 15 MB."""

import time

import numpy as np
import pytest

import medfeat
from medfeat.api import evaluating

FRAMES = 100_000
PIPELINE = {
    "sampler": {"name": "patches", "size": "whole", "field": "none", "set_aside": False},
    "descriptors": [{"name": "glcm", "levels": 4}],
    "classifier": "logistic",
}


@pytest.mark.parametrize(
    ("cases", "patients"),
    [(20, 20), (2000, 500), (FRAMES, FRAMES)],
    ids=["long", "videos", "stills"],
)
def test_a_large_report(tmp_path, monkeypatch, cases, patients):
    spent = []

    def timed(work):
        def run(*arguments):
            start = time.process_time()
            result = work(*arguments)
            spent.append(time.process_time() - start)
            return result

        return run

    for name in ("gather", "write_report"):
        monkeypatch.setattr(evaluating, name, timed(getattr(evaluating, name)))
    pixels = np.random.default_rng(0).integers(0, 256, (cases, FRAMES // cases, 12, 12), np.uint8)
    pixels[1::2, :, ::6] //= 2
    images = [frames[0] if len(frames) == 1 else frames for frames in pixels]
    labels, names = np.arange(cases) % 2, np.arange(cases) % patients
    medfeat.evaluate(
        PIPELINE, images, tmp_path, labels=labels, patients=names, folds=2, cache=False
    )

    page = (tmp_path / "report.html").stat().st_size / 1e6
    beside = sum(f.stat().st_size for f in tmp_path.glob("*/*")) / 1e6
    print(
        f"\n| {cases:,} cases | {sum(spent):.1f} s | page {page:.1f} MB | beside {beside:.1f} MB |"
    )
    assert sum(spent) < 30
    assert page + beside < 15
