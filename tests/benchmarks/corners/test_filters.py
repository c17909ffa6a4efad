"""The boundary forest on simulated views: at the size of Seff et al., the presets' and beyond."""

import time
import tracemalloc

import numpy as np
import pytest
from numpy.lib.stride_tricks import sliding_window_view
from sklearn.tree import DecisionTreeClassifier, _tree

from medfeat.classifiers.size_gated import SizeGated
from medfeat.cores import map_in_threads
from medfeat.data.bag import Bag, Sampling
from medfeat.data.training import Training, TrainingCase
from medfeat.descriptors.felzenszwalb import Fhog
from medfeat.filters.channels import channel_bytes
from medfeat.filters.growing import grow_tree
from medfeat.filters.packing import pack_forest
from medfeat.filters.sketch_tokens import SketchTokens
from medfeat.filters.tokens import cluster_patches
from medfeat.samplers.views import Views
from medfeat.simulation.scans import simulate_scan
from medfeat.study.outlines import mask_lesions
from tests.benchmarks.timing import cpu_seconds
from tests.filters.dense import dense_features, patches_of, simulated_views

PATCHES = 150_000


def bag_of(views):
    windows = np.pad(np.arange(len(views), dtype=np.int32)[:, None], ((0, 0), (0, 2)))
    return Bag(views[:, None], windows, views.shape[1:])


@pytest.fixture(scope="module")
def patches():
    """Channels, corners and labels: 150 tokens, and as much background."""
    rng = np.random.default_rng(0)
    views, classes = simulated_views(5000, seed=0)
    inner = classes[:, 7:-7, 7:-7] > 0
    on, off = (rng.permutation(np.argwhere(kind))[: PATCHES // 2] for kind in (inner, ~inner))
    outlines = sliding_window_view(classes > 0, (15, 15), axis=(1, 2))[tuple(on.T)]
    tokens = cluster_patches(np.packbits(outlines.reshape(-1, 225), axis=1), 150, rng)
    channels = np.moveaxis(channel_bytes(views)[..., 7:-7, 7:-7], 1, 3).copy()
    return channels, np.concatenate([on, off]), np.pad(tokens, (0, len(off)))


@pytest.fixture(scope="module")
def trees(patches):
    return [grow_tree(*patches, rng) for rng in np.random.default_rng(0).spawn(25)]


def as_scikit_learn(tree):
    nodes = np.zeros(len(tree.child), _tree.NODE_DTYPE)
    nodes["left_child"], nodes["right_child"] = np.where(
        tree.child, [tree.child, tree.child + 1], -1
    )
    nodes["feature"], nodes["threshold"] = tree.feature, tree.threshold
    values = np.zeros((len(nodes), 1, 151))
    values[tree.leaves, 0, tree.tokens] = tree.shares
    peer = _tree.Tree(5775, np.array([151]), 1)
    peer.__setstate__({"max_depth": 0, "node_count": len(nodes), "nodes": nodes, "values": values})
    return peer


@pytest.mark.parametrize(("count", "target"), [(PATCHES, 7), (3000, 0)])
def test_a_tree(corner, patches, count, target):
    channels, corners, labels = patches[0], *(part[:: PATCHES // count] for part in patches[1:])
    windows = patches_of(np.moveaxis(channels, 3, 1))
    features = np.empty((count, 5775), np.float32, order="F")  # scikit-learn's faster layout
    for part in np.array_split(np.arange(count), 50):
        features[part] = dense_features(windows[tuple(corners[part].T)])
    peer = DecisionTreeClassifier(min_samples_leaf=5, max_features=76, random_state=0)
    theirs = cpu_seconds(lambda: peer.fit(features, labels), 1, warm_up=False)
    ours = cpu_seconds(
        lambda: grow_tree(channels, corners, labels, np.random.default_rng(0)), 2, False
    )
    corner("sketch-tokens", f"growing a tree on {count:,} patches", ours, {"scikit-learn": theirs})
    assert theirs >= target * ours


@pytest.mark.parametrize(
    ("count", "side", "size", "target"),
    [(27, 45, 25, 9), (15, 45, 6, 0), (3, 17, 2, 0), (3, 101, 6, 0)],
)
def test_maps(corner, trees, count, side, size, target):
    bag, forest = bag_of(simulated_views(count, 1, (side, side))[0]), pack_forest(trees[:size])
    peers, expected = list(map(as_scikit_learn, trees[:size])), np.empty((count, 2, side**2))

    def peer():
        for view, channels in enumerate(channel_bytes(bag.planes[:, 0])):
            features = dense_features(patches_of(channels[None]))
            chances = sum(tree.predict(features) for tree in peers) / len(peers)
            expected[view] = chances.sum(axis=1), chances.max(axis=1)

    theirs, ours = (
        cpu_seconds(peer, 2, False),
        cpu_seconds(lambda: SketchTokens().apply(bag, forest)),
    )
    maps = SketchTokens().apply(bag, forest).planes[:, 1:]
    np.testing.assert_allclose(maps.reshape(expected.shape), expected, atol=1e-4)
    work = f"maps of {count} views of {side} x {side}, {size} trees"
    corner("sketch-tokens", work, ours, {"scikit-learn": theirs})
    assert theirs >= target * ours


def test_a_scan_is_scored_within_three_seconds_on_two_cores(trees):
    scan = list(map(bag_of, simulated_views(50 * 27, seed=1)[0].reshape(50, 27, 45, 45)))
    forest = pack_forest(trees)
    svm = {"weights": np.ones((2, 2326), np.float32), "ranges": np.array([[0.0, 1], [0, 1]])}

    def score(bag):
        return SizeGated().score(Fhog().describe(SketchTokens().apply(bag, forest)), svm).mean(0)

    score(scan[0])
    start, cpu = time.perf_counter(), time.process_time()
    list(map_in_threads(score, scan, 2))
    seconds = time.perf_counter() - start
    print(f"\nScoring 50 candidates: {seconds:.2f} s, {time.process_time() - cpu:.2f} s of CPU")
    assert seconds < 3


def test_fitting_is_bounded_however_many_the_candidates(corner):
    """The filter of the preset `nodes`. The bags of six scans repeat, and are in memory."""
    random, sampler, scans = np.random.default_rng(0), Views(offsets=(-4, -2, 0, 2, 4)), []
    for scan, mask in (simulate_scan(seed=seed) for seed in range(6)):
        lesions = mask_lesions(mask)
        false = scan.index_to_lps(random.random((43, 3)) * np.subtract(scan.array.shape, 1))
        points = np.vstack([[lesion.centre for lesion in lesions], false])
        bags = list(sampler.sample(scan, Sampling(points=points)))
        scans.append((bags[:-43], bags[-43:], [lesion.outline for lesion in lesions]))
    tokens, seconds = SketchTokens(tokens=32, trees=6, negatives_per_view=1), []
    for count, repeats in (1, 0), (6, 1), (90, 11):
        cases = []
        for true, false, outlines in (scans * 15)[:count]:
            bags = true + false * repeats
            labels = (np.arange(len(bags)) < len(true)).astype(int)
            cases.append(TrainingCase(bags.__iter__, labels, outlines=outlines))
        tracemalloc.start()
        seconds.append(cpu_seconds(lambda cases=cases: tokens.fit(Training(cases)), 1, False))
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        assert peak < 1.5e9
        if repeats:  # The first has only loaded the kernels.
            work = f"fitting 6 trees on {count * len(bags):,} candidates, in {peak / 1e9:.1f} GB"
            corner("sketch-tokens", work, seconds[-1])
    assert seconds[-1] < 40 * seconds[-2]  # for 150 times the candidates
