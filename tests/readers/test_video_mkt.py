import struct

import numpy as np
import pytest

from medfeat.errors import InputError
from medfeat.registry.reading import read

FRAMES = np.random.default_rng(0).integers(-50, 8000, (3, 18, 16)).astype("<i2")
SETTINGS = "width=16\nheight=18\0\nframerate=8\npatient_id=SMITH\nmosaic_width=99\n"


def chunk(kind, payload):
    header = b"\n<CSTA\0\0" + struct.pack(">HI", kind, len(payload)) + b">\n"
    return header + payload + b"\n<CEND".ljust(16, b"\0")


def mkt(settings=SETTINGS):
    index = struct.pack("<4I", 1, 2, 10, FRAMES[0].nbytes)
    frames = b"".join(chunk(2, frame.tobytes()) for frame in FRAMES)
    return chunk(1, b"start") + frames + chunk(9, b"unknown") + chunk(5, index + settings.encode())


def test_frames_are_clipped_at_zero_and_identity_is_left_behind(tmp_path):
    (tmp_path / "a").write_bytes(mkt())
    video = read(tmp_path / "a")
    assert np.array_equal(list(video), FRAMES.clip(0))
    assert [frame.seconds for frame in video.frames()] == [0, 0.125, 0.25]
    assert "SMITH" not in repr(vars(video))


def test_every_cut_is_refused(tmp_path):
    whole = mkt()
    for length in [*range(6, len(whole), 17), whole.rindex(b"\n<CSTA"), len(whole) - 1]:
        (tmp_path / "a").write_bytes(whole[:length])
        with pytest.raises(InputError, match="incomplete"):
            read(tmp_path / "a")


@pytest.mark.parametrize(
    ("settings", "cause"),
    [(SETTINGS + "compression_type=1\n", "compressed"), ("width=16\nheight=16\n", "do not match")],
)
def test_what_does_not_fit_the_layout_is_refused(tmp_path, settings, cause):
    (tmp_path / "a").write_bytes(mkt(settings))
    with pytest.raises(InputError, match=cause):
        read(tmp_path / "a")
