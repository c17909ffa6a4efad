"""DICOM series, clips and masks whose elements, files or bytes are spoilt."""

import copy
import io
import shutil
import struct
import zipfile
import zlib

import imagecodecs
import numpy as np
import pydicom
from pydicom import uid

import medfeat
from medfeat import InputError, cores
from tests.benchmarks.fuzz.harness import EDGES, fuzz, mutated, pick
from tests.readers import dicom_files as make

NUMBERS = "0 -1 1 2 0.5 1e-3 1e-9 1e-320 3e3 1e5 2147483647 1e13 1e39 1e308 -1e308 nan inf x 1,5 "
VRS = ("US", "DS", "UI", "UN", "SQ", "OB", "OW", "UT", "ZZ", "\0\0")
LONG_VRS = ("UN", "SQ", "OB", "OW", "UT")
PIXELS, UNDEFINED = 0x7FE00010, 0xFFFFFFFF
RARE = {
    "NumberOfFrames": 1,
    "AcquisitionNumber": 1,
    "SliceThickness": 2,
    "SpacingBetweenSlices": 2,
    "CineRate": 25,
    "FrameTimeVector": [0, 40, 40],
    "SpecificCharacterSet": "ISO_IR 100",
    "PlanarConfiguration": 0,
}


def elements(dataset):
    """{tag: [VR, bytes or items]}, which can hold what pydicom would not write."""
    found = {}
    for tag in sorted(dataset.keys()):
        raw = dataset.get_item(tag, keep_deferred=True)
        if raw.VR == "SQ":
            found[int(tag)] = ["SQ", [elements(item) for item in dataset[tag].value]]
        else:
            value = raw.value or b""
            found[int(tag)] = [raw.VR, value.encode() if isinstance(value, str) else value]
    return found


def template(dataset):
    syntax = dataset.file_meta.TransferSyntaxUID
    if syntax.is_implicit_VR:
        dataset.file_meta.TransferSyntaxUID = syntax = uid.ExplicitVRLittleEndian
    for keyword, value in RARE.items():
        dataset.setdefault(keyword, value)
    return syntax, elements(pydicom.dcmread(io.BytesIO(make.encoded(dataset))))


def packed(found, implicit=False, open_ended=False, encapsulated=False):
    content = b""
    for tag, (vr, value) in found.items():
        undefined = open_ended if isinstance(value, list) else encapsulated and tag == PIXELS
        if isinstance(value, list):
            items = (packed(item, implicit, open_ended) for item in value)
            value = b"".join(
                struct.pack("<HHI", 0xFFFE, 0xE000, UNDEFINED if open_ended else len(item))
                + item
                + b"\xfe\xff\x0d\xe0\0\0\0\0" * open_ended
                for item in items
            )
        length = UNDEFINED if undefined else len(value)
        content += struct.pack("<HH", *divmod(tag, 2**16))
        if implicit or vr in LONG_VRS:
            content += (b"" if implicit else vr.encode() + b"\0\0") + struct.pack("<I", length)
        else:
            content += vr.encode() + struct.pack("<H", length % 2**16)
        content += value + b"\xfe\xff\xdd\xe0\0\0\0\0" * undefined
    return content


def encoded(syntax, found, style, open_ended):
    if not syntax.is_compressed:
        syntax = style
    body = packed(found, syntax.is_implicit_VR, open_ended, syntax.is_compressed)
    body = zlib.compress(body, wbits=-15) if syntax.is_deflated else body
    return bytes(128) + b"DICM" + packed({0x20010: ["UI", syntax.encode()]}) + body


def spoil(found, rng):
    """Change one element, at any depth."""
    if not found:
        return
    telling = [tag for tag, (vr, _) in found.items() if vr in ("DS", "IS", "US", "SQ", "OB")]
    tag = pick(telling if telling and rng.random() < 0.7 else list(found), rng)
    vr, value = element = found[tag]
    how = rng.integers(12)
    if how == 0:
        del found[tag]
    elif how == 1:
        element[0] = pick(VRS, rng)
    elif how == 2:
        element[1] = value[:0]
    elif how == 3:
        element[1] = value + b"\\" + value if vr in ("DS", "IS", "CS") else value * 2
    elif isinstance(value, list):
        spoil(pick(value or [{}], rng), rng)
    elif vr in ("DS", "IS"):
        parts = value.split(b"\\")
        place = rng.integers(len(parts))
        parts[place : place + 1] = [pick(NUMBERS.split(" "), rng).encode()] * int(how > 4)
        element[1] = b"\\".join(parts)
    elif vr in ("US", "SS"):
        number = pick((*EDGES, 2, 3, 8, 12, 16, 32, 7000, 20000), rng)
        element[1] = number.to_bytes(4, "little")[: 2 if how > 4 else 4]
    else:
        element[1] = mutated(value, rng)


def written(files, folder, rng):
    """The files spoilt, as two exports that differ only in their files' order."""
    files = copy.deepcopy(files)
    for _ in range(rng.integers(0, 4)):
        seed = rng.integers(2**32)
        for _, found in files if rng.random() < 0.5 else [pick(files, rng)]:
            spoil(found, np.random.default_rng(seed))
    styles = (uid.ImplicitVRLittleEndian, uid.DeflatedExplicitVRLittleEndian)
    style = pick([uid.ExplicitVRLittleEndian, *styles], rng), bool(rng.integers(2))
    if rng.random() < 0.2 and (pixels := pick(files, rng)[1].get(PIXELS)) and pixels[1]:
        pixels[1] = bytearray(pixels[1])  # Of the same length, so that it reaches the decoder.
        pixels[1][rng.integers(min(len(pixels[1]), 160))] = pick([0, 1, 128, 255], rng)
    contents = [encoded(*file, *style) for file in files]
    for _ in range(pick([0, 0, 1, 2], rng)):
        place = rng.integers(len(contents))
        one = contents[place]
        changed = pick([[], [one, one], [mutated(one, rng)], [mutated(one, rng)]], rng)
        contents[place : place + 1] = changed or [one] * (len(contents) == 1)
    shutil.rmtree(folder, ignore_errors=True)
    (folder / "a").mkdir(parents=True)
    with zipfile.ZipFile(folder / "b.zip", "w") as archive:
        for number, other in enumerate(rng.permutation(len(contents))):
            (folder / "a" / f"{number}.dcm").write_bytes(contents[number])
            archive.writestr(f"{number}.dcm", contents[other])
    return folder / "a", folder / "b.zip"


def checked(read, path, **options):
    try:
        image = read(path, **options)
        if isinstance(image, medfeat.Volume):
            assert np.isfinite(image.affine).all() and np.isfinite(image.array).all()
            assert abs(np.linalg.det(image.affine)) > 0 and image.array.ndim == 3
        else:
            assert image.fps is None or 0 < image.fps < np.inf
            assert all(np.isfinite(frame.seconds or 0) for frame in image.frames())
    except InputError as error:
        assert str(path) in str(error) and not make.has_secret(error), error
        raise
    return image


def compressed(slices, syntax, encode):
    return [make.compressed(one, syntax, [encode(one.pixel_array.view("u2"))]) for one in slices]


def test_series(tmp_path):
    first = make.ct(RescaleIntercept=-1024, BitsStored=12, HighBit=11)
    for one in first:
        one.add_new("PixelPaddingValue", "SS", -2000)
    rle = make.ct()
    for one in rle:
        one.compress(uid.RLELossless)
    frames = make.noise((3, 12, 10, 3)).astype(np.uint8)
    jpegs = [imagecodecs.jpeg8_encode(frame) for frame in frames]
    exports = [
        first,
        rle,
        make.ct(positions=[0, 1, 2, 3, 5.5, 8, 10.5], RescaleSlope=0.5),
        make.ct(cosines=(1, 0, 0, 0, 0.8, -0.6)),
        first + make.ct(make.noise(seed=1), AcquisitionNumber=2, **make.same_series(first)),
        first + make.ct(positions=[0], SeriesNumber=1),
        [make.enhanced(make.ct())],
        compressed(make.ct(), uid.JPEGLSLossless, imagecodecs.jpegls_encode),
        compressed(make.ct(), uid.JPEG2000Lossless, imagecodecs.jpeg2k_encode),
        compressed(make.ct(), uid.JPEGLosslessSV1, imagecodecs.ljpeg_encode),
        [make.cine(make.noise((3, 12, 10)), FrameTime=None)],
        [make.compressed(make.cine(frames, colour=True), uid.JPEGBaseline8Bit, jpegs)],
    ]
    exports = [[template(copy.deepcopy(one)) for one in export] for export in exports]

    def attempt(rng):
        files = pick(exports, rng) + (pick(exports, rng)[:2] if rng.random() < 0.1 else [])
        paths = written(files, tmp_path / "export", rng)
        options = {"fill_gaps": rng.random() < 0.3, "series": pick([None, None, "2", "2#1"], rng)}
        one, other = (checked(medfeat.read, path, **options) for path in paths)
        # Where nothing else orders the volumes of a series, their numbers follow the files' names.
        if isinstance(one, medfeat.Volume) and options["series"] != "2#1":
            assert np.array_equal(one.array, other.array), "the order of the files matters"
            assert np.allclose(one.affine, other.affine, atol=0.02)
            resampled = any("resampled to" in note for note in one.notes)
            assert resampled or len(one.array) == len(one.instance_uids)

    with cores.limited_to(1):
        fuzz("series", attempt)


def test_masks(tmp_path):
    slices = make.ct()
    scan = medfeat.read(make.save_all(tmp_path / "scan", slices))
    masks = [
        make.seg_of(slices, make.blob(), make.blob(np.s_[3:]), SliceThickness=2),
        make.seg(slices, [(1, 1, 255 * make.blob()[1])], kind="FRACTIONAL"),
        make.seg(slices, [(0, 2, make.blob()[1])], ("Background", "Node"), "LABELMAP"),
        make.rtstruct(slices, {"GTV": [make.square(1, 5, z) for z in (2, 4)]}),
    ]
    masks = [template(mask) for mask in masks]

    def attempt(rng):
        path = pick(written([pick(masks, rng)], tmp_path / "mask", rng), rng)
        assert checked(medfeat.read_mask, path, like=scan).array.shape == scan.array.shape

    fuzz("masks", attempt)
