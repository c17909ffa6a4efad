import json
from dataclasses import replace

import numpy as np
import pytest
from scipy import ndimage

from medfeat.data.bag import Sampling
from medfeat.data.lesions import Lesion
from medfeat.data.points import distance_outside
from medfeat.data.training import Training, TrainingCase
from medfeat.data.volume import Volume
from medfeat.errors import InputError
from medfeat.samplers import blob_features, blobs
from medfeat.samplers.candidates import survey
from medfeat.samplers.views import Views
from medfeat.simulation.scans import simulate_scan
from medfeat.study.outlines import mask_lesions

VIEWS = Views(most_candidates=12)
WINDOW = VIEWS.window


@pytest.fixture(scope="module")
def scans():
    return [simulate_scan((80, 80, 40), (1.5, 1.5, 2.5), nodes=5, seed=seed) for seed in range(11)]


def training(scans, lesions=mask_lesions, views=VIEWS, **settings):
    cases = [
        TrainingCase([views.survey(scan)].__iter__, np.empty(0), lesions=lesions(mask))
        for scan, mask in scans
    ]
    return Training(cases, **settings)


@pytest.fixture(scope="module")
def state(scans):
    return VIEWS.fit(training(scans[:8]))


def propose(scan, state, threads=1):
    bags = VIEWS.sample(scan, Sampling(threads=threads), state)
    return np.array([bag.position for bag in bags]).reshape(-1, 3)


def reached(scans, state):
    return sum(len(set(mask.nearest(propose(scan, state))) - {0}) for scan, mask in scans)


def test_candidates_reach_the_nodes_of_new_scans(scans, state):
    assert reached(scans[8:], state) >= 12
    points = propose(scans[8][0], state)
    assert len(points) == 12
    assert np.sort(np.linalg.norm(points[:, None] - points, axis=2))[:, 1].min() >= 8


@pytest.mark.parametrize("sized", [True, False])
def test_lesions_given_as_points_are_enough(scans, sized):
    def points(mask):
        return [
            Lesion(lesion.name, lesion.centre, lesion.short_axis_mm if sized else np.nan)
            for lesion in mask_lesions(mask)
        ]

    assert reached(scans[8:], VIEWS.fit(training(scans[:8], points))) >= 11


def test_the_state_is_plain_and_the_same_on_any_number_of_threads(scans, monkeypatch):
    monkeypatch.setattr(blobs, "TILE", 72)
    one, two = (VIEWS.fit(training(scans[:1], threads=threads)) for threads in (1, 2))
    assert json.dumps(one, default=np.ndarray.tolist) == json.dumps(two, default=np.ndarray.tolist)
    np.testing.assert_array_equal(propose(scans[8][0], one), propose(scans[8][0], one, threads=2))


def test_neither_position_nor_axis_order_matters(scans, state):
    scan = scans[8][0]
    shift = np.array([300, -200, 1000])
    affine = scan.affine[:, [2, 0, 1, 3]] * [-1, 1, 1, 1]
    affine[:3, 3] = scan.index_to_lps([0, 0, 39]) + shift
    moved = Volume(scan.array.transpose(2, 0, 1)[::-1], affine)
    np.testing.assert_allclose(propose(moved, state) - shift, propose(scan, state), atol=0.01)


def test_a_blob_is_described_alike_wherever_it_lies():
    pattern = ndimage.gaussian_filter(np.random.default_rng(0).normal(size=(16, 16, 16)), 2) * 1500
    found = []
    for corner in ((24, 24, 24), (56, 28, 44)):
        array = np.full((100, 100, 100), -90.0)
        array[tuple(slice(start, start + 16) for start in corner)] = pattern
        found.append(survey(Volume(array, np.diag([1.5, 1.5, 1.5, 1])), WINDOW, 1.5))
    assert len(found[0].positions) > 5
    np.testing.assert_allclose(found[1].positions - found[0].positions - [48, 6, 30], 0, atol=1e-3)
    np.testing.assert_allclose(found[1].features, found[0].features, atol=1e-2)


def test_tiles_neither_lose_nor_repeat_blobs(scans, monkeypatch):
    whole = survey(scans[0][0], WINDOW, 1.5)
    monkeypatch.setattr(blobs, "TILE", 40)
    tiled = survey(scans[0][0], WINDOW, 1.5)
    assert len(blobs.tiles(scans[0][0], 1.5)) == 8
    np.testing.assert_allclose(tiled.positions, whole.positions, atol=1e-3)


@pytest.mark.parametrize(
    ("spacing", "tilt", "radius"),
    [((0.5, 0.5, 0.5), 0, 2.5), ((0.7, 0.7, 5), 0, 8), ((1, 1, 2), 0.5, 5), ((3, 3, 3), 0, 18)],
)
def test_a_ball_is_found_at_its_centre_on_any_grid(spacing, tilt, radius):
    affine = np.diag([*spacing, 1.0])
    affine[1, 2] = tilt * spacing[2]
    volume = Volume(np.empty((np.array(6 * radius + 10) / spacing).astype(int)), affine)
    centre = volume.index_to_lps(np.array(volume.array.shape) // 2)
    positions = volume.index_to_lps(np.moveaxis(np.indices(volume.array.shape), 0, -1))
    volume.array = np.where(np.linalg.norm(positions - centre, axis=3) < radius, 50, -90)
    found = survey(volume, WINDOW, 1.5)
    assert np.linalg.norm(found.positions - centre, axis=1).min() < 1
    assert distance_outside(volume, found.positions).max() == 0


@pytest.mark.parametrize("shape", [(1, 1, 1), (60, 60, 1), (2, 40, 30)])
def test_thin_scans_are_searched(state, shape):
    array = np.full(shape, -90)
    array[:9, 10:19, :9] = 50
    volume = Volume(array, np.eye(4))
    points = propose(volume, state)
    assert bool(len(points)) == (volume.array.size > 1)
    assert not distance_outside(volume, points).any()


def test_a_blank_scan_has_no_candidates_and_says_so(state):
    sampling = Sampling()
    assert not list(VIEWS.sample(Volume(np.zeros((30, 30, 30)), np.eye(4)), sampling, state))
    assert "no candidates" in sampling.notes[0]


def test_lesions_that_make_no_blob_are_reported(scans):
    def with_far_ones(mask):
        return [*mask_lesions(mask), Lesion("far", np.full(3, 9000.0))]

    given = training(scans[:2], with_far_ones)
    VIEWS.fit(given)
    assert "Only 10 of 12" in given.notes[0]


def test_refusals(scans, state):
    scan = scans[0][0]
    with pytest.raises(InputError, match="have none"):
        VIEWS.fit(training(scans[:1], lambda mask: []))
    with pytest.raises(InputError, match="nothing to learn from"):
        VIEWS.fit(training(scans[:1], views=Views(window=(2000, 3000))))
    with pytest.raises(InputError, match="no generator was trained"):
        VIEWS.sample(scan, Sampling())
    with pytest.raises(InputError, match="no lesions"):
        Views(at="lesions").sample(scan, Sampling(), state)
    with pytest.raises(InputError, match="too much to search"):
        VIEWS.sample(replace(scan, affine=np.diag([1e3, 1e3, 1e3, 1])), Sampling(), state)


def test_the_first_layer_is_scipys_gaussian():
    values = np.random.default_rng(0).random((9, 2, 14), np.float32)
    expected = ndimage.gaussian_filter(values, 1, mode="nearest", radius=3)
    np.testing.assert_allclose(blobs._scale_space(values)[0].values, expected, atol=1e-6)


def test_eigenvalues_and_blobness_equal_numpys():
    random = np.random.default_rng(0)
    factors = random.normal(size=(50, 3, 3))
    matrices = factors @ factors.transpose(0, 2, 1)
    expected = np.linalg.eigvalsh(matrices)
    entries = matrices[:, [0, 1, 2, 0, 0, 1], [0, 1, 2, 1, 2, 2]]
    np.testing.assert_allclose(blob_features._eigenvalues(entries), expected, atol=1e-4)
    around = np.indices((3, 3, 3)) - 1
    for matrix, curvatures in zip(matrices, expected, strict=True):
        dome = -np.einsum("a...,ab,b...->...", around, matrix, around).astype(np.float32, "C") / 2
        harmonic_mean = 3 / (1 / (curvatures + curvatures.sum() / 10)).sum()
        assert blobs._blobness(dome, 1.0, 0.0)[1, 1, 1] == pytest.approx(harmonic_mean, rel=1e-4)
