import imagecodecs
import numpy as np
import pytest
import tifffile
from PIL import Image, ImageOps

from medfeat.data.source import Source
from medfeat.errors import InputError
from medfeat.readers.moving import PictureReader
from medfeat.registry.reading import read
from tests.readers.video_files import clip, greys, write_video

RNG = np.random.default_rng(0)
RGB = RNG.integers(0, 256, (20, 30, 3), np.uint8)
DEEP = RNG.integers(0, 65536, (3, 20, 30), np.uint16)


def only_frame(path):
    video = read(path)
    assert video.still
    (frame,) = video
    return frame


@pytest.mark.parametrize("kind", ["PNG", "BMP", "TIFF", "WEBP", "PPM"])
def test_a_still_is_read_exactly_whatever_its_name(tmp_path, kind):
    Image.fromarray(RGB).save(tmp_path / "a.mp4", kind, lossless=True)
    assert np.array_equal(only_frame(tmp_path / "a.mp4"), RGB)
    assert np.array_equal(greys(read(tmp_path / "a.mp4"))[0], Image.fromarray(RGB).convert("L"))


@pytest.mark.parametrize("suffix", ["jpg", "png", "tif"])
@pytest.mark.parametrize("orientation", range(1, 9))
def test_orientation_is_applied(tmp_path, suffix, orientation):
    path, exif = tmp_path / f"a.{suffix}", Image.Exif()
    exif[274] = orientation
    Image.fromarray(RGB).save(path, exif=exif)
    with Image.open(path) as image:
        assert np.array_equal(only_frame(path), ImageOps.exif_transpose(image))


@pytest.mark.parametrize("suffix", ["png", "tif"])
def test_palettes_alpha_and_single_bits(tmp_path, suffix):
    path, indexed = tmp_path / f"a.{suffix}", Image.fromarray(RGB).quantize(40)
    indexed.save(path)
    assert np.array_equal(only_frame(path), indexed.convert("RGB"))
    alpha = RGB[..., :1]
    for colours in (RGB, RGB[..., 1:2]):
        Image.fromarray(np.dstack([colours, alpha])).save(path)
        assert np.array_equal(only_frame(path), np.rint(colours * (alpha / 255)).squeeze())
    Image.fromarray(RGB[..., 0] > 99).save(path)
    assert np.array_equal(only_frame(path), 255 * (RGB[..., 0] > 99))


@pytest.mark.parametrize("pixels", [DEEP[0], np.dstack(DEEP)])
def test_png_keeps_16_bits(tmp_path, pixels):
    (tmp_path / "a.png").write_bytes(imagecodecs.png_encode(np.ascontiguousarray(pixels)))
    assert np.array_equal(only_frame(tmp_path / "a.png"), pixels)
    assert read(tmp_path / "a.png").bits == 16


def test_an_animated_png_is_a_recording(tmp_path):
    first, *rest = map(Image.fromarray, clip(3))
    first.save(tmp_path / "a.png", save_all=True, append_images=rest, duration=100)
    video = read(tmp_path / "a.png")
    assert np.array_equal(list(video), clip(3))
    assert [frame.seconds for frame in video.frames()] == pytest.approx([0, 0.1, 0.2])


@pytest.mark.parametrize("suffix", ["png", "jpg", "bmp", "tif", "webp", "ppm"])
def test_a_cut_picture_is_refused(tmp_path, suffix):
    path = tmp_path / f"a.{suffix}"
    Image.fromarray(RGB).save(path)
    whole = path.read_bytes()
    for length in range(20, len(whole) - 40, len(whole) // 15):
        path.write_bytes(whole[:length])
        with pytest.raises(InputError, match="incomplete"):
            list(read(path))


@pytest.mark.parametrize("suffix", ["png", "tif"])
def test_an_oversized_picture_is_refused(tmp_path, suffix):
    Image.new("1", (12000, 11000)).save(tmp_path / f"a.{suffix}", compression="group4")
    with pytest.raises(InputError, match="over the limit of 125,000,000"):
        read(tmp_path / f"a.{suffix}")


STACKS = [
    {"photometric": "minisblack"},
    {"photometric": "minisblack", "metadata": None, "compression": "lzw"},
    {"photometric": "minisblack", "bigtiff": True, "byteorder": ">"},
    {"imagej": True, "metadata": {"axes": "TYX"}},
    {"imagej": True, "metadata": {"axes": "ZYX"}, "truncate": True, "byteorder": ">"},
    {"ome": True, "metadata": {"axes": "TYX"}},
]


@pytest.mark.parametrize("options", STACKS)
def test_three_pages_are_frames_of_16_bits(tmp_path, options):
    tifffile.imwrite(tmp_path / "a.tif", DEEP, **options)
    assert np.array_equal(list(read(tmp_path / "a.tif")), DEEP)


@pytest.mark.parametrize("options", STACKS)
def test_a_cut_stack_is_refused_quietly(tmp_path, options, capfd):
    path = tmp_path / "a.tif"
    tifffile.imwrite(path, DEEP, **options)
    whole = path.read_bytes()
    for length in range(9, len(whole), 53):
        path.write_bytes(whole[:length])
        try:
            frames = list(read(path))
        except InputError as error:
            assert "incomplete" in str(error)
        else:
            assert np.array_equal(frames, DEEP), length
    assert not capfd.readouterr().err


def test_pages_written_one_by_one_are_frames_and_previews_are_not(tmp_path):
    with tifffile.TiffWriter(tmp_path / "a.tif") as tiff:
        for frame in DEEP:
            tiff.write(frame)
        tiff.write(DEEP[0, ::2, ::2], subfiletype=1)
    assert np.array_equal(list(read(tmp_path / "a.tif")), DEEP)
    tifffile.imwrite(tmp_path / "a.tif", DEEP[0, :9], append=True)
    with pytest.raises(InputError, match="differs in size"):
        list(read(tmp_path / "a.tif"))


def test_tiff_colour_planes_inverted_grey_floats_and_times(tmp_path):
    path = tmp_path / "a.tif"
    tifffile.imwrite(path, DEEP, photometric="rgb", planarconfig="separate")
    assert np.array_equal(only_frame(path), np.dstack(DEEP))
    tifffile.imwrite(path, DEEP[0], photometric="miniswhite")
    assert np.array_equal(only_frame(path), 65535 - DEEP[0])
    metadata = {"axes": "TYX", "finterval": 0.5}
    tifffile.imwrite(path, (DEEP / 65535).astype(np.float32), imagej=True, metadata=metadata)
    assert np.array_equal(list(read(path)), DEEP)
    assert [frame.seconds for frame in read(path).frames()] == [0, 0.5, 1]


@pytest.mark.parametrize(
    ("pixels", "options"),
    [
        (DEEP, {"imagej": True, "metadata": {"axes": "CYX"}}),
        (np.stack([DEEP, DEEP]), {"imagej": True, "metadata": {"axes": "TZYX"}}),
        (DEEP, {"photometric": "minisblack", "planarconfig": "separate"}),
    ],
)
def test_unclear_axes_are_refused(tmp_path, pixels, options):
    tifffile.imwrite(tmp_path / "a.tif", pixels, **options)
    with pytest.raises(InputError, match="Export one channel"):
        read(tmp_path / "a.tif")


@pytest.fixture
def folder(tmp_path):
    for number, frame in enumerate(clip(), start=1):
        Image.fromarray(frame).save(tmp_path / f"take2_frame{number}.png")
    (tmp_path / "._take2_frame1.png").write_bytes(b"resource fork")
    (tmp_path / "notes.txt").write_text("A note")
    return tmp_path


def test_frames_are_sorted_by_number(folder):
    assert np.array_equal(list(read(folder)), clip())
    assert len(PictureReader().files(Source(folder))) == 12


def test_mixed_sizes_and_damaged_frames_are_refused(folder):
    Image.fromarray(RGB).save(folder / "take2_frame7.png")
    with pytest.raises(InputError, match=r"frame7\.png has 30 x 20"):
        list(read(folder))
    (folder / "take2_frame7.png").write_bytes(b"")
    with pytest.raises(InputError, match=r"frame7\.png is empty"):
        list(read(folder))


def test_the_frames_of_a_folder_share_one_range(tmp_path):
    frames = np.array([[[0.0, 0.5]], [[0.0, 900.0]]], np.float32)
    for number, frame in enumerate(frames):
        tifffile.imwrite(tmp_path / f"{number}.tif", frame)
    with pytest.raises(InputError, match="one TIFF stack"):
        list(read(tmp_path))


@pytest.mark.parametrize("other", [bytes(128) + b"DICM", b"\x08\0\x05\0\x0a\0\0\0ISO_IR 100", None])
def test_pictures_beside_dicom_or_video_are_previews(folder, other):
    if other:
        (folder / "IM0001").write_bytes(other)
    else:
        write_video(folder / "a.mp4", clip())
    assert not PictureReader().claims(Source(folder))
