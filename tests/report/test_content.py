"""What a report says, for each kind of run."""

import html

import numpy as np
import pandas
import pytest
from sklearn.calibration import calibration_curve
from sklearn.metrics import roc_curve

import medfeat
from medfeat.evaluation.wording import figure
from medfeat.report.answer import answer
from medfeat.report.findings import main_findings
from medfeat.report.pictures import tokens
from tests.report.studies import PIPELINE, arrays, manifest, page, pictures, table, verdict


@pytest.fixture
def evaluate(tmp_path):
    def run(pipeline=PIPELINE, **options):
        return medfeat.evaluate(pipeline, output=tmp_path / "run", jobs=1, **options)

    return run


def test_a_skilful_run_says_so_with_its_figures_and_methods(evaluate):
    run = evaluate(**arrays())
    text = page(run)
    assert "better than chance in patients it has not seen" in verdict(run)
    recall = run.metrics["results"][0]["metrics"]["average_recall"]
    assert f"95 % interval {recall['low'] * 100:.1f} to {recall['high'] * 100:.1f}" in text
    for words in (
        "Haralick et al., 1973",
        "size 24",
        "6-fold",
        "not a medical device",
        "TRIPOD+AI",
    ):
        assert words in text
    results = table(run, "results").set_index("pipeline")
    assert results["average_recall"].to_dict() == {"plain": recall["value"], "no skill": 0.5}
    figures = {file.stem for file in (run.folder / "figures").iterdir()}
    assert figures == {"flow", "roc", "confusion", "calibration", "decision", "timelines"}


def test_curves_equal_their_references_without_signal(evaluate):
    run = evaluate(**arrays(signal=False))
    assert "no evidence" in verdict(run)
    rows = run.predictions
    truth, given = (rows["label"] == "cancer").to_numpy(), rows["probability"].to_numpy()

    roc = table(run, "roc")
    expected = np.interp(roc["false_positive_rate"], *roc_curve(truth, rows["score"])[:2])
    np.testing.assert_allclose(roc["sensitivity"], expected, atol=1e-6)
    assert (roc["low"] <= roc["sensitivity"]).all() and (roc["sensitivity"] <= roc["high"]).all()

    found = table(run, "calibration")[["observed", "probability"]].to_numpy().T
    np.testing.assert_allclose(found, calibration_curve(truth, given, n_bins=8), atol=1e-6)

    for threshold, benefit in table(run, "decision")[["threshold", "net_benefit"]].to_numpy():
        acted = given >= threshold
        expected = (acted & truth).mean() - (acted & ~truth).mean() * threshold / (1 - threshold)
        assert benefit == pytest.approx(expected, abs=1e-6)

    frames = table(run, "timelines")
    assert len(frames) == len(rows)
    clear = frames[frames["lead"] != 0]
    assert ((clear["lead"] > 0) == (clear["label"] == clear["prediction"])).all()


def test_few_patients_give_no_verdict(evaluate):
    run = evaluate(**arrays(each=2))
    assert "too few patients" in verdict(run)
    assert "Intervals are withheld" in page(run)
    assert "no calibration or decision curve" in page(run)
    assert (table(run, "roc")["low"] == "").all()


@pytest.mark.parametrize("split", ["sequence", "holdout"])
def test_patients_on_both_sides_are_in_the_verdict(evaluate, split):
    study = arrays(each=14, frames=3)
    study["patients"] = [f"p{n % 7}{label}" for n, label in enumerate(study["labels"])]
    run = evaluate(**study, split=split)
    assert "patients it was trained on" in verdict(run)
    assert "some patients were in both training and test data" in page(run)


def test_unknown_patients_are_in_the_verdict(evaluate):
    run = evaluate(**arrays() | {"patients": None}, split="sequence")
    assert "may have been trained on" in verdict(run)


def test_an_external_test_may_lack_a_class(evaluate, tmp_path):
    test = arrays(["healthy"], seed=1) | {"patients": list("abcdef")}
    run = evaluate(**arrays(), test=manifest(tmp_path / "test", test))
    assert "trained on a separate set of 12 cases of 12 patients" in page(run)
    assert "only one class" in verdict(run)
    assert not (run.folder / "figures" / "roc.svg").exists()


def test_many_classes_of_stills(evaluate):
    study = arrays([f"kind {n}" for n in range(15)], each=4, frames=1, round_field=False)
    run = evaluate(**study | {"data": [frames[0] for frames in study["data"]]}, folds=2)
    assert "12 commonest classes" in page(run)
    assert 'id="timelines"' not in page(run)
    assert (
        table(run, "confusion").iloc[:, 1:].to_numpy().tolist()
        == (run.metrics["results"][0]["confusion"])
    )
    assert len(pictures(page(run, "gallery-local.html"))) >= 12


def test_comparisons_tuning_subgroups_and_confounders(awkward_run):
    text = html.unescape(page(awkward_run))
    assert "so does the column 'site' alone" in text
    assert "is the best of 2 on these same test cases" in text
    (pair,) = awkward_run.metrics["comparisons"]
    assert table(awkward_run, "differences")["value"].tolist() == [pair["value"]]
    chosen = [fold["chosen"] for fold in awkward_run.metrics["results"][1]["folds"]]
    assert table(awkward_run, "tuning")["chosen"].tolist() == chosen
    assert len(table(awkward_run, "subgroups-1")) == 4 * 3


def test_the_narrow_best_of_many_is_called_luck(evaluate):
    found, _, _ = main_findings(evaluate(**arrays()))
    found.best["metrics"]["average_recall"] = {"value": 0.7, "low": 0.53, "high": 0.85}
    assert "better than chance" in answer(found).verdict
    found.metrics["results"] *= 26
    assert "by luck" in answer(found).verdict


def test_detection_has_both_denominators_and_boundary_maps(detection_run):
    metrics = detection_run.metrics["results"][0]["metrics"]
    assert metrics["lesions_reached"]["value"] < 1
    froc = table(detection_run, "froc").query("false_positives_a_scan == 3").set_index("curve")
    for start, ending in (("all", ""), ("lesions with", "_of_reached"), ("over 10", "_over_10mm")):
        (value,) = froc["sensitivity"][froc.index.str.startswith(start)]
        assert value == pytest.approx(metrics[f"sensitivity_at_3fp{ending}"]["value"], abs=1e-6)
    assert "intensity, sum-map, max-map" in page(detection_run)
    tile = pictures(page(detection_run))[0]
    assert tile.shape[0] == tile.shape[1]
    assert tile[-100:, :100].std() > 0


def test_generated_candidates(evaluate, scans):
    settings = {
        "sampler.offsets": [0],
        "sampler.most_candidates": 10,
        "evaluation.calibrate": False,
    }
    run = evaluate("seff2014", data=scans, folds=2, settings=settings)
    assert "proposed by a generator" in page(run)
    assert "learned no probabilities" in page(run)
    assert pictures(page(run))


def test_known_lesions_keep_their_names_out(evaluate, scans):
    lesions = pandas.read_csv(scans.with_name("candidates.csv")).groupby("case").head(4)
    lesions = lesions.assign(lesion=[f"Secret{n}" for n in range(20)], label=["a", "b"] * 10)
    data = pandas.read_csv(scans).drop(columns="mask")
    data["path"] = [str(scans.parent / path) for path in data["path"]]
    settings = {"sampler.offsets": [0], "sampler.at": "lesions"}
    run = evaluate("seff2014", data=data, lesions=lesions, folds=2, settings=settings)
    assert "20 lesions from 5 scans" in page(run)
    assert pictures(page(run))
    assert "Secret" not in page(run)


def test_a_notebook_shows_the_table_and_the_curve():
    run = medfeat.evaluate(PIPELINE, **arrays(), jobs=1)
    shown = run._repr_html_()
    assert isinstance(run, medfeat.Run)
    assert "no skill" in shown and shown.count("<figure") == 1
    assert figure("auc", run.metrics["results"][0]["metrics"]["auc"]) in shown


def test_tokens_are_laid_out_in_rows():
    patches = np.random.default_rng(0).random((27, 15, 15))
    patches /= patches.max(axis=(1, 2), keepdims=True)
    (sheet,) = pictures(f'src="{tokens(patches)}"')
    np.testing.assert_allclose(sheet[49::3, 49:94:3], 235 * (1 - patches[26]), atol=0.5)
    assert (sheet[49:, 98:] == 255).all()
