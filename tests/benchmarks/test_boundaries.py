"""HOG, the boundary forest and the linear SVM at the size of Seff et al., on simulated views."""

import ctypes
import ctypes.util
import time
import tracemalloc

import numpy as np
import pytest
from numpy.lib.stride_tricks import sliding_window_view
from sklearn.tree import DecisionTreeClassifier, _tree

from medfeat.classifiers.size_gated import SizeGated
from medfeat.cores import map_in_threads
from medfeat.data.bag import Bag
from medfeat.data.training import Training, TrainingCase
from medfeat.descriptors.felzenszwalb import Fhog
from medfeat.filters.channels import channel_bytes
from medfeat.filters.growing import grow_tree
from medfeat.filters.maps import boundary_maps
from medfeat.filters.packing import pack_forest
from medfeat.filters.sketch_tokens import SketchTokens
from medfeat.filters.tokens import cluster_patches
from tests.benchmarks.timing import cpu_seconds, expect_faster
from tests.filters.dense import dense_features, patches_of, simulated_views

PATCHES = 150_000


@pytest.fixture(scope="module")
def scan():
    """Fifty candidates of 27 views."""
    windows = np.pad(np.arange(27, dtype=np.int32)[:, None], ((0, 0), (0, 2)))
    views = simulated_views(50 * 27, seed=1)[0].reshape(50, 27, 1, 45, 45)
    return [Bag(planes, windows, (45, 45)) for planes in views]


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


def test_fhog(scan):
    if not (library := ctypes.util.find_library("vl")):
        pytest.skip("needs VLFeat (libvlfeat-dev)")
    vlfeat, pointer, size = ctypes.CDLL(library), ctypes.c_void_p, ctypes.c_size_t
    vlfeat.vl_hog_new.restype, vlfeat.vl_hog_new.argtypes = pointer, [ctypes.c_int, size, size]
    vlfeat.vl_hog_put_image.argtypes = [pointer, pointer, size, size, size, size]
    vlfeat.vl_hog_extract.argtypes = [pointer, pointer]
    hog, out = vlfeat.vl_hog_new(1, 9, 0), np.empty((31, 5, 5), np.float32)
    addresses = [view.ctypes.data for bag in scan for view in bag.planes]

    def peer():
        target = out.ctypes.data
        for address in addresses:
            vlfeat.vl_hog_put_image(hog, address, 45, 45, 1, 9)
            vlfeat.vl_hog_extract(hog, target)

    theirs, ours = cpu_seconds(peer), cpu_seconds(lambda: list(map(Fhog().describe, scan)), 20)
    np.testing.assert_allclose(
        Fhog().describe(scan[-1])[-1], out.transpose(1, 2, 0).ravel(), 0, 1e-5
    )
    expect_faster("31-channel HOG, a scan", "VLFeat", ours=ours, theirs=theirs, target=15)


def test_training(patches):
    channels, corners, labels = patches
    windows = patches_of(np.moveaxis(channels, 3, 1))
    features = np.empty((PATCHES, 5775), np.float32, order="F")  # scikit-learn's faster layout
    for part in np.array_split(np.arange(PATCHES), 50):
        features[part] = dense_features(windows[tuple(corners[part].T)])
    peer = DecisionTreeClassifier(min_samples_leaf=5, max_features=76, random_state=0)
    theirs = cpu_seconds(lambda: peer.fit(features, labels), 1, warm_up=False)
    ours = cpu_seconds(lambda: grow_tree(*patches, np.random.default_rng(0)), 2)
    work = "Boundary forest, a tree of 150,000 patches"
    expect_faster(work, "scikit-learn", ours=ours, theirs=theirs, target=7)


def test_maps(scan, trees):
    views, forest = scan[0].planes[:, 0], pack_forest(trees)
    peers, expected = [as_scikit_learn(tree) for tree in trees], np.empty((27, 2, 2025))

    def peer():
        for view, channels in enumerate(channel_bytes(views)):
            features = dense_features(patches_of(channels[None]))
            chances = sum(tree.predict(features) for tree in peers) / len(peers)
            expected[view] = chances.sum(axis=1), chances.max(axis=1)

    theirs, ours = cpu_seconds(peer, 2), cpu_seconds(lambda: boundary_maps(views, forest))
    np.testing.assert_allclose(boundary_maps(views, forest).reshape(27, 2, -1), expected, atol=1e-4)
    expect_faster("Boundary maps, a candidate", "scikit-learn", ours=ours, theirs=theirs, target=9)


def test_a_scan_is_scored_within_three_seconds_on_two_cores(scan, trees):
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


def test_size_gating_at_the_papers_size_holds_the_features_once():
    def case(seed):
        labels = (np.arange(50) < 12).astype(int)

        def blocks():
            block = np.random.default_rng(seed).random((50, 27, 2325), np.float32) / 4
            block[labels == 1, :, :200] += 0.015
            yield block

        return TrainingCase(blocks, labels, seed, np.where(labels, 10 + seed % 10, np.nan))

    training = Training([case(seed) for seed in range(84)])
    tracemalloc.start()
    seconds = cpu_seconds(lambda: SizeGated().fit(training), 1, warm_up=False)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    print(f"\nSize gating, 113,400 x 2,325: {seconds:.1f} s, {peak / 1e9:.2f} GB")
    assert peak < 1.2e9
    assert not training.notes
