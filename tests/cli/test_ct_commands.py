import json
import shutil

import numpy as np
import pandas
import pydicom
import pytest

import medfeat
from medfeat.simulation.scans import write_scans

SECRETS = {
    "PatientName": "Quixote^Alonso",
    "PatientBirthDate": "19470929",
    "AccessionNumber": "ACC7781",
}
LUNG = "sampler.window=[-1000,400]"
LESIONS = {
    "sampler": {"name": "views", "at": "lesions"},
    "descriptors": ["glcm"],
    "encoder": "mean-std",
}


@pytest.fixture(scope="module")
def export(tmp_path_factory):
    """A simulated PACS export whose headers name a person."""
    folder = tmp_path_factory.mktemp("export")
    write_scans(folder, patients=4, look_alikes=6)
    for path in folder.rglob("*.dcm"):
        dataset = pydicom.dcmread(path)
        dataset.update(SECRETS)
        dataset.save_as(path)
    return folder


def result_of(folder):
    return json.loads((folder / "metrics.json").read_text())["results"][0]


def test_from_an_export_to_classified_lesions_without_identity(run_medfeat, export, tmp_path):
    said = [run_medfeat("scan", export, "-o", "m.csv")]
    rows = pandas.read_csv(tmp_path / "m.csv")
    assert rows["mask"].notna().sum() == rows["patient"].nunique() == 4
    rows.assign(label=["benign", "malignant"] * 2).to_csv(tmp_path / "m.csv", index=False)
    run_medfeat("scan", export, "-o", "m.csv", "--overwrite", status=2)
    (tmp_path / "p.json").write_text(json.dumps(LESIONS))
    said += [
        run_medfeat("check", "m.csv"),
        run_medfeat("extract", "p.json", "m.csv", "-o", "f.csv"),
        run_medfeat("evaluate", "p.json", "m.csv", "-o", "run", "--cache", "cache"),
    ]
    features = pandas.read_csv(tmp_path / "f.csv")
    assert features.groupby("case")["unit"].agg(list).tolist() == [[1, 2, 3, 4]] * 4
    assert len(pandas.read_csv(tmp_path / "run" / "predictions.csv")) == 16
    assert "sensitivity_at_3fp" not in result_of(tmp_path / "run")["metrics"]
    written = b"".join(path.read_bytes() for path in tmp_path.rglob("*") if path.is_file())
    written += "".join(done.stdout + done.stderr for done in said).encode()
    for secret in ("Quixote", "19470929", "ACC7781"):
        assert secret.encode() not in written


def test_a_folder_with_a_seg_gives_a_row_for_each_lesion(export):
    assert medfeat.extract(LESIONS, export / "scan-01")["unit"].tolist() == ["1", "2", "3", "4"]


def test_check_names_misplaced_candidates_and_a_foreign_mask(run_medfeat, export, tmp_path):
    rows = pandas.read_csv(export / "manifest.csv")
    rows["mask"] = rows["mask"].replace(rows["mask"][1], rows["mask"][0])
    rows[["path", "mask"]] = rows[["path", "mask"]].map(lambda path: export / path)
    rows.to_csv(tmp_path / "m.csv", index=False)
    points = pandas.read_csv(export / "candidates.csv")
    points.loc[points["case"] == rows["case"][2], "z"] += 500
    points.to_csv(tmp_path / "c.csv", index=False)
    text = run_medfeat("check", "m.csv", "--candidates", "c.csv", status=2).stderr
    assert "2 problems" in text
    assert "row 3: " in text
    assert "row 4: Among its candidates" in text


@pytest.mark.parametrize("given", [True, False], ids=["given candidates", "generated candidates"])
def test_froc_can_be_recomputed_from_the_run(run_medfeat, export, tmp_path, given):
    points = ["--candidates", export / "candidates.csv"] if given else []
    done = run_medfeat(
        "evaluate", "seff2014", export / "manifest.csv", "-o", "r", "--folds=2", *points
    )
    assert "candidates a scan" in done.stdout
    rows = pandas.read_csv(tmp_path / "r" / "predictions.csv", dtype={"lesion": str})
    assert list(rows)[8:12] == ["x", "y", "z", "lesion"]
    for case, some in rows.groupby("case"):
        scan = medfeat.read(export / case / "ct")
        inside = medfeat.read_mask(export / case / "nodes.dcm", like=scan).nearest(
            some[[*"xyz"]].values
        )
        assert inside.tolist() == some["lesion"].fillna("0").astype(int).tolist()
    # At 3 a scan, the four scans allow 12 false positives: count the lesions above the 13th.
    cut = np.sort(rows["score"][rows["lesion"].isna()])[-13]
    best = rows.groupby(["case", "lesion"])["score"].max()
    metrics = result_of(tmp_path / "r")["metrics"]
    assert metrics["sensitivity_at_3fp"]["value"] == pytest.approx((best > cut).sum() / 16)
    assert metrics["sensitivity_at_3fp_of_reached"]["value"] == pytest.approx((best > cut).mean())
    assert metrics["lesions_reached"]["value"] == len(best) / 16
    shutil.copytree(tmp_path / "r", tmp_path / "twin")
    for found in medfeat.compare(tmp_path / "r", tmp_path / "twin").attrs["results"].values():
        assert found == metrics["cpm"]


def test_a_test_cases_mask_never_moves_its_generated_candidates(export):
    rows = pandas.read_csv(export / "manifest.csv")
    rows[["path", "mask"]] = rows[["path", "mask"]].map(lambda path: str(export / path))
    blind = rows.assign(mask=[*rows["mask"][:3], ""])
    seen, unseen = (
        medfeat.evaluate("seff2014", table[:2], test=table[2:]).predictions[[*"xyz", "score"]]
        for table in (rows, blind)
    )
    pandas.testing.assert_frame_equal(seen, unseen, check_exact=True)


def test_boundary_maps_on_real_nodules(shared):
    folder = shared / "lidc-slabs"
    rows = pandas.read_csv(folder / "manifest.csv")[:24]
    rows[["path", "mask"]] = rows[["path", "mask"]].map(lambda path: str(folder / path))
    tables = {name: folder / f"{name}.csv" for name in ("candidates", "lesions")}
    run = medfeat.evaluate("seff2015-sets", rows, settings=[LUNG], folds=2, **tables)
    assert len(run.tables.lesions) == 24
    assert list(run.results.index[:7]) == [
        "I",
        "Sum",
        "Max",
        "Sum_I",
        "Max_I",
        "Sum_Max",
        "Sum_Max_I",
    ]
    assert run.results["auc"]["Sum_Max_I"] > run.results["auc"]["I"] > 0.7


def test_the_demo(run_medfeat, tmp_path):
    text = run_medfeat("demo", "-o", "demo").stdout
    assert "simulated" in text
    for kind, metric in (("video", "average_recall"), ("ct", "auc")):
        assert result_of(tmp_path / "demo" / kind / "run")["metrics"][metric]["value"] > 0.7
        assert f"demo/{kind}/run/report.html" in text.replace("\\", "/")


def test_a_lesion_of_one_row_is_never_a_false_positive_of_another(export, tmp_path):
    rows = pandas.read_csv(export / "manifest.csv")
    rows[["path", "mask"]] = rows[["path", "mask"]].map(lambda path: str(export / path))
    points = {"candidates": export / "candidates.csv", "jobs": 1, "folds": 2}
    by_segment = pandas.concat([rows.assign(segment="1"), rows[:1].assign(case="b", segment="2")])
    with pytest.raises(medfeat.InputError, match="same scan as"):
        medfeat.evaluate("seff2014", by_segment, **points)
    assert (
        len(medfeat.evaluate("seff2014", rows.assign(segment="1|2"), **points).tables.lesions) == 8
    )

    for path in (export / "scan-01" / "ct").iterdir():
        image = pydicom.dcmread(path)
        image.RescaleIntercept += 1
        image.save_as(tmp_path / path.name)
    sharper = rows[:1].assign(case="sharper", path=str(tmp_path), mask="")
    with pytest.raises(medfeat.InputError, match="another series of the examination"):
        medfeat.evaluate("seff2014", pandas.concat([rows, sharper]), **points)
    (problem,) = medfeat.check(pandas.concat([rows, sharper]), jobs=1).problems
    assert "another series of the examination" in problem


def test_predictions_never_become_the_truth(export, tmp_path):
    model = medfeat.train(
        "seff2014", export / "manifest.csv", settings=["sampler.most_candidates=9"]
    )
    shutil.copytree(export / "scan-01" / "ct", tmp_path / "ct")
    model.predict(tmp_path, tmp_path / "result")
    shutil.copy(next(tmp_path.rglob("*.seg.dcm")), tmp_path / "from-the-pacs.dcm")
    (row,) = medfeat.scan(tmp_path).rows
    assert not row.get("mask")
