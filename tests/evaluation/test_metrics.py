import json
from dataclasses import replace

import numpy as np
import pandas
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn import metrics as reference

import medfeat
from medfeat.evaluation.calibration import calibrate, threshold_for_rate
from medfeat.evaluation.froc import CPM_RATES, Marks, froc_curve, sensitivity_at
from medfeat.evaluation.intervals import patient_weights
from medfeat.evaluation.subgroups import confounders, subgroups
from medfeat.study.cases import Case

TEXTURE = {
    "sampler": {"name": "patches", "size": 16, "scale": False, "field": "none"},
    "descriptors": ["glcm"],
    "encoder": "mean-std",
    "classifier": "logistic",
}


def noisy_pictures(patients, classes, signal, seed=0):
    """Each patient has a contrast of their own, to which the class adds `signal`."""
    random = np.random.default_rng(seed)
    who = np.arange(patients).repeat(4)
    contrast = random.uniform(10, 40, patients)[who] + signal * (who % classes)
    pictures = [random.normal(128, c, (32, 32)).clip(0, 255).astype(np.uint8) for c in contrast]
    return {"data": pictures, "labels": [f"k{n % classes}" for n in who], "patients": who}


@pytest.mark.parametrize("classes", [2, 3])
def test_metrics_equal_scikit_learns_on_the_written_predictions(tmp_path, classes):
    medfeat.evaluate(TEXTURE, output=tmp_path, jobs=1, **noisy_pictures(24, classes, 15))
    rows = pandas.read_csv(tmp_path / "predictions.csv")
    (result,) = json.loads((tmp_path / "metrics.json").read_text())["results"]
    label, prediction, scores = rows["label"], rows["prediction"], rows.filter(regex="^score")
    expected = {
        "accuracy": reference.accuracy_score(label, prediction),
        "average_recall": reference.balanced_accuracy_score(label, prediction),
        "recall_k0": reference.recall_score(label == "k0", prediction == "k0"),
        "auc": reference.roc_auc_score(label, scores.squeeze(), multi_class="ovr"),
        "brier": reference.brier_score_loss(
            label, rows.filter(regex="^probability").squeeze(), pos_label="k1", scale_by_half=True
        ),
    }
    if classes == 2:
        expected["ppv"] = reference.precision_score(label, prediction, pos_label="k1")
        assert ((rows["score"] > rows["threshold"]) == (prediction == "k1")).all()
        means = rows.groupby(["patient", "label"], as_index=False)["score"].mean()
        by_patient = reference.roc_auc_score(means["label"], means["score"])
        assert result["by_patient"]["auc"]["value"] == pytest.approx(by_patient)
    for name, value in expected.items():
        found = result["metrics"][name]
        assert found["value"] == pytest.approx(value, abs=1e-9), name
        assert found["low"] < value < found["high"]
    assert result["confusion"] == reference.confusion_matrix(label, prediction).tolist()


def test_tuning_over_50_alternatives_finds_no_skill_in_noise():
    pipeline = TEXTURE | {
        "descriptors": [{"name": "glcm", "levels": {"tune": [2, 3, 4, 5, 6, 7, 8, 12, 16, 32]}}],
        "classifier": {"name": "logistic", "c": {"tune": [0.01, 0.1, 1, 10, 100]}},
    }
    run = medfeat.evaluate(pipeline, folds=3, jobs=1, **noisy_pictures(40, 2, 0))
    (result,) = run.metrics["results"]
    recall = result["metrics"]["average_recall"]
    assert recall["low"] < 0.5
    assert recall["value"] < 0.6
    for fold in result["folds"]:
        assert len(fold["inner_results"]) == 50
        assert fold["inner_results"][fold["chosen"]] == max(fold["inner_results"].values())


def test_froc_equals_the_luna16_script(shared):
    given = json.loads((shared / "reference" / "froc_luna16.json").read_text())
    scans, expected = given["scans"], given["expected"]

    def inside(candidate, finding):
        radius = (finding[4] if finding[4] >= 0 else 10) / 2
        return (
            candidate[0] == finding[0]
            and np.linalg.norm(np.subtract(candidate[1:4], finding[1:4])) < radius
        )

    findings = given["nodes"] + given["excluded"]
    best = [
        max((c[4] for c in given["candidates"] if inside(c, f)), default=-np.inf) for f in findings
    ]
    false = [c for c in given["candidates"] if not any(inside(c, f) for f in findings)]
    marks = Marks(
        np.array(best),
        np.array([scans.index(finding[0]) for finding in findings]),
        np.array([candidate[4] for candidate in false]),
        np.array([scans.index(candidate[0]) for candidate in false]),
        np.arange(len(scans)),
    ).of_lesions(np.arange(len(findings)) < len(given["nodes"]))
    curve = np.column_stack(froc_curve(marks))
    for point in zip(expected["curve_fp_per_scan"], expected["curve_sensitivity"], strict=True):
        assert np.abs(curve - point).sum(axis=1).min() < 1e-9
    weights = patient_weights(len(scans), 0)
    found = sensitivity_at(marks, np.array(expected["rates"]), weights)
    np.testing.assert_allclose(found.value, expected["sensitivity"], atol=1e-9)
    cpm = sensitivity_at(marks, np.array(CPM_RATES), weights).value.mean()
    assert cpm == pytest.approx(expected["cpm"], abs=1e-9)
    resamples = np.random.default_rng(0).multinomial(len(scans), np.full(16, 1 / 16), 2000)
    draws = sensitivity_at(marks, np.array(expected["rates"]), resamples).draws
    script = [expected["bootstrap_low"], expected["bootstrap_high"]]
    np.testing.assert_allclose(np.quantile(draws, [0.025, 0.975], axis=0), script, atol=0.05)
    # Our own bounds allow for a patient unlike those seen, so they reach further than the script's.
    low, high = found.bounds()
    assert (low < np.add(script[0], 0.05)).all()
    assert (high > np.subtract(script[1], 0.05)).all()


@given(st.integers(0, 999))
def test_a_whole_weight_counts_as_that_many_copies_of_a_patient(seed):
    random = np.random.default_rng(seed)
    copies, rates = random.integers(1, 4, 5), np.array([2, 0.3, 1, 9])
    lesions, false = random.integers(0, 5, 8), random.integers(0, 5, 15)
    hits, scores = random.choice([-np.inf, 1, 2, 3], 8), random.integers(0, 4, 15).astype(float)
    found = sensitivity_at(Marks(hits, lesions, scores, false, np.arange(5)), rates, copies[None])
    parts = (hits, lesions), (lesions, lesions), (scores, false), (false, false)
    copied = Marks(*(some.repeat(copies[who]) for some, who in parts), np.arange(copies.sum()))
    np.testing.assert_allclose(found.value, np.interp(rates, *froc_curve(copied)), atol=1e-12)


def test_calibration_recovers_the_true_probability_and_the_balanced_threshold():
    random = np.random.default_rng(0)
    labels = (random.random(6000) < 0.2).astype(int)
    margin = random.normal(2.0 * labels, 1)  # the classes are equally likely at 1
    learned = calibrate(np.column_stack([-margin, margin]), labels, np.arange(6000), False)
    assert learned.threshold == pytest.approx(1, abs=0.08)
    at = np.linspace(-1, 3, 9)
    truth = 1 / (1 + 4 * np.exp(-2 * (at - 1)))
    np.testing.assert_allclose(
        learned.probability(np.column_stack([-at, at]))[:, 1], truth, atol=0.03
    )


@pytest.mark.parametrize(("between", "low", "high"), [(0.02, 0.95, 0.99), (1, 0.85, 0.9)])
def test_few_patients_leave_less_doubt_where_they_are_alike(between, low, high):
    random, patients = np.random.default_rng(0), np.arange(8).repeat(100)
    noise = between**0.5 * random.normal(size=(8, 4))[patients]
    noise += (1 - between) ** 0.5 * random.normal(size=(800, 4))
    scores = 12 * np.eye(4)[patients % 4] + noise
    found = calibrate(scores, patients % 4, patients, False).probability(scores)
    assert low < found.max(axis=1).mean() < high


def test_the_detection_threshold_lets_the_asked_rate_through():
    scores = np.arange(100.0)
    assert (scores > threshold_for_rate(scores, scans=10, rate=3)).sum() == 30


def test_subgroups_show_no_value_that_points_to_a_patient():
    def extra(n):
        site = "Alone" if n == 0 else ["north", "North", "south", "south"][n % 4]
        return {
            "site": site,
            "age": str(30 + n),
            "name": "Doe",
            "ward_code": f"X{n}",
            "dob": "AB"[n % 2],
        }

    cases = [Case(f"c{n}", "", None, f"p{n}", "ab"[n % 4 // 2], extra=extra(n)) for n in range(40)]
    found = subgroups(cases)
    assert {column: list(values) for column, values in found.items()} == {
        "site": ["North", "south", "(others)"],
        "age": ["over 49.5", "up to 49.5"],
    }
    (warning,) = confounders(cases, 0)
    assert (warning["column"], warning["chance"]) == ("site", 0.5)
    assert warning["average_recall"] > 0.95
    assert subgroups([replace(case, patient="") for case in cases]) == {}


def test_a_column_of_names_is_no_subgroup_whatever_it_is_called():
    def extra(n):
        surname = "Meier" if n < 9 else f"Name{n}"
        return {"nachname": surname, "zip": "AB"[n % 2], "site": f"S{n % 30}"}

    cases = [Case(f"c{n}", "", None, f"p{n}", extra=extra(n)) for n in range(150)]
    assert list(subgroups(cases)) == ["site"]


@pytest.mark.parametrize("form", ["{}-03-04", "4.3.{}", "03/14/{} 10:15", "4 March {}", "{}0304"])
def test_subgroups_show_only_the_year_of_a_date(form):
    cases = [
        Case(f"c{n}", "", None, f"p{n}", extra={"seen": form.format(2020 + n % 2)})
        for n in range(8)
    ]
    assert list(subgroups(cases)["seen"]) == ["2020", "2021"]


def test_runs_read_back_whatever_their_identifiers(tmp_path):
    study = noisy_pictures(12, 2, 15)
    study["labels"] = np.where(np.array(study["labels"]) == "k0", "None", "=1+1")
    study["patients"] = np.where(study["patients"] == 0, "NA", study["patients"].astype(str))
    runs = [
        medfeat.evaluate(
            TEXTURE | {"classifier": name},
            output=tmp_path / name,
            seed=np.int64(1),
            jobs=1,
            **study,
        )
        for name in ("svm", "logistic")
    ]
    from_disk = medfeat.compare(tmp_path / "svm", tmp_path / "logistic", metric="auc")
    pandas.testing.assert_frame_equal(from_disk, medfeat.compare(*runs, metric="auc"))
    assert from_disk["value"][0] == pytest.approx(
        abs(runs[0].results["auc"] - runs[1].results["auc"]).max()
    )
