import numpy as np
import pytest
from scipy.stats import norm

from medfeat.evaluation.classification import classification_estimates, ratio
from medfeat.evaluation.froc import Marks, sensitivity_at
from medfeat.evaluation.intervals import patient_weights
from medfeat.evaluation.summary import paired_differences
from tests.evaluation.simulated import clustered, true_values

STUDIES = 200


def estimates_of(tables, seed):
    weights = patient_weights(tables.patient_count, seed)
    return {
        name: classification_estimates(tables, rows, weights)
        for name, rows in tables.pipelines.items()
    }


@pytest.mark.parametrize(
    ("patients", "gap", "between"),
    [(6, 1.5, 0.7), (10, 0, 0.9), (10, 1.5, 0.5), (10, 3, 0.9), (40, 0, 0.5), (40, 3, 0.9)],
)
def test_intervals_cover_the_truth(patients, gap, between):
    random, truth = np.random.default_rng(patients), true_values(gap)
    covered, widths = [], []
    for seed in range(STUDIES):
        found = estimates_of(clustered(random, patients, gap, between), seed)["m0"]
        bounds = np.array([found[name].bounds() for name in ("accuracy", "average_recall", "auc")])
        values = np.array([truth[name] for name in ("accuracy", "average_recall", "auc")])
        covered.append((bounds[:, 0] <= values) & (values <= bounds[:, 1]))
        widths.append(bounds[1, 1] - bounds[1, 0])
    print(patients, gap, between, np.mean(covered, axis=0), np.mean(widths))
    assert (np.mean(covered, axis=0) >= 0.9).all()
    # Covering by saying nothing will not do: no wider than for one coin toss a patient.
    assert np.mean(widths) < 2 * 1.96 * 0.5 / patients**0.5


@pytest.mark.parametrize(
    ("patients", "methods", "studies"), [(10, 2, 300), (40, 2, 1000), (10, 4, 100)]
)
def test_equal_methods_seldom_seem_to_differ(patients, methods, studies):
    random, alarms = np.random.default_rng(patients), []
    for seed in range(studies):
        found = estimates_of(clustered(random, patients, 1.5, 0.7, methods=methods), seed)
        recalls = {name: metrics["average_recall"] for name, metrics in found.items()}
        pairs = paired_differences(recalls, "average_recall")
        alarms.append(any(pair["low"] > 0 for pair in pairs))
        assert alarms[-1] == any(pair["p"] < 0.05 for pair in pairs)
    print(patients, methods, np.mean(alarms))
    assert np.mean(alarms) <= 0.07


def test_a_real_difference_is_found():
    random = np.random.default_rng(0)
    tables = clustered(random, 40, 2, 0.3, methods=2)
    worse = (tables.predictions["pipeline"] == "m1") & (
        random.random(len(tables.predictions)) < 0.4
    )
    tables.predictions.loc[worse, "prediction"] = "ill"
    recalls = {name: found["average_recall"] for name, found in estimates_of(tables, 0).items()}
    (pair,) = paired_differences(recalls, "average_recall")
    assert pair["first"] == "m0"
    assert 0 < pair["low"] < pair["value"] < pair["high"]


@pytest.mark.parametrize("patients", [10, 40])
def test_froc_intervals_cover_the_truth(patients):
    random, covered = np.random.default_rng(patients), []
    truth = 0.9 * norm.sf(norm.isf(3 / 20) - 2)  # 20 false candidates a scan; a tenth unreached
    for seed in range(100):
        lesions = np.arange(patients).repeat(1 + random.poisson(2, patients))
        false = np.arange(patients).repeat(random.poisson(20, patients))
        ease, clutter = random.normal(size=(2, patients))
        scores = 2 + 0.8 * ease[lesions] + 0.6 * random.normal(size=len(lesions))
        scores[random.random(len(lesions)) < 0.1] = -np.inf
        false_scores = 0.6 * clutter[false] + 0.8 * random.normal(size=len(false))
        marks = Marks(scores, lesions, false_scores, false, np.arange(patients))
        low, high = sensitivity_at(marks, np.array([3]), patient_weights(patients, seed)).bounds()
        covered.append(low[0] <= truth <= high[0])
    print(patients, np.mean(covered))
    assert np.mean(covered) >= 0.9


def test_a_perfect_result_keeps_its_doubt_and_four_patients_get_none():
    def perfect(patients):
        frames = np.full(patients, 500.0)
        return ratio(frames, frames, patient_weights(patients, 0)).to_json()

    assert perfect(4) == {"value": 1, "low": None, "high": None}
    assert perfect(10)["low"] == pytest.approx(0.783, abs=0.03)  # Jeffreys's bound for 10 of 10
