import csv
import io
import zipfile

import openpyxl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from medfeat import InputError
from medfeat.errors import raise_problems
from medfeat.study.loading import load_study
from medfeat.study.tables import read_table
from medfeat.writers.tables import write_csv

CLEAN = "path,patient,label\nv/a.mp4,007,healthy\nv/b.mp4,07,cancer\nv/c.mp4,NA,cancer\n"
EXPECTED = [("a.mp4", "007", "healthy"), ("b.mp4", "07", "cancer"), ("c.mp4", "NA", "cancer")]


@pytest.fixture
def load(tmp_path):
    (tmp_path / "v").mkdir()
    for name in "abc":
        (tmp_path / "v" / f"{name}.mp4").write_text(name)

    def load(text, name="m.csv", **points):
        if text is not None:
            (tmp_path / name).write_bytes(text if isinstance(text, bytes) else text.encode())
        for kind, table in points.items():
            (tmp_path / f"{kind}.csv").write_text(table, encoding="utf-8")
        study = load_study(tmp_path / name, **{kind: tmp_path / f"{kind}.csv" for kind in points})
        raise_problems(study.problems)
        return study

    return load


def facts(study):
    return [(case.image.path.name, case.patient, case.label) for case in study.cases]


@pytest.mark.parametrize(
    "text",
    [
        CLEAN,
        CLEAN.replace(",", ";"),
        CLEAN.replace(",", "\t"),
        CLEAN.replace(",", " , "),
        CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "\r"),
        CLEAN.replace("\n", ",,\n,,,,\n\n"),
        CLEAN.replace("v/", "V\\"),
        CLEAN.replace("path,patient,label", '"Path" ,PATIENT\u00a0,Label'),
        "\ufeff" + CLEAN,
        "sep=;\n" + CLEAN.replace(",", ";"),
        'Our "pCLE" study; 2026, by patient\n\n' + CLEAN,
        CLEAN.replace("v/b", "path,patient,label\nv/b"),
    ],
)
def test_a_manifest_as_people_save_it(load, text):
    assert facts(load(text)) == EXPECTED


def test_a_workbook_with_a_title_numbers_and_merged_cells(load, tmp_path):
    book = openpyxl.Workbook()
    book.active.append(["Notes for the ethics board"])
    sheet = book.create_sheet("Recordings")
    for row in (["Study"], [], ["Path", "Patient", "Label"], ["v/a.mp4", 12, 0]):
        sheet.append(row)
    sheet.append(["v/b.mp4", None, 1])
    sheet.append(["v/c.mp4", "007", 1])
    sheet.merge_cells("B4:B5")
    book.save(tmp_path / "m.xlsx")
    study = load(None, "m.xlsx")
    assert facts(study) == [("a.mp4", "12", "0"), ("b.mp4", "12", "1"), ("c.mp4", "007", "1")]
    assert study.cases[2].where.endswith("m.xlsx, row 6")


def test_an_opendocument_workbook(load, tmp_path):
    cell = '<table:table-cell office:value-type="string"><text:p>{}</text:p></table:table-cell>'
    rows = ("".join(map(cell.format, line.split(","))) for line in CLEAN.split())
    body = "".join(f"<table:table-row>{row}</table:table-row>" for row in rows)
    with zipfile.ZipFile(tmp_path / "m.ods", "w") as book:
        book.writestr("mimetype", "application/vnd.oasis.opendocument.spreadsheet")
        book.writestr("META-INF/manifest.xml", "<manifest:manifest/>")
        book.writestr("content.xml", f'<table:table table:name="S">{body}</table:table>')
    assert facts(load(None, "m.ods")) == EXPECTED


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (CLEAN.replace("b.mp4", "x.mp4"), r"row 3: .*x.mp4 does not exist"),
        pytest.param(CLEAN.replace("v/b", "x/" * 1500), "row 3: .* does not exist", id="deep"),
        (CLEAN.replace("path", "pth"), "Rename 'pth' to 'path'"),
        (CLEAN.replace("label", "lable"), "'lable' looks like a misspelling"),
        (CLEAN.replace("NA,cancer", "NA,Cancer"), "row 4: the label 'Cancer' differs only by"),
        (CLEAN.replace("007", "na"), "row 4: the patient 'NA' differs only by"),
        (CLEAN.replace("c.mp4", "a.mp4"), "row 4: .* two patients, 'NA' here and '007'"),
        (CLEAN + "v/a.mp4,007,cancer", "row 5 lists the same images as .* row 2"),
        (CLEAN.replace("07,cancer", "07,cancer, early"), "row 3 has more cells"),
        (CLEAN.replace("healthy", '"healthy'), "not closed"),
        (CLEAN.replace("label", "patient"), "two columns 'patient'"),
        (CLEAN.partition("\n")[2], "no header"),
        (CLEAN.replace("healthy", "gesünd").encode("cp1252"), "not UTF-8"),
        pytest.param("path" + ",a" * 16_384, "limit of 16,384 columns", id="wide"),
        pytest.param(("path" + "," * 10_000 + "\n") * 3001, "30,000,000 cells", id="vast"),
        ("path,patient\n", "lists no files"),
        ("", "no header"),
        ("path,frames\nv/a.mp4,9-3", "row 2: 'frames' is '9-3'"),
        ("path,frames\nv/a.mp4,250", "row 2: 'frames' is '250'"),
        ("path,case\nv/a.mp4,x\nv/b.mp4,x", "row 3: the case 'x' is also in"),
    ],
)
def test_a_fault_names_the_row_and_the_cause(load, text, message):
    with pytest.raises(InputError, match=message):
        load(text)


def test_parts_of_one_video_are_cases_of_one_sequence(load):
    first, second = load("path,frames\nv/a.mp4,0-9\nv/a.mp4,10 \u2013 end").cases
    assert (first.frames, second.frames.start) == (range(10), 10)
    assert first.name != second.name
    assert first.sequence == second.sequence


SCANS = "case,path\n01,v/a.mp4\n02,v/b.mp4"


def test_points_with_decimal_commas_and_rows_of_other_cases(load):
    candidates = (
        "Case;X;Y;Z;Label;Lesion\n01;1,5;\u22122;-1.234,5;TRUE;1.0\n01;0;0;0;no;\n03;0;0;0;0;"
    )
    study = load(SCANS, candidates=candidates)
    assert study.cases[0].candidates == [((1.5, -2, -1234.5), True, "1"), ((0, 0, 0), False, "")]
    assert study.cases[1].candidates == []
    assert study.notes == ["Candidates of cases outside this study, not used: 1."]


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        ("1,0,0,0", "row 2: the case '1' is '01' in the manifest"),
        ("A,0,0,0", "none of the study's cases"),
        ('01,0.5,0,"-1,100"', "row 2: 'z' is '-1,100'"),
        ("01,0,nan,0", "row 2: 'y' is 'nan'"),
    ],
)
def test_faults_in_points(load, rows, message):
    with pytest.raises(InputError, match=message):
        load(SCANS, candidates=f"case,x,y,z\n{rows}")


@given(st.lists(st.text("ab1=+-@',;\" \n", min_size=1).map(str.strip).filter(bool), min_size=1))
def test_written_text_is_no_formula_and_reads_back(tmp_path_factory, values):
    path = tmp_path_factory.mktemp("table") / "t.csv"
    write_csv(path, ["path", "label"], [(value, "x") for value in values])
    for cell, _ in csv.reader(io.StringIO(path.read_text(), newline="")):
        assert cell[0] not in "=+-@" or cell[1:].isdigit()
    assert [row["path"] for row in read_table(path, ["path"], ["label"]).rows] == values


def test_lesion_tables_with_units_in_the_header_and_a_label_spelt_two_ways(load):
    lesions = "case,lesion,X (mm),Y (mm),Z (mm),Short axis (mm),label\n01,1,0,0,0,12,benign\n"
    assert load(SCANS, lesions=lesions).cases[0].lesions[0].short_axis_mm == 12
    with pytest.raises(InputError, match="row 3: the label 'Benign' differs only by"):
        load(SCANS, lesions=lesions + "02,1,0,0,0,12,Benign")


def test_an_accent_is_the_same_however_it_is_encoded(load):
    manifest = "case,path,label\n\u00e9,v/a.mp4,b\u00e9nin\n02,v/b.mp4,malin"
    lesions = "case,lesion,x,y,z,label\ne\u0301,1,0,0,0,be\u0301nin\n02,1,0,0,0,"
    (lesion,) = load(manifest, lesions=lesions).cases[0].lesions
    assert lesion.label == "b\u00e9nin"


def test_lesion_0_means_none_only_where_every_candidate_has_a_number(load):
    for false, true in (("0", "1"), ("", "0")):
        study = load(SCANS, candidates=f"case,x,y,z,lesion\n01,0,0,0,{false}\n01,1,1,1,{true}")
        assert [mark.label for mark in study.cases[0].candidates] == [False, True]


def test_patients_apart_by_zeros_alone_stay_apart_with_a_note(load):
    (note,) = load(CLEAN).notes
    assert "leading zeros" in note and "07" not in note
    assert not load(CLEAN.replace(",07,", ",70,")).notes


@pytest.mark.parametrize(("meant", "typed"), [("p_2", "p-2"), ("p1 02", "p1 2")])
def test_a_case_typed_slightly_otherwise_is_not_lost(tmp_path, meant, typed):
    (tmp_path / "a.nii").touch()
    (tmp_path / "b.nii").touch()
    (tmp_path / "m.csv").write_text(f"case,path\np_1,a.nii\n{meant},b.nii")
    (tmp_path / "c.csv").write_text(f"case,x,y,z\np_1,0,0,0\n{typed},0,0,0")
    (problem,) = load_study(tmp_path / "m.csv", candidates=tmp_path / "c.csv").problems
    assert f"the case '{typed}' is '{meant}' in the manifest" in problem
