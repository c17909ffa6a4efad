from unittest.mock import Mock

import numpy as np
import pytest
from sklearn.ensemble import RandomForestClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import balanced_accuracy_score, roc_auc_score
from sklearn.multiclass import OneVsRestClassifier
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC, LinearSVC
from sklearn.tree import DecisionTreeClassifier

from medfeat.classifiers import newton, rbf
from medfeat.classifiers.boosting import Boosting
from medfeat.classifiers.forest import Forest
from medfeat.classifiers.logistic import Logistic
from medfeat.classifiers.svm import Svm
from medfeat.classifiers.tree_growing import bin_features, grow_tree, join_trees
from medfeat.classifiers.tree_walking import forest_probabilities
from medfeat.errors import InputError
from tests.classifiers.trainings import training_of

pytestmark = pytest.mark.filterwarnings("error", "ignore:'C' was deprecated")
every = pytest.mark.parametrize("classifier", [Svm(), Svm("rbf"), Logistic(), Forest(60)], ids=repr)
shapes = pytest.mark.parametrize(
    ("rows", "features", "classes"), [(20, 400, 2), (300, 18, 2), (300, 18, 3), (120, 300, 4)]
)


def study(rows, features, classes=2, effect=1.0):
    """Correlated features in unequal units, and classes of unequal size: twice `rows` of them."""
    random = np.random.default_rng(0)
    labels = np.resize([*range(classes), 0], 2 * rows)
    x = random.normal(size=(2 * rows, features)) + random.normal(size=(2 * rows, 1))
    x[:, :classes] += 2 * effect * np.eye(classes)[labels]
    x = np.float32(x * random.uniform(0.1, 10, features) + 5)
    return x[:rows], labels[:rows], x[rows:], labels[rows:]


def standard(x, new):
    scaler = StandardScaler().fit(x.astype(float))
    return scaler.transform(x.astype(float)), scaler.transform(new.astype(float))


def decisions(classifier, x, labels, new, **settings):
    scores = classifier.score(new, classifier.fit(training_of(x, labels, **settings)))
    return scores[:, 1] if scores.shape[1] == 2 else scores


@shapes
def test_linear_svm_equals_scikit_learn(rows, features, classes):
    x, labels, new, _ = study(rows, features, classes)
    seen, unseen = standard(x, new)
    # A large intercept_scaling lifts liblinear's penalty on the intercept.
    peer = LinearSVC(
        class_weight="balanced", dual=False, intercept_scaling=100, tol=1e-9, max_iter=9999
    )
    expected = OneVsRestClassifier(peer).fit(seen, labels).decision_function(unseen)
    np.testing.assert_allclose(decisions(Svm(), x, labels, new), expected, atol=0.01)


@shapes
def test_rbf_svm_equals_scikit_learn(rows, features, classes):
    x, labels, new, _ = study(rows, features, classes)
    seen, unseen = standard(x, new)
    peer = OneVsRestClassifier(SVC(C=3, class_weight="balanced")).fit(seen, labels)
    found = decisions(Svm("rbf", c=3), x, labels, new)
    np.testing.assert_allclose(found, peer.decision_function(unseen), atol=0.005)


@shapes
@pytest.mark.parametrize("normalised", [False, True])
def test_logistic_equals_scikit_learn(rows, features, classes, normalised):
    x, labels, new, _ = study(rows, features, classes)
    seen, unseen = (x.astype(float), new) if normalised else standard(x, new)
    peer = LogisticRegression(C=0.5, class_weight="balanced", solver="newton-cg", tol=1e-9)
    state = Logistic(c=0.5).fit(training_of(x, labels, normalised=normalised))
    expected = peer.fit(seen, labels).predict_proba(unseen)
    np.testing.assert_allclose(Logistic().score(new, state), expected, atol=0.003)


@pytest.mark.parametrize("classifier", [Svm(c=1e6), Logistic(c=1e6)], ids=repr)
def test_repeated_features_under_a_weak_penalty_converge(classifier, monkeypatch):
    x, labels, new, _ = study(2000, 6, 3)
    expected = decisions(classifier, x, labels, new)
    x, new = (np.hstack([rows, 3 * rows + rows[:, :1]]) for rows in (x, new))
    step = Mock(wraps=newton._newton_step)
    monkeypatch.setattr(newton, "_newton_step", step)
    np.testing.assert_allclose(decisions(classifier, x, labels, new), expected, atol=0.02)
    assert step.call_count < 100


@pytest.mark.parametrize("c", [1e-6, 1e4])
def test_extreme_costs_reach_the_optimum(c):
    x, labels, new, _ = study(300, 400)
    seen, unseen = standard(x, new)
    # The squared hinge is a hard margin with a term added to the kernel's diagonal.
    costs = c * len(x) / (2 * np.bincount(labels)[labels])
    peer = SVC(C=1e9, kernel="precomputed", tol=1e-9)
    expected = peer.fit(seen @ seen.T + np.diag(0.5 / costs), labels).decision_function(
        unseen @ seen.T
    )
    found = decisions(Svm(c=c), x, labels, new)
    np.testing.assert_allclose(found, expected, atol=0.01 * np.abs(expected).max())


def test_rbf_on_landmarks_is_as_good_as_exact(monkeypatch):
    x = np.float32(np.random.default_rng(0).normal(size=(2000, 3)))
    labels = (np.linalg.norm(x, axis=1) > 1.5).astype(int)
    monkeypatch.setattr(rbf, "EXACT_ROWS", 200)
    monkeypatch.setattr(rbf, "LANDMARKS", 100)
    state = Svm("rbf").fit(training_of(x[:1000], labels[:1000]))
    assert len(state["vectors"]) == 100
    ours = (Svm("rbf").score(x[1000:], state).argmax(axis=1) == labels[1000:]).mean()
    assert ours >= SVC().fit(x[:1000], labels[:1000]).score(x[1000:], labels[1000:]) - 0.01


@pytest.mark.parametrize("classes", [2, 3])
def test_a_tree_splits_where_scikit_learn_does(classes):
    x, labels, _, _ = study(250, 5, classes)
    random = np.random.default_rng(0)
    weights = random.uniform(0.5, 2, 250) * (random.random(250) < 0.7)
    tree = grow_tree(bin_features(x), labels, weights, 5, random)
    peer = DecisionTreeClassifier(random_state=0).fit(x, labels, weights).tree_
    compared, pairs = 0, [(0, 0)]
    while pairs:
        ours, theirs = pairs.pop()
        if peer.feature[theirs] < 0:
            assert tree.feature[ours] < 0
        elif peer.n_node_samples[theirs] >= 20:  # In smaller nodes several splits tie.
            assert tree.feature[ours] == peer.feature[theirs]
            assert tree.threshold[ours] == pytest.approx(peer.threshold[theirs])
            pairs.append((tree.child[ours], peer.children_left[theirs]))
            pairs.append((tree.child[ours] + 1, peer.children_right[theirs]))
            compared += 1
    assert compared >= 4


def test_trees_on_one_feature_score_as_scikit_learn_does():
    x, labels, new, _ = study(250, 3, 3)
    x, new = x[:, :1].round(1), new[:, :1]
    random = np.random.default_rng(0)
    samples = [random.poisson(1, 250) * random.uniform(1, 2, 250) for _ in range(4)]
    forest = join_trees([grow_tree(bin_features(x), labels, w, 1, random) for w in samples], 1)
    expected = [DecisionTreeClassifier().fit(x, labels, w).predict_proba(new) for w in samples]
    np.testing.assert_allclose(forest_probabilities(new, forest), np.mean(expected, 0), atol=1e-6)


def test_bins_keep_the_order_of_many_values():
    x = np.float32(np.random.default_rng(0).standard_cauchy((3001, 70)))
    x[::2, 0] = 0
    codes, lowest, highest = bin_features(x)
    assert (np.take_along_axis(lowest, codes, 1) <= x.T).all()
    assert (np.take_along_axis(highest, codes, 1) >= x.T).all()
    assert (highest[:, :-1] < lowest[:, 1:])[np.isfinite(lowest[:, 1:])].all()
    assert codes.max(axis=1).min() > 240


def test_the_forest_is_as_accurate_as_scikit_learn():
    x, labels, new, truth = study(800, 10, 3)
    peer = RandomForestClassifier(100, class_weight="balanced", random_state=0).fit(x, labels)
    ours = balanced_accuracy_score(truth, decisions(Forest(100), x, labels, new).argmax(axis=1))
    assert ours >= balanced_accuracy_score(truth, peer.predict(new)) - 0.02


def test_a_tiny_class_does_not_starve_the_forest():
    x = np.float32(np.random.default_rng(0).uniform(-1, 1, (3000, 2)))
    labels = (x[:, 0] * x[:, 1] > 0).astype(int)
    labels[0], x[0] = 2, 5
    predictions = decisions(Forest(50), x[:2000], labels[:2000], x[2000:]).argmax(axis=1)
    assert (predictions == labels[2000:]).mean() > 0.95


@every
@pytest.mark.parametrize("classes", [2, 3])
def test_scores_depend_on_neither_batch_nor_threads(classifier, classes):
    x, labels, new, truth = study(150, 40, classes, effect=3)
    patients = np.arange(150) % (classes + 1) + 10 * (np.arange(150) % 5)
    state = classifier.fit(training_of(x, labels, patients))
    for array in state.values():
        if isinstance(array, np.ndarray):
            array.flags.writeable = False
    scores = classifier.score(new, state)
    assert balanced_accuracy_score(truth, scores.argmax(axis=1)) > 0.9
    assert np.allclose(scores.sum(axis=1), 1) == classifier.probabilities
    assert np.array_equal(scores, [classifier.score(row[None], state)[0] for row in new])
    again = classifier.fit(training_of(x, labels, patients, threads=2))
    assert np.array_equal(scores, classifier.score(new, again))
    assert classifier.score(new[:0], state).shape == (0, classes)


@every
def test_constant_features_favour_no_class(classifier):
    patients = np.repeat(np.arange(7), [3, 9, 4, 8, 5, 7, 6])
    x = np.full((len(patients), 4), 0.3, np.float32)
    scores = classifier.score(x[:1], classifier.fit(training_of(x, patients % 2, patients)))
    assert scores[0, 0] == pytest.approx(scores[0, 1], abs=1e-6)


@pytest.mark.parametrize("classifier", [Svm(), Svm("rbf"), Logistic(), Forest(25)], ids=repr)
@pytest.mark.parametrize("texture", [0, 1])
def test_no_signal_does_not_score_against_the_patient_left_out(classifier, texture):
    patients = np.arange(8).repeat(8)
    labels, areas = patients % 2, []
    for seed in range(12):
        random = np.random.default_rng(seed)
        x = np.float32(
            random.normal(size=(64, 300)) + texture * random.normal(size=(8, 300))[patients]
        )
        scores = [
            decisions(classifier, x[~out], labels[~out], x[out], patients=patients[~out])
            for out in patients == np.arange(8)[:, None]
        ]
        areas.append(roc_auc_score(labels, np.concatenate(scores)))
    assert 0.37 < np.mean(areas) < 0.6


@every
def test_bad_training_is_refused(classifier):
    x, labels, _, _ = study(30, 4)
    with pytest.raises(InputError, match="2 of 3 classes"):
        classifier.fit(training_of(x, labels, classes=3))
    x[3, 2] = np.inf
    with pytest.raises(InputError, match="not finite"):
        classifier.fit(training_of(x, labels))


@every
def test_a_damaged_state_is_refused(classifier):
    x, labels, new, _ = study(30, 4)
    state = classifier.fit(training_of(x, labels))
    with pytest.raises(InputError, match="does not fit these features"):
        classifier.score(new[:, :3], state)
    for name in state:
        for wrong in (None, "text", np.zeros((2, 0)), np.zeros((1, 1, 1), np.float32)):
            with pytest.raises(InputError, match="damaged"):
                classifier.score(new, state | {name: wrong})


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("child", 0),
        ("child", -1),
        ("child", 2**31 - 1),
        ("feature", 4),
        ("feature", 0),
        ("roots", -1),
        ("roots", 2**31 - 1),
        ("leaves", np.nan),
    ],
)
def test_a_broken_tree_is_refused(name, value):
    x, labels, new, _ = study(30, 4)
    state = Forest(3).fit(training_of(x, labels))
    with pytest.raises(InputError, match="damaged"):
        Forest().score(new, state | {name: np.full_like(state[name], value)})


@pytest.mark.parametrize("classifier", [Forest(7), Boosting(7)], ids=repr)
def test_trees_score_many_wide_rows_as_they_do_one(classifier):
    x, labels, new, _ = study(600, 300, 3)
    state = classifier.fit(training_of(x[:100], labels[:100]))
    singly = [classifier.score(row[None], state)[0] for row in new]
    assert np.array_equal(classifier.score(new, state), singly)
