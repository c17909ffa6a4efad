"""Faults that fuzzing found, and their kin."""

import gzip
import io
import zlib

import imagecodecs
import nibabel
import numpy as np
import pytest
import tifffile
from PIL import Image
from pydicom import uid

import medfeat
from tests.readers import dicom_files as make
from tests.readers.test_dicom_series import refusal
from tests.readers.test_video_mkt import SETTINGS, mkt
from tests.readers.test_volume_files import ARRAY, RAS, assert_placed, write_nrrd

pytestmark = pytest.mark.filterwarnings("error")


@pytest.mark.parametrize(
    ("attributes", "words"),
    [
        ({"RescaleSlope": "1e39"}, "no valid rescale"),
        ({"RescaleIntercept": "-1e308"}, "no valid rescale"),
        ({"PixelSpacing": ["1e308", "1"]}, "no valid position"),
        ({"PixelSpacing": ["1e-320", "1"]}, "no valid position"),
        ({"positions": [0, 1e12]}, "no valid position"),
        ({"positions": [0, 1, 2, 3, 9000]}, "so unevenly"),
    ],
)
def test_absurd_numbers_in_a_series(tmp_path, attributes, words):
    assert words in refusal(make.save_all(tmp_path, make.ct(**attributes)), fill_gaps=True)


@pytest.mark.parametrize("count", [None, 2])
def test_frames_that_the_header_does_not_count_are_not_lost_silently(tmp_path, count):
    cine = make.cine(make.noise((3, 20, 20)), NumberOfFrames=count)
    assert "damaged" in refusal(make.save(tmp_path / "a", cine))


def test_slices_that_each_have_their_own_series_are_explained(tmp_path):
    slices = [make.update(one, SeriesInstanceUID=make.new_uid()) for one in make.ct()]
    assert "a new SeriesInstanceUID" in refusal(make.save_all(tmp_path, slices))


def test_a_uid_that_runs_on_is_not_quoted_with_what_follows(tmp_path):
    for number in range(2):
        content = make.encoded(make.cine(make.noise(), SeriesInstanceUID="1.2"))
        start, stop = content.index(b"\x08\0\x18\0UI") + 8, content.index(b"\x08\0\x60\0CS")
        length = (stop - start).to_bytes(2, "little")
        (tmp_path / f"{number}").write_bytes(content[: start - 2] + length + content[start:])
    assert "series=" in refusal(tmp_path, series="9")
    assert "series=" in refusal(make.save_all(tmp_path, make.ct(SeriesInstanceUID="1.2")), series=9)


@pytest.mark.parametrize("offset", [0, 2**23, 2**32 - 1])
def test_an_rle_segment_outside_its_frame_does_not_crash_the_decoder(tmp_path, offset):
    frame = np.array([2, 64, offset, *[0] * 99], "<u4").tobytes()
    dataset = make.compressed(make.ct()[0], uid.RLELossless, [frame])
    assert "cannot be decoded" in refusal(make.save(tmp_path / "a", dataset))


def test_jpeg_xl_is_decoded_only_at_the_size_of_the_header(tmp_path):
    def save(pixels):
        frame = imagecodecs.jpegxl_encode(pixels.view(np.uint16), lossless=True)
        content = make.encoded(make.compressed(make.ct()[0], uid.HTJ2KLossless, [frame]))
        (tmp_path / "a").write_bytes(content.replace(b"1.2.4.201", b"1.2.4.110"))
        return tmp_path / "a"

    assert np.array_equal(medfeat.read(save(make.noise()[0])).array[0], make.noise()[0])
    assert "cannot be decoded" in refusal(save(make.noise((20, 20))))


def test_a_mask_with_a_garbled_character_set(tmp_path):
    slices = make.ct()
    mask = make.update(make.seg_of(slices, make.blob()), SpecificCharacterSet="ISO_IR 100")
    (tmp_path / "a").write_bytes(make.encoded(mask).replace(b"ISO_IR", b"IS\0_IR"))
    scan = medfeat.read(make.save_all(tmp_path / "scan", slices))
    assert medfeat.read_mask(tmp_path / "a", scan).segments == {1: "Node 1"}


@pytest.mark.parametrize("rate", ["1e-320", "-1", "1e300"])
def test_an_absurd_frame_rate_is_no_rate(tmp_path, rate):
    (tmp_path / "a.mkt").write_bytes(mkt(SETTINGS + f"framerate={rate}\n" + "\n" * 10**6))
    make.save(tmp_path / "a.dcm", make.cine(make.noise(), FrameTime=rate))
    metadata = {"axes": "TYX", "finterval": rate, "fps": "fast"}
    tifffile.imwrite(tmp_path / "a.tif", make.noise().view("u2"), imagej=True, metadata=metadata)
    for path in tmp_path.iterdir():
        video = medfeat.read(path)
        assert {video.fps, *(frame.seconds for frame in video.frames())} == {None}


def test_garbled_exif_is_passed_over_quietly(tmp_path):
    Image.new("L", (8, 6)).save(tmp_path / "a.png", exif=b"Exif\0\0MM\0*\0\0\0\x08\xff\xff\x01")
    assert np.shape(list(medfeat.read(tmp_path / "a.png"))) == (1, 6, 8)


def nifti(array=ARRAY, **fields):
    content = nibabel.Nifti1Image(array, RAS).to_bytes()
    header = nibabel.Nifti1Header.from_fileobj(io.BytesIO(content))
    for name, value in fields.items():
        header[name] = value
    return header.binaryblock + content[348:]


@pytest.mark.parametrize(
    "fields",
    [
        {"vox_offset": np.inf},
        {"srow_x": [1e38, 0, 1, 0]},
        {"srow_x": np.nan},
        {"datatype": 3},
        {"dim": [3, -4, -5, 6, 1, 1, 1, 1]},
        {"sform_code": 0, "qform_code": 1, "pixdim": [1, 1, 1, 0, 1, 1, 1, 1]},
    ],
)
def test_absurd_nifti_headers_are_refused_quietly(tmp_path, fields, caplog):
    (tmp_path / "a.nii").write_bytes(nifti(**fields))
    assert "a.nii" in refusal(tmp_path / "a.nii")
    assert not caplog.records


@pytest.mark.parametrize(("slope", "dtype"), [(1, np.int16), (0.3, np.float32), (99, np.float32)])
def test_nifti_is_scaled_as_nibabel_scales_it(tmp_path, slope, dtype):
    (tmp_path / "a.nii").write_bytes(nifti(scl_slope=slope, scl_inter=-1024))
    volume = medfeat.read(tmp_path / "a.nii")
    assert volume.array.dtype == dtype
    assert_placed(volume, nibabel.load(tmp_path / "a.nii").get_fdata().astype(np.float32))


def test_values_beyond_float32_count_as_not_finite(tmp_path):
    (tmp_path / "a.nii").write_bytes(nifti(np.where(ARRAY.max() == ARRAY, 1e300, ARRAY)))
    assert "1 voxels were not finite" in medfeat.read(tmp_path / "a.nii").notes[0]


@pytest.mark.parametrize(
    "pack",
    [
        lambda content: gzip.compress(content, 0),
        lambda content: gzip.compress(content, 0) + b"stray",
        lambda content: gzip.compress(content + b"spare", 0),
        lambda content: gzip.compress(content[:400], 0) + gzip.compress(content[400:], 0),
    ],
)
def test_gzip_of_any_build_is_read_and_its_checksum_compared(tmp_path, pack):
    path, content = tmp_path / "any name", bytearray(pack(nifti()))
    path.write_bytes(content)
    assert_placed(medfeat.read(path))
    content[-40] ^= 1
    path.write_bytes(content)
    assert "damaged" in refusal(path)


@pytest.mark.parametrize("encoding", ["raw", "ascii", "gzip", "bzip2"])
def test_nrrd_encodings_and_an_endless_skip(tmp_path, encoding):
    path = write_nrrd(tmp_path / "a.nrrd", ARRAY.astype(">i2"), encoding=encoding)
    assert_placed(medfeat.read(path))
    path.write_bytes(path.read_bytes().replace(b"\n\n", b"\nline skip: 9999999999999\n\n", 1))
    assert "damaged" in refusal(path)


@pytest.mark.parametrize("skip", [352, -1])
def test_a_nrrd_header_may_point_into_a_nifti_file(tmp_path, skip):
    header = write_nrrd(tmp_path / "a.nrrd").read_bytes().split(b"\n\n")[0]
    (tmp_path / "a.nhdr").write_bytes(header + b"\nbyte skip: %d\ndata file: b.gz\n\n" % skip)
    assert "a.nhdr needs its data file" in refusal(tmp_path / "a.nhdr")
    (tmp_path / "b.gz").write_bytes(zlib.compress(nifti(), wbits=31))
    assert_placed(medfeat.read(tmp_path / "a.nhdr"))
