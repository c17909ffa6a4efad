"""Metrics, the report and the files that medfeat writes. All scores and images are simulated."""

from types import SimpleNamespace

import numpy as np
import pandas
import pydicom
import pytest
from sklearn import metrics as reference

import medfeat
from medfeat.data.source import Source
from medfeat.data.video import Frame
from medfeat.data.volume import Volume
from medfeat.evaluation.intervals import REPLICATES, patient_weights
from medfeat.evaluation.subgroups import confounders, subgroups
from medfeat.evaluation.summary import estimates, summarise
from medfeat.evaluation.testing import Tested as Folds
from medfeat.findings.source import source_series, source_slices
from medfeat.pipeline.spec import load_spec
from medfeat.report import gallery
from medfeat.report.findings import gather
from medfeat.report.page import write_report
from medfeat.simulation.dicom import write_series
from medfeat.writers import segmentation
from medfeat.writers.annotated_video import Annotation, Heat, annotated_video
from medfeat.writers.features import Identities, write_features
from medfeat.writers.measurement_report import write_sr
from tests.benchmarks.simulated_runs import classified, detected, run_of
from tests.benchmarks.timing import cpu_seconds

RUNS = {
    "4,442 frames of 12 patients": lambda **more: classified(4442, 116, 12, **more),
    "100,000 frames in 2,000 videos": lambda **more: classified(100_000, 2000, 500, **more),
    "20,000 stills of as many patients, 4 classes": lambda **more: classified(
        20_000, 20_000, 20_000, 4, **more
    ),
    "42,000 candidates in 900 scans": lambda **more: detected(42_000, 900, **more),
}
PEER_DRAWS = 10


def once(work):
    return cpu_seconds(work, 1, warm_up=False)


def scikit_learn_metrics(tables, rows, weights):
    """Given numbers for the labels and patients, and weights in place of copied rows."""
    labels, called = (tables.class_numbers(rows[name]) for name in ("label", "prediction"))
    patients, scores = tables.patient_numbers(rows), rows.filter(regex="^score").squeeze().values

    def classification(weight):
        counts = reference.confusion_matrix(labels, called, sample_weight=weight[patients])
        area = reference.roc_auc_score(
            labels, scores, sample_weight=weight[patients], multi_class="ovr"
        )
        return {"average_recall": (counts.diagonal() / counts.sum(axis=1)).mean(), "auc": area}

    def detection(weight):
        """Of the four sets of lesions that medfeat counts, those with a candidate alone."""
        false, true, _ = reference.roc_curve(labels, scores, sample_weight=weight[patients])
        a_scan = false * weight[patients][labels == 0].sum() / weight.sum()
        found = np.interp(3, a_scan, true)
        return {"sensitivity_at_3fp_of_reached": found, "auc": reference.auc(false, true)}

    return lambda: list(map(detection if tables.at == "candidates" else classification, weights))


@pytest.mark.parametrize("work", RUNS)
def test_metrics_with_intervals(corner, work):
    tables, _ = RUNS[work]()
    rows = tables.predictions

    def ours():
        found = estimates(tables, rows, patient_weights(tables.patient_count, 0))
        return {name: estimate.to_json() for name, estimate in found.items()}

    weights = patient_weights(tables.patient_count, 0)[:PEER_DRAWS].copy()
    theirs, found = scikit_learn_metrics(tables, rows, weights), ours()
    for name, value in theirs()[0].items():
        assert found[name]["value"] == pytest.approx(value)
    peer = {f"scikit-learn, from {PEER_DRAWS} draws": once(theirs) * REPLICATES / PEER_DRAWS}
    corner("metrics", work, cpu_seconds(ours, 2, warm_up=False), peer)


@pytest.mark.parametrize("work", list(RUNS)[2:])
def test_subgroups(corner, work):
    tables, cases = RUNS[work]()
    estimates(tables, tables.predictions, np.ones((1, tables.patient_count)))  # imports
    seconds = once(lambda: (summarise(tables, subgroups(cases), 0), confounders(cases, 0)))
    corner("subgroups", f"{work}; 23 subgroups in 5 columns", seconds)


@pytest.mark.parametrize("work", RUNS)
def test_the_report_and_compare(corner, work, tmp_path, monkeypatch):
    run = run_of(*RUNS[work](pipelines=2))
    painter = SimpleNamespace(tile=lambda row: gallery.Tile("", row["pseudonym"], "", []))
    monkeypatch.setattr(gallery, "_Painter", lambda *_: painter)
    choice = SimpleNamespace(steps=load_spec("vo2017").single("evaluate"))
    folds = Folds(run, None, *[dict.fromkeys(run.tables.pipelines, (choice,))] * 2)
    engine = SimpleNamespace(cases=run.tables)
    seconds = once(lambda: write_report(gather(folds, engine), tmp_path))
    corner("report", f"{work}, without the gallery's pictures", seconds)
    assert seconds < 30
    assert sum(f.stat().st_size for f in [tmp_path / "report.html", *tmp_path.glob("*/*")]) < 15e6
    run.write(tmp_path)
    corner("compare", f"{work}, two pipelines", once(lambda: medfeat.compare(tmp_path)))


@pytest.mark.parametrize("suffix", ["csv", "parquet", "npz"])
@pytest.mark.parametrize(("bags", "windows", "width"), [(2000, 52, 18), (200, 27, 2511)])
def test_features(corner, tmp_path, suffix, bags, windows, width):
    cases = [f"videos/{n // 40}.mp4" for n in range(bags)]
    of_bags = {"case": cases, "patient": cases, "label": ["ill"] * bags, "unit": [*range(bags)]}
    identities, names = Identities(of_bags, [windows] * bags), [f"f{n}" for n in range(width)]
    values = np.random.default_rng(0).random((bags * windows, width), np.float32)
    leading = {name: identities.column(name) for name in identities.names}
    table = pandas.concat(
        [pandas.DataFrame(leading), pandas.DataFrame(values, None, names)], axis=1
    )
    arrays = {name: np.array(column.tolist()) for name, column in leading.items()}
    path, part = tmp_path / f"f.{suffix}", 1 + values.size // 2**20
    name, theirs = {
        "csv": (f"pandas, from 1/{part}", lambda: table[::part].to_csv(path, index=False)),
        "parquet": ("pandas", lambda: table.to_parquet(path, index=False)),
        "npz": ("NumPy", lambda: np.savez(path, features=values, names=names, **arrays)),
    }[suffix]
    repeats = 1 if suffix == "csv" else 2
    peer = cpu_seconds(theirs, repeats, False) * (part if suffix == "csv" else 1)
    blocks = np.split(values, bags // 8)
    ours = cpu_seconds(lambda: write_features(path, identities, names, blocks), repeats, False)
    bound = "the zip's checksum and the copy to disk" if suffix == "npz" else ""
    corner(suffix, f"{len(values):,} rows of {width:,} features", ours, {name: peer}, bound=bound)


@pytest.mark.parametrize(("side", "slices", "count"), [(256, 40, 3), (512, 150, 25)])
def test_dicom_objects(corner, tmp_path, side, slices, count):
    import highdicom

    scan = Volume(np.zeros((side, side, slices), np.int16), np.diag([0.8, 0.8, 1, 1]))
    images = write_series(tmp_path / "ct", scan, "simulated")
    scan = medfeat.read(tmp_path / "ct")
    source = source_series(source_slices(Source(tmp_path / "ct"), scan))
    ball, segments = np.linalg.norm(np.indices((15, 15, 15)) - 7, axis=0) < 7.4, []
    labels = np.zeros((slices, side, side), np.uint8)
    for n in range(count):
        z, y = n * (slices - 15) // count, 16 * n
        labels[z : z + 15, y : y + 15, 100:115][ball] = n + 1
        affine = np.diag([0.8, 0.8, 1, 1])
        affine[:3, 3] = 80, 0.8 * y, z
        segments.append(segmentation.Segment(f"Finding {n + 1}", Volume(ball, affine)))

    def ours():
        return segmentation.write_seg(tmp_path / "ours.dcm", source, segments, "outlines")

    def theirs():
        kind = segmentation.ABNORMAL, segmentation.LESION, "MANUAL"
        described = [highdicom.seg.SegmentDescription(n + 1, "F", *kind) for n in range(count)]
        identifiers = highdicom.UID(), 1, highdicom.UID(), 1, "a", "b", "c", "d"
        made = highdicom.seg.Segmentation(images, labels, "BINARY", described, *identifiers)
        made.save_as(tmp_path / "theirs.dcm")

    work = f"{count} outlines on {side} x {side} x {slices}"
    peer = {"highdicom": cpu_seconds(theirs, 1, warm_up=count < 10)}
    corner("SEG", work, cpu_seconds(ours, 2), peer)
    written = (pydicom.dcmread(tmp_path / f"{who}.dcm") for who in ("ours", "theirs"))
    assert len({np.unpackbits(np.frombuffer(f.PixelData, np.uint8)).sum() for f in written}) == 1

    keys = ("x", "y", "z", "short_axis_mm", "long_axis_mm", "volume_mm3", "score", "probability")
    rows, seg = [dict.fromkeys(keys, 0.5) | {"rank": n + 1} for n in range(count)], ours()
    corner("SR", work, cpu_seconds(lambda: write_sr(tmp_path / "sr", source, seg, rows, "."), 1))


@pytest.mark.parametrize("shape", [(576, 576), (1079, 1921, 3)])
def test_annotated_video(corner, tmp_path, shape):
    random = np.random.default_rng(0)
    slide = random.integers(0, 256, (200, 300, *shape[2:]), np.uint8).repeat(8, 0).repeat(8, 1)
    frames = [slide[n : n + shape[0], n : n + shape[1]].copy() for n in range(0, 120, 3)]
    corners = np.mgrid[: shape[0] - 105 : 52, : shape[1] - 105 : 52].reshape(2, -1).T
    heat = Heat(shape[:2], corners, (105, 105), random.random((len(corners), 2)))

    def film():
        with annotated_video(tmp_path / "a.mp4", 12) as add:
            for n, pixels in enumerate(frames):
                words = f"Frame {n}", "", "For research", ("ill", "healthy")
                add(Frame(pixels, n / 12), Annotation(*words, n / 40, heat))

    work = f"a frame of {' x '.join(map(str, shape))} with a heat map"
    corner("annotated video", work, cpu_seconds(film, 1) / len(frames))
