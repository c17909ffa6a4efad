"""Drafting a manifest from an export."""

import csv
import os
import shutil
from pathlib import Path

import imageio.v3 as imageio
import nibabel
import numpy as np
import pytest

import medfeat
from medfeat import InputError
from medfeat.readers.dicom import pixels
from medfeat.study.loading import load_study
from medfeat.study.scan import find_cases, scan
from tests.readers import dicom_files as make
from tests.readers.dicom_files import blob, ct, noise, save, save_all, seg_of

pytestmark = pytest.mark.filterwarnings("error")


def rows_of(manifest):
    with manifest.open(newline="", encoding="utf-8") as file:
        return list(csv.DictReader(file))


def read_back(row, folder=Path()):
    image = medfeat.read(folder / row["path"], series=row.get("series") or None)
    if not row.get("mask"):
        return image, None
    return image, medfeat.read_mask(folder / row["mask"], image, row.get("segment") or None)


def nifti(path, array):
    path.parent.mkdir(parents=True, exist_ok=True)
    nibabel.save(nibabel.Nifti1Image(array.astype(np.int16), np.eye(4)), path)


def picture(path, size=8):
    path.parent.mkdir(parents=True, exist_ok=True)
    imageio.imwrite(path, np.full((size, size), 90, np.uint8))


def reasons(findings):
    return "\n".join(map(str, findings.set_aside))


@pytest.mark.parametrize("layout", ["flat", "folders", "zip"])
def test_every_row_reads_back_with_its_own_mask(tmp_path, layout):
    export, groups = tmp_path / "export", []
    for number in range(3):
        slices = ct(noise(seed=number), PatientID=f"00{number}", FrameOfReferenceUID="1.2")
        localizer = ct(noise((1, 9, 9)), ImageType=["ORIGINAL", "PRIMARY", "LOCALIZER"])
        groups += [slices, [seg_of(slices, blob(number)), *localizer]]
    if layout == "folders":
        for number, group in enumerate(groups):
            save_all(export / str(number), group)
    elif layout == "flat":
        save_all(export, [one for group in groups for one in group])
    else:
        export.mkdir()
        make.zipped(export / "all.zip", [one for group in groups for one in group])
    manifest = tmp_path / "study" / "manifest.csv"
    findings = scan(export, manifest)
    rows = rows_of(manifest)
    assert [row["patient"] for row in rows] == ["000", "001", "002"]
    assert ("series" in rows[0]) == (layout != "folders")
    for number, row in enumerate(rows):
        assert row["path"].startswith("../export")
        volume, mask = read_back(row, manifest.parent)
        assert np.array_equal(volume.array, noise(seed=number))
        assert np.array_equal(mask.array, blob(number))
    assert "localizers" in reasons(findings)
    assert findings.written == [manifest]
    assert not make.has_secret(manifest.read_text(), findings)


def test_only_the_headers_of_scans_are_read(tmp_path, monkeypatch):
    slices = ct()
    save_all(tmp_path, slices + slices[:1])
    monkeypatch.setattr(pixels.StoredFrame, "decode", None)
    assert len(find_cases(tmp_path).rows) == 1


def test_one_series_and_its_seg_give_one_row(tmp_path):
    slices = ct()
    save_all(tmp_path, [*slices, seg_of(slices, blob(0), blob(3))])
    (row,) = find_cases(tmp_path).rows
    assert (row["path"], row["mask"]) == (str(tmp_path), str(tmp_path / "5.dcm"))
    assert len(read_back(row)[1].segments) == 2


def test_overlapping_regions_get_a_row_each(tmp_path):
    slices = ct()
    regions = {"Body": [make.square(0.5, 8.5, 2)], "=GTV": [make.square(1.5, 3.5, 2)], "Spare": []}
    save_all(tmp_path, [*slices, make.rtstruct(slices, regions)])
    findings = scan(tmp_path, tmp_path / "manifest.csv")
    assert [np.count_nonzero(read_back(row)[1].array) for row in findings.rows] == [64, 4]
    assert [row["segment"] for row in rows_of(tmp_path / "manifest.csv")] == ["Body", "'=GTV"]
    assert "'Spare'" in reasons(findings)


def test_a_mask_goes_to_the_acquisition_that_it_cites(tmp_path):
    first = ct(AcquisitionNumber=1)
    second = ct(noise(seed=1), AcquisitionNumber=2, **make.same_series(first))
    rows = find_cases(save_all(tmp_path, [*first, *second, seg_of(second, blob())])).rows
    assert [bool(row["mask"]) for row in rows] == [False, True]
    assert np.array_equal(read_back(rows[1])[0].array, noise(seed=1))


def test_a_mask_with_broken_references_goes_by_frame_only_if_that_is_clear(tmp_path):
    save_all(
        tmp_path, [*ct(FrameOfReferenceUID="1.2"), seg_of(ct(FrameOfReferenceUID="1.2"), blob())]
    )
    assert find_cases(tmp_path).rows[0]["mask"]
    save_all(tmp_path / "more", ct(FrameOfReferenceUID="1.2", SeriesNumber=3))
    findings = find_cases(tmp_path)
    assert "mask" not in findings.columns
    assert "fits 2 scans" in reasons(findings)
    assert all(read_back(row)[0].array.shape == (5, 12, 10) for row in findings.rows)


def test_what_cannot_be_read_is_set_aside_with_its_reason(tmp_path):
    good = ct()
    save_all(tmp_path / "good", good)
    make.zipped(tmp_path / "copy.zip", good)
    save_all(tmp_path / "gap", ct(positions=[0, 1, 2, 4, 5]))
    save_all(tmp_path / "mr", ct(Modality="MR"))
    save_all(tmp_path / "map", ct(RescaleType="MGML"))
    os.truncate(save_all(tmp_path / "cut", ct()) / "0.dcm", 300)
    save(tmp_path / "orphan.dcm", seg_of(ct(), blob()))
    save(tmp_path / "outside.dcm", make.seg(good, [(1, (0, 0, 90), blob()[1])]))
    (tmp_path / "notes.txt").write_text("hello")
    (tmp_path / "clip.mp4").write_text("hello")
    findings = find_cases(tmp_path)
    assert [(row["path"], row.get("mask")) for row in findings.rows] == [
        (str(tmp_path / "good"), str(tmp_path / "outside.dcm"))
    ]
    lost = " ".join(load_study(tmp_path).problems)
    assert all(fault in lost for fault in ("are missing", "0.dcm is cut", "clip.mp4"))
    assert not any(harmless in lost for harmless in ("Hounsfield", "notes.txt", "repeats"))
    expected = (
        "repeats|are missing|not CT|Hounsfield|0.dcm is cut|absent|outside the|notes.txt|clip.mp4"
    )
    assert [words for words in expected.split("|") if words not in reasons(findings)] == []


@pytest.mark.parametrize(
    ("people", "groups"),
    [
        (
            [("", "Aaronson^Ann", ""), ("", "Bellweather^Bo", ""), ("", "AARONSON^ANN", "")],
            [0, 1, 0],
        ),
        ([("Anonymous", "Aaronson^Ann", ""), ("Anonymous", "Bellweather^Bo", "")], [0, 1]),
        ([("7", "Aaronson^Ann", "19500203"), ("7", "Bellweather^Bo", "19610405")], [0, 1]),
        ([("7", "Aaronson^Ann", "19500203"), ("7", "Bellweather^Ann", "19500203")], [0, 0]),
        ([("aaronson_a", "Aaronson^Ann", ""), ("AaronsonAnn", "Aaronson^Ann", "")], [0, 1]),
        ([("Aaronson19500203",) * 2 + ("19500203",), ("BELLW2^BO",) * 2 + ("",)], [0, 1]),
        ([("500203-1234", "Aaronson^Ann", "19500203"), ("8", "", "")], [0, 1]),
    ],
)
def test_patients_are_told_apart_without_being_named(tmp_path, people, groups):
    for number, (written, name, born) in enumerate(people):
        slices = ct(PatientID=written, PatientName=name, PatientBirthDate=born)
        save_all(tmp_path / str(number), slices)
    findings = find_cases(tmp_path)
    patients = [row["patient"] for row in sorted(findings.rows, key=lambda row: row["path"])]
    assert all(patients)
    assert [patients.index(patient) for patient in patients] == groups
    assert len({row["case"] for row in findings.rows}) == len(people)
    assert not any(word in str(findings).lower() for word in ("aaronson", "bellw", "500203"))


@pytest.mark.parametrize(("written", "patient"), [("LIDC-0001", "LIDC-0001"), ("", "")])
def test_a_study_code_stays_and_nothing_is_invented(tmp_path, written, patient):
    save_all(tmp_path, ct(PatientID=written, PatientName=written))
    assert find_cases(tmp_path).rows[0]["patient"] == patient


@pytest.mark.parametrize(
    ("image", "mask"),
    [
        ("images/c{}.nii.gz", "masks/c{}.nii.gz"),
        ("c{}.nii", "c{}_mask.nii.gz"),
        ("c{}_ct.nii", "c{}_liver_seg.nii"),
        ("volume-{}.nii", "segmentation-{}.nii"),
        ("imagesTr/c_{}_0000.nii", "labelsTr/c_{}.nii"),
        ("case{}/imaging.nii", "case{}/segmentation.nii"),
        ("image{}.hdr", "label{}.hdr"),
    ],
)
def test_label_images_are_paired_by_name(tmp_path, image, mask):
    for number in (1, 2, 11):
        nifti(tmp_path / image.format(number), noise())
    for number in (1, 11, 12):
        nifti(tmp_path / mask.format(number), blob())
    findings = find_cases(tmp_path)
    assert [(row["path"], row["mask"], row["patient"]) for row in findings.rows] == [
        (str(tmp_path / image.format(n)), str(tmp_path / mask.format(n)) * (n != 2), "")
        for n in (1, 2, 11)
    ]
    assert [item.path for item in findings.set_aside] == [tmp_path / mask.format(12)]


def test_a_label_image_beside_a_dicom_series(tmp_path):
    volume = medfeat.read(save_all(tmp_path / "a" / "series 3", ct()))
    affine = np.diag([-1, -1, 1, 1]) @ volume.affine
    nibabel.save(nibabel.Nifti1Image(blob().astype("u1"), affine), tmp_path / "a" / "node_mask.nii")
    (row,) = find_cases(tmp_path).rows
    assert np.array_equal(read_back(row)[1].array, blob())


def test_videos_frames_and_stills(tmp_path):
    frames = np.arange(3 * 64, dtype=np.uint8).reshape(3, 8, 8)
    for number in range(4):
        picture(tmp_path / "Patient 7" / "clip" / f"frame{number}.png")
        picture(tmp_path / "stills" / f"case{number}.png")
    imageio.imwrite(tmp_path / "loop.gif", frames)
    picture(tmp_path / "loop.png")
    save(tmp_path / "echo" / "IM1", make.cine(frames))
    findings = find_cases(tmp_path)
    listed = {
        Path(row["path"]).relative_to(tmp_path).as_posix(): (
            row["patient"],
            len(list(read_back(row)[0])),
        )
        for row in findings.rows
    }
    assert listed == {
        "Patient 7/clip": ("Patient 7", 4),
        "loop.gif": ("", 3),
        "echo/IM1": ("P1", 3),
        **{f"stills/case{number}.png": ("", 1) for number in range(4)},
    }
    assert "previews" in reasons(findings)


@pytest.mark.parametrize(
    "edit",
    [
        lambda text: text.replace(",P1,,", ",P1,benign,"),
        lambda text: text.replace(",P1,", ",Q1,"),
        lambda text: text.replace("path\n", "path,site\n"),
        lambda text: "my notes",
    ],
)
def test_a_filled_in_manifest_is_never_overwritten(tmp_path, edit):
    manifest = tmp_path / "manifest.csv"
    scan(save_all(tmp_path / "a", ct()).parent, manifest)
    manifest.write_text(edited := edit(manifest.read_text()))
    with pytest.raises(InputError, match="never"):
        scan(tmp_path, manifest, overwrite=True)
    assert manifest.read_text() == edited


def test_a_bare_draft_is_replaced_on_request(tmp_path):
    manifest = tmp_path / "manifest.csv"
    save_all(tmp_path / "a", ct())
    scan(tmp_path, manifest)
    assert scan(tmp_path, manifest).set_aside == []
    save_all(tmp_path / "b", ct(PatientID="P2"))
    with pytest.raises(InputError, match="--overwrite"):
        scan(tmp_path, manifest)
    scan(tmp_path, manifest, overwrite=True)
    assert len(rows_of(manifest)) == 2


def test_nothing_found_writes_nothing(tmp_path):
    save_all(tmp_path / "mr", ct(Modality="MR"))
    with pytest.raises(InputError, match="not CT"):
        scan(tmp_path, tmp_path / "manifest.csv")
    assert not (tmp_path / "manifest.csv").exists()


def test_real_exports(shared, tmp_path):
    for name in ("export-philips", "sarcoma-rtstruct", "tiny-bitpacked"):
        shutil.copytree(shared / "dicom" / name, tmp_path / name)
    rows = find_cases(tmp_path).rows
    assert [row["patient"] for row in rows] == ["123456", "PLASTIC", "STS_025"]
    masks = [read_back(row)[1] for row in rows]
    assert [mask and np.count_nonzero(mask.array) for mask in masks] == [322, None, 9655]


def test_faults_are_listed_before_what_every_export_has(tmp_path):
    save(tmp_path / "a" / "DICOMDIR", make.dicomdir())
    save_all(tmp_path / "z", ct(positions=[0, 1, 2, 4, 5]))
    fault, directory = find_cases(tmp_path).set_aside
    assert "Slices are missing" in fault.reason
    assert directory.routine


@pytest.mark.parametrize(
    ("name", "cases"),
    [("IMG_{:04}", 4), ("DSC{:05}", 4), ("Snapshot {}", 4), ("img_{:04}", 1), ("FRAME{:04}", 1)],
)
def test_a_cameras_stills_are_no_recording_and_a_guess_is_told(tmp_path, name, cases):
    for number in range(4):
        picture(tmp_path / f"{name.format(number)}.png")
    study = load_study(tmp_path)
    assert len(study.cases) == cases
    assert any("one recording" in note for note in study.notes) == (cases == 1)
