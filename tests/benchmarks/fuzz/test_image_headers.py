"""NIfTI, NRRD and picture files whose headers or bytes are spoilt."""

import gzip
import io
import re

import nibabel
import numpy as np
import tifffile
from PIL import Image

import medfeat
from tests.benchmarks.fuzz.harness import EDGES, fuzz, mutated, pick
from tests.benchmarks.fuzz.test_series import NUMBERS, checked
from tests.readers.test_video_pictures import DEEP, RGB, STACKS
from tests.readers.test_volume_files import ARRAY, RAS, write_nrrd

FIELDS = "dim datatype pixdim vox_offset scl_slope scl_inter xyzt_units qform_code sform_code"
FIELDS += " quatern_b qoffset_x srow_x srow_z"
LINES = ("line skip: 1", "byte skip: 1", "data file: 1", "Segment1_Name:=a", "space units: 1")


def nifti(rng):
    kind = pick([nibabel.Nifti1Image, nibabel.Nifti2Image], rng)
    image = kind(ARRAY.astype(pick(["i2", "u1", "f4", "f8"], rng)), RAS)
    image.set_qform(RAS, pick([0, 1], rng))
    content = bytearray(image.to_bytes())
    header = np.frombuffer(content, kind.header_class.template_dtype, 1)
    for _ in range(rng.integers(3)):
        field = header[pick(FIELDS.split(), rng)].reshape(-1)
        number = pick([*EDGES, 2, 3, 4, 900, -1, np.nan, np.inf, 1e-40, 1e38, 1e308], rng)
        with np.errstate(all="ignore"):
            field[rng.integers(len(field))] = np.array(float(number)).astype(field.dtype)
    return ("a.nii.gz", gzip.compress(content)) if rng.integers(2) else ("a.nii", content)


def nrrd(content, rng):
    header, voxels = content.split(b"\n\n", 1)
    lines = [line for line in header.decode().split("\n") if rng.random() > 0.02]
    text = "\n".join(lines + [pick(LINES, rng)] * pick([0, 0, 1], rng))
    for _ in range(rng.integers(3)):
        start, stop = pick([m.span() for m in re.finditer(r"[\d.]+", text)], rng)
        text = text[:start] + pick(NUMBERS.split(" "), rng) + text[stop:]
    return "a.nrrd", text.encode() + b"\n\n" + voxels


def test_volumes(tmp_path):
    encodings = ("raw", "gzip", "bzip2", "ascii")
    files = [write_nrrd(tmp_path / "a.nrrd", encoding=name).read_bytes() for name in encodings]
    scan = medfeat.read(tmp_path / "a.nrrd")

    def attempt(rng):
        name, content = nifti(rng) if rng.integers(2) else nrrd(pick(files, rng), rng)
        (tmp_path / name).write_bytes(mutated(content, rng) if rng.random() < 0.3 else content)
        checked(medfeat.read, tmp_path / name)
        if rng.random() < 0.3:
            checked(medfeat.read_mask, tmp_path / name, like=scan)

    fuzz("volumes", attempt)


def saved(save, *arguments, **options):
    save(buffer := io.BytesIO(), *arguments, **options)
    return buffer.getvalue()


def test_pictures(tmp_path):
    picture, exif = Image.fromarray(RGB[:8, :8]), Image.Exif()
    exif[274] = 6
    timed = {"imagej": True, "metadata": {"axes": "TYX", "finterval": 0.125, "fps": 1000}}
    stacks = [
        *STACKS,
        timed,
        {"photometric": "minisblack", "tile": (16, 16), "compression": "zlib"},
    ]
    files = [saved(tifffile.imwrite, DEEP[:, :4, :5], **options) for options in stacks]
    files += [saved(picture.save, kind, exif=exif) for kind in ("PNG", "JPEG", "WEBP", "BMP")]
    files += [saved(picture.save, "PPM"), saved(Image.fromarray(DEEP[0, :4]).save, "PNG")]
    files += [saved(picture.save, "PNG", save_all=True, append_images=[picture.rotate(90)])]

    def attempt(rng):
        (tmp_path / "a").write_bytes(mutated(pick(files, rng), rng))
        checked(medfeat.read, tmp_path / "a")

    fuzz("pictures", attempt)
