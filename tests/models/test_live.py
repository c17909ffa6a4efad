import io
import json
import subprocess
import sys
import threading
import time
from collections import Counter

import av
import numpy as np
import pandas
import pytest
from hypothesis import given
from hypothesis import strategies as st

import medfeat
from medfeat.models.description import NOTICE


@pytest.fixture(scope="module")
def frames(recordings):
    paths = sorted(recordings.parent.glob("*.mp4"))[:4]
    return np.array([f.pixels for path in paths for f in medfeat.read(path).frames(grey=True)])


class Pipe(io.RawIOBase):
    def __init__(self, content):
        self.readinto = io.BytesIO(content).readinto

    def read(self, size=-1):
        return bytes((buffer := bytearray(min(size, 777)))[: self.readinto(buffer)])


def encoded(frames, layout, codec, **options):
    with av.open(file := io.BytesIO(), "w", layout, options) as container:
        stream = container.add_stream(codec, 25)
        stream.codec_context.height, stream.codec_context.width = frames.shape[1:]
        stream.codec_context.pix_fmt = {"libx264": "yuv420p", "mjpeg": "yuvj420p"}.get(
            codec, "gray"
        )
        for frame in frames:
            container.mux(stream.encode(av.VideoFrame.from_ndarray(frame, "gray")))
        container.mux(stream.encode())
    return file.getvalue()


def assert_same(records, table):
    scored = [r for r in records if not r["set_aside"]]
    assert [r["frame"] for r in scored] == list(table["unit"])
    for column in ("score", "probability", "prediction", "flags"):
        assert [r[column] for r in scored] == list(table[column])
    assert records[-1]["verdict"] == table.attrs["verdicts"][0]["verdict"]


@given(st.lists(st.tuples(st.sampled_from("ndws"), st.integers(1, 8)), min_size=1, max_size=10))
def test_a_stream_scores_as_the_recording_does(model, frames, runs):
    """Runs of new, dark, white and still frames."""
    shown = []
    for kind, length in runs:
        new = [frames[(len(shown) + n) % len(frames)] for n in range(length)]
        flat = np.full_like(new[0], 255 * (kind == "w"))
        shown += {"n": new, "s": new[:1] * length}.get(kind, [flat] * length)
    records, table = list(model.stream(iter(shown))), model.predict(np.array(shown), jobs=1)
    assert [r["frame"] for r in records] == list(range(len(shown)))
    assert_same(records, table)


@pytest.mark.parametrize(
    ("layout", "codec", "options"),
    [
        ("mp4", "libx264", {}),
        ("mp4", "libx264", {"movflags": "frag_keyframe+empty_moov"}),
        ("mpegts", "libx264", {}),
        ("matroska", "ffv1", {}),
        ("avi", "mjpeg", {}),
    ],
)
def test_a_piped_file_scores_as_the_file_does(model, frames, tmp_path, layout, codec, options):
    (tmp_path / "video").write_bytes(content := encoded(frames, layout, codec, **options))
    assert_same(list(model.stream(Pipe(content))), model.predict(tmp_path / "video", jobs=1))


@pytest.mark.parametrize(
    ("layout", "codec"),
    [("nut", "rawvideo"), ("yuv4mpegpipe", "wrapped_avframe"), ("image2pipe", "png")],
)
def test_the_formats_of_capture_tools(model, frames, layout, codec):
    records = list(model.stream(Pipe(encoded(frames, layout, codec))))
    assert_same(records, model.predict(frames, jobs=1))


def test_a_new_frame_is_answered_before_the_next_is_asked_for(model, frames):
    asked = Counter()

    def camera():
        for asked["last"], frame in enumerate(frames):
            yield frame

    lags = {r["frame"]: asked["last"] - r["frame"] for r in model.stream(camera()) if r["score"]}
    assert {lag for frame, lag in lags.items() if frame > 20} == {0}


def test_a_live_source_is_skipped_and_a_fast_one_is_not(model, frames):
    def run(pause):
        def camera():
            for frame in np.tile(frames, (3, 1, 1)) if pause else frames:
                yield frame
                time.sleep(pause)

        return [record for record in model.stream(camera(), fps=50) if not time.sleep(0.05)]

    live, fast = run(0.025), run(0)
    assert_same(fast, model.predict(frames, jobs=1))
    skipped = sum(record["skipped"] for record in live)
    assert skipped > len(frames)
    assert skipped + len(live) == 3 * len(frames) == live[-1]["frame"] + 1


def test_a_dark_start_is_answered_at_once_when_live(model, frames):
    answered = threading.Event()

    def camera():
        yield np.zeros_like(frames[0])
        assert answered.wait(30)
        yield from frames

    stream = model.stream(camera(), live=True)
    assert next(stream)["set_aside"] == "empty"
    answered.set()
    assert list(stream)[-1]["frame"] == len(frames)


def test_the_command_answers_while_its_input_is_open(model, model_file, frames, tmp_path):
    words = [sys.executable, "-m", "medfeat", "predict", model_file, "-", "-o", tmp_path / "out"]
    with subprocess.Popen(words, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
        process.stdin.write(encoded(frames, "nut", "rawvideo"))
        process.stdin.flush()
        lines = [process.stdout.readline()]
        process.stdin.close()
        records = [json.loads(line) for line in [*lines, *process.stdout]]
    assert process.returncode == 0
    assert {record["notice"] for record in records} == {NOTICE}
    assert_same(records, table := model.predict(frames, jobs=1))
    kept = pandas.read_csv(tmp_path / "out" / "predictions.csv", converters={"score": float})
    assert list(kept["score"]) == list(table["score"])
    assert len(list(medfeat.read(tmp_path / "out" / "videos" / "stream.mp4"))) == len(frames)


@pytest.mark.parametrize(
    ("source", "message"),
    [
        (Pipe(b""), "is empty"),
        (Pipe(b"just text " * 999), "The stream is in no known format"),
        (Pipe(b"nut/multimedia container" + bytes(999)), "incomplete or damaged"),
        ([np.zeros((99, 99))], "Frame 0 is float64"),
        ([np.zeros((99, n), np.uint8) for n in (99, 98)], "all of one size"),
    ],
)
def test_a_stream_at_fault_is_refused(model, source, message):
    with pytest.raises(medfeat.InputError, match=message):
        list(model.stream(source))
