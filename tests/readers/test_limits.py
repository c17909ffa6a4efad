"""Small files that claim more than the limits allow, or more than they hold."""

import gzip
import io
import struct
import tracemalloc
import zipfile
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
from tests.readers.test_video_mkt import mkt
from tests.readers.video_files import clip, write_video

pytestmark = pytest.mark.filterwarnings("error")

SIDE = 12_000
FRAME, VOXELS, DAMAGED = "125,000,000", "2,147,483,648", "damaged"
HUGE = {"Rows": SIDE, "Columns": SIDE}
NRRD = (
    "NRRD0004\ntype: short\ndimension: 3\nspace: LPS\nspace directions: (1,0,0) (0,1,0) (0,0,1)\n"
    "space origin: (0,0,0)\nendian: little\nencoding: gzip\nsizes: {0} {0} {0}\n\n"
)


def patched(content, at, layout, *values):
    content = bytearray(content)
    struct.pack_into(layout, content, at, *values)
    return bytes(content)


def picture(kind, **options):
    Image.new("RGB", (30, 20)).save(file := io.BytesIO(), kind, **options)
    return file.getvalue()


def png(**options):
    content = patched(picture("PNG", **options), 16, ">II", SIDE, SIDE)
    return patched(content, 29, ">I", zlib.crc32(content[12:29]))


def jpeg(content):
    return patched(content, content.index(b"\xff\xc0") + 5, ">HH", SIDE, SIDE)


def tiff(path, **tags):
    tifffile.imwrite(path, np.zeros((16, 16), np.uint8), tile=(16, 16), compression="zlib")
    with tifffile.TiffFile(path, mode="r+") as file:
        for name, value in tags.items():
            file.pages.first.tags[name].overwrite(value)


def video(path, muxer):
    return jpeg(write_video(path, clip(1), "mjpeg", layout="yuvj420p", muxer=muxer).read_bytes())


def nifti(side):
    header = nibabel.Nifti1Image(make.noise(), np.eye(4)).to_bytes()[:352]
    return patched(header, 42, "<3h", side, side, side)


def stream(syntax, frame, **attributes):
    return make.encoded(make.compressed(make.ct(**attributes)[0], syntax, [frame]))


def jpeg2000():
    frame = imagecodecs.jpeg2k_encode(make.noise()[0], codecformat="j2k")
    return stream(uid.JPEG2000Lossless, patched(frame, 8, ">6I", SIDE, SIDE, 0, 0, SIDE, SIDE))


def series(path, count, **attributes):
    slices = make.ct(positions=range(count), **attributes)
    make.save_all(path, [make.compressed(one, uid.RLELossless, [b"xx"]) for one in slices])


def deflated(tag, length):
    dataset = make.update(make.ct()[0], ICCProfile=b"xx")
    whole = make.encoded(dataset)
    body = whole[144 + int.from_bytes(whole[140:144], "little") :]
    body = patched(body, body.index(tag) + 8, "<I", length) + bytes(2**16)
    dataset.file_meta.TransferSyntaxUID = uid.DeflatedExplicitVRLittleEndian
    whole = make.encoded(dataset)
    return whole[: 144 + int.from_bytes(whole[140:144], "little")] + zlib.compress(body, wbits=-15)


def long_header(path):
    content = make.encoded(make.ct(ICCProfile=b"xx")[0])
    with path.open("wb") as file:
        file.write(patched(content, content.index(b"\x28\0\0\x20") + 8, "<I", 2**29))
        file.truncate(2**29 + 2**16)


def archive(dataset, size=None):
    with zipfile.ZipFile(file := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as packed:
        packed.writestr("a.dcm", make.encoded(dataset))
        packed.infolist()[0].file_size = size or packed.infolist()[0].file_size
    return file.getvalue()


def endless_cine():
    cine = make.cine(make.noise(), NumberOfFrames=2**31 - 1)
    return make.compressed(cine, uid.RLELossless, [b"xx"])


def segmentation():
    frames = [(1, [0, 0, height], make.blob()[1]) for height in range(50)]
    return make.encoded(make.update(make.seg(SCAN, frames), Rows=7000, Columns=7000))


SCAN = make.ct(spacing=(0.01, 0.01))
ZEROS = gzip.compress(bytes(2**20)) * 200
CLAIMS = {
    "a.png": (FRAME, lambda _: png()),
    "animated.png": (
        FRAME,
        lambda _: png(save_all=True, append_images=[Image.new("RGB", (30, 20), 9)], disposal=1),
    ),
    "a.jpg": (FRAME, lambda _: jpeg(picture("JPEG"))),
    "a.bmp": (FRAME, lambda _: patched(picture("BMP"), 18, "<ii", SIDE, SIDE)),
    "a.webp": (FRAME, lambda _: patched(picture("WEBP"), 26, "<HH", 16000, 16000)),
    "a.ppm": (FRAME, lambda _: b"P5 12000 12000 255 "),
    "a.tif": (FRAME, lambda path: tiff(path, ImageWidth=SIDE, ImageLength=SIDE)),
    "tile.tif": (DAMAGED, lambda path: tiff(path, TileWidth=2**15, TileLength=2**15)),
    "a.gif": (FRAME, lambda _: patched(picture("GIF"), 6, "<HH", SIDE, SIDE)),
    "a.avi": (FRAME, lambda path: video(path, "avi")),
    "a.mkv": (FRAME, lambda path: video(path, "matroska")),
    "a.mov": (FRAME, lambda path: video(path, "mov")),
    "a.mkt": (FRAME, lambda _: mkt(f"width={SIDE}\nheight={SIDE}\n")),
    "cine.dcm": (FRAME, lambda _: make.encoded(make.cine(make.noise(), **HUGE))),
    "cine.zip": (DAMAGED, lambda _: archive(endless_cine())),
    "slice.dcm": (FRAME, lambda _: stream(uid.RLELossless, b"xx", **HUGE)),
    "jpeg.dcm": (DAMAGED, lambda _: stream(uid.JPEGBaseline8Bit, jpeg(picture("JPEG")))),
    "jpeg2000.dcm": (DAMAGED, lambda _: jpeg2000()),
    "series": (VOXELS, lambda path: series(path, 50, Rows=7000, Columns=7000)),
    "hollow-series": (DAMAGED, lambda path: make.save_all(path, make.ct(Rows=7000, Columns=7000))),
    "enhanced.dcm": (
        VOXELS,
        lambda _: make.encoded(make.update(make.enhanced(make.ct()), Rows=30000, Columns=30000)),
    ),
    "header.dcm": ("512 MiB", long_header),
    "deflated-header.dcm": ("512 MiB", lambda _: deflated(b"\x28\0\0\x20", 2**29)),
    "deflated.dcm": ("2 GiB", lambda _: deflated(b"\xe0\x7f\x10\0", 2**31)),
    "a.zip": ("1.0 GiB", lambda _: archive(make.ct()[0], 2**30 + 1)),
    "a.nii": (VOXELS, lambda _: nifti(1300)),
    "a.nii.gz": (VOXELS, lambda _: gzip.compress(nifti(1300))),
    "hollow.nii": (DAMAGED, lambda _: nifti(1200)),
    "hollow.nii.gz": (DAMAGED, lambda _: gzip.compress(nifti(1200))),
    "a.nrrd": (VOXELS, lambda _: NRRD.format(1300).encode()),
    "hollow.nrrd": (DAMAGED, lambda _: NRRD.format(1200).encode() + gzip.compress(b"x")),
    "overfull.nrrd": (DAMAGED, lambda _: NRRD.format(2).encode() + ZEROS),
    "mask-seg.dcm": (VOXELS, lambda _: segmentation()),
    "mask-contours.dcm": (
        VOXELS,
        lambda _: make.encoded(make.rtstruct(SCAN, {"GTV": [make.square(0, 900, 2)]})),
    ),
}


def write(folder, name):
    content = CLAIMS[name][1](folder / name)
    if isinstance(content, bytes):
        (folder / name).write_bytes(content)
    return folder / name


@pytest.mark.parametrize("name", CLAIMS)
def test_a_claim_is_refused_before_memory_is_taken(tmp_path, name):
    path = write(tmp_path, name)
    scan = medfeat.read(make.save_all(tmp_path / "scan", SCAN)) if "mask" in name else None
    tracemalloc.start()
    try:
        with pytest.raises(medfeat.InputError, match=CLAIMS[name][0]) as refusal:
            medfeat.read_mask(path, scan) if scan else list(medfeat.read(path))
        assert tracemalloc.get_traced_memory()[1] < 2**25
    finally:
        tracemalloc.stop()
    assert str(path) in str(refusal.value)
