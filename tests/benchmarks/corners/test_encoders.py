"""The encoders, on simulated descriptors: learning a codebook, and pooling bags with it."""

import ctypes
import ctypes.util

import numpy as np
import pytest
from skimage.feature import fisher_vector
from sklearn.cluster import KMeans
from sklearn.metrics import pairwise_distances_argmin
from sklearn.mixture import GaussianMixture
from sklearn.preprocessing import StandardScaler

from medfeat.encoders.bow import BagOfWords
from medfeat.encoders.fisher import Fisher
from medfeat.encoders.mean_std import MeanStd
from medfeat.encoders.three_planes import ThreePlanes
from medfeat.encoders.vlad import Vlad
from medfeat.numerics import standardised
from tests.benchmarks.corners.learners import quickest
from tests.classifiers.trainings import training_of

FITS = [((100, 52, 18), 5), ((1900, 52, 18), 5), ((200, 23, 777), 11), ((500, 37, 59), 100)]
BLOCKS = [((1, 52, 18), 5), ((200, 52, 18), 5), ((100, 23, 777), 11), ((50, 377, 59), 100)]
STARTS = "three k-means starts to the peer's one"
PRODUCT = "the matrix product that both make"


def simulated(shape):
    """(bags, windows, features) from 30 overlapping, correlated kinds, in unequal units."""
    random = np.random.default_rng(0)
    hidden = random.normal(size=(30, 8))[random.integers(30, size=shape[:2])]
    hidden += random.normal(0, 0.7, hidden.shape)
    block = hidden @ random.normal(size=(8, shape[2])) + random.normal(size=shape)
    return np.float32(block * random.uniform(0.1, 10, shape[2]))


def in_words(shape, words=None):
    text = f"{shape[0]:,} x {shape[1]} windows of {shape[2]} features"
    return text + (f", {words} words" if words else "")


def learned(encoder, shape):
    state = encoder.fit(training_of(simulated((3000 // shape[1], *shape[1:]))))
    return simulated(shape), state


@pytest.fixture(scope="module")
def vlfeat():
    if not (library := ctypes.util.find_library("vl")):
        pytest.skip("needs VLFeat (libvlfeat-dev)")
    found, pointer, size, flag = (
        ctypes.CDLL(library),
        ctypes.c_void_p,
        ctypes.c_size_t,
        ctypes.c_int,
    )
    start = [pointer, flag, pointer, size, size]
    found.vl_fisher_encode.argtypes = [*start, pointer, pointer, pointer, size, flag]
    found.vl_vlad_encode.argtypes = [*start, pointer, size, pointer, flag]
    return found


@pytest.mark.parametrize("shape", [(1, 52, 18), (4442, 52, 26), (100, 377, 777)])
def test_mean_std(corner, shape):
    block = simulated(shape)

    def peer():
        means = block.mean(axis=1, keepdims=True)
        return np.hstack([means[:, 0], block.std(axis=1, mean=means)])

    np.testing.assert_allclose(MeanStd().encode(block), peer(), rtol=1e-4, atol=1e-4)
    ours = quickest(lambda: MeanStd().encode(block))
    corner("mean-std", in_words(shape), ours, {"NumPy": quickest(peer)})


@pytest.mark.parametrize("shape", [(1, 15, 301), (2000, 15, 301), (500, 33, 17)])
def test_three_planes(corner, shape):
    block, run = simulated(shape), shape[1] // 3

    def moments(views):
        means = views.mean(axis=1, keepdims=True)
        return means[:, 0], views.std(axis=1, mean=means)

    def peer():
        middles = block[:, run // 2 :: run]
        extremes = middles.min(axis=1), middles.max(axis=1)
        return np.hstack([middles[:, 0], *moments(block[:, :run]), *extremes, *moments(block)])

    np.testing.assert_allclose(ThreePlanes().encode(block), peer(), rtol=1e-4, atol=1e-4)
    ours = quickest(lambda: ThreePlanes().encode(block))
    corner("three-planes", in_words(shape), ours, {"NumPy": quickest(peer)})


@pytest.mark.parametrize(("shape", "words"), FITS)
def test_kmeans(corner, shape, words):
    block = simulated(shape)
    training, rows, found = training_of(block), block.reshape(-1, shape[2]), {}

    def peer():
        x = StandardScaler().fit_transform(rows)
        found["peer"] = KMeans(words, random_state=0, copy_x=False).fit(x)

    ours = quickest(lambda: found.update(Vlad(words).fit(training)))
    peers = {"scikit-learn": quickest(peer)}
    x = standardised(rows, found)
    misses = x - found["centres"][pairwise_distances_argmin(x, found["centres"])]
    assert np.square(misses, dtype=float).sum() < 1.02 * found["peer"].inertia_
    corner("vlad", f"fit, as for `bow`: {in_words(shape, words)}", ours, peers, bound=STARTS)


@pytest.mark.parametrize(("shape", "words"), FITS)
def test_mixture(corner, shape, words):
    block = simulated(shape)
    training, rows, found = training_of(block), block.reshape(-1, shape[2]), {}
    mixture = GaussianMixture(words, covariance_type="diag", reg_covar=1e-4, random_state=0)
    ours = quickest(lambda: found.update(Fisher(words).fit(training)))
    peers = {"scikit-learn": quickest(lambda: mixture.fit(StandardScaler().fit_transform(rows)))}
    x = standardised(rows, found)
    assert as_mixture(found).score(x) > mixture.score(x) - 0.01 * shape[2]
    corner("fisher", f"fit: {in_words(shape, words)}", ours, peers, bound=STARTS)


def as_mixture(state):
    mixture = GaussianMixture(len(state["weights"]), covariance_type="diag")
    mixture.weights_, mixture.means_ = state["weights"], state["means"]
    mixture.covariances_, mixture.precisions_cholesky_ = (
        state["variances"],
        state["variances"] ** -0.5,
    )
    return mixture


@pytest.mark.parametrize(("shape", "words"), BLOCKS)
def test_bow(corner, shape, words):
    encoder = BagOfWords(words)
    block, state = learned(encoder, shape)
    means = KMeans(words, init=state["centres"], max_iter=1).fit(state["centres"])

    def peer():
        rows = ((block - state["mean"]) * state["scale"]).reshape(-1, shape[2])
        slots = means.predict(rows).reshape(shape[:2]) + words * np.arange(len(block))[:, None]
        return (
            np.bincount(slots.ravel(), minlength=len(block) * words).reshape(-1, words) / shape[1]
        )

    assert np.abs(encoder.encode(block, state) - peer()).mean() < 1e-5
    ours = quickest(lambda: encoder.encode(block, state))
    corner("bow", in_words(shape, words), ours, {"scikit-learn": quickest(peer)}, bound=PRODUCT)


@pytest.mark.parametrize(("shape", "words"), BLOCKS)
def test_vlad(corner, vlfeat, shape, words):
    encoder = Vlad(words)
    block, state = learned(encoder, shape)
    centres = np.ascontiguousarray(state["centres"])
    means = KMeans(words, init=centres, max_iter=1).fit(centres)

    def peer():
        x = (block - state["mean"]) * state["scale"]
        nearest = means.predict(x.reshape(-1, shape[2])).reshape(shape[:2])
        members = np.eye(words, dtype=np.float32)[nearest]
        out = np.empty((len(x), centres.size), np.float32)
        codebook = (1, centres.ctypes.data, shape[2], words)
        for to, bag, own in zip(*map(addresses, (out, x, members)), strict=True):
            vlfeat.vl_vlad_encode(to, *codebook, bag, shape[1], own, 1)
        return out

    assert np.abs(encoder.encode(block, state) - peer()).mean() < 1e-5
    ours = quickest(lambda: encoder.encode(block, state))
    corner(
        "vlad",
        in_words(shape, words),
        ours,
        {"scikit-learn, VLFeat": quickest(peer)},
        bound=PRODUCT,
    )


def addresses(array):
    return range(array.ctypes.data, array.ctypes.data + array.nbytes, array.strides[0])


@pytest.mark.parametrize(("shape", "words"), BLOCKS)
def test_fisher(corner, vlfeat, shape, words):
    encoder = Fisher(words)
    block, state = learned(encoder, shape)
    mixture = as_mixture(state)
    means, variances, weights = (np.float32(state[k]) for k in ("means", "variances", "weights"))
    model = (1, means.ctypes.data, shape[2], words, variances.ctypes.data, weights.ctypes.data)

    def with_vlfeat():
        x, out = standardised(block, state), np.empty((len(block), 2 * means.size), np.float32)
        for to, bag in zip(addresses(out), addresses(x), strict=True):
            vlfeat.vl_fisher_encode(to, *model, bag, shape[1], 3)
        return out

    def with_scikit_image():
        return [fisher_vector(x, mixture, improved=True) for x in standardised(block, state)]

    # VLFeat leaves out the weights' gradients.
    moments = encoder.encode(block, state)[:, words:]
    assert (np.vecdot(moments, with_vlfeat()) / np.linalg.norm(moments, axis=1)).min() > 0.999
    ours = quickest(lambda: encoder.encode(block, state))
    peers = {"VLFeat": quickest(with_vlfeat), "scikit-image": quickest(with_scikit_image)}
    bound = "checking and preparing the mixture" if len(block) == 1 else "float64, against float32"
    corner("fisher", in_words(shape, words), ours, peers, bound=bound)
    if shape == (200, 52, 18):
        assert peers["scikit-image"] > 10 * ours
