"""Public files from real scanners, against values that other software confirmed."""

import json
from pathlib import Path

import numpy as np
import pydicom
import pytest
from scipy import ndimage

import medfeat
from medfeat import InputError, Volume

EXPECTED = Path(__file__).resolve().parents[3] / "shared" / "data" / "dicom" / "expected.json"
CASES = json.loads(EXPECTED.read_text()) if EXPECTED.exists() else []


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("case", CASES, ids=lambda case: case["case"])
def test_sample(shared, case):
    folder = shared / "dicom"
    if case["expect"] == "refuse":
        with pytest.raises(InputError, match=r"not in Hounsfield units|not a volume"):
            medfeat.read(folder / case["image"])
        return
    volume = medfeat.read(folder / case["image"])
    notes = " ".join(volume.notes)
    assert ("lossy" in notes) == ("lossy" in case["case"])
    assert ("uneven" in notes) == ("uneven" in case["case"])
    assert "uneven" in notes or list(volume.array.shape) == case["shape"]
    points, values, slack = (np.array([p[k] for p in case["probes"]]) for k in ("lps", "hu", "tol"))
    found = ndimage.map_coordinates(
        volume.array, volume.lps_to_index(points).T, float, 1, "nearest"
    )
    exact = "lossy" not in notes and "uneven" not in notes
    assert (
        np.abs((volume.nearest(points) if exact else found) - values) <= slack * (not exact)
    ).all()
    if case["expect"] == "refuse-mask":
        with pytest.raises(InputError, match="mm outside the image"):
            medfeat.read_mask(folder / case["mask"], volume)
    for name, voxels in case.get("mask_voxels", {}).items():
        inside = medfeat.read_mask(folder / case["mask"], volume, name).array > 0
        assert inside.sum() == voxels
        assert volume.array[inside].mean() == pytest.approx(case["mask_mean_hu"][name], abs=0.01)
        centre = volume.index_to_lps(np.argwhere(inside).mean(axis=0))
        assert centre == pytest.approx(case["mask_centroid_lps"][name], abs=0.01)


def test_a_seg_equals_its_nrrd(shared):
    folder = shared / "dicom" / "liver-seg"
    volume = medfeat.read(folder)
    one, other = (medfeat.read_mask(folder / n, volume) for n in ("liver.dcm", "liver_seg.nrrd"))
    assert np.array_equal(one.array, other.array)


@pytest.mark.parametrize("name", ["Lt Lung", "Heart", "Tumor Bed"])
def test_real_contours_with_holes_on_a_grid_of_our_own(shared, name):
    path = shared / "dicom" / "rtstruct-holes" / "rtss.dcm"
    case = next(case for case in CASES if case["case"] == "rtstruct-holes")
    height = float(pydicom.dcmread(path.with_name("ct.0.dcm")).ImagePositionPatient[2])
    affine = np.array([[0, 0, 1, -100], [0, 1, 0, -420], [-3, 0, 0, height], [0, 0, 0, 1.0]])
    mask = medfeat.read_mask(path, Volume(np.zeros((110, 320, 300), np.int16), affine), name)
    assert np.count_nonzero(mask.array) * 3e-3 == pytest.approx(case["contour_ml"][name], rel=0.01)


def test_real_ultrasound(shared):
    cases = json.loads((shared / "dicom" / "expected-video.json").read_text())
    (case,) = (case for case in cases if case["video"].endswith(".dcm"))
    video = medfeat.read(shared / "dicom" / case["video"])
    frames = np.array(list(video)) @ [0.299, 0.587, 0.114]
    assert frames.shape == (case["frames"], case["height"], case["width"])
    assert video.fps == pytest.approx(case["fps"], abs=0.01)
    for number, expected in case["quadrant_luma"].items():
        quarters = frames[int(number)].reshape(2, case["height"] // 2, 2, -1).mean(axis=(1, 3))
        assert quarters.ravel() == pytest.approx(expected, abs=0.3)
