import numpy as np
import pytest

from medfeat.data.array_video import ArrayVideo, luma
from medfeat.errors import InputError

BYTES = np.random.default_rng(0).integers(0, 256, (3, 8, 9), np.uint8)


@pytest.mark.parametrize(
    ("shape", "count", "frame", "still"),
    [
        ((8, 9), 1, (8, 9), True),
        ((8, 9, 3), 1, (8, 9, 3), True),
        ((8, 9, 4), 1, (8, 9, 3), True),
        ((3, 8, 9), 3, (8, 9), False),
        ((2, 8, 9, 1), 2, (8, 9), False),
        ((2, 8, 9, 3), 2, (8, 9, 3), False),
    ],
)
def test_shapes(shape, count, frame, still):
    video = ArrayVideo(np.ones(shape, np.uint8))
    assert [pixels.shape for pixels in video] == [frame] * count
    assert next(video.frames(grey=True)).pixels.shape == (8, 9)
    assert video.still == still


@pytest.mark.parametrize(
    ("array", "expected"),
    [
        (BYTES.astype(np.int64), BYTES),
        (BYTES.astype(np.float32), BYTES),
        (BYTES / 255, BYTES * np.uint16(257)),
        (BYTES.astype(">u2"), BYTES.astype(np.uint16)),
        (BYTES.astype(np.int16) * 16, BYTES * np.uint16(16)),
        (BYTES > 99, (BYTES > 99) * np.uint8(255)),
    ],
)
def test_types_keep_their_values(array, expected):
    video = ArrayVideo(array)
    frames = np.stack(list(video))
    assert frames.dtype == expected.dtype
    assert np.array_equal(frames, expected)
    assert video.bits == 8 * expected.itemsize


def test_signed_values_share_one_stated_map():
    video = ArrayVideo(np.array([[[-100, 0]], [[0, 155]]], np.int16))
    assert np.stack(list(video)).ravel().tolist() == [0, 25700, 25700, 65535]
    assert "-100 to 155" in video.notes[0]


@pytest.mark.parametrize(
    "array",
    [np.ones(5), np.ones((0, 5)), np.ones((2, 3, 8, 9)), np.full((5, 5), np.nan), [["a", "b"]]],
)
def test_other_arrays_are_refused(array):
    with pytest.raises(InputError):
        ArrayVideo(array)


def test_luma_of_16_bits_does_not_overflow():
    rgb = np.array([[[65535, 65535, 65535], [65535, 0, 0], [0, 65535, 0]]], np.uint16)
    assert luma(rgb)[0].tolist() == pytest.approx([65535, 0.299 * 65535, 0.587 * 65535], abs=1)
