from collections import Counter
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from medfeat import InputError
from medfeat.evaluation.classes import study_classes
from medfeat.evaluation.protocol import cross_validation
from medfeat.pipeline.spec import Evaluation
from medfeat.study.cases import Case, Study


def study_of(rows):
    cases = [
        Case(f"c{n}", f"row {n + 2}", None, patient, label, f"s{n}", extra={"site": "".join(site)})
        for n, (patient, label, *site) in enumerate(rows)
    ]
    return Study("m.csv", cases, ["path", "patient", "label", "site"], tables=[Path("m.csv")])


def protocol_of(rows, **plan):
    return cross_validation(study_of(rows), "frames", Evaluation(**plan))


@given(st.integers(0, 999), st.integers(4, 40), st.sampled_from([None, 2, 3, 4]))
def test_every_case_is_tested_once_and_no_patient_straddles(seed, patients, folds):
    sizes = np.random.default_rng(seed).integers(1, 6, patients)
    rows = [(f"p{n}", "ab"[n % 2]) for n in range(patients) for _ in range(sizes[n])]
    protocol = protocol_of(rows, seed=seed, folds=folds)
    assert len(protocol.folds) == (folds or (patients if patients <= 10 else 6))
    assert sorted(n for fold in protocol.folds for n in fold.test) == list(range(len(rows)))
    assert all(fold.test for fold in protocol.folds)
    assert protocol.patients_on_both_sides() is False


def test_folds_are_stratified_and_follow_the_seed():
    rows = [(f"p{n}", "rare" if n < 6 else "common") for n in range(60)]
    folds = protocol_of(rows).folds
    for fold in folds:
        assert Counter(rows[n][1] for n in fold.test) == {"rare": 1, "common": 9}
    assert folds == protocol_of(rows).folds != protocol_of(rows, seed=1).folds


def test_sites_that_share_a_patient_stay_together():
    rows = [(f"{site}{label}", label, site) for site in "WXYZ" for label in "ab"] + [
        ("Wa", "a", "X")
    ]
    protocol = protocol_of(rows, split="Site")
    assert [{rows[n][2] for n in fold.test} for fold in protocol.folds] == [
        {"W", "X"},
        {"Y"},
        {"Z"},
    ]


def test_the_papers_protocols_say_that_patients_were_on_both_sides():
    rows = [(patient, label) for patient in "pqrs" for label in "ab" for _ in range(10)]
    by_sequence = protocol_of(rows, split="sequence")
    assert len(by_sequence.folds) == len(rows)
    holdout = protocol_of(rows, split="holdout")
    holdout.draw_holdout([7] * len(rows))
    (fold,) = holdout.folds
    assert len(fold.test) == 24
    assert {rows[n] for n in fold.test} == set(rows)
    assert by_sequence.patients_on_both_sides()
    assert holdout.patients_on_both_sides()


def test_a_holdout_of_one_sequence_a_patient_is_still_70_to_30():
    holdout = protocol_of([(f"p{n}", "ab"[n % 2]) for n in range(20)], split="holdout")
    holdout.draw_holdout([5] * 20)
    assert len(holdout.folds[0].test) == 6


@pytest.mark.parametrize(
    ("rows", "plan", "message"),
    [
        (["pa", "qa", "rb"], {}, "row 4: fold 2 tests every case with the class 'b'"),
        (["pa", "pb"], {}, "the study has 1"),
        (["pa", "pb", "qa", "qb"], {"folds": 3}, "Give --folds 2"),
        (["pa", "qa"], {}, "1 distinct label"),
        (["pa", "qb", ("r", "")], {}, "row 4: 'label' is empty"),
        (["pa", "qb", ("", "a")], {}, "row 4: 'patient' is empty"),
        (["pa", "qb"], {"split": "sight"}, "Did you mean 'site'"),
        (["paX", "qbx"], {"split": "site"}, "differs only by letter case"),
    ],
)
def test_impossible_folds_are_refused(rows, plan, message):
    with pytest.raises(InputError, match=message):
        protocol_of(rows, **plan)


@pytest.mark.parametrize(
    "pair",
    [
        ("healthy", "cancer"),
        ("0", "1"),
        ("Normal", "abnormal"),
        ("no tumour", "glioma"),
        ("healthy epithelium", "carcinoma"),
        ("non-reactive", "reactive"),
        ("nontumour", "tumour"),
        ("normal", "not normal"),
        ("reactive", "metastatic"),
        ("inflammation", "cancer"),
        ("non-neoplastic", "adenoma"),
        ("cancer-free", "cancer"),
        ("normal", "free fluid"),
        ("normal", "non-small-cell carcinoma"),
    ],
)
def test_the_score_speaks_for_disease(pair):
    study = study_of([("p", label) for label in pair])
    assert tuple(study_classes(study, "frames")) == pair
    assert tuple(study_classes(study, "frames", positive=pair[0])) == pair[::-1]


def test_thousands_of_folds_are_refused():
    with pytest.raises(InputError, match="2,001 folds by sequence"):
        protocol_of([(f"p{n}", "ab"[n % 2]) for n in range(2001)], split="sequence")
