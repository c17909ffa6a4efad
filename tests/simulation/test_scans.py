import highdicom
import numpy as np
import pandas as pd
import pydicom
import pytest
from scipy import ndimage

from medfeat.errors import InputError
from medfeat.simulation.scans import simulate_scan, write_scans
from medfeat.study.outlines import mask_lesions

SMALL = {"shape": (96, 80, 30), "spacing": (0.9, 1.1, 2.5), "nodes": 3}


@pytest.fixture(scope="module")
def study(tmp_path_factory):
    return write_scans(tmp_path_factory.mktemp("scans"), patients=2, seed=3, **SMALL)


def test_the_series_and_seg_hold_the_simulated_arrays(study):
    sitk = pytest.importorskip("SimpleITK")
    case = pd.read_csv(study).iloc[1]
    scan, mask = simulate_scan(**SMALL, seed=(3, 2))
    files = sitk.ImageSeriesReader.GetGDCMSeriesFileNames(str(study.parent / case.path))
    image = sitk.ReadImage(files)
    np.testing.assert_array_equal(sitk.GetArrayFromImage(image).T, scan.array)
    for corner in ([0, 0, 0], [95, 79, 29]):
        expected = scan.index_to_lps(corner)
        np.testing.assert_allclose(image.TransformIndexToPhysicalPoint(corner), expected)
    labels = highdicom.seg.segread(study.parent / case["mask"]).get_pixels_by_source_instance(
        [pydicom.dcmread(file).SOPInstanceUID for file in files],
        combine_segments=True,
        assert_missing_frames_are_empty=True,
    )
    np.testing.assert_array_equal(labels.T, mask.array)


def test_candidates_lie_in_every_node_and_on_other_things(study):
    candidates = pd.read_csv(study.with_name("candidates.csv"))
    for number, (_, points) in enumerate(candidates.groupby("case"), 1):
        mask = simulate_scan(**SMALL, seed=(3, number))[1]
        hit = mask.nearest(points[["x", "y", "z"]].to_numpy())
        assert sorted(hit[hit > 0]) == [1, 2, 3]
        assert (hit == 0).sum() >= 5


def test_nodes_come_in_both_sizes_and_neither_density_nor_isolation_finds_them():
    scan, mask = simulate_scan((160, 160, 60), (1.2, 1.2, 2), nodes=9, seed=1)
    sizes = np.array([lesion.short_axis_mm for lesion in mask_lesions(mask)])
    assert len(sizes) == 9
    assert (sizes > 15).sum() >= 3
    assert (sizes < 15).sum() >= 3
    node_like = np.abs(ndimage.gaussian_filter(scan.array, 1) - 50) < 30
    assert node_like[mask.array == 0].sum() > 10 * node_like[mask.array > 0].sum()
    pieces = ndimage.label(scan.array > 0)[0]
    assert len(set(mask.array[pieces == np.bincount(pieces[pieces > 0]).argmax()]) - {0}) >= 3


def test_a_scan_too_small_for_its_nodes_is_refused():
    with pytest.raises(InputError, match="no room"):
        simulate_scan((8, 8, 4), nodes=2)
