import contextlib
import gzip
import io
import json
import struct
import zipfile
from fractions import Fraction

import av
import numpy as np
import pytest
from PIL import Image

from medfeat.data.pixels import luma
from medfeat.data.source import Source
from medfeat.errors import InputError
from medfeat.readers.container import ContainerVideo
from medfeat.readers.moving import CellvizioReader, PictureReader, VideoReader
from medfeat.registry.reading import read
from tests.readers.video_files import clip, greys, write_video

KINDS = {
    "mp4": {"muxer": "mp4"},
    "faststart": {"muxer": "mp4", "muxer_options": {"movflags": "faststart"}},
    "fragmented": {
        "muxer": "mp4",
        "muxer_options": {"movflags": "frag_keyframe+empty_moov"},
        "options": {"g": "4"},
    },
    "mov": {"muxer": "mov", "codec": "mjpeg", "layout": "yuvj420p"},
    "avi": {"muxer": "avi", "codec": "mpeg4"},
    "raw avi": {"muxer": "avi", "codec": "rawvideo", "layout": "bgr24"},
    "mkv": {"muxer": "matroska"},
    "live mkv": {"muxer": "matroska", "muxer_options": {"live": "1"}},
    "mpeg": {"muxer": "mpeg", "codec": "mpeg1video"},
    "ts": {"muxer": "mpegts", "codec": "mpeg2video"},
    "m2ts": {"muxer": "mpegts", "muxer_options": {"mpegts_m2ts_mode": "1"}},
    "wmv": {"muxer": "asf", "codec": "wmv2"},
    "gif": {"muxer": "gif", "codec": "gif", "layout": "gray"},
    "raw mpeg": {"muxer": "mpeg2video", "codec": "mpeg2video"},
    "raw h264": {"muxer": "h264"},
}


def test_shared_videos_match_their_expectations(shared):
    for expected in json.loads((shared / "dicom" / "expected-video.json").read_text()):
        if expected["video"].endswith(".dcm"):
            continue
        video = read(shared / "dicom" / expected["video"])
        assert video.fps == pytest.approx(expected["fps"], abs=0.01)
        for grey in (False, True):
            for number, (pixels, _) in enumerate(video.frames(grey=grey)):
                assert pixels.shape[:2] == (expected["height"], expected["width"])
                if means := expected["quadrant_luma"].get(str(number)):
                    halves = np.split(luma(pixels), [len(pixels) // 2])
                    parts = [q for h in halves for q in np.split(h, [h.shape[1] // 2], axis=1)]
                    found = [part.mean() * 255 / (2**video.bits - 1) for part in parts]
                    assert found == pytest.approx(means, abs=2), expected["case"]
            assert number + 1 == expected["frames"]
        assert ("2 video streams" in str(video.notes)) == (expected["case"] == "nasa_13013")
        assert "early" not in str(video.notes)


@pytest.mark.parametrize("kind", KINDS)
def test_every_container_is_read_by_its_content(tmp_path, kind):
    path = write_video(tmp_path / "récording:1 %d", clip(), **KINDS[kind])
    video = read(path)
    assert abs(greys(video).astype(int) - clip()).mean() < 4
    assert abs(np.stack([luma(frame) for frame in video]).astype(int) - clip()).mean() < 4
    assert not video.notes
    assert not video.still
    padded = path.read_bytes() + b"\0"  # As DICOM holds it.
    assert np.array_equal(greys(ContainerVideo(lambda: io.BytesIO(padded), "x")), greys(video))


@pytest.mark.parametrize("kind", KINDS)
def test_a_cut_file_never_passes_silently(tmp_path, kind):
    noise = np.random.default_rng(0).integers(0, 256, (12, 48, 64), np.uint8)
    whole = write_video(tmp_path / "whole", noise, **KINDS[kind]).read_bytes()
    end = int(len(whole) * 0.85)
    for length in [*range(11, end, end // 23), *range(4096, end, 4096)]:
        (tmp_path / "cut").write_bytes(whole[:length])
        try:
            video = read(tmp_path / "cut")
            count = len(list(video.frames()))
        except InputError as error:
            assert "cut" in str(error)
        else:
            assert "avi" in kind, length
            assert f"{count} frames were read, and its header lists 12" in video.notes[0]


def test_a_loop_over_a_cut_avi_gets_a_warning(tmp_path):
    path = write_video(tmp_path / "a.avi", clip(60), "mpeg4")
    path.write_bytes(path.read_bytes()[: path.stat().st_size * 2 // 3])
    with pytest.warns(UserWarning, match="header lists 60"):
        assert 0 < len(list(read(path))) < 60


def test_an_avi_with_dropped_frames_is_sound(tmp_path):
    video = read(write_video(tmp_path / "a.avi", clip(4), "mpeg4", ticks=[0, 1, 9, 20]))
    assert [frame.seconds for frame in video.frames()] == pytest.approx([0, 0.04, 0.36, 0.8])
    assert not video.notes


def test_damage_inside_a_file_is_refused(tmp_path):
    path = write_video(tmp_path / "a.mp4", clip(30, 96, 96))
    content = bytearray(path.read_bytes())
    content[len(content) // 3 : len(content) // 2] = bytes(len(content) // 2 - len(content) // 3)
    path.write_bytes(content)
    with pytest.raises(InputError, match="damaged"):
        list(read(path))


@pytest.mark.parametrize("kind", KINDS)
def test_a_damaged_header_raises_and_prints_nothing_else(tmp_path, kind, capfd):
    whole = write_video(tmp_path / "a", clip(3), **KINDS[kind]).read_bytes()
    for at in range(4, 400, 23):
        (tmp_path / "a").write_bytes(whole[:at] + b"\xff\xff" + whole[at + 2 :])
        with contextlib.suppress(InputError):
            assert greys(read(tmp_path / "a")).size
    assert not capfd.readouterr().err


@pytest.mark.parametrize(
    ("matrix", "shown"),
    [
        ((0, 1, -1, 0), lambda frames: np.rot90(frames, -1, (1, 2))),
        ((0, -1, 1, 0), lambda frames: np.rot90(frames, 1, (1, 2))),
        ((-1, 0, 0, -1), lambda frames: frames[:, ::-1, ::-1]),
        ((-1, 0, 0, 1), lambda frames: frames[:, :, ::-1]),
    ],
)
def test_frames_are_turned_as_a_player_would(tmp_path, matrix, shown):
    path = write_video(tmp_path / "a.mp4", clip())
    stored, content = greys(read(path)), bytearray(path.read_bytes())
    at = content.index(b"tkhd") + 44
    a, b, c, d = (value << 16 for value in matrix)
    content[at : at + 20] = struct.pack(">5i", a, b, 0, c, d)
    path.write_bytes(content)
    assert np.array_equal(greys(read(path)), shown(stored))


@pytest.mark.parametrize("full", [False, True])
@pytest.mark.parametrize("bits", [8, 10])
def test_range_and_depth_are_kept_in_padded_rows(tmp_path, full, bits):
    layout = "yuv444p" if bits == 8 else "yuv444p10le"
    ramp = (np.arange(35 * 37) % 2**bits).reshape(35, 37)
    frame = av.VideoFrame(37, 35, layout)
    for plane, values in zip(frame.planes, (ramp, 2 ** (bits - 1), 2 ** (bits - 1)), strict=True):
        np.frombuffer(plane, "u1" if bits == 8 else "<u2").reshape(35, -1)[:, :37] = values
    frame.color_range = 1 + full

    def tag(stream):
        stream.codec_context.color_range = 1 + full

    video = read(write_video(tmp_path / "a.mkv", [frame], "ffv1", layout=layout, prepare=tag))
    share = ramp / (2**bits - 1) if full else ((ramp / 2 ** (bits - 8) - 16) / 219).clip(0, 1)
    expected, tolerance = share * (2**video.bits - 1), 0.5 if bits == 8 else 300
    assert abs(greys(video)[0] - expected).max() <= tolerance
    assert abs(next(iter(video))[..., 1] - expected).max() <= 2 * tolerance
    assert len(np.unique(greys(video))) >= 219 * 2 ** (bits - 8)


@pytest.mark.parametrize(("layout", "dtype"), [("gray", np.uint8), ("gray16le", np.uint16)])
def test_grey_video_stays_grey_and_exact(tmp_path, layout, dtype):
    frames = np.random.default_rng(0).integers(0, np.iinfo(dtype).max, (3, 21, 33), dtype)
    stored = [av.VideoFrame.from_ndarray(frame, layout) for frame in frames]
    video = read(write_video(tmp_path / "a.mkv", stored, "ffv1", layout=layout))
    assert np.array_equal(list(video), frames)


def test_times_come_from_the_file_and_start_at_zero(tmp_path):
    video = read(write_video(tmp_path / "a.mkv", clip(4), ticks=[50, 51, 60, 75]))
    assert [frame.seconds for frame in video.frames()] == pytest.approx([0, 0.04, 0.4, 1])


def test_pixels_are_made_square_and_interlacing_is_noted(tmp_path):
    def widen(stream):
        stream.codec_context.sample_aspect_ratio = Fraction(3, 2)

    options = {"x264-params": "tff=1"}
    video = read(write_video(tmp_path / "a.mp4", clip(), options=options, prepare=widen))
    assert greys(video).shape == (12, 48, 96)
    assert "not square" in video.notes[0]
    assert "interlaced" in video.notes[1]


def test_a_change_of_size_is_refused(tmp_path):
    parts = [write_video(tmp_path / f"{n}", clip(3, n, n), muxer="h264") for n in (32, 48)]
    (tmp_path / "both").write_bytes(b"".join(part.read_bytes() for part in parts))
    with pytest.raises(InputError, match="changes its picture size at frame 3"):
        list(read(tmp_path / "both"))


def test_a_gif_of_one_picture_is_a_still_with_transparency_as_black(tmp_path):
    picture = Image.fromarray(np.array([[0, 200]], np.uint8)).convert("P")
    picture.save(tmp_path / "a.gif", transparency=0)
    video = read(tmp_path / "a.gif")
    assert video.still
    assert greys(video).tolist() == [[[0, 200]]]


def test_an_oversized_video_is_refused_before_decoding(tmp_path, monkeypatch):
    monkeypatch.setattr("medfeat.data.video.MAX_PIXELS", 1000)
    with pytest.raises(InputError, match="64 x 48 pixels, over the limit"):
        read(write_video(tmp_path / "a.mp4", clip()))


def test_other_files_are_not_claimed(tmp_path):
    video = write_video(tmp_path / "a.mp4", clip()).read_bytes()
    archive = io.BytesIO()
    with zipfile.ZipFile(archive, "w") as file:
        file.writestr("a.mp4", video)
    others = [
        b"II*\0".ljust(128, b"\0") + b"DICM" + video,
        video[:128] + b"DICM",
        b"\x08\0\x05\0CS\x0a\0ISO_IR 100" + video,
        archive.getvalue(),
        gzip.compress(video),
        (348).to_bytes(4, "big") + bytes(400),
        (348).to_bytes(4, "little") + bytes(400),
        b"NRRD0004\n",
        b"#EXTM3U\n#EXT-X-TARGETDURATION:1\n#EXTINF:1,\na.mp4\n",
        b"ffconcat version 1.0\nfile a.mp4\n",
        b"The free text of a report\n",
        b"BMI,age,weight and height\n",
        b"G" * 1000,
    ]
    for content in others:
        (tmp_path / "b.mp4").write_bytes(content)
        for reader in (VideoReader(), PictureReader(), CellvizioReader()):
            assert not reader.claims(Source(tmp_path / "b.mp4")), content[:20]
        with pytest.raises(InputError, match="no known video format"):
            ContainerVideo(tmp_path / "b.mp4", "b")


def test_a_width_halfway_between_two_is_rounded_exactly(tmp_path):
    def widen(stream):
        stream.codec_context.sample_aspect_ratio = Fraction(11, 10)

    path = write_video(tmp_path / "a.mov", clip(2, 20, 55), "png", layout="gray", prepare=widen)
    assert greys(read(path)).shape == (2, 20, 60)  # In floats, 55 * 1.1 is over 60.5.
