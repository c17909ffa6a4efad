"""Model files whose zip is sound and whose content is not, each opened and used once.

With NUMBA_BOUNDSCHECK=1 and an empty NUMBA_CACHE_DIR, stray reads that do not crash are found.
"""

import io
import json
import zipfile

import numpy as np
import pandas

import medfeat
from tests.benchmarks.fuzz.harness import fuzz, mutated, pick
from tests.benchmarks.fuzz.json_edits import edit
from tests.models.fixture_models import FOLDER, PIPELINES
from tests.models.test_model_file import members, npy

KINDS = ("bool", "u1", "i2", "i4", "u4", "i8", "u8", "f2", "f4", ">f4", "f8")


def wrong_array(array, rng):
    array = array.copy()
    flat, axis = array.reshape(-1), int(rng.integers(array.ndim))
    some = rng.integers(flat.size, size=pick([1, 1, 3, flat.size], rng))
    match pick(["value", "value", "bit", "near", "mix", "kind", "cut", "grow", "shape"], rng):
        case "value" if array.dtype.kind == "f":
            flat[some] = pick([0, -1, 1e-44, 3e38, -3e38, np.nan, np.inf], rng)
        case "value":
            limits = np.iinfo(array.dtype)
            flat[some] = pick([0, 1, flat.size, flat.size - 1, limits.min, limits.max], rng)
        case "bit":
            flat.view("u1")[some * array.itemsize + rng.integers(array.itemsize)] ^= pick(
                [1, 2, 16, 128], rng
            )
        case "near":
            flat[some] += np.array(pick([-2, -1, 1, 2, 512], rng)).astype(array.dtype)
        case "mix":
            flat[some] = flat[rng.permutation(flat.size)[: len(some)].repeat(3)[: len(some)]]
        case "kind":
            array = array.astype(pick(KINDS, rng))
        case "cut":
            array = array.take(range(pick([0, 1, array.shape[axis] - 1], rng)), axis)
        case "grow":
            array = np.concatenate([array, pick([array, array.take([0], axis)], rng)], axis)
        case "shape":
            array = pick([flat, array[None], array[..., None], array.T.copy(), flat[0]], rng)
    return array


def wrong_model(parts, rng):
    parts, description = dict(parts), json.loads(parts["model.json"])
    arrays = [name for name in parts if name != "model.json"]
    for _ in range(pick([1, 1, 1, 2], rng)):
        step = pick(pick(description["fits"], rng)["steps"], rng)
        name = pick(arrays, rng)
        match pick(["array"] * 6 + ["parameters", "parameters", "state", "json", "bytes"], rng):
            case "array":
                with np.errstate(all="ignore"):
                    array = np.load(io.BytesIO(parts[name]))
                    parts[name] = npy(wrong_array(array, rng) if array.size > 0 < array.ndim else 0)
            case "json":
                edit(description, rng)
                break
            case "bytes":
                parts[name] = mutated(parts[name][:128], rng) + parts[name][128:]
                break
            case key:
                edit(step[key], rng)
    with zipfile.ZipFile(file := io.BytesIO(), "w") as archive:
        for name, content in (parts | {"model.json": json.dumps(description)}).items():
            archive.writestr(zipfile.ZipInfo(name), content)
    return file.getvalue()


def predict(model):
    rng = np.random.default_rng(0)
    if model.at == "frames":
        return [model.predict(rng.integers(40, 220, (96, 96), np.uint8), jobs=1)]
    x, y, z = np.ogrid[-12:12, -12:12, -12:12]
    voxels = 150 * (x**2 + y**2 + z**2 < 16) + rng.integers(-99, -80, (24, 24, 24))
    scan = medfeat.Volume(voxels.astype(np.int16), np.diag([1.5, 1.5, 1.5, 1]))
    points = pandas.DataFrame([("0", 18, 18, 18)], columns=["case", *"xyz"])
    if model.at == "lesions":
        return [model.predict(scan, lesions=points.assign(lesion="a"), jobs=1)]
    return [model.predict(scan, candidates=c, jobs=1) for c in (points, None)[: len(model.fits)]]


def test_models(tmp_path):
    path = tmp_path / "fuzzed.model"
    # Pretrained weights are not in the file, and an edited name would be looked for on the Hub.
    files = [
        FOLDER / f"{name}.model" for name in PIPELINES if "pretrained" not in str(PIPELINES[name])
    ]
    for file in files:
        predict(medfeat.load(file))  # compiles, outside the time limit
    sound = {file: members(file) for file in files}

    def attempt(rng):
        file = pick(files, rng)
        whole = rng.random() < 0.05
        path.write_bytes(
            mutated(file.read_bytes(), rng) if whole else wrong_model(sound[file], rng)
        )
        model = None
        try:
            model = medfeat.load(path)
            tables = predict(model)
        except medfeat.InputError as error:
            assert model or path.name in str(error), error
            assert "index is out of bounds" not in str(error), error
            raise
        for table in tables:
            scores = table.filter(regex="^score").to_numpy(float)
            assert np.isfinite(scores).all(), "scores are not finite"

    fuzz("models", attempt)
