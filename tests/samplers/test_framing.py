import json
from dataclasses import replace

import numpy as np
import pandas
import pytest

import medfeat
from medfeat.pipeline.engine import open_engine
from medfeat.pipeline.fit_work import LeakError
from medfeat.pipeline.spec import load_spec
from medfeat.pipeline.teaching import Teaching, Trial
from medfeat.samplers.views import Views
from medfeat.simulation.scans import simulate_scan
from medfeat.study.loading import load_study
from medfeat.study.outlines import mask_lesions

QUICK = {"sampler.offsets": [0], "filters.0.trees": 2, "filters.0.tokens": 8}
QUICK |= {"classifier.trees": 60}


def learned(pairs):
    views = Views(window="auto")
    return views.adapt([views.measure(scan, lesions) for scan, lesions in pairs], []).window


def ball(inside, around, seed=0, voxel=1):
    mask = np.linalg.norm(np.indices((32, 32, 32)) - 16, axis=0) < 6
    affine = np.diag([voxel, voxel, voxel, 1])
    array = np.where(mask, inside, around) + np.random.default_rng(seed).normal(0, 10, mask.shape)
    return medfeat.Volume(np.int16(array), affine), medfeat.Volume(np.uint8(mask), affine)


@pytest.mark.parametrize(
    "known", [{}, {"outline": None}, {"outline": None, "short_axis_mm": np.nan}], ids=str
)
def test_nodes_teach_the_papers_window_from_outlines_sizes_or_points(known):
    scans = (simulate_scan((96, 96, 32), seed=seed) for seed in range(3))
    pairs = [(scan, [replace(n, **known) for n in mask_lesions(mask)]) for scan, mask in scans]
    assert learned(pairs) == (-100, 200)


def test_nodules_teach_a_lung_window(shared):
    folder, pairs = shared / "lidc-slabs", []
    for row in pandas.read_csv(folder / "manifest.csv")[:20].itertuples():
        scan = medfeat.read(folder / row.path)
        pairs.append((scan, mask_lesions(medfeat.read_mask(folder / row.mask, like=scan))))
    assert learned(pairs) == (-1000, 400)


@pytest.mark.parametrize(("inside", "around"), [(45, 110), (5, 160), (700, 180), (-600, -880)])
def test_any_lesion_stands_out_in_its_window(inside, around):
    scan, mask = ball(inside, around)
    window = learned([(scan, mask_lesions(mask))])
    assert np.ptp(np.interp([inside, around], window, (0, 1))) > 0.3


@pytest.mark.parametrize("change", [lambda hu: hu + 5000, lambda hu: (hu + 1000) / 1400])
def test_values_that_are_not_hounsfield_units_are_refused(change):
    scan, mask = ball(50, -90)
    with pytest.raises(medfeat.InputError, match="not Hounsfield units"):
        learned([(replace(scan, array=change(scan.array)), mask_lesions(mask))])


def test_large_masses_get_larger_pixels_and_are_told_apart():
    scans, masks = zip(*(ball(40 + 30 * (n % 2), 130, n, voxel=5) for n in range(6)), strict=True)
    study = {"masks": list(masks), "labels": [*"ababab"], "patients": [*"uvwxyz"]}
    settings = QUICK | {"sampler.at": "lesions"}
    run = medfeat.evaluate("nodes", list(scans), settings=settings, folds=3, jobs=1, **study)
    assert "The training lesions are large, so views have 3 mm pixels." in run.metrics["notes"]
    assert run.results.loc["nodes", "auc"] == 1


def test_a_test_patient_never_shapes_the_window():
    scans, masks = zip(ball(50, -90), ball(55, -95, 1), ball(0, -900, 2), strict=True)
    study = load_study(list(scans), masks=list(masks), patients=[*"abc"])
    (steps,) = load_spec("nodes").all_steps()
    with open_engine(study, [steps], Teaching(["0", "1"], groups=[0, 1, 2]), jobs=1) as engine:
        for train, test, low in (((0, 1), (2,), -100), ((2,), (0, 1), -1000)):
            assert engine.adapted(Trial(steps, train, test)).sampler.component.window[0] == low
        with pytest.raises(LeakError):
            engine.adapted(Trial(steps, (0, 2), (2,)))


@pytest.fixture(scope="module")
def abdomens(tmp_path_factory):
    from medfeat.simulation.scans import write_scans

    return write_scans(tmp_path_factory.mktemp("abdomens"), patients=4, shape=(96, 96, 32))


def test_a_model_keeps_the_window_and_serves_a_bare_scan(abdomens, tmp_path):
    path, points = tmp_path / "nodes.model", abdomens.with_name("candidates.csv")
    medfeat.train("nodes", abdomens, path, settings=QUICK, candidates=points, jobs=1)
    model = medfeat.load(path)
    assert {fit.steps.sampler.component.window for fit in model.fits} == {(-100, 200)}
    scan, mask = simulate_scan((96, 96, 32), seed=99)
    best = model.predict(scan, jobs=1).nlargest(5, "score")
    assert mask.nearest(best[[*"xyz"]].to_numpy()).any()
    found = medfeat.extract("nodes", abdomens, model=model, settings=QUICK, candidates=points)
    assert "rays_sum-map_best_ring_axial_middle" in found


def test_nodes_needs_no_masks_where_candidates_are_labelled(abdomens, run_medfeat, tmp_path):
    rows, points = pandas.read_csv(abdomens), pandas.read_csv(abdomens.with_name("candidates.csv"))
    for row in rows.itertuples():
        scan, own = medfeat.read(abdomens.parent / row.path), points["case"] == row.case
        mask = medfeat.read_mask(abdomens.parent / row.mask, like=scan)
        points.loc[own, "label"] = 1 * (mask.nearest(points.loc[own, [*"xyz"]].to_numpy()) > 0)
    rows["path"] = [abdomens.parent / path for path in rows["path"]]
    rows.drop(columns="mask").to_csv(tmp_path / "m.csv", index=False)
    points.astype({"label": int}).to_csv(tmp_path / "c.csv", index=False)
    words = ("nodes", "m.csv", "--candidates", "c.csv", "--jobs", 1)
    said = run_medfeat("evaluate", *words, "-o", "run", "--set", "classifier.trees=100").stderr
    assert "no boundary maps were learned" in said
    (result,) = json.loads((tmp_path / "run" / "metrics.json").read_text())["results"]
    assert result["metrics"]["auc"]["value"] > 0.75
    assert "'auto'" in run_medfeat("extract", *words, "-o", "f.csv", status=2).stderr
