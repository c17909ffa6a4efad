"""Cellvizio files whose settings, chunks or bytes are spoilt."""

import struct

import numpy as np

from medfeat import InputError, read
from tests.benchmarks.fuzz.harness import EDGES, fuzz, mutated, pick
from tests.readers.test_video_mkt import chunk

VALUES = ("", "-1", "nan", "inf", "1e-320", "1e308", "1_6", "x", "\xff", "9" * 5000, "-18", "-16")
FILLERS = ("\n", " ", "\0", "\r\n", "=", "width")


def test_mkt(tmp_path):
    path = tmp_path / "a.mkt"

    def attempt(rng):
        count, rows, columns = rng.integers(1, 20, 3) // [4, 1, 1]
        frames = rng.integers(-50, 8000, (count, rows, columns)).astype("<i2")
        settings = {"width": columns, "height": rows, "framerate": 12, "compression_type": 0}
        for _ in range(pick([0, 0, 1, 2], rng)):
            settings[pick(list(settings), rng)] = pick(VALUES + EDGES, rng)
        text = "".join(f"{key}={value}\n" for key, value in settings.items() if rng.random() > 0.02)
        text += pick(FILLERS, rng) * int(10 ** rng.uniform(0, 5)) + "patient_id=SMITH\n"
        index = struct.pack("<I", pick(EDGES, rng) if rng.random() < 0.05 else 0)
        chunks = [chunk(2, frame.tobytes()) for frame in frames]
        for extra in (
            chunk(5, index + text.encode()),
            chunk(rng.integers(7), rng.bytes(2 * count + 1)),
        ):
            chunks.insert(rng.integers(len(chunks) + 1), extra)
        place, whole = rng.integers(len(chunks)), rng.random() < 0.5
        if not whole:
            edge = pick([16, None], rng)
            chunks[place] = mutated(chunks[place][:edge], rng) + chunks[place][edge or 2**30 :]
        path.write_bytes(b"".join(chunks))
        try:
            video = read(path)
            pixels, seconds = zip(*video.frames(), strict=True)
        except InputError as error:
            assert str(path) in str(error) and "SMITH" not in str(error), error
            raise
        assert all(np.isfinite(time or 0) for time in (video.fps, *seconds))
        assert not whole or np.array_equal(np.ravel(pixels), frames.clip(0).ravel())

    fuzz("mkt", attempt)
