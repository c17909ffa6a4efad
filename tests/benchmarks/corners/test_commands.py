"""Whole commands on one core, from the command line and from a Python that has run them once."""

import json
import os
import resource
import sys
import time

import nibabel
import nrrd
import numpy as np
import pandas
import psutil
import pydicom
import pytest
from PIL import Image

import medfeat
from medfeat.data.bag import Sampling
from medfeat.samplers.patches import Patches
from medfeat.simulation.dicom import write_series
from medfeat.simulation.scans import simulate_scan, write_scans
from tests.benchmarks import studies
from tests.benchmarks.corners import scripts
from tests.benchmarks.processes import command, cost
from tests.benchmarks.timing import cpu_seconds
from tests.models import fixture_models
from tests.readers.test_video_mkt import chunk
from tests.readers.video_files import clip, write_video

TEXTURE = {"descriptors": ["lbp", "glcm"], "encoder": "mean-std", "classifier": "logistic"}
STILL = TEXTURE | {"sampler": {"name": "patches", "size": "whole"}, "encoder": None}
STUDIES = {
    "72 frames of 254 px": (studies.recordings, [12, 1, 6, 254]),
    "1,200 frames of 702 px": (studies.recordings, [12, 1, 100, 702]),
    "20,000 stills": (studies.stills, [20_000]),
}
BOUNDS = {
    "72 frames of 254 px": "start-up, and what the script omits: field, inner folds, report",
    "20,000 stills": "decoding, the cache's three files, and finding the field, for each still",
}
CACHED = {"extract", "evaluate", "train", "demo"}


def both_ways(name, *given, output=None, warm_with=None, **options):
    """The CPU seconds of the command, and of the function. `warm_with` are smaller arguments."""
    options |= {"jobs": 1} if name in {*CACHED, "check", "predict"} else {}
    options |= {"cache": False} if name in CACHED else {}
    words = [
        f"--no-{key}" if value is False else f"--{key}={value}" for key, value in options.items()
    ]
    outputs = [[output.with_stem(f"{output.stem}-{n}")] if output else [] for n in range(3)]
    function = getattr(medfeat, {"cache": "cache_usage"}.get(name, name))
    function(*(warm_with or given), *outputs[0], **options)
    start = _family_cpu()
    function(*given, *outputs[1], **options)
    python = _family_cpu() - start
    spent = command(name, *given, *words, *(f"-o{path}" for path in outputs[2]))
    return np.array([spent.cpu, python])


def _family_cpu():
    """Workers outlive a call, or end during the next."""
    workers = psutil.Process().children(recursive=True)
    ended = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
    return time.process_time() + ended + sum(sum(one.cpu_times()[:2]) for one in workers)


def saved(folder, pipeline):
    (folder / "pipeline.json").write_text(json.dumps(pipeline))
    return folder / "pipeline.json"


def script_features_seconds(manifest, used):
    """Timed on a part, and scaled to the frames that medfeat used."""
    paths = [manifest.parent / path for path in pandas.read_csv(manifest)["path"]]
    if paths[0].suffix == ".png":
        return cpu_seconds(lambda: [*map(scripts.still_features, paths[:500])], 2) * used / 500
    bag = next(Patches().sample(medfeat.read(paths[0]), Sampling()))
    count = min(used // len(paths), 50)
    return cpu_seconds(lambda: [*scripts.video_features(paths[0], bag, count)], 1) * used / count


@pytest.mark.parametrize("work", STUDIES)
def test_from_files_to_predictions(corner, tmp_path_factory, tmp_path, work):
    manifest = studies.study(tmp_path_factory, STUDIES[work][0], *STUDIES[work][1])
    small = studies.first_rows(manifest, 200 if "stills" in work else 4)
    pipeline = saved(tmp_path, STILL if "stills" in work else TEXTURE)
    ours = {}
    for name, output in (("extract", "f.csv"), ("evaluate", "run"), ("train", "model")):
        warm_with = (pipeline, small)
        ours[name] = both_ways(
            name, pipeline, manifest, output=tmp_path / output, warm_with=warm_with
        )
    model = tmp_path / "model-1"
    ours["predict"] = both_ways(
        "predict", model, manifest, output=tmp_path / "new", warm_with=(model, small), video=False
    )
    table = pandas.read_csv(tmp_path / "f-1.csv")
    table = table.astype(dict.fromkeys(table.select_dtypes(float), "float32"))
    features = script_features_seconds(manifest, len(table))
    for name, seconds in ours.items():
        imports = ";".join([*scripts.IMPORTS.values()][: 1 + (name != "extract")])
        start_up = cost(sys.executable, "-c", imports).cpu
        rest = cpu_seconds(scripts.after_features(name, table, tmp_path / "theirs.csv"), 1)
        theirs = features + rest + np.array([start_up, 0])
        corner(name, work, seconds, {"a script": theirs}, bound=BOUNDS.get(work, ""))


@pytest.mark.parametrize("videos", [12, 1])
def test_extract_gains_from_a_second_core(corner, tmp_path_factory, tmp_path, videos):
    manifest = studies.study(tmp_path_factory, studies.recordings, videos, 1, 3000 // videos, 576)
    words = ["extract", saved(tmp_path, TEXTURE), manifest, "-o", tmp_path / "f.csv"]

    def extract(count):
        cores = sorted(os.sched_getaffinity(0))[:count]
        pinned = {"preexec_fn": lambda: os.sched_setaffinity(0, cores)}
        return min(command(*words, "--overwrite", "--no-cache", **pinned) for _ in range(3))

    one, two = extract(1), extract(2)
    script = script_features_seconds(manifest, len(pandas.read_csv(tmp_path / "f.csv")))
    work = f"3,000 frames of 576 px in {videos} {'videos' if videos > 1 else 'video'}, command line"
    corner("extract", work, one.cpu, {"a script": script})
    corner("extract", "the same on two cores, by the clock", two.wall)
    print(f"\nTwo cores: {one.wall / two.wall:.2f} times one; {two.memory / 1e6:.0f} MB in all")
    assert script / one.cpu >= 15
    assert one.memory < 500e6
    assert one.wall / two.wall >= 1.7


@pytest.mark.parametrize("preset", ["frames", "vo2017", "nodes", "frames-deep"])
def test_one_job_takes_one_core(tmp_path_factory, tmp_path, preset):
    """Through Python, where no environment variable holds the libraries to one thread."""
    manifest = studies.study(tmp_path_factory, studies.recordings, 4, 1, 100, 576)
    if preset == "nodes":
        manifest = write_scans(tmp_path, patients=4)
    code = f"import medfeat; medfeat.evaluate({preset!r}, {str(manifest)!r}, jobs=1, cache=False)"
    spent = cost(sys.executable, "-c", code)
    print(f"\n{preset} with one job keeps {spent.cpu / spent.wall:.2f} cores busy")
    assert spent.cpu < 1.1 * spent.wall


@pytest.mark.parametrize("name", fixture_models.PIPELINES)
def test_every_component(corner, tmp_path_factory, tmp_path, name):
    """These small pipelines hold each built-in component at least once."""
    steps, options = fixture_models.pipeline(name), {}
    if name.startswith("frames"):
        manifest = studies.study(tmp_path_factory, studies.recordings, 6, 1, 20, 322)
    else:
        manifest = write_scans(tmp_path / "scans", patients=4)
        pandas.read_csv(manifest).assign(label=[*"abab"]).to_csv(manifest, index=False)
    if name.startswith("candidates"):
        options = {"candidates": manifest.with_name("candidates.csv"), "generator": False}
    parts = [steps["sampler"], *steps.get("filters", ()), *steps["descriptors"]]
    parts += filter(None, [steps.get("encoder"), steps["classifier"]])
    names = ", ".join(f"`{part if isinstance(part, str) else part['name']}`" for part in parts)
    seconds = both_ways("train", saved(tmp_path, steps), manifest, output=tmp_path / "m", **options)
    corner("train", names, seconds)


@pytest.mark.parametrize(("thickness", "slices"), [(5.0, 24), (0.6, 200)])
def test_nodes_on_thick_and_thin_slices(corner, tmp_path, thickness, slices):
    grid = {"shape": (250, 222, slices), "spacing": (0.9, 0.9, thickness)}
    manifest = write_scans(tmp_path / "scans", patients=4, **grid)
    work, model = f"`nodes`, 4 scans of {slices} slices of {thickness:g} mm", tmp_path / "model-1"
    corner("train", work, both_ways("train", "nodes", manifest, output=tmp_path / "model"))
    corner("predict", work, both_ways("predict", model, manifest, output=tmp_path / "new"))


def _recording(path, frames):
    if path.suffix == ".mp4":
        write_video(path, frames, options={"preset": "ultrafast"})
    elif path.suffix == ".mkt":
        settings = "width={2}\nheight={1}\nframerate=12\n".format(*frames.shape).encode()
        parts = [chunk(2, frame.astype("<i2").tobytes()) for frame in frames]
        path.write_bytes(b"".join([chunk(1, b""), *parts, chunk(5, bytes(16) + settings)]))
    else:
        first, *rest = map(Image.fromarray, frames)
        first.save(path, save_all=True, append_images=rest)


@pytest.mark.parametrize("reader", ["video.mp4", "pictures.tiff", "cellvizio.mkt"])
def test_readers_of_recordings(corner, tmp_path, reader):
    _recording(path := tmp_path / reader, clip(60, 1080, 1920))
    seconds = both_ways("extract", "frames", path, output=tmp_path / "f.csv")
    corner("extract", f"`frames`, 60 frames of 1080p through `{path.stem}`", seconds)


@pytest.mark.parametrize("reader", ["dicom", "nifti.nii.gz", "nrrd.nrrd"])
def test_readers_of_scans(corner, tmp_path, reader):
    scan, path = simulate_scan((400, 330, 90))[0], tmp_path / reader
    if reader == "dicom":
        write_series(path, scan, "patient")
    elif reader.startswith("nifti"):
        nibabel.save(nibabel.Nifti1Image(scan.array, np.diag([-1, -1, 1, 1]) @ scan.affine), path)
    else:
        placed = {"space directions": scan.affine[:3, :3], "space origin": scan.affine[:3, 3]}
        nrrd.write(str(path), scan.array, placed | {"space": "LPS"}, compression_level=1)
    (tmp_path / "m.csv").write_text(f"case,path\na,{reader}\n")
    points = scan.index_to_lps(np.random.default_rng(0).uniform(0, 89, (50, 3)))
    pandas.DataFrame(points, columns=[*"xyz"]).assign(case="a").to_csv(tmp_path / "c.csv")
    given = {"output": tmp_path / "f.npz", "candidates": tmp_path / "c.csv"}
    seconds = both_ways("extract", "seff2014", tmp_path / "m.csv", **given)
    corner("extract", f"`seff2014`, 50 candidates through `{reader.split('.')[0]}`", seconds)


def test_the_other_commands(corner, tmp_path_factory, tmp_path):
    stills = studies.study(tmp_path_factory, studies.stills, 20_000)
    few = studies.first_rows(stills, 600)
    seconds = both_ways("check", stills, output=tmp_path / "sheets", warm_with=[few])
    corner("check", "20,000 stills", seconds)
    corner("check", "600 stills", both_ways("check", few, output=tmp_path / "few"))
    one_patient = [stills.parent / "P000"]
    seconds = both_ways("scan", stills.parent, output=tmp_path / "m.csv", warm_with=one_patient)
    corner("scan", "20,000 stills", seconds)
    write_scans(export := tmp_path / "export", patients=12, shape=(48, 48, 250), nodes=0)

    def headers():
        tags = ["PatientID", "SeriesInstanceUID", "ImagePositionPatient"]
        return [pydicom.dcmread(path, specific_tags=tags) for path in export.rglob("*.dcm")]

    theirs = cpu_seconds(headers, 1) + np.array(
        [cost(sys.executable, "-c", "import pydicom").cpu, 0]
    )
    seconds = both_ways("scan", export, output=tmp_path / "ct.csv")
    bound = "start-up, and checking each series"
    corner("scan", "3,000 DICOM files", seconds, {"pydicom, three tags": theirs}, bound=bound)
    runs = [tmp_path / "lbp", tmp_path / "glcm"]
    for run in runs:
        medfeat.evaluate(STILL | {"descriptors": [run.name]}, few, run, jobs=1)
    corner("compare", "two runs of 600 stills", both_ways("compare", *runs))
    for name in ("cache", "plugins", "presets"):
        corner(name, "", both_ways(name))
    corner("demo", "", both_ways("demo", output=tmp_path / "demo"))
