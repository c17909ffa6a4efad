from dataclasses import replace

import numpy as np
import pytest
from scipy import ndimage
from sklearn.metrics import roc_auc_score

from medfeat.data.bag import Bag
from medfeat.data.training import Training, TrainingCase
from medfeat.data.volume import Volume
from medfeat.errors import InputError
from medfeat.filters import boundary_forest
from medfeat.filters.channels import channel_bytes
from medfeat.filters.sketch_tokens import SketchTokens

SMALL = SketchTokens(tokens=8, trees=6, token_share=0.5)


def simulated(seed, shape=(9, 37, 41)):
    """A noisy ellipsoid as a bag of slices, its training case, and its boundary pixels."""
    rng = np.random.default_rng(seed)
    offsets = np.moveaxis(np.indices(shape), 0, 3) - np.array(shape) / 2 - rng.uniform(-1, 1, 3)
    inside = np.linalg.norm(offsets / rng.uniform(5, 10, 3), axis=3) < 1
    planes = (0.3 + 0.3 * inside + rng.normal(0, 0.05, shape)).astype(np.float32)
    numbers = np.arange(shape[0])
    bag = Bag(
        planes[:, None],
        np.column_stack([numbers, 0 * numbers, 0 * numbers]).astype(np.int32),
        shape[1:],
        geometry=np.array([np.diag([n, 1.0, 1.0]) for n in numbers]),
    )
    outlines = [Volume(inside, np.eye(4))]
    case = TrainingCase(lambda: iter([bag]), np.ones(1, int), seed, outlines=outlines)
    cross = ndimage.generate_binary_structure(2, 1)[None]
    return bag, case, inside & ~ndimage.binary_erosion(inside, cross)


@pytest.fixture(scope="module")
def cases():
    return [simulated(seed)[1] for seed in range(5)]


@pytest.mark.parametrize("features_per", ["split", "tree"])
def test_finds_a_new_patients_boundary_in_views_of_another_size(cases, features_per):
    tokens = replace(SMALL, features_per=features_per)
    bag, _, boundary = simulated(9, (9, 30, 64))
    filtered = tokens.apply(bag, tokens.fit(Training(cases)))
    assert filtered.channels == ("intensity", "sum-map", "max-map")
    intensity, total, largest = np.moveaxis(filtered.planes, 1, 0)
    np.testing.assert_array_equal(intensity, bag.planes[:, 0])
    assert ((largest >= 0) & (largest <= total) & (total <= 1)).all()
    assert roc_auc_score(boundary.ravel(), total.ravel()) > 0.95
    with pytest.raises(InputError, match="only once"):
        tokens.apply(filtered, {})


def test_depends_on_the_seed_but_not_on_the_threads(cases):
    one, three = (SMALL.fit(Training(cases, threads=threads)) for threads in (1, 3))
    np.testing.assert_equal(one, three)
    assert not np.array_equal(one["nodes"], SMALL.fit(Training(cases, seed=1))["nodes"])


@pytest.mark.parametrize("hands", [1, 4])
def test_each_tree_gets_capped_boundary_patches_and_clear_background(cases, monkeypatch, hands):
    monkeypatch.setattr(boundary_forest, "STORE_BYTES", 45 * 37 * 41 * 11 // hands + 1)
    calls = []
    monkeypatch.setattr(boundary_forest, "grow_tree", lambda *given, **_: calls.append(given))
    boundary_forest.train_forest(Training(cases), replace(SMALL, trees=hands, token_share=0.1))
    bags, _, boundaries = zip(*map(simulated, range(5)), strict=True)
    boundary = np.concatenate(boundaries)
    expected = channel_bytes(np.concatenate([bag.planes[:, 0] for bag in bags]))[..., 7:-7, 7:-7]
    assert len(calls) == hands
    for hand, (channels, corners, labels, _) in enumerate(calls):
        np.testing.assert_array_equal(np.moveaxis(channels, 3, 1), expected[hand::hands])
        distance = np.array([ndimage.distance_transform_edt(~b) for b in boundary[hand::hands]])
        distance = distance[tuple((corners + np.array([0, 7, 7])).T)]
        assert (distance[labels > 0] == 0).all()
        assert distance[labels == 0].min() >= 2
        assert len(np.unique(corners, axis=0)) == len(corners)
        assert 0.09 * boundary.sum() < (labels > 0).sum() <= 0.1 * boundary.sum() + 8
        assert (labels == 0).sum() >= (labels > 0).sum()


def test_a_large_study_is_thinned_and_keeps_its_few_lesions(cases, monkeypatch):
    monkeypatch.setattr(boundary_forest, "MOST_VIEWS", 12 * 9)
    calls = []
    monkeypatch.setattr(boundary_forest, "grow_tree", lambda *given, **_: calls.append(given))
    bag = simulated(0)[0]
    far = replace(bag, geometry=bag.geometry + np.array([[500], [0], [0]]))
    crowd = replace(cases[0], inputs=([far] * 100).__iter__, labels=np.zeros(100, int))
    for training in Training(cases), Training([crowd, *cases, crowd]):
        boundary_forest.train_forest(training, replace(SMALL, trees=1, token_share=1))
    (_, _, alone, _), (channels, _, labels, _) = calls
    assert len(channels) == 12 * 9
    assert np.count_nonzero(labels) == np.count_nonzero(alone)
    assert "from 12 candidates" in training.notes[0]


def test_lesions_without_a_mask_are_not_learned_as_background(cases):
    training = Training([*cases, replace(cases[0], outlines=())])
    np.testing.assert_equal(SMALL.fit(training), SMALL.fit(Training(cases)))
    assert "no mask" in training.notes[0]


def test_says_when_there_are_too_few_shapes(cases):
    training = Training(cases[:1])
    SketchTokens(tokens=2000, trees=1).fit(training)
    assert "not 2000" in training.notes[0]


def test_refuses_to_learn_without_outlines_in_view(cases):
    elsewhere = np.eye(4)
    elsewhere[0, 3] = 500
    for case, message in [
        (replace(cases[0], outlines=()), "needs masks"),
        (replace(cases[0], outlines=[Volume(np.ones((3, 3, 3), bool), elsewhere)]), "no lesion's"),
        (simulated(0, (3, 14, 14))[1], "at least 15"),
    ]:
        with pytest.raises(InputError, match=message):
            SMALL.fit(Training([case]))
