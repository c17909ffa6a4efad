import numpy as np
import pytest
from sklearn.ensemble import RandomForestClassifier
from sklearn.metrics import roc_auc_score
from sklearn.tree import DecisionTreeClassifier

from medfeat.errors import InputError
from medfeat.filters.channels import channel_bytes
from medfeat.filters.growing import grow_tree
from medfeat.filters.maps import boundary_maps
from medfeat.filters.packing import pack_forest
from tests.filters.dense import converted, dense_features, patches_of, simulated_views


def sample(views, classes, count):
    rng = np.random.default_rng(0)
    corners = np.concatenate(
        [rng.permutation(np.argwhere(kind))[: count // 2] for kind in (classes > 0, classes == 0)]
    )
    channels, where = channel_bytes(views), tuple(corners.T)
    features = dense_features(patches_of(channels)[where])
    return np.moveaxis(channels, 1, 3), corners, classes[where], features


@pytest.fixture(scope="module")
def data():
    return sample(*simulated_views(30, seed=0), 4000)


@pytest.fixture(scope="module")
def peer(data):
    *_, labels, features = data
    forest = RandomForestClassifier(12, min_samples_leaf=5, bootstrap=False, random_state=0)
    return forest.fit(features, labels)


@pytest.fixture(scope="module")
def packed(peer):
    return pack_forest([converted(tree, peer.classes_) for tree in peer.estimators_])


def leaves_of(tree, features):
    node = np.zeros(len(features), int)
    while (moving := tree.child[node] > 0).any():
        above = features[np.arange(len(node)), tree.feature[node]] > tree.threshold[node]
        node = np.where(moving, tree.child[node] + above, node)
    return node


def class_shares(tree):
    shares = np.zeros((len(tree.child), 9))
    shares[tree.leaves, tree.tokens] = tree.shares
    shares[:, 0] = 1 - shares.sum(axis=1)
    return shares


@pytest.mark.parametrize("shape", [(45, 45), (16, 97), (47, 5), (2, 3)])
def test_maps_equal_scikit_learns_on_the_same_trees(peer, packed, shape):
    assert np.diff(packed["roots"]).min() > 300, "the trees must outgrow the vectorised nodes"
    views = simulated_views(2, 1, shape)[0]
    chances = peer.predict_proba(dense_features(patches_of(channel_bytes(views))))[:, 1:]
    maps = boundary_maps(views, packed)
    np.testing.assert_allclose(maps[:, 0].ravel(), chances.sum(axis=1), atol=4e-5)
    np.testing.assert_allclose(maps[:, 1].ravel(), chances.max(axis=1), atol=1e-5)


def test_a_views_maps_do_not_depend_on_the_batch(packed):
    views = simulated_views(35, 1, (20, 50))[0]
    singly = np.concatenate([boundary_maps(view[None], packed) for view in views])
    np.testing.assert_array_equal(boundary_maps(views, packed), singly)


def test_every_split_is_as_pure_as_scikit_learns(data):
    channels, corners, labels, features = (data[0], *(part[::8] for part in data[1:]))
    pool = np.arange(0, 5775, 77)
    tree = grow_tree(channels, corners, labels, np.random.default_rng(0), pool=pool)
    members = {0: np.arange(len(labels))}
    for node, child in enumerate(tree.child):
        here = members[node]
        stump = DecisionTreeClassifier(max_depth=1, min_samples_leaf=5)
        best = stump.fit(features[here][:, pool], labels[here]).tree_
        assert (child > 0) == (best.node_count > 1)
        assert tree.patches[node] == len(here)
        if child:
            above = features[here, tree.feature[node]] > tree.threshold[node]
            sides = members[child], members[child + 1] = here[~above], here[above]
            purity = sum((np.bincount(labels[side]) ** 2).sum() / len(side) for side in sides)
            assert purity == pytest.approx(best.n_node_samples[1:] @ (1 - best.impurity[1:]))
        else:
            expected = np.bincount(labels[here], minlength=9) / len(here)
            np.testing.assert_allclose(class_shares(tree)[node], expected, atol=1e-12)


def test_held_out_accuracy_equals_scikit_learns(data, peer):
    trees = [grow_tree(*data[:3], rng) for rng in np.random.default_rng(0).spawn(12)]
    *_, labels, features = sample(*simulated_views(30, seed=2), 4000)
    ours = np.mean([class_shares(tree)[leaves_of(tree, features)] for tree in trees], axis=0)
    theirs = peer.predict_proba(features)
    accuracy = [np.mean(chances.argmax(axis=1) == labels) for chances in (ours, theirs)]
    auc = [roc_auc_score(labels == 0, chances[:, 0]) for chances in (ours, theirs)]
    assert accuracy[0] > 0.65
    assert accuracy[0] == pytest.approx(accuracy[1], abs=0.02)
    assert auc[0] == pytest.approx(auc[1], abs=0.01)


def test_a_tree_of_background_alone_gives_empty_maps(data):
    tree = grow_tree(data[0], data[1], 0 * data[2], np.random.default_rng(0))
    assert not boundary_maps(simulated_views(1, 0)[0], pack_forest([tree])).any()


def test_a_patch_outside_its_view_is_refused(data):
    with pytest.raises(ValueError, match="invalid entry"):
        grow_tree(data[0], np.array([[0, 45, 0]]), np.ones(1, int), np.random.default_rng(0))


@pytest.mark.parametrize(
    ("name", "at", "value"),
    [
        ("nodes", 0, 2**63),
        ("nodes", 9, 256 << 34),
        ("nodes", 0, 256 << 34 | 0x1FFFF),
        ("roots", -1, 10**7),
        ("first_votes", 3, 10**7),
        ("votes", -1, 1),
    ],
)
def test_a_damaged_forest_is_refused(packed, name, at, value):
    damaged = {key: array.copy() for key, array in packed.items()}
    damaged[name][at] = value
    with pytest.raises(InputError, match="damaged"):
        boundary_maps(np.zeros((1, 45, 45)), damaged)
