import numpy as np
import pytest

from medfeat.registry.reading import read
from tests.samplers.scenes import covered, in_circle, sample, texture


def jitter(frames):
    """The noise that a codec adds to a repeat."""
    return frames + (np.random.default_rng(1).random(frames.shape) < 0.4)


@pytest.mark.parametrize("copies", [2, 3, 5])
def test_each_picture_counts_once(copies):
    bags, sampling = sample(jitter(texture(7).repeat(copies, 0)))
    assert [bag.unit for bag in bags] == list(range(0, 7 * copies, copies))
    assert sampling.set_aside == {"repeated": 7 * (copies - 1)}


def test_still_slow_and_dim_scenes_are_data():
    still, other = texture(1).repeat(20, 0), texture(3, seed=1)
    fading = np.linspace(0, 0.3, 20)[:, None, None]
    slow = (still * (1 - fading) + other[0] * fading).astype(np.uint8)
    pause = np.concatenate([other, jitter(still), other])
    for frames in (still, still[:3], jitter(still), slow, pause, texture(9) // 5):
        assert len(sample(frames)[0]) == len(frames)


@pytest.mark.parametrize("gain", [1, 16, 257])
def test_empty_frames_go_before_thinning_at_any_depth(gain):
    frames = texture(10).astype(np.uint8 if gain == 1 else np.uint16) * gain
    frames[[0, 4]] //= 12
    frames[5] = {1: 255, 16: 4095, 257: 65535}[gain]
    frames *= in_circle((120, 120), 60, 60, 55)
    frames[:, :8, :12] = frames.max()
    bags, sampling = sample(frames, every=2)
    assert [bag.unit for bag in bags] == [1, 3, 7, 9]
    assert sampling.set_aside == {"dark": 2, "saturated": 1, "thinned": 3}
    assert len(sample(frames, set_aside=False)[0]) == 10


def test_faint_texture_on_a_high_offset_is_not_saturated():
    assert len(sample(texture(4) + np.uint16(32400))[0]) == 4


def test_a_dark_video_gives_no_bag_and_a_dark_still_gives_one():
    bags, sampling = sample(texture(30) // 20)
    assert (bags, sampling.set_aside) == ([], {"dark": 30})
    assert len(sample(np.zeros((64, 64), np.uint8))[0]) == 1


def test_the_cellvizio_export(shared):
    bags, sampling = sample(read(shared / "pcle-samples/cellvizio_colon_S01V01.mpeg"), size=105)
    assert (len(bags), sampling.set_aside) == (130, {"repeated": 130})
    assert len(bags[0].windows) == 52
    assert bags[0].circle == pytest.approx((295.5, 287.5, 288.5), abs=1.5)
    assert in_circle((592, 576), 295.5, 287.5, 289)[covered(bags[0])].all()


def test_slow_dim_ultrasound_is_kept(shared):
    bags, sampling = sample(read(shared / "lung-us-video/videos/Reg_pat1Image_132943.mpeg"))
    assert sampling.set_aside.total() <= len(bags) / 100
