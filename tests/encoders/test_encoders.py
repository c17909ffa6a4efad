import tracemalloc

import numpy as np
import pytest
from sklearn.cluster import KMeans
from sklearn.mixture import GaussianMixture

from medfeat.data.training import Training, TrainingCase
from medfeat.encoders.bow import BagOfWords, word_shares
from medfeat.encoders.clustering import fit_kmeans, fit_mixture
from medfeat.encoders.codebook import sample_descriptors
from medfeat.encoders.fisher import Fisher, fisher_vector
from medfeat.encoders.mean_std import MeanStd
from medfeat.encoders.vlad import Vlad, vlad
from medfeat.errors import InputError
from tests.classifiers.trainings import training_of

pytestmark = pytest.mark.filterwarnings("error")
learners = pytest.mark.parametrize("encoder", [BagOfWords(), Vlad(), Fisher()], ids=repr)


def clouds(rows, features, seed=0):
    random = np.random.default_rng(seed)
    which = random.integers(5, size=rows)
    centres, spreads = random.normal(size=(5, features)), random.uniform(0.3, 1, (5, features))
    return np.float32(centres[which] + spreads[which] * random.normal(size=(rows, features)))


def unscaled(features):
    return {"mean": np.zeros(features, np.float32), "scale": np.ones(features, np.float32)}


def test_fisher_matches_the_reference(shared):
    reference = np.load(shared / "reference" / "fisher.npz")
    mixture = {name: reference[name] for name in ("weights", "means", "variances")}
    x, expected = reference["x"], reference["expected_spec"]
    np.testing.assert_allclose(fisher_vector(x, **mixture), expected, atol=1e-12)
    encoded = Fisher().encode(np.float32([x]), unscaled(6) | mixture)
    np.testing.assert_allclose(encoded[0], expected, atol=1e-6)


def test_vlad_and_words_match_the_reference(shared):
    reference = np.load(shared / "reference" / "vlad_vlfeat.npz")
    x, centres, expected = reference["x"], reference["centres"], reference["expected_spec"]
    np.testing.assert_allclose(vlad(x, centres), expected, atol=1e-12)
    encoded = Vlad().encode(np.float32([x]), unscaled(6) | {"centres": np.float32(centres)})
    np.testing.assert_allclose(encoded[0], expected, atol=1e-6)
    np.testing.assert_allclose(word_shares(x, centres), np.bincount(reference["assignments"]) / 52)


def test_a_tie_goes_to_the_first_word():
    assert word_shares(np.zeros((1, 1)), np.array([[3.0], [1], [-1]])).tolist() == [0, 1, 0]


@pytest.mark.parametrize("windows", [1, 52])
def test_mean_std_keeps_small_deviations_of_large_values(windows):
    block = np.float32(1e4 + clouds(300 * windows, 4).reshape(300, windows, 4) / 100)
    expected = np.hstack([block.mean(axis=1, dtype=float), block.std(axis=1, dtype=float)])
    np.testing.assert_allclose(MeanStd().encode(block), expected, rtol=1e-6)
    assert MeanStd().names(["a", "b"]) == ["a_mean", "b_mean", "a_std", "b_std"]


@pytest.mark.parametrize(("rows", "features"), [(500, 3), (8000, 18), (1000, 300)])
def test_codebooks_fit_as_well_as_scikit_learn(rows, features):
    x = clouds(rows, features)
    inertia = np.square(x[:, None] - fit_kmeans(x, 5)).sum(axis=2).min(axis=1).sum()
    assert inertia <= 1.01 * KMeans(5, n_init=3, random_state=0).fit(x).inertia_

    peer = GaussianMixture(5, covariance_type="diag", reg_covar=1e-4, random_state=0).fit(x)
    theirs = peer.score(x)
    peer.weights_, peer.means_, variances = fit_mixture(x, 5)
    peer.precisions_cholesky_ = variances**-0.5
    assert peer.score(x) >= theirs - 0.005 * features


@learners
@pytest.mark.parametrize(("windows", "features"), [(1, 18), (52, 18), (30, 700)])
def test_a_bag_does_not_depend_on_its_batch(encoder, windows, features):
    block = clouds(40 * windows, features).reshape(40, windows, features)
    state = encoder.fit(training_of(block))
    encoded = encoder.encode(block, state)
    names = encoder.names([f"f{number}" for number in range(features)])
    assert encoded.dtype == np.float32 and encoded.shape == (40, len(set(names)))
    assert np.array_equal(encoded, [encoder.encode(bag[None], state)[0] for bag in block])
    assert np.array_equal(
        encoded, encoder.encode(block, encoder.fit(training_of(block, threads=2)))
    )
    assert encoder.encode(block[:0], state).shape == (0, len(names))


@learners
def test_units_and_constant_features_do_not_matter(encoder):
    block = clouds(600, 4).reshape(20, 30, 4)
    block[..., 3] = 0.1
    rescaled = block * np.float32([1024, 1, 1 / 1024, 1])
    state, other = (encoder.fit(training_of(bags)) for bags in (block, rescaled))
    rescaled[..., 3] = 99
    np.testing.assert_allclose(
        encoder.encode(block, state), encoder.encode(rescaled, other), atol=1e-6
    )


@learners
@pytest.mark.parametrize(("distinct", "repeats"), [(1, 30), (3, 1), (3, 30)])
def test_fewer_descriptors_than_words(encoder, distinct, repeats):
    block = np.tile(clouds(distinct, 6), (repeats, 1))[:, None]
    state = encoder.fit(training_of(block))
    assert np.isfinite(encoder.encode(clouds(20, 6, seed=1)[None], state)).all()
    if encoder == Vlad():
        assert not encoder.encode(block, state).any()


def test_sampling_is_uniform_and_holds_one_block_at_a_time():
    def case(number):
        shape = (20, 10 + 20 * (number % 2), 100)
        return TrainingCase(lambda: iter([np.full(shape, number, np.float32)]), np.zeros(20, int))

    tracemalloc.start()
    sample = sample_descriptors(Training([case(number) for number in range(200)]), 2000)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 4e6  # All the blocks together are 32 MB.
    assert sample.shape == (2000, 100)
    assert sample.mean() == pytest.approx(100, abs=5)
    assert (sample % 2).mean() == pytest.approx(0.75, abs=0.04)


@learners
def test_bad_input_is_refused(encoder):
    block = clouds(60, 4).reshape(6, 10, 4)
    state = encoder.fit(training_of(block))
    with pytest.raises(InputError, match="no windows"):
        encoder.encode(block[:, :0], state)
    for name in state:
        with pytest.raises(InputError, match="damaged"):
            encoder.encode(block, state | {name: state[name][:1]})
    block[2, 3, 1] = np.nan
    with pytest.raises(InputError, match="not finite"):
        encoder.fit(training_of(block))
