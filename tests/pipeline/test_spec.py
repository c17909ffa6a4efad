import json

import jsonschema
import pytest

from medfeat import InputError
from medfeat.pipeline.presets import preset, preset_names
from medfeat.pipeline.schema import pipeline_schema
from medfeat.pipeline.spec import load_spec

BASE = {"descriptors": [{"name": "lbp"}], "encoder": {"name": "vlad"}}


def names(spec):
    return [pipeline.name for pipeline in spec.pipelines]


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"descriptors": [{"name": "lpb"}]}, r"descriptors.0.name: .* Did you mean 'lbp'"),
        ({"descriptors": [{"name": "lbp", "radus": 2}]}, r"descriptors.0.radus: .*'radius'"),
        ({"descriptors": [{"name": "lbp", "points": "8"}]}, "descriptors.0.points: .*integer"),
        ({"descriptors": [{"name": "lbp", "points": True}]}, "descriptors.0.points"),
        ({"descriptors": [{"name": "lbp", "radius": float("nan")}]}, "finite"),
        ({"descriptors": []}, "descriptors: name at least one"),
        ({"sampler": {"name": "patches", "overlap": 50}}, "sampler.overlap: 50"),
        ({"sampler": {"size": 50}}, "sampler: .*patches"),
        ({"clasifier": "svm"}, "Did you mean 'classifier'"),
        ({"classifier": {"compare": []}}, "one or more"),
        ({"classifier": {"name": "svm", "compare": ["forest"]}}, "stands alone"),
        ({"evaluation": {"fold": 3}}, "Did you mean 'folds'"),
        ({"evaluation": {"folds": 1}}, "evaluation.folds"),
        ({"compare": ["vo2018"]}, "Did you mean 'vo2017'"),
        ({"encoder": {"name": "vlad", "words": {"compare": [*range(1, 1002)]}}}, "more than 1000"),
        ({"filters": json.loads("[" * 40 + "]" * 40)}, "nested"),
        ({"evaluation": {"false_positives": 10**400}}, "finite"),
        ({"name": "\ud800"}, "name: .* not valid Unicode"),
        ({"descriptors": ["lbp"] * 101}, "descriptors: there are over 100"),
        ({"name": "x" * 10_000, "compare": [{}] * 1000}, "written out, it is over the limit"),
        ({"tune": ["vo2017-table1"] * 9}, "more than 1000"),
        ({"compare": ["vo2017-table1"] * 40}, "more than 1000"),
    ],
)
def test_a_fault_names_its_field(change, message):
    with pytest.raises(InputError, match=message):
        load_spec(BASE | change)


def test_choices_multiply_and_are_named_by_what_differs():
    spec = load_spec(
        {
            "descriptors": [{"name": "lbp", "radius": {"compare": [1, 2]}}],
            "classifier": {"compare": ["forest", {"name": "svm", "c": {"tune": [1, 10]}}]},
        }
    )
    assert sorted(names(spec)) == [
        "forest, radius=1",
        "forest, radius=2",
        "svm, radius=1",
        "svm, radius=2",
    ]
    tuned = spec.pipelines[names(spec).index("svm, radius=2")].variants
    assert {name: steps.classifier.component.c for name, steps in tuned.items()} == {
        "c=1": 1,
        "c=10": 10,
    }
    assert {steps.descriptors[0].component.radius for steps in tuned.values()} == {2}


def test_presets_can_be_compared_by_name():
    assert names(load_spec({"compare": ["vo2017", "jaremenko2015"]})) == ["vo2017", "jaremenko2015"]


def test_keys_beside_presets_replace_their_own():
    spec = load_spec({"compare": ["vo2017", "jaremenko2015"], "classifier": "forest"})
    assert [steps.classifier.entry.name for steps in spec.all_steps()] == ["forest", "forest"]


def test_table_1_has_the_papers_26_cells():
    cells = {
        (
            s.descriptors[0].entry.name,
            getattr(s.descriptors[0].component, "levels", 0),
            s.encoder.entry.name,
            s.classifier.entry.name,
        )
        for s in load_spec("vo2017-table1").all_steps()
    }
    assert len(cells) == 26
    assert {cell[:2] for cell in cells if cell[2] == "mean-std"} == {
        ("glcm", 8),
        ("glcm", 32),
        ("lbp", 0),
    }


def test_set_reaches_every_alternative_that_it_fits():
    settings = ["sampler.every=10", "encoder.words=8", "descriptors.lbp.radius=2", "classifier=svm"]
    steps = load_spec("vo2017-table1", settings).all_steps()
    assert len(steps) == 13
    assert {s.sampler.component.every for s in steps} == {10}
    assert {getattr(s.encoder.component, "words", None) for s in steps} == {8, None}
    radii = {
        (d.entry.name, getattr(d.component, "radius", 0)) for s in steps for d in s.descriptors
    }
    assert {("lbp", 2), ("ldp", 5)} <= radii


def test_set_takes_json_bare_words_and_choices():
    settings = ["sampler.window=[-1000,400]", "descriptors.0.channels=[intensity]"]
    spec = load_spec("seff2014", [*settings, 'classifier.c={"compare":[1,2]}', "evaluation.seed=3"])
    assert names(spec) == ["c=1", "c=2"]
    assert spec.all_steps()[0].sampler.component.window == (-1000, 400)
    assert spec.evaluation.seed == 3
    assert load_spec("vo2017", ["evaluation.seed=3"], seed=4).evaluation.seed == 4


@pytest.mark.parametrize(
    ("setting", "message"),
    [
        ("sampler.sise=3", "Did you mean 'size'"),
        ("samplr.size=3", "Did you mean 'sampler'"),
        ("descriptors.1.radius=3", "descriptors"),
        ("descriptors.\u00b2.radius=3", "descriptors"),
        ("sampler.size", "path=value"),
    ],
)
def test_a_setting_that_fits_nothing_is_refused(setting, message):
    with pytest.raises(InputError, match=message):
        load_spec("vo2017", [setting])


@pytest.mark.parametrize(
    ("text", "message"),
    [('{"encoder": "bow",\n}', "line [12]"), ('{"name": 1, "name": 2}', "twice"), ("[]", "object")],
)
def test_a_file_that_is_not_a_pipeline(tmp_path, text, message):
    (tmp_path / "p.json").write_text(text)
    with pytest.raises(InputError, match=f"p.json.*{message}"):
        load_spec(tmp_path / "p.json")


def test_json_in_place_of_a_files_name_is_refused():
    with pytest.raises(InputError, match="neither a pipeline file nor a preset"):
        load_spec(json.dumps(BASE | {"name": "x" * 300}))


TUNED = BASE | {"encoder": {"name": {"compare": ["bow", "vlad"]}, "words": {"tune": [2, 3]}}}


@pytest.mark.parametrize("source", [*preset_names(), TUNED], ids=str)
def test_a_resolved_pipeline_is_valid_and_resolves_to_itself(source):
    resolved = json.loads(json.dumps(load_spec(source).to_json()))
    assert json.loads(json.dumps(load_spec(resolved).to_json())) == resolved
    jsonschema.validate(resolved, pipeline_schema())
    if isinstance(source, str):
        jsonschema.validate(preset(source), pipeline_schema())


def test_the_schema_rejects_what_the_loader_rejects():
    for change in ({"encoder": {"name": "vlad", "word": 3}}, {"sampler": "patch"}, {"x": 1}):
        with pytest.raises(jsonschema.ValidationError):
            jsonschema.validate(BASE | change, pipeline_schema())


def test_a_lone_descriptor_is_reached_by_its_place_too():
    spec = load_spec("frames", ["descriptors=lbp", "descriptors.0.radius=3"])
    assert spec.single("test").descriptors[0].component.radius == 3


def test_a_whole_number_may_be_written_with_a_decimal_point():
    spec = load_spec(BASE | {"sampler": {"name": "patches", "size": 48.0}})
    assert repr(spec.single("test").sampler.component.size) == "48"
    with pytest.raises(InputError, match=r"48\.5 will not do"):
        load_spec(BASE | {"sampler": {"name": "patches", "size": 48.5}})
