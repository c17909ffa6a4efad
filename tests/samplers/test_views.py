import tracemalloc

import nibabel
import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import ndimage
from scipy.spatial.transform import Rotation

from medfeat.data.bag import Sampling
from medfeat.data.points import misplaced
from medfeat.data.video import Video
from medfeat.data.volume import Volume
from medfeat.errors import InputError
from medfeat.samplers.views import Views


def bags_at(volume, points, **settings):
    return list(Views(**settings).sample(volume, Sampling(points=np.array(points, float))))


def chest(shape=(60, 50, 40), origin=(20, -150, -300)):
    affine = np.eye(4)
    affine[:3, 3] = origin
    return Volume(np.zeros(shape, np.int16), affine)


def test_views_of_real_scans_equal_simpleitk(shared):
    sitk = pytest.importorskip("SimpleITK")
    folder = shared / "lidc-cubes"
    candidates = pd.read_csv(folder / "candidates.csv")
    for case in pd.read_csv(folder / "manifest.csv").itertuples():
        stored = nibabel.load(folder / case.path)
        volume = Volume(np.asarray(stored.dataobj), np.diag([-1, -1, 1, 1]) @ stored.affine)
        image = sitk.ReadImage(folder / case.path, sitk.sitkFloat32)
        points = candidates.loc[candidates.case == case.case, ["x", "y", "z"]].to_numpy()[:3]
        bags = bags_at(volume, points, window=(-1000, 400))
        assert [bag.unit for bag in bags] == list(range(len(points)))
        for bag, point in zip(bags, points, strict=True):
            grid = sitk.Image([45] * 3, sitk.sitkFloat32)
            grid.SetOrigin(point - 22)
            cube = sitk.GetArrayFromImage(
                sitk.Resample(image, grid, useNearestNeighborExtrapolator=True)
            )
            views = np.concatenate([np.moveaxis(cube, axis, 0)[18:27] for axis in range(3)])
            assert bag.planes.shape == (27, 1, 45, 45)
            assert bag.planes.dtype == np.float32
            np.testing.assert_allclose(
                bag.tiles()[:, 0], ((views + 1000) / 1400).clip(0, 1), atol=1e-4
            )
            np.testing.assert_array_equal(bag.position, point)


@given(
    seed=st.integers(0, 10_000),
    dtype=st.sampled_from(["i2", ">i2", "u1", "i8", "f2", "f4", "f8"]),
    size=st.integers(9, 20),
)
def test_any_affine_type_and_layout_equals_scipy(seed, dtype, size):
    random = np.random.default_rng(seed)
    array = random.integers(0, 250, random.integers(1, 24, 3)).astype(dtype)
    array = array.transpose(random.permutation(3))[:: random.choice([-1, 1, 2])]
    array.flags.writeable = False
    shear = np.eye(3) + np.triu(random.uniform(-0.4, 0.4, (3, 3)), 1)
    affine = np.eye(4)
    affine[:3, :3] = Rotation.random(None, seed).as_matrix() @ shear * random.uniform(0.4, 5, 3)
    affine[:3, 3] = random.uniform(-500, 500, 3)
    volume = Volume(array, affine)
    point = volume.index_to_lps(random.uniform(0, np.array(array.shape) - 1))
    (bag,) = bags_at(volume, [point], size=size, spacing=0.7, offsets=(-2.5, 0))
    positions = bag.pixel_positions()
    indices = np.moveaxis(volume.lps_to_index(positions), -1, 0)
    expected = ndimage.map_coordinates(array.astype(float), indices, order=1, mode="nearest")
    np.testing.assert_allclose(bag.planes[:, 0], ((expected + 100) / 300).clip(0, 1), atol=1e-6)
    shifts = [[0, 0, -2.5], [0, 0, 0], [0, -2.5, 0], [0, 0, 0], [-2.5, 0, 0], [0, 0, 0]]
    np.testing.assert_allclose(positions.mean(axis=(1, 2)) - point, shifts, atol=1e-9)


def test_the_volume_is_not_copied():
    volume = chest((400, 400, 300))
    bags_at(volume, [[100, -50, -200]])
    tracemalloc.start()
    bags_at(volume, [[100, -50, -200]])
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < volume.array.nbytes / 20


def test_missing_values_count_as_the_bottom_of_the_window():
    (bag,) = bags_at(Volume(np.full((9, 9, 9), np.nan), np.eye(4)), [[4, 4, 4]])
    assert not bag.planes.any()


def test_no_points_give_no_bags():
    assert bags_at(chest(), []) == []


@pytest.mark.parametrize(
    ("points", "words"),
    [
        ([[30, -120, -280], [30, -120, -210.5]], "1 of 2 points lies outside .* 50.0 mm.* belong"),
        ([[-30, 120, -280]], "RAS"),
        ([[12, 45, 55]], "voxel indices"),
        ([[30, np.nan, -280]], "finite"),
    ],
)
def test_misplaced_points_are_explained(points, words):
    with pytest.raises(InputError, match=words):
        bags_at(chest(), points)


def test_points_on_the_edge_are_in_place():
    assert misplaced(chest(), np.array([[19, -151, -301], [80, -100, -260]])) is None


class Blank(Video):
    def frames(self, *, grey=False):
        return iter(())


@pytest.mark.parametrize(
    ("image", "words"),
    [
        (Blank(), "'patches'"),
        (Volume(np.zeros((5, 5, 5)), np.eye(4), modality="MR"), "this scan is MR"),
        (Volume(np.zeros((5, 5)), np.eye(4)), "three-dimensional"),
        (Volume(np.zeros((5, 5, 5)), np.diag([1.0, 1, 0, 1])), "affine"),
    ],
)
def test_what_is_no_ct_scan_is_refused(image, words):
    with pytest.raises(InputError, match=words):
        bags_at(image, [[1, 1, 1]])


@pytest.mark.parametrize("window", [(200, -100), (40, 40), (0, np.inf)])
def test_the_window_is_a_range(window):
    with pytest.raises(InputError, match="not a range"):
        Views(window=window)


def test_only_detection_without_candidates_learns():
    assert Views().learns(has_points=False)
    assert not Views().learns(has_points=True)
    assert not Views(at="lesions").learns(has_points=False)
