from dataclasses import dataclass

import nibabel
import numpy as np
import pandas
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


def test_a_scan_in_metres_is_refused():
    scan = medfeat.Volume(np.zeros((40, 512, 512), np.int16), np.diag([5e-3, 8e-4, 8e-4, 1]))
    (problem,) = medfeat.check(scan, jobs=1).problems
    assert "0.41 mm across" in problem and "metres" in problem


def test_scans_that_the_candidate_table_misses_are_named():
    scans = [medfeat.Volume(array, np.eye(4)) for array in noise(2, 20, 20, 20)]
    points = pandas.DataFrame({"case": ["0"], "x": 5, "y": 5, "z": 5})
    notes = medfeat.check(scans, candidates=points, jobs=1).notes
    assert [note[:8] for note in notes if "table has no row" in note] == ["Image 1:"]


def test_a_lesion_in_the_lung_can_be_seen_by_default(tmp_path):
    mask = np.zeros((60, 60, 60), np.uint8)
    mask[20:40, 20:40, 20:40] = 1
    array = np.random.default_rng(0).normal(-850 + 300.0 * mask, 30).astype(np.int16)
    nibabel.save(nibabel.Nifti1Image(array, np.eye(4)), tmp_path / "scan.nii")
    nibabel.save(nibabel.Nifti1Image(mask, np.eye(4)), tmp_path / "mask.nii")
    (tmp_path / "m.csv").write_text("path,mask\nscan.nii,mask.nii")

    def black(**options):
        (sheet,) = medfeat.check(tmp_path / "m.csv", tmp_path / "out", jobs=1, **options).sheets
        return np.count_nonzero(np.array(Image.open(sheet).convert("L")) == 0)

    assert black() < 0.95 * black(pipeline="seff2014")
