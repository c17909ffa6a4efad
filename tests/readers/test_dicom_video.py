"""Cine loops, stills and wrapped MPEG."""

import io
import warnings

import av
import imagecodecs
import numpy as np
import pydicom
import pytest
from pydicom import uid
from pydicom.data import get_testdata_file
from pydicom.pixels import convert_color_space

import medfeat
from medfeat import InputError
from tests.readers import dicom_files as make
from tests.readers.dicom_files import cine, save, update

pytestmark = pytest.mark.filterwarnings("error")

COLOURS = np.array([[200, 40, 30], [20, 180, 60], [50, 60, 220]], np.uint8)
FLAT = np.broadcast_to(COLOURS[:, None, None], (3, 16, 32, 3)).copy()
SPECKLED = np.random.default_rng(0).integers(0, 256, (3, 16, 32, 3), np.uint8)


def frames_of(tmp_path, dataset):
    return np.array(list(medfeat.read(save(tmp_path / "clip", dataset)))).astype(int)


def test_rgb_frames_times_and_luma(tmp_path):
    video = medfeat.read(save(tmp_path / "clip", cine(SPECKLED, True)))
    assert np.array_equal(list(video), SPECKLED)
    assert (video.fps, video.still) == (25, False)
    grey = list(video.frames(grey=True))
    assert [frame.seconds for frame in grey] == [0, 0.04, 0.08]
    assert np.abs(grey[1].pixels - SPECKLED[1] @ [0.299, 0.587, 0.114]).max() < 0.51


def test_planar_and_run_length_colour(tmp_path):
    planes = np.moveaxis(SPECKLED, -1, 1).tobytes()
    planar = cine(SPECKLED, True, PlanarConfiguration=1, PixelData=planes)
    assert np.array_equal(frames_of(tmp_path, planar), SPECKLED)
    for pixels in (SPECKLED, SPECKLED.astype(np.uint16) * 201):
        dataset = cine(pixels, True)
        dataset.compress(uid.RLELossless)
        assert np.array_equal(frames_of(tmp_path, dataset), pixels)


def test_uncompressed_ybr_is_converted_once(tmp_path):
    ybr = convert_color_space(FLAT, "RGB", "YBR_FULL")
    full = cine(ybr, True, PhotometricInterpretation="YBR_FULL")
    assert np.abs(frames_of(tmp_path, full) - FLAT).max() <= 2
    halved = ybr.reshape(-1, 6)[:, [0, 3, 1, 2]].tobytes()
    update(full, PhotometricInterpretation="YBR_FULL_422", PixelData=halved)
    assert np.abs(frames_of(tmp_path, full) - FLAT).max() <= 2


@pytest.mark.parametrize(
    ("syntax", "stated", "encode"),
    [
        (uid.JPEGBaseline8Bit, "YBR_FULL_422", imagecodecs.jpeg8_encode),
        (uid.JPEGBaseline8Bit, "RGB", imagecodecs.jpeg8_encode),
        (uid.JPEGBaseline8Bit, "RGB", lambda a: imagecodecs.jpeg8_encode(a, outcolorspace="RGB")),
        (uid.JPEGLosslessSV1, "RGB", lambda a: imagecodecs.jpeg8_encode(a, lossless=True)),
        (uid.JPEGLSLossless, "RGB", imagecodecs.jpegls_encode),
        (uid.JPEG2000Lossless, "YBR_RCT", lambda a: imagecodecs.jpeg2k_encode(a, mct=True)),
    ],
)
def test_compressed_colour_is_converted_once(tmp_path, syntax, stated, encode):
    dataset = cine(FLAT, True, PhotometricInterpretation=stated)
    dataset = make.compressed(dataset, syntax, map(encode, FLAT))
    assert np.abs(frames_of(tmp_path, dataset) - FLAT).max() <= 3


def test_a_palette_is_applied(tmp_path):
    indices = SPECKLED[..., 0] % 3
    dataset = cine(indices + 10, PhotometricInterpretation="PALETTE COLOR")
    for name, values in zip(("Red", "Green", "Blue"), COLOURS.T.astype("<u2") * 257, strict=True):
        dataset.add_new(f"{name}PaletteColorLookupTableDescriptor", "US", [3, 10, 16])
        dataset.add_new(f"{name}PaletteColorLookupTableData", "OW", values.tobytes())
    assert np.array_equal(frames_of(tmp_path, dataset), COLOURS[indices])


def test_a_still_of_twelve_bits_in_which_zero_is_white(tmp_path):
    pixels = SPECKLED[0, ..., 0].astype(np.uint16) * 16
    dataset = cine(pixels, BitsStored=12, HighBit=11, PhotometricInterpretation="MONOCHROME1")
    video = medfeat.read(save(tmp_path / "still", dataset))
    assert (video.still, video.bits) == (True, 12)
    assert np.array_equal(list(video), [4095 - pixels])


@pytest.mark.parametrize(
    ("syntax", "container", "codec"),
    [
        (uid.MPEG4HP41, "mp4", "libx264"),
        (uid.MPEG4HP41, "h264", "libx264"),
        (uid.MPEG2MPML, "mpeg2video", "mpeg2video"),
    ],
)
def test_wrapped_mpeg_in_several_fragments(tmp_path, syntax, container, codec):
    buffer = io.BytesIO()
    with av.open(buffer, "w", container) as file:
        stream = file.add_stream(codec, 25, width=32, height=16)
        for pixels in FLAT:
            file.mux(stream.encode(av.VideoFrame.from_ndarray(pixels, "rgb24")))
        file.mux(stream.encode())
    dataset = cine(FLAT, True, PhotometricInterpretation="YBR_PARTIAL_420")
    dataset = make.compressed(dataset, syntax, [buffer.getvalue()], fragments_per_frame=3)
    assert np.abs(frames_of(tmp_path, dataset) - FLAT).max() <= 12
    assert len(list(medfeat.read(make.zipped(tmp_path / "a.zip", [dataset])))) == 3
    (tmp_path / "clip").write_bytes(make.encoded(dataset)[:-20])
    with pytest.raises(InputError, match="clip is cut"):
        medfeat.read(tmp_path / "clip")


def test_clips_in_one_folder_are_listed(tmp_path):
    first = cine(FLAT, True, SeriesNumber=1, InstanceNumber=1)
    second = cine(SPECKLED, True, SeriesNumber=1, InstanceNumber=2)
    make.save_all(tmp_path, [update(second, SeriesInstanceUID=first.SeriesInstanceUID), first])
    with pytest.raises(InputError, match="series=1#2"):
        medfeat.read(tmp_path)
    assert np.array_equal(list(medfeat.read(tmp_path, series="1#2")), SPECKLED)


@pytest.mark.parametrize(
    "name", ["SC_rgb_jpeg.dcm", "SC_jpeg_no_color_transform.dcm", "SC_rgb_dcmtk_+eb+cy+np.dcm"]
)
def test_jpeg_colour_from_other_writers_equals_pydicoms(name):
    path = get_testdata_file(name, download=False)
    (pixels,) = medfeat.read(path)
    with warnings.catch_warnings(action="ignore"):
        assert np.abs(pixels.astype(int) - pydicom.dcmread(path).pixel_array).max() <= 3


def test_bytes_in_big_endian_words_are_refused():
    with pytest.raises(InputError, match="big-endian"):
        medfeat.read(get_testdata_file("SC_rgb_small_odd_big_endian.dcm", download=False))
