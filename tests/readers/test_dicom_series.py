"""Finding the series in an export."""

import os
import re
import shutil
import subprocess
import sys
import zipfile

import numpy as np
import pytest
from pydicom import uid

import medfeat
from medfeat import InputError
from medfeat.data.source import Source
from medfeat.readers.dicom import files, survey
from medfeat.readers.medical import DicomReader
from tests.readers import dicom_files as make
from tests.readers.dicom_files import ct, noise, same_series, save, save_all, update

pytestmark = pytest.mark.filterwarnings("error")


def refusal(path, **options):
    with pytest.raises(InputError) as caught:
        medfeat.read(path, **options)
    assert not make.has_secret(caught.value)
    return str(caught.value)


def offered(path):
    """The arrays that the values in the refusal lead to."""
    values = re.findall(r"^  series=(\S+)", refusal(path), re.MULTILINE)
    return [medfeat.read(path, series=value).array.tolist() for value in values]


def test_a_plain_series(tmp_path):
    slices = ct()
    volume = medfeat.read(save_all(tmp_path, slices))
    assert volume.array.dtype == np.int16
    assert volume.array.flags.c_contiguous
    assert np.array_equal(volume.array, noise())
    assert (volume.modality, volume.notes) == ("CT", [])
    assert volume.frame_of_reference == slices[0].FrameOfReferenceUID
    assert volume.instance_uids == tuple(one.SOPInstanceUID for one in slices)


@pytest.mark.parametrize("second_number", [3, 2, None])
def test_several_series_are_listed_and_can_be_chosen(tmp_path, second_number):
    second = ct(noise(seed=1), SeriesNumber=second_number)
    save_all(tmp_path, ct() + second)
    assert offered(tmp_path) == [noise().tolist(), noise(seed=1).tolist()]
    chosen = medfeat.read(tmp_path, series=second[0].SeriesInstanceUID)
    assert np.array_equal(chosen.array, noise(seed=1))
    assert "5 slice(s)" in refusal(tmp_path, series="77")


def test_two_patients_with_one_series_uid_are_not_mixed(tmp_path):
    first = ct()
    save_all(
        tmp_path,
        first + ct(noise(seed=1), 10 + 2 * np.arange(5), PatientID="P2", **same_series(first)),
    )
    assert offered(tmp_path) == [noise().tolist(), noise(seed=1).tolist()]


def test_a_damaged_series_does_not_hand_the_choice_to_another(tmp_path):
    save_all(tmp_path, ct() + ct(SeriesNumber=3))
    os.truncate(tmp_path / "7.dcm", (tmp_path / "7.dcm").stat().st_size - 9)
    assert "7.dcm" in refusal(tmp_path)
    assert medfeat.read(tmp_path, series=2).array.shape == (5, 12, 10)


@pytest.mark.parametrize(
    "odd",
    [
        {"ImageType": ["ORIGINAL", "PRIMARY", "LOCALIZER"]},
        {"ImageType": ["DERIVED", "SECONDARY", "MIP"]},
        {"SOPClassUID": uid.SecondaryCaptureImageStorage},
        {"cosines": (0, 1, 0, 0, 0, -1)},
        {"pixels": noise((1, 20, 20))},
        {"pixels": noise((1, 20, 20)), "ImagePositionPatient": None},
    ],
)
def test_localizers_and_captures_inside_the_series_are_set_aside(tmp_path, odd):
    slices = ct()
    extra = ct(**{"pixels": noise((1, 12, 10), 9), **same_series(slices), **odd})
    volume = medfeat.read(save_all(tmp_path, extra + slices))
    assert np.array_equal(volume.array, noise())
    assert "Set aside" in volume.notes[0]


def test_a_monitoring_series_beside_the_volume_is_set_aside(tmp_path):
    volume = medfeat.read(save_all(tmp_path, ct() + ct(positions=[4, 4, 4], SeriesNumber=1)))
    assert np.array_equal(volume.array, noise())
    assert "Set aside 1 series" in volume.notes[0]


@pytest.mark.parametrize("entry", ["folder", "DICOMDIR", "zip"])
def test_a_disc_with_reports_masks_and_strays_and_no_extensions(tmp_path, entry):
    disc, slices = tmp_path / "disc", ct()
    save_all(disc / "A" / "B", slices, "IM{}")
    save(disc / "DICOMDIR", make.dicomdir())
    save(disc / "A" / "B" / "SR1", make.instance(uid.BasicTextSRStorage, "SR"))
    save(disc / "A" / "B" / "IM9", make.seg_of(slices, make.blob()))
    save(disc / "A" / "RS", make.rtstruct(slices, {"GTV": [make.square(1, 5, 2)]}))
    for name in (".DS_Store", "._IM1", "README.txt", "Thumbs.db"):
        (disc / "A" / "B" / name).write_bytes(b"\0\5\x16\7 stray")
    (disc / "A" / "B" / "LOCKFILE").touch()
    (disc / "A" / "loop").symlink_to(disc) if entry != "zip" else None
    path = {"folder": disc, "DICOMDIR": disc / "DICOMDIR"}.get(entry)
    path = path or shutil.make_archive(tmp_path / "export", "zip", disc)
    assert np.array_equal(medfeat.read(path).array, noise())


def test_the_files_behind_a_dicomdir_or_a_chosen_series(tmp_path):
    save_all(tmp_path, ct() + ct(SeriesNumber=3))
    directory = save(tmp_path / "DICOMDIR", make.dicomdir())
    assert len(DicomReader().files(Source(directory))) == 11
    chosen = DicomReader().files(Source(directory, "3"))
    assert chosen == [tmp_path / f"{number}.dcm" for number in range(5, 10)]


@pytest.mark.parametrize(("implicit", "little"), [(True, True), (False, True), (False, False)])
def test_no_preamble_or_file_meta(tmp_path, implicit, little):
    for number, dataset in enumerate(ct(noise() if little else noise().byteswap())):
        del dataset.file_meta
        dataset.save_as(tmp_path / f"{number}", implicit_vr=implicit, little_endian=little)
    assert np.array_equal(medfeat.read(tmp_path).array, noise())
    assert np.array_equal(medfeat.read(tmp_path / "3").array, noise()[3:4])


def test_foreign_paths_and_a_wrong_character_set(tmp_path):
    folder = save_all(tmp_path / "Müller 患者", ct(SpecificCharacterSet="ISO_IR 192"), "é{}.dcm")
    for path in folder.iterdir():
        content = path.read_bytes().replace(b"ISO_IR 192", b"ISO-XX 999")
        path.write_bytes(content.replace(b"Wilh", b"\xff\xfe\x80\x81"))
    assert np.array_equal(medfeat.read(folder).array, noise())


@pytest.mark.parametrize("new_uid", [False, True])
def test_the_same_slice_twice(tmp_path, new_uid):
    slices = ct()
    save_all(tmp_path, slices)
    save(tmp_path / "2(1).dcm", update(slices[2], SOPInstanceUID="1.9") if new_uid else slices[2])
    volume = medfeat.read(tmp_path)
    assert np.array_equal(volume.array, noise())
    assert "copies" in volume.notes[0]


def test_a_copy_with_other_pixels_is_refused(tmp_path):
    slices = ct()
    save_all(tmp_path, slices)
    save(tmp_path / "2(1).dcm", make.set_pixels(slices[2], noise(seed=1)[0]))
    assert "2(1).dcm" in refusal(tmp_path)


@pytest.mark.parametrize(
    "marks",
    [
        lambda phase, place: {"AcquisitionNumber": phase + 4},
        lambda phase, place: {"AcquisitionTime": f"10{phase}000"},
        lambda phase, place: {"TemporalPositionIdentifier": phase + 1},
        lambda phase, place: {"InstanceNumber": 5 * phase + place},
        lambda phase, place: {"InstanceNumber": 2 * place + phase},
        lambda phase, place: {
            "AcquisitionNumber": 5 * phase + place,
            "InstanceNumber": 5 * phase + place,
        },
    ],
)
def test_two_acquisitions_in_one_series(tmp_path, marks):
    pixels = [noise(), noise(seed=1)]
    pixels[1][0] = pixels[0][0]
    phases = [ct(pixels[0])]
    phases.append(ct(pixels[1], **same_series(phases[0])))
    slices = [update(s, **marks(n, p)) for n in (1, 0) for p, s in enumerate(phases[n])]
    assert "2 acquisitions" in refusal(save_all(tmp_path, slices))
    assert offered(tmp_path) == [phase.tolist() for phase in pixels]


def test_two_acquisitions_whose_positions_are_shifted_are_not_mixed(tmp_path):
    first = ct(AcquisitionNumber=1)
    second = ct(noise(seed=1), 0.6 + 2 * np.arange(5), AcquisitionNumber=2, **same_series(first))
    assert offered(save_all(tmp_path, first + second)) == [noise().tolist(), noise(seed=1).tolist()]


def test_two_phases_in_one_enhanced_file(tmp_path):
    frames = ct(AcquisitionNumber=1) + ct(noise(seed=1), AcquisitionNumber=2)
    path = save(tmp_path / "one.dcm", make.enhanced(frames))
    assert offered(path) == [noise().tolist(), noise(seed=1).tolist()]


def test_images_at_one_position_are_no_volume(tmp_path):
    assert "not a volume" in refusal(save_all(tmp_path, ct(positions=[3, 3, 3])))


@pytest.mark.parametrize("numbers", [[1, 2, 3, 4, 5], [1, 1, 2, 2, 3], [1, 2, 1, 2, 1]])
def test_one_volume_with_many_acquisition_numbers(tmp_path, numbers):
    slices = [update(s, AcquisitionNumber=n) for s, n in zip(ct(), numbers, strict=True)]
    assert np.array_equal(medfeat.read(save_all(tmp_path, slices)).array, noise())


@pytest.mark.parametrize("victim", [0, 2, 4])
def test_a_slice_that_is_cut_anywhere_is_refused_by_name(tmp_path, victim):
    slices = ct(ReferencedImageSequence=[make.item(ReferencedSOPInstanceUID="1.2")])
    slices[victim]["ReferencedImageSequence"].is_undefined_length = True
    path = save_all(tmp_path, slices) / f"{victim}.dcm"
    content = path.read_bytes()
    for length in range(victim, len(content), 5):
        path.write_bytes(content[:length])
        assert f"{path} is cut" in refusal(tmp_path), length


def test_an_empty_file_in_a_flat_export_stops_only_its_own_series(tmp_path):
    save_all(tmp_path, ct() + ct(SeriesNumber=3) + ct(SeriesNumber=4))
    (tmp_path / "14.dcm").write_bytes(b"")
    assert "14.dcm" in refusal(tmp_path, series="4")
    assert len(medfeat.read(tmp_path, series="2").array) == 5


def test_a_cut_copy_beside_the_whole_slice_does_no_harm(tmp_path):
    save_all(tmp_path, ct())
    (tmp_path / "2.dcm.part").write_bytes((tmp_path / "2.dcm").read_bytes()[:-30])
    assert np.array_equal(medfeat.read(tmp_path).array, noise())


def test_garbled_bytes_give_a_volume_or_a_refusal(tmp_path):
    random, slices = np.random.default_rng(0), ct()
    for dataset in (slices[0], make.enhanced(slices)):
        whole = np.frombuffer(make.encoded(dataset), np.uint8)
        for _ in range(300):
            content = whole.copy()
            content[random.integers(132, len(whole) - 200, 3)] = random.integers(0, 256, 3)
            (tmp_path / "a").write_bytes(content)
            try:
                assert np.isfinite(medfeat.read(tmp_path / "a").affine).all()
            except InputError as error:
                assert not make.has_secret(error)


def test_a_header_longer_than_the_first_read(tmp_path):
    slices = ct(ImageComments="x" * 9000, ICCProfile=bytes(200_000))
    assert np.array_equal(medfeat.read(save_all(tmp_path, slices)).array, noise())


def test_mr_never_passes_for_ct(tmp_path):
    save_all(tmp_path, ct(Modality="MR", SOPClassUID=uid.MRImageStorage))
    assert "modality MR" in refusal(tmp_path)


def test_a_zip_writes_nothing(tmp_path):
    (tmp_path / "in").mkdir()
    path = make.zipped(tmp_path / "in" / "a.zip", ct(), "../{}.dcm")
    assert np.array_equal(medfeat.read(path).array, noise())
    assert sorted(tmp_path.rglob("*")) == [path.parent, path]


def test_a_zip_that_expands_too_far_is_refused(tmp_path, monkeypatch):
    monkeypatch.setattr(files, "SMALL_ZIP_BYTES", 2**20)
    path = make.zipped(tmp_path / "a.zip", ct())
    with zipfile.ZipFile(path, "a", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("zeros", bytes(2**23))
    assert "limit" in refusal(path)


def test_a_cut_or_corrupt_zip_is_refused(tmp_path):
    path = tmp_path / "a.zip"
    with zipfile.ZipFile(path, "w") as archive:
        for number, dataset in enumerate(ct(noise((3, 128, 128)))):
            archive.writestr(f"{number}.dcm", make.encoded(dataset))
    content = path.read_bytes()
    path.write_bytes(content[:30000] + b"oops" + content[30004:])
    assert "0.dcm is cut short or damaged" in refusal(path)
    path.write_bytes(content[:30000])
    assert "damaged zip" in refusal(path)


def test_too_many_voxels_are_refused_from_the_headers(tmp_path):
    slices = [
        make.compressed(update(one, Rows=30000, Columns=30000), uid.RLELossless, [b"xx"])
        for one in ct()
    ]
    assert "limit" in refusal(save_all(tmp_path, slices))


@pytest.mark.parametrize("packed", [False, True])
def test_a_flat_export_is_surveyed_once_and_changes_are_seen(tmp_path, monkeypatch, packed):
    series = [ct(noise(seed=number), SeriesNumber=number) for number in range(8)]

    def write():
        datasets = [one for slices in series for one in slices]
        return make.zipped(tmp_path / "a.zip", datasets) if packed else save_all(tmp_path, datasets)

    path = write()
    os.utime(path, (1000, 1000))
    calls, read_header = [], survey.read_header
    monkeypatch.setattr(survey, "read_header", lambda file: calls.append(1) or read_header(file))
    for number in range(8):
        assert np.array_equal(medfeat.read(path, series=number).array, noise(seed=number))
    assert len(calls) <= 2 * 40
    series[7] += ct(noise((1, 12, 10)), [10], SeriesNumber=7, **same_series(series[7]))
    assert len(medfeat.read(write(), series=7).array) == 6


def test_claims_leaves_pictures_alone_and_imports_no_library(tmp_path):
    (tmp_path / "frame1.png").write_bytes(b"\x89PNG\r\n\x1a\n" + bytes(300))
    assert not DicomReader().claims(Source(tmp_path))
    assert not DicomReader().claims(Source(tmp_path / "frame1.png"))
    code = (
        "import sys, medfeat.readers.medical\n"
        "assert not {'pydicom', 'nibabel', 'nrrd', 'imagecodecs'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", code], check=True)
