"""From stored bytes to Hounsfield units."""

import imagecodecs
import numpy as np
import pytest
from pydicom import uid

import medfeat
from medfeat import InputError, cores
from tests.readers import dicom_files as make
from tests.readers.dicom_files import ct, noise, save, save_all, update

pytestmark = pytest.mark.filterwarnings("error")

ENCODERS = {
    uid.JPEGLossless: lambda a: imagecodecs.jpeg8_encode(
        a, lossless=True, predictor=6, bitspersample=16
    ),
    uid.JPEGLosslessSV1: lambda a: imagecodecs.ljpeg_encode(a, bitspersample=16),
    uid.JPEGLSLossless: imagecodecs.jpegls_encode,
    uid.JPEG2000Lossless: lambda a: imagecodecs.jpeg2k_encode(
        a, codecformat="j2k", reversible=True
    ),
    uid.HTJ2KLossless: lambda a: imagecodecs.htj2k_encode(a, reversible=True),
}


def packed(slices, syntax, change=bytes, **options):
    frames = ([change(ENCODERS[syntax](one.pixel_array.view(np.uint16)))] for one in slices)
    return [make.compressed(s, syntax, f, **options) for s, f in zip(slices, frames, strict=True)]


@pytest.mark.parametrize(
    ("slopes", "intercepts", "dtype"),
    [
        ([1, 2, -3, 1, 1], [0, -1024, 5, 1000, -7], np.int16),
        ([1, 0.5, 1, 1, 1], [0, 0, 0, 0.25, 0], np.float32),
        ([1, 1, 1, 1, 100], [0] * 5, np.float32),
        ([1] * 5, [0, 0, 32767, 0, 0], np.float32),
    ],
)
def test_each_slice_has_its_own_rescale(tmp_path, slopes, intercepts, dtype):
    slices = ct()
    for one, slope, intercept in zip(slices, slopes, intercepts, strict=True):
        update(one, RescaleSlope=slope, RescaleIntercept=intercept)
    array = medfeat.read(save_all(tmp_path, slices)).array
    assert array.dtype == dtype
    assert np.array_equal(array.T, noise().T * np.array(slopes, float) + intercepts)


def test_unsigned_values_above_the_signed_range(tmp_path):
    stored = (noise().astype(int) + 32768).astype(np.uint16)
    array = medfeat.read(save_all(tmp_path, ct(stored, RescaleIntercept=-32768))).array
    assert array.dtype == np.int16
    assert np.array_equal(array, noise())


@pytest.mark.parametrize(
    ("vr", "tag", "stored"), [("SS", -2000, -2000), ("US", 63536, -2000), ("SS", -32768, -32768)]
)
def test_padding_becomes_air(tmp_path, vr, tag, stored):
    pixels = noise()
    pixels[:, :3, :3] = stored
    pixels[:, 5, 5] = -2000 + 1024
    slices = ct(pixels, RescaleIntercept=-1024)
    for one in slices:
        one.add_new("PixelPaddingValue", vr, tag)
    array = medfeat.read(save_all(tmp_path, slices)).array
    assert array.dtype == np.int16
    assert np.array_equal(array, np.where(pixels == stored, -1000, pixels - 1024))


def test_a_range_of_padding_is_replaced_before_interpolating(tmp_path):
    pixels = np.full((5, 4, 4), -1000, np.int16)
    pixels[1], pixels[3] = -3000, -2500
    slices = ct(pixels, [0, 2, 4, 7, 10])
    for one in slices:
        one.add_new("PixelPaddingValue", "SS", -3000)
        one.add_new("PixelPaddingRangeLimit", "SS", -2000)
    assert (medfeat.read(save_all(tmp_path, slices)).array == -1000).all()


def test_a_padding_value_that_tissue_has_too_spares_the_tissue(tmp_path):
    pixels = np.full((2, 5, 5), 40, np.int16)
    pixels[:, 0, 0] = pixels[:, 2, 2] = 0
    slices = ct(pixels)
    for one in slices:
        one.add_new("PixelPaddingValue", "SS", 0)
    array = medfeat.read(save_all(tmp_path, slices)).array
    assert (array[0, 0, 0], array[0, 2, 2]) == (-1000, 0)


@pytest.mark.parametrize("syntax", [None, *ENCODERS])
@pytest.mark.parametrize("rubbish", [0, 0x5000])
def test_twelve_signed_bits_are_extended(tmp_path, syntax, rubbish):
    slices = ct(noise() & 0xFFF | rubbish)
    slices = packed(slices, syntax) if syntax else slices
    save_all(tmp_path, [update(one, BitsStored=12, HighBit=11) for one in slices])
    assert np.array_equal(medfeat.read(tmp_path).array, noise())


@pytest.mark.parametrize("shift", [0, 4])
def test_a_high_bit_above_the_stored_bits_right_or_wrong(tmp_path, shift):
    slices = ct(noise() << shift, BitsStored=12, HighBit=15)
    assert np.array_equal(medfeat.read(save_all(tmp_path, slices)).array, noise())


@pytest.mark.parametrize("threads", [1, 2])
@pytest.mark.parametrize("syntax", ENCODERS)
def test_lossless_syntaxes(tmp_path, syntax, threads):
    save_all(tmp_path / "slices", packed(ct(), syntax, fragments_per_frame=3, has_bot=False))
    frames = [ENCODERS[syntax](plane.view(np.uint16)) for plane in noise()]
    save(
        tmp_path / "one",
        make.compressed(make.enhanced(ct()), syntax, frames, fragments_per_frame=2),
    )
    with cores.limited_to(threads):
        for name in ("slices", "one"):
            volume = medfeat.read(tmp_path / name)
            assert np.array_equal(volume.array, noise())
            assert volume.notes == []


@pytest.mark.parametrize(
    "syntax", [uid.RLELossless, uid.DeflatedExplicitVRLittleEndian, uid.ImplicitVRLittleEndian]
)
def test_syntaxes_that_pydicom_writes(tmp_path, syntax):
    slices = ct()
    for one in slices:
        if syntax.is_compressed:
            one.compress(syntax)
        one.file_meta.TransferSyntaxUID = syntax
    assert np.array_equal(medfeat.read(save_all(tmp_path, slices)).array, noise())
    assert np.array_equal(medfeat.read(make.zipped(tmp_path / "a.zip", slices)).array, noise())
    (tmp_path / "4.dcm").write_bytes((tmp_path / "4.dcm").read_bytes()[:-40])
    with pytest.raises(InputError, match=r"4\.dcm is cut"):
        medfeat.read(tmp_path)


def test_lossy_data_is_flagged(tmp_path):
    pixels = np.full((2, 16, 16), 1100, np.uint16)
    frame = imagecodecs.jpeg8_encode(pixels[0], 95, bitspersample=12)
    slices = ct(pixels, BitsStored=12, HighBit=11, RescaleIntercept=-1000)
    save_all(tmp_path, [make.compressed(s, uid.JPEGExtended12Bit, [frame]) for s in slices])
    volume = medfeat.read(tmp_path)
    assert np.abs(volume.array - 100).max() <= 1
    assert "lossy" in volume.notes[0]


def test_an_unknown_syntax_is_named(tmp_path):
    content = make.encoded(make.compressed(ct()[0], uid.JPEGLossless, [b"abcd"]))
    (tmp_path / "a").write_bytes(content.replace(b"1.2.4.57", b"1.2.4.66"))
    with pytest.raises(InputError, match=r"1\.2\.840\.10008\.1\.2\.4\.66.*gdcm"):
        medfeat.read(tmp_path / "a")


@pytest.mark.parametrize("syntax", ENCODERS)
@pytest.mark.parametrize("change", [lambda frame: frame[:-30], lambda frame: b"junk\xff\xd9"])
def test_a_cut_or_garbled_stream_in_a_whole_file_is_refused(tmp_path, syntax, change):
    slices = ct()
    save_all(tmp_path, packed(slices[:4], syntax) + packed(slices[4:], syntax, change))
    with pytest.raises(InputError, match=r"4\.dcm is .*damaged"):
        medfeat.read(tmp_path)


@pytest.mark.parametrize(
    "attributes",
    [
        {"RescaleType": "MGML"},
        {"RescaleType": "ml/100g/min"},
        {"RescaleType": "US", "ImageType": ["DERIVED", "SECONDARY", "AXIAL"]},
        {"ImageType": ["DERIVED", "PRIMARY", "PERFUSION", "RCBF"]},
        {"RescaleIntercept": None, "RescaleSlope": None},
        {"RescaleSlope": 0},
    ],
)
def test_what_is_not_in_hounsfield_units_is_refused(tmp_path, attributes):
    with pytest.raises(InputError, match="Hounsfield"):
        medfeat.read(save_all(tmp_path, ct(**attributes)))


@pytest.mark.parametrize(
    "attributes",
    [
        {"RescaleType": "US"},
        {"RescaleType": "HU", "ImageType": ["ORIGINAL", "PRIMARY", "PERFUSION", "NONE"]},
        {"ImageType": ["DERIVED", "SECONDARY"]},
    ],
)
def test_what_is_in_hounsfield_units_all_the_same(tmp_path, attributes):
    assert np.array_equal(medfeat.read(save_all(tmp_path, ct(**attributes))).array, noise())
