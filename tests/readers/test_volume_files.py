"""NIfTI and NRRD."""

import nibabel
import nrrd
import numpy as np
import pytest

import medfeat
from medfeat import InputError
from medfeat.data.source import Source
from medfeat.readers import voxels
from medfeat.readers.medical import NiftiReader, NrrdReader
from tests.readers.dicom_files import noise

RAS = np.array([[0, -0.7, 0, 10], [0.9, 0, 0.2, -20], [0, 0, 2.5, 30], [0, 0, 0, 1]])
ARRAY = noise((4, 5, 6))


def assert_placed(volume, array=ARRAY, to_ras=RAS):
    indices = np.indices(array.shape).reshape(3, -1).T
    lps = nibabel.affines.apply_affine(to_ras, indices) * [-1, -1, 1]
    assert np.array_equal(volume.nearest(lps), array.ravel())
    assert np.allclose(volume.lps_to_index(lps), indices[:, ::-1], atol=1e-3)
    assert volume.array.flags.c_contiguous


def write_nrrd(path, array=ARRAY, space="RAS", **header):
    signs = np.array([1, 1, 1] if space == "RAS" else [-1, -1, 1])
    geometry = {"space directions": RAS[:3, :3].T * signs, "space origin": RAS[:3, 3] * signs}
    nrrd.write(str(path), array, {"space": space, **geometry, **header})
    return path


@pytest.mark.parametrize(
    ("name", "kind"),
    [
        ("a.nii", nibabel.Nifti1Image),
        ("a.nii.gz", nibabel.Nifti1Image),
        ("a.nii.gz", nibabel.Nifti2Image),
        ("a.hdr", nibabel.Nifti1Pair),
        ("a.img", nibabel.Nifti1Pair),
    ],
)
def test_nifti_is_converted_to_lps_and_keeps_its_skew(tmp_path, name, kind):
    nibabel.save(kind(ARRAY, RAS), tmp_path / name)
    assert_placed(medfeat.read(tmp_path / name))
    assert NiftiReader().files(Source(tmp_path / name)) == sorted(tmp_path.iterdir())


def test_the_sform_wins_with_a_warning_and_the_qform_stands_in(tmp_path):
    image, other = nibabel.Nifti1Image(ARRAY, RAS), np.diag([1, 2, 3, 1.0])
    image.set_qform(other, 1, update_affine=False)
    nibabel.save(image, tmp_path / "both.nii")
    volume = medfeat.read(tmp_path / "both.nii")
    assert_placed(volume)
    assert "disagree" in volume.notes[0]
    image.set_sform(None, 0)
    nibabel.save(image, tmp_path / "qform.nii")
    assert_placed(medfeat.read(tmp_path / "qform.nii"), to_ras=other)


def test_metres_and_a_fourth_axis_of_one(tmp_path):
    image = nibabel.Nifti1Image(ARRAY[..., None], np.diag([1e-3, 1e-3, 1e-3, 1]) @ RAS)
    image.header.set_xyzt_units("meter")
    nibabel.save(image, tmp_path / "a.nii")
    assert_placed(medfeat.read(tmp_path / "a.nii"))


@pytest.mark.parametrize(
    ("array", "dtype"),
    [(ARRAY * 1.0, np.int16), (ARRAY / 2, np.float32), (ARRAY.astype("i4") * 99, np.float32)],
)
def test_int16_is_used_where_it_is_exact(tmp_path, array, dtype):
    nibabel.save(nibabel.Nifti1Image(array, RAS), tmp_path / "a.nii")
    volume = medfeat.read(tmp_path / "a.nii")
    assert volume.array.dtype == dtype
    assert_placed(volume, array)


@pytest.mark.parametrize(
    ("image", "words"),
    [
        (nibabel.Nifti1Image(ARRAY, None), "where it lies"),
        (nibabel.Nifti1Image(np.stack([ARRAY] * 2, -1), RAS), "not one 3D volume"),
    ],
)
def test_nifti_refusals(tmp_path, image, words):
    nibabel.save(image, tmp_path / "a.nii")
    with pytest.raises(InputError, match=words):
        medfeat.read(tmp_path / "a.nii")


@pytest.mark.parametrize("name", ["a.nii", "a.nii.gz", "a.nrrd"])
def test_cut_and_oversized_files_are_refused(tmp_path, name, monkeypatch):
    path = tmp_path / name
    write_nrrd(path) if "nrrd" in name else nibabel.save(nibabel.Nifti1Image(ARRAY, RAS), path)
    with monkeypatch.context() as patch, pytest.raises(InputError, match="limit"):
        patch.setattr(voxels, "MAX_VOXELS", 100)
        medfeat.read(path)
    path.write_bytes(path.read_bytes()[:-60])
    with pytest.raises(InputError, match="incomplete or damaged"):
        medfeat.read(path)


@pytest.mark.parametrize("name", ["a.nrrd", "a.nhdr"])
@pytest.mark.parametrize("space", ["RAS", "left-posterior-superior"])
def test_nrrd(tmp_path, name, space):
    path = write_nrrd(tmp_path / name, space=space)
    assert_placed(medfeat.read(path))
    assert NrrdReader().files(Source(path)) == sorted(tmp_path.iterdir())


def test_nrrd_without_a_space_is_refused(tmp_path):
    nrrd.write(str(tmp_path / "a.nrrd"), ARRAY, {"spacings": [1, 1, 1]})
    with pytest.raises(InputError, match="where it lies"):
        medfeat.read(tmp_path / "a.nrrd")
