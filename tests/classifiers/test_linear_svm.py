import tracemalloc

import numpy as np
import pytest
from scipy.optimize import nnls
from sklearn.svm import LinearSVC

from medfeat.classifiers.linear_svm import LinearSvm
from medfeat.classifiers.size_gated import SizeGated
from medfeat.classifiers.squared_hinge import fit_hyperplane
from medfeat.data.training import Training, TrainingCase
from medfeat.errors import InputError


def training(x, labels, sizes=None):
    case = TrainingCase(lambda: iter([x[:, None]]), labels, lesion_mm=sizes)
    detection = sizes is not None and np.isnan(sizes[labels == 0]).all()
    return Training([case], classes=max(2, labels.max() + 1), detection=detection)


def clusters(counts, features=20):
    labels = np.arange(len(counts)).repeat(counts)
    x = np.random.default_rng(0).normal(1, 1, (len(labels), features)).astype(np.float32)
    x[np.arange(len(x)), labels] += 3
    return x, labels


def liblinear(x, labels, c=0.01, weights=None):
    svm = LinearSVC(C=c, dual=False, tol=1e-10, max_iter=10_000)
    return svm.fit(x.astype(float), labels, weights).decision_function(x)


@pytest.mark.parametrize("c", [1e-4, 0.01, 100])
@pytest.mark.parametrize("spread", [0, 2], ids=["one scale", "mixed scales"])
def test_matches_liblinear(c, spread):
    x, labels = clusters([500, 90])
    x *= np.logspace(-spread, spread, 20, dtype=np.float32)
    svm, data = LinearSvm(c=c, balanced=False), training(x, labels)
    expected = liblinear(x, labels, c)
    scores = svm.score(x, svm.fit(data))
    np.testing.assert_allclose(scores[:, 1], expected, atol=3e-3 * np.abs(expected).max())
    np.testing.assert_array_equal(scores[:, 0], -scores[:, 1])
    assert not data.notes


@pytest.mark.parametrize("c", [1e-4, 0.01, 100])
@pytest.mark.parametrize("spread", [0, 2], ids=["one scale", "mixed scales"])
def test_many_features_reach_the_optimum(c, spread):
    """Here liblinear stalls. The dual problem is one of non-negative least squares."""
    x, labels = clusters([500, 90], 300)
    x *= np.logspace(-spread, spread, 300, dtype=np.float32)
    signed = np.column_stack([x, np.ones(len(x))]) * (2 * labels[:, None] - 1)
    root = np.linalg.cholesky(signed @ signed.T + np.eye(len(x)) / (2 * c))
    expected = nnls(root.T, np.linalg.solve(root, np.ones(len(x))))[0] @ signed
    weights, converged = fit_hyperplane(x, labels, np.full(len(x), c))
    assert converged
    assert np.linalg.norm(weights - expected) < 0.01 * np.linalg.norm(expected)


@pytest.mark.parametrize("counts", [[400, 40], [300, 30, 90]])
def test_weights_the_classes_outside_detection(counts):
    x, labels = clusters(counts)
    expected = liblinear(x, labels, weights=len(x) / len(counts) / np.take(counts, labels))
    scores = LinearSvm().score(x, LinearSvm().fit(training(x, labels)))
    np.testing.assert_allclose(scores[:, 1] if len(counts) == 2 else scores, expected, atol=3e-3)


def test_weights_known_lesions_but_not_candidates():
    x, labels = clusters([400, 40])
    for sizes, balanced in ((np.where(labels, 9, np.nan), False), (np.full(440, 9.0), True)):
        data = training(x, labels, sizes)
        expected = LinearSvm(balanced=balanced).fit(data)["weights"]
        np.testing.assert_array_equal(LinearSvm().fit(data)["weights"], expected)


def test_a_class_missing_from_training_is_not_predicted():
    x, labels = clusters([50, 0, 50])
    assert set(LinearSvm().score(x, LinearSvm().fit(training(x, labels))).argmax(1)) == {0, 2}


def test_features_that_are_not_finite_are_refused():
    x, labels = clusters([20, 20])
    x[3, 2] = np.nan
    with pytest.raises(InputError, match="not finite"):
        LinearSvm().fit(training(x, labels))


def test_a_score_does_not_depend_on_the_batch():
    x, labels = clusters([60, 60], features=333)
    state = LinearSvm().fit(training(x, labels))
    singly = np.concatenate([LinearSvm().score(row[None].copy(), state) for row in x])
    np.testing.assert_array_equal(LinearSvm().score(x, state), singly)
    with pytest.raises(InputError, match="333 features"):
        LinearSvm().score(x[:, :9], state)


def gated_study():
    x, groups = clusters([900, 100, 60])
    return x, (groups > 0).astype(int), np.take([np.nan, 15, 15.1], groups), groups


def test_size_gating_keeps_the_larger_of_two_scaled_svms():
    x, labels, sizes, groups = gated_study()
    scaled, boundaries = [], []
    for left_out in (1, 2):
        used = groups != left_out
        values = liblinear(x, labels, weights=used.astype(float))
        scaled.append((values - values[used].min()) / np.ptp(values[used]))
        boundaries.append(-values[used].min() / np.ptp(values[used]))
    data = training(x, labels, sizes)
    scores = SizeGated().score(x, SizeGated().fit(data))
    np.testing.assert_allclose(
        scores[:, 1], np.max(scaled, axis=0) - np.mean(boundaries), atol=2e-3
    )
    np.testing.assert_array_equal(scores[:, 0], -scores[:, 1])
    assert not data.notes


@pytest.mark.parametrize(
    ("size", "why"), [(5, "no training lesion is over 15"), (30, "every"), (np.nan, "known size")]
)
def test_size_gating_says_why_it_trains_one_svm(size, why):
    x, labels = clusters([300, 60])
    data = training(x, labels, np.where(labels, size, np.nan))
    scores = SizeGated().score(x, SizeGated().fit(data))
    values = liblinear(x, labels)
    np.testing.assert_allclose(scores[:, 1], values / np.ptp(values), atol=2e-3)
    assert why in data.notes[0]


def test_size_gating_of_constant_features_scores_zero():
    _, labels, sizes, _ = gated_study()
    x = np.zeros((len(labels), 3), np.float32)
    assert not SizeGated().score(x, SizeGated().fit(training(x, labels, sizes))).any()


def test_size_gating_needs_two_classes():
    with pytest.raises(InputError, match="linear-svm"):
        SizeGated().fit(training(*clusters([5, 5, 5])))


def test_size_gating_holds_one_copy_of_the_features():
    x, labels, sizes, _ = gated_study()
    x, labels, sizes = np.tile(x, (20, 100)), np.tile(labels, 20), np.tile(sizes, 20)
    tracemalloc.start()
    SizeGated().fit(training(x, labels, sizes))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 1.15 * x.nbytes
