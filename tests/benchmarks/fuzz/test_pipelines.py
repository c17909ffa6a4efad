"""Pipeline files and --set."""

import copy
import json

import pytest

from medfeat import InputError
from medfeat.pipeline.presets import preset, preset_names
from medfeat.pipeline.spec import load_spec
from tests.benchmarks.fuzz.harness import fuzz, mutated, pick
from tests.benchmarks.fuzz.json_edits import ODD, edit, places


@pytest.fixture
def samples():
    resolved = [json.loads(json.dumps(load_spec(name).to_json())) for name in preset_names()]
    small = [document for document in resolved if "compare" not in document]
    nested = {"compare": ["vo2017", {"tune": ["frames", {"descriptors": "lbp"}]}], "encoder": "bow"}
    return [*map(preset, preset_names()), *small, *[nested] * 5]


def add_choice(document, rng):
    if found := list(places(document)):
        holder, key = pick(found, rng)
        options = [copy.deepcopy(holder[key]) for _ in range(pick([0, 1, 2, 2, 3, 12], rng))]
        holder[key] = {pick(["compare", "tune"], rng): options}
        if rng.random() < 0.3:
            edit(options, rng)


def test_pipelines(tmp_path, samples):
    path = tmp_path / "fuzzed.json"
    parts = [holder[key] for sample in samples for holder, key in places(sample)]
    words = sorted({key for s in samples for _, key in places(s) if isinstance(key, str)})
    words += ["0", "1", "-1", "", "\u00b2", "9" * 5000, "lbp", "tune"]
    keys = ["sampler", "filters", "descriptors", "encoder", "classifier", "evaluation", "name"]

    def setting(rng):
        where = [pick(keys, rng), *(pick(words, rng) for _ in range(rng.integers(3)))]
        value = [copy.deepcopy(pick(pick([parts, ODD], rng), rng))]
        if rng.random() < 0.3:
            add_choice(value, rng)
        text = f"{'.'.join(where)}={json.dumps(value[0])}"
        if rng.random() < 0.2:
            text = mutated(text.encode(), rng).decode(errors="surrogateescape")
        return text.replace('"', "") if rng.random() < 0.3 else text

    def attempt(rng):
        document = copy.deepcopy(pick(samples, rng))
        for _ in range(rng.integers(3)):
            add_choice(document, rng)
        for _ in range(rng.integers(3)):
            edit(document, rng, parts)
        text = json.dumps(document).encode()
        path.write_bytes(mutated(text, rng) if rng.random() < 0.1 else text)
        try:
            spec = load_spec(path, [setting(rng) for _ in range(pick([0, 0, 1, 2], rng))])
        except InputError as error:
            assert path.name in str(error), error
            assert len(str(error)) < 20_000
            raise
        # What a run records must be fit to write, and must repeat the run.
        path.write_bytes(json.dumps(spec.to_json(), ensure_ascii=False, allow_nan=False).encode())
        try:
            assert load_spec(path).to_json() == spec.to_json(), "it resolves to another"
        except InputError as error:
            raise AssertionError(f"resolved, it is refused: {error}") from error

    fuzz("pipelines", attempt)
