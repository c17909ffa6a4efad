from dataclasses import dataclass

import numpy as np
from PIL import Image

import medfeat
from medfeat.api import checking
from medfeat.checking import sheets
from tests.report.studies import video


def noise(count, *shape):
    return list(np.random.default_rng(0).integers(50, 200, (count, *shape), np.uint8))


def test_many_stills_are_all_checked_and_drawn_and_the_odd_one_in_full(tmp_path, monkeypatch):
    shown = []
    monkeypatch.setattr(
        checking,
        "write_sheets",
        lambda folder, cases: shown.extend(cases) or sheets.write_sheets(folder, cases),
    )
    stills = noise(220, 16, 16)
    stills[200] = video(0, np.random.default_rng(0), frames=1)[0]
    found = medfeat.check(stills, tmp_path, jobs=1)
    assert found.summary == ["220 cases: 220 usable frames."]
    assert [path.name for path in found.sheets][-3:] == [
        "sheet-2.png",
        "stills-1.jpg",
        "stills-2.jpg",
    ]
    assert all(seen.thumbnail for _, seen in shown)
    assert sheets.examples(shown)[0] == 200
    assert shown[200][1].picture


def test_the_patch_size_that_is_advised_fits_every_picture():
    pictures = [*noise(1, 60, 60), *noise(1, 40, 50), *noise(1, 90, 70)]
    (problem,) = medfeat.check(pictures, pipeline="vo2017", jobs=1).problems
    assert problem.startswith("Image 1 and 2 more")
    assert "--set sampler.size=40 or less" in problem


def test_a_readers_exception_is_one_problem_among_others(tmp_path):
    @dataclass
    class Faulty:
        def claims(self, source):
            return source.head.startswith(b"FAULTY")

        def read(self, source):
            return {}["frames"]

    (tmp_path / "a.bin").write_bytes(b"FAULTY")
    (tmp_path / "b.png").write_bytes(b"text")
    Image.fromarray(noise(1, 110, 110)[0]).save(tmp_path / "c.png")
    medfeat.plugin.register(Faulty)
    try:
        found = medfeat.check(sorted(tmp_path.iterdir()), jobs=1)
    finally:
        medfeat.plugin.unregister_all()
    faulty, unknown = found.problems
    assert "The reader 'faulty'" in faulty and "KeyError" in faulty
    assert "no known format" in unknown
    assert found.summary == ["3 cases: 1 usable frame."]
