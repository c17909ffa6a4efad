import pickle

import imageio.v3 as iio
import numpy as np
import pandas
import pytest
from sklearn.base import clone
from sklearn.exceptions import NotFittedError
from sklearn.model_selection import GridSearchCV, GroupKFold, cross_val_score
from sklearn.pipeline import make_pipeline, make_union
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC
from sklearn.utils import estimator_checks

import medfeat
from medfeat.registry.catalogue import catalogue
from medfeat.registry.local import register, unregister_all
from medfeat.sklearn import Descriptor, Encoder, Patches
from tests.report.studies import video

RANDOM = np.random.default_rng(0)
LABELS, PATIENTS = np.arange(16) // 2 % 2, np.arange(16) // 2
GREY = np.array([video(kind, RANDOM, 1, round_field=False)[0] for kind in LABELS])
COLOUR = np.stack([GREY, GREY[::-1], GREY.transpose(0, 2, 1)], axis=-1)
UNEVEN = [GREY[0], COLOUR[1, :50], GREY[2, :, :56] / 255, GREY[3].astype(np.uint16) * 257]
NETWORKS = ("lenet", "pretrained", "stack-net")
DESCRIPTORS = [e.name for e in catalogue().of_kind("descriptor") if e.name not in NETWORKS]
ENCODERS = [entry.name for entry in catalogue().of_kind("encoder")]


def extracted(pictures, sampler, descriptors, encoder=None):
    steps = {"sampler": {"name": "patches", **sampler}, "descriptors": descriptors}
    table = medfeat.extract(steps | {"encoder": encoder}, list(pictures), jobs=1, cache=False)
    return table.drop(columns=["case", "patient", "label", "unit", "window"], errors="ignore")


def assert_same(transformer, pictures, expected):
    found = transformer.set_output(transform="pandas").fit_transform(pictures)
    pandas.testing.assert_frame_equal(found, expected, check_exact=True, check_column_type=False)
    assert list(transformer.get_feature_names_out()) == list(expected)
    again = pickle.loads(pickle.dumps(transformer))
    np.testing.assert_array_equal(again.transform(pictures[1:2]), expected[1:2])


@pytest.mark.parametrize("name", DESCRIPTORS)
def test_every_descriptor_gives_what_extract_does(name):
    assert_same(Descriptor(name), GREY[:3], extracted(GREY[:3], {"size": "whole"}, [name]))


def test_networks_are_transformers_too():
    frozen = {"size": 56, "layers": [1]}
    expected = extracted(GREY[:3], {"size": "whole"}, [{"name": "pretrained", **frozen}])
    assert_same(Descriptor("pretrained", **frozen), GREY[:3], expected)
    learned = Descriptor("lenet", epochs=1).fit(GREY[:8], LABELS[:8])
    assert learned.transform(GREY[8:]).shape == (8, 84)


@pytest.mark.parametrize("colour", [False, True])
@pytest.mark.parametrize("pictures", [COLOUR[:3], UNEVEN], ids=["array", "uneven list"])
def test_patches_and_a_union_give_what_extract_does(pictures, colour):
    both = make_union(Descriptor("lbp", radius=2), Descriptor("glcm"), Descriptor("glcm"))
    steps = make_pipeline(Patches(size=np.int64(24), colour=colour), both, Encoder("mean-std"))
    listed = [{"name": "lbp", "radius": 2}, "glcm", "glcm"]
    assert_same(
        steps, pictures, extracted(pictures, {"size": 24, "colour": colour}, listed, "mean-std")
    )


def test_a_codebook_is_the_one_that_train_learns():
    pictures, pipeline = list(GREY[:8]), {"descriptors": ["glcm"], "encoder": "vlad"}
    options = {"labels": LABELS[:8], "patients": PATIENTS[:8], "seed": 3, "jobs": 1}
    model = medfeat.train(pipeline, pictures, settings={"sampler.size": 24}, **options)
    expected = medfeat.extract(None, list(GREY[8:]), model=model, jobs=1).filter(like="vlad")
    steps = make_pipeline(Patches(size=24), Descriptor("glcm"), Encoder("vlad", random_state=3))
    np.testing.assert_allclose(steps.fit(pictures).transform(GREY[8:]), expected, atol=1e-6)
    assert list(steps.get_feature_names_out()) == list(expected)


def test_a_descriptor_that_learns_gets_the_labels():
    descriptor = Descriptor("lenet", epochs=1, rotate=False)
    names = np.array(["healthy", "cancer"])[LABELS]
    found = make_pipeline(Patches(size=32), descriptor, Encoder()).fit(GREY, names).transform(GREY)
    assert len(found) == len(GREY) and descriptor.state_
    with pytest.raises(medfeat.InputError, match="class"):
        make_pipeline(Patches(size=32), descriptor).fit(GREY)


@pytest.mark.parametrize("name", ENCODERS)
def test_an_encoder_learns_in_fit_alone(name):
    sets = [RANDOM.random((count, 4)) for count in range(10, 20)]
    with pytest.raises(NotFittedError):
        Encoder(name).transform(sets)
    encoder = Encoder(name).fit(sets[:6])
    before = pickle.dumps(encoder)
    np.testing.assert_array_equal(encoder.transform(sets)[7:8], encoder.transform(sets[7][None]))
    assert pickle.dumps(encoder) == before


def test_a_search_over_parameters_and_components_in_workers():
    steps = make_pipeline(Patches(size=32), Descriptor(), Encoder(), StandardScaler(), SVC())
    assert steps.get_params()["descriptor__radius"] == 5
    assert cross_val_score(steps, GREY, LABELS, groups=PATIENTS, cv=GroupKFold(4)).min() == 1
    grid = [
        {"descriptor__radius": [1, 3], "patches__size": [24, "whole"]},
        {"descriptor__name": ["glcm"], "encoder__name": ["vlad"], "encoder__words": [2]},
    ]
    search = GridSearchCV(steps, grid, cv=GroupKFold(4), n_jobs=2, error_score="raise")
    search.fit(list(GREY), LABELS, groups=PATIENTS)
    assert search.best_score_ == 1
    assert repr(clone(steps).set_params(descriptor__radius=2)[1]) == "Descriptor(radius=2)"


def test_registered_components_reach_workers_and_survive_pickling(tmp_path):
    def spread(tile, step: int = 1):
        return [np.abs(tile[:, step:] - tile[:, :-step]).mean()]

    source = "import medfeat.plugin\n@medfeat.plugin.descriptor\ndef blind(tile):\n    return [0]\n"
    (tmp_path / "mine.py").write_text(source)
    try:
        register(tmp_path / "mine.py")
        register(spread)
        grid = [
            {"descriptor__name": ["blind"]},
            {"descriptor__name": ["spread"], "descriptor__step": [2]},
        ]
        steps = make_pipeline(Descriptor(), StandardScaler(), SVC())
        search = GridSearchCV(steps, grid, cv=GroupKFold(4), n_jobs=2, error_score="raise")
        search.fit(GREY, LABELS, groups=PATIENTS)
        assert search.cv_results_["mean_test_score"][0] <= 0.5 < search.best_score_
        assert pickle.loads(pickle.dumps(search)).score(GREY, LABELS) == 1
        assert_same(
            Descriptor("spread"), GREY[:3], extracted(GREY[:3], {"size": "whole"}, ["spread"])
        )
    finally:
        unregister_all()


def test_paths_serve_as_pictures(tmp_path):
    paths = [tmp_path / f"{number}.png" for number in range(2)]
    for path, picture in zip(paths, COLOUR, strict=False):
        iio.imwrite(path, picture)
    expected = Descriptor().fit_transform(COLOUR[:2])
    for given in paths, pandas.Series(paths, [7, 3]), pandas.DataFrame({"path": paths}):
        np.testing.assert_array_equal(Descriptor().fit_transform(given), expected)


@pytest.mark.parametrize(
    ("steps", "pictures", "advice"),
    [
        ([Descriptor("lpb")], GREY, "Did you mean 'lbp'"),
        ([Descriptor(radios=2)], GREY, "Did you mean 'radius'"),
        ([Descriptor(radius=0)], GREY, "greater than or equal to 1"),
        ([Descriptor()], GREY[0], "no single picture"),
        ([Descriptor()], [GREY], "no single picture"),
        ([Descriptor()], [], "Give pictures"),
        ([Descriptor("hog")], [GREY[0, :45], GREY[0, :, :45]], "Picture 1 gives other features"),
        ([Patches(size=24), Encoder()], GREY, "Put a Descriptor before it"),
        ([Encoder()], [np.ones((2, 3)), np.ones((2, 4))], "the same features"),
    ],
)
def test_faults_are_explained(steps, pictures, advice):
    with pytest.raises(medfeat.InputError, match=advice):
        make_pipeline(*steps).fit_transform(pictures)


@pytest.mark.parametrize("name", ENCODERS)
def test_encoders_pass_the_checks_of_scikit_learn(name):
    results = estimator_checks.check_estimator(Encoder(name), on_fail=None, on_skip=None)
    assert len(results) > 40
    assert [(r["check_name"], r["exception"]) for r in results if r["status"] == "failed"] == []
    for check in (
        "transformer_get_feature_names_out",
        "transformer_get_feature_names_out_pandas",
        "dataframe_column_names_consistency",
        "set_output_transform",
    ):
        getattr(estimator_checks, f"check_{check}")(name, Encoder(name))


@pytest.mark.parametrize("transformer", [Patches(size=24), Descriptor("glcm", levels=4)], ids=repr)
@pytest.mark.parametrize(
    "check",
    [
        "estimator_cloneable",
        "estimator_repr",
        "no_attributes_set_in_init",
        "get_params_invariance",
        "set_params",
        "valid_tag_types",
        "mixin_order",
        "do_not_raise_errors_in_init_or_set_params",
    ],
)
def test_the_checks_of_scikit_learn_that_need_no_table(transformer, check):
    getattr(estimator_checks, f"check_{check}")(type(transformer).__name__, transformer)


def test_pictures_of_mixed_depth_are_all_scaled_alike():
    dim = np.random.default_rng(0).integers(60, 120, (40, 40)).astype(np.uint8)
    mixed = [dim, dim.astype(np.uint16) * 16]
    eight, twelve = Patches(size="whole", scale="auto").fit_transform(mixed)[:, 0]
    assert eight.bag.planes.max() == 255
    assert np.array_equal(eight.bag.planes, twelve.bag.planes)
