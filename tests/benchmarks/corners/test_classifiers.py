"""The classifiers, on simulated features: fitting, and scoring many rows or one."""

import tracemalloc

import lightgbm
import numpy as np
import pytest
import torch
import xgboost
from sklearn.ensemble import RandomForestClassifier
from sklearn.kernel_approximation import Nystroem
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import balanced_accuracy_score
from sklearn.multiclass import OneVsRestClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC, LinearSVC
from torch import nn

from medfeat.classifiers.boosting import Boosting
from medfeat.classifiers.cnn import Cnn
from medfeat.classifiers.examples import balanced_weights
from medfeat.classifiers.forest import Forest
from medfeat.classifiers.linear_svm import LinearSvm
from medfeat.classifiers.logistic import Logistic
from medfeat.classifiers.size_gated import SizeGated
from medfeat.classifiers.svm import Svm
from medfeat.data.training import Training, TrainingCase
from medfeat.networks.convnet import convnet_shapes
from tests.benchmarks.corners.learners import quickest
from tests.benchmarks.timing import cpu_seconds
from tests.classifiers.trainings import training_of

NEW = 2000
SHAPES = [(100, 37, 2), (4442, 338, 3), (44_420, 53, 2), (300, 2001, 4)]
"""Rows, features and classes."""
CALLS = "NumPy's cost for each call"


def simulated(rows, features, classes):
    """Training rows and labels, then `NEW` more: correlated, with classes that overlap."""
    random = np.random.default_rng(0)
    labels = np.resize([*range(classes), 0], rows + NEW)
    hidden = random.standard_normal((len(labels), 100), np.float32)
    hidden[:, :classes] += 2 * np.eye(classes)[labels]
    mixing = random.normal(size=(100, features)) / np.arange(1, 101)[:, None] ** 0.7
    x = hidden @ np.float32(mixing) + random.standard_normal((len(labels), features), "f4") / 2
    return x[:rows], labels[:rows], x[rows:], labels[rows:]


@pytest.fixture
def race(corner):
    """Times a fit beside the peers', and with `scoring` its scores too. None may predict better."""

    def run(name, classifier, shape, peers, *, about="", scoring=False, bound="", score_bound=""):
        x, labels, new, truth = simulated(*shape)
        work = "{:,} x {:,}, {} classes".format(*shape) + about
        training, state = training_of(x, labels), {}
        classifier.fit(training_of(x[:20, :5], labels[:20]))
        ours = quickest(lambda: state.update(classifier.fit(training)))
        times = {key: quickest(lambda p=peer: p.fit(x, labels)) for key, peer in peers.items()}
        found = balanced_accuracy_score(truth, classifier.score(new, state).argmax(axis=1))
        for peer in peers.values():
            assert found > balanced_accuracy_score(truth, peer.predict(new)) - 0.02
        corner(name, f"fit: {work}", ours, times, bound=bound)
        method = "predict_proba" if classifier.probabilities else "decision_function"
        for rows in (new, new[:1]) if scoring else ():
            ours = quickest(lambda rows=rows: classifier.score(rows, state))
            times = {
                key.partition(",")[0]: quickest(lambda p=peer, rows=rows: getattr(p, method)(rows))
                for key, peer in peers.items()
            }
            corner(name, f"score {len(rows):,} with that", ours, times, bound=score_bound)

    return run


def scaled(*steps):
    return make_pipeline(StandardScaler(), *steps)


def liblinear(**settings):
    return LinearSVC(class_weight="balanced", random_state=0, **settings)


@pytest.mark.parametrize("shape", SHAPES)
def test_logistic(race, shape):
    solvers = ["lbfgs", "newton-cg"] + ["newton-cholesky"] * (shape[1] < 500)
    peers = {
        f"scikit-learn, {solver}": scaled(
            LogisticRegression(class_weight="balanced", solver=solver, max_iter=1000)
        )
        for solver in solvers
    }
    bound = CALLS if shape == SHAPES[0] else "passes over the rows; the peer stops sooner"
    race("logistic", Logistic(), shape, peers, scoring=shape == SHAPES[1], bound=bound)


@pytest.mark.parametrize("shape", SHAPES)
def test_svm(race, shape):
    peers, bound = {"liblinear": scaled(liblinear())}, CALLS * (shape == SHAPES[0])
    race("svm", Svm(), shape, peers, scoring=shape == SHAPES[1], bound=bound)


@pytest.mark.parametrize("shape", SHAPES)
def test_linear_svm(race, shape):
    """liblinear's dual solver wins on the fewest rows, and takes far longer on the others."""
    small = shape == SHAPES[0]
    peers = {"liblinear": liblinear(C=0.01, dual=small)}
    race("linear-svm", LinearSvm(), shape, peers, scoring=shape == SHAPES[1], bound=CALLS * small)


@pytest.mark.parametrize("shape", [(100, 37, 2), (4442, 90, 2), (300, 2001, 3), (9000, 90, 2)])
def test_gaussian_svm(race, shape):
    peers = {"libsvm": scaled(OneVsRestClassifier(SVC(class_weight="balanced")))}
    if shape[0] > 6000:
        peers = {"Nystroem, liblinear": scaled(Nystroem(n_components=1500), liblinear())}
    bound = "filling the kernel matrix for libsvm" * (shape[0] == 4442)
    race("svm", Svm("rbf"), shape, peers, about=", rbf", scoring=shape[0] == 4442, bound=bound)


@pytest.mark.parametrize(("shape", "trees"), list(zip(SHAPES, (100, 20, 3, 50), strict=True)))
def test_forest(race, shape, trees):
    peer = RandomForestClassifier(trees, class_weight="balanced_subsample", random_state=0)
    peers, about = {"scikit-learn": peer}, f", {trees} trees"
    scoring, bound = shape == SHAPES[1], "the same walks, with every step checked"
    race("forest", Forest(trees), shape, peers, about=about, scoring=scoring, score_bound=bound)


class _BalancedXgboost(xgboost.XGBClassifier):
    def fit(self, x, labels):
        return super().fit(x, labels, sample_weight=balanced_weights(labels))


@pytest.mark.parametrize("shape", [(100, 37, 2), (4200, 1729, 2), (42_000, 301, 2), (1500, 90, 5)])
def test_boosting(race, shape):
    """At each depth the peers try as many features as we do, in as many bins, on half the rows."""
    trees = 100 if shape[0] > 10_000 else 300
    same = {"n_estimators": trees, "learning_rate": 0.03, "max_depth": 4, "reg_lambda": 3}
    same |= {"max_bin": 32, "subsample": 0.5, "colsample_bytree": min(1, 24 / shape[1])}
    same |= {"n_jobs": 1, "random_state": 0}
    peers = {
        "XGBoost": _BalancedXgboost(**same),
        "LightGBM": lightgbm.LGBMClassifier(
            num_leaves=16, subsample_freq=1, class_weight="balanced", verbose=-1, **same
        ),
    }
    ours, about = Boosting(trees, linear=0), f", {trees} trees alone"
    bounds = {
        "bound": f"{CALLS}, and scanning bins" * (shape[0] == 100),
        "score_bound": "standardising and reading every feature",
    }
    race("boosting", ours, shape, peers, about=about, scoring=shape[0] == 4200, **bounds)


def candidates(cases, features):
    """Scans of 50 candidates of 27 views, made afresh so that only the fit holds them."""
    labels = (np.arange(50) < 12).astype(int)

    def case(seed):
        def blocks():
            block = np.random.default_rng(seed).random((50, 27, features), np.float32) / 4
            block[labels == 1, :, :200] += 0.015
            yield block

        return TrainingCase(blocks, labels, seed, np.where(labels, 12 + 5 * (seed % 2), np.nan))

    return Training([case(seed) for seed in range(cases)], detection=True)


def test_size_gating(corner):
    training, state = candidates(6, 775), {}

    def peer(dual):
        x, labels, _, sizes = training.rows()
        groups = [(labels == 0) | side for side in (sizes > 15, sizes <= 15)]
        machines = [LinearSVC(C=0.01, dual=dual).fit(x[used], labels[used]) for used in groups]
        return [machine.decision_function(x) for machine in machines]

    ours = quickest(lambda: state.update(SizeGated().fit(training)))
    peers = {"liblinear, primal": quickest(lambda: peer(False))}
    peers["liblinear, dual"] = quickest(lambda: peer(True))
    corner("size-gated", "fit: 8,100 x 775", ours, peers)
    views = next(training.cases[0].inputs())[0]
    corner("size-gated", "score 27 with that", quickest(lambda: SizeGated().score(views, state)))


def test_size_gating_at_the_papers_size_holds_the_features_once(corner):
    training = candidates(84, 2325)
    tracemalloc.start()
    seconds = cpu_seconds(lambda: SizeGated().fit(training), 1, warm_up=False)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    corner("size-gated", f"fit: 113,400 x 2,325, in {peak / 1e9:.2f} GB", seconds)
    assert peak < 1.2e9
    assert not training.notes


@pytest.mark.parametrize(("tile", "classes"), [((3, 32, 32), 2), ((1, 61, 47), 4)])
def test_cnn(corner, tile, classes):
    """The peer has the same layers in torch's modules, and neither draws nor turns its batches."""
    rows = np.random.default_rng(0).random((200, np.prod(tile)), np.float32)
    labels, network, state = np.arange(200) % classes, Cnn(steps=30), {}
    training = training_of(rows, labels, tile=tile)
    *convolutions, (_, last) = convnet_shapes(tile, network.width, classes).values()
    stages = [
        (nn.Conv2d(i, o, 3, 2 - n % 2, 1, bias=False), nn.BatchNorm2d(o), nn.ReLU(inplace=True))
        for n, (o, i, _, _) in enumerate(convolutions)
    ]
    head = nn.AdaptiveAvgPool2d(1), nn.Flatten(), nn.Linear(last // 2, classes)
    model = nn.Sequential(*(part for stage in (*stages, head) for part in stage))
    model = model.to(memory_format=torch.channels_last)
    optimiser = torch.optim.AdamW(model.parameters(), fused=True)

    def pictures(some):
        return torch.from_numpy(some.reshape(-1, *tile)).to(memory_format=torch.channels_last)

    def fit():
        for some in np.random.default_rng(0).integers(200, size=(network.steps, network.batch)):
            optimiser.zero_grad()
            logits = model(pictures(rows[some]))
            nn.functional.cross_entropy(logits, torch.from_numpy(labels[some])).backward()
            optimiser.step()

    def record(work, ours, peer, bound):
        corner("cnn", work, cpu_seconds(ours, 2), {"torch": cpu_seconds(peer, 2)}, bound=bound)

    torch.set_num_threads(1)
    same = "torch's convolutions, which both call"
    work = "fit: 30 batches of {} x {} x {}".format(*tile)
    record(work, lambda: state.update(network.fit(training)), fit, same)
    model.eval().requires_grad_(False)
    for some, bound in ((rows, same), (rows[:1], "preparing weights, and changing threads")):
        ours, peer = (lambda s=some: network.score(s, state)), lambda s=some: model(pictures(s))
        record(f"score {len(some)} with that", ours, peer, bound)
