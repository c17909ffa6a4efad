import itertools
import math
import re
import weakref

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

from medfeat.data.array_video import ArrayVideo
from medfeat.data.bag import Sampling
from medfeat.data.colours import planar_and_grey
from medfeat.data.source import Source
from medfeat.data.video import Frame, Video
from medfeat.errors import InputError
from medfeat.registry.reading import read
from medfeat.samplers.patches import Patches
from medfeat.samplers.scaling import stretch
from medfeat.study.cases import Case
from tests.samplers.scenes import covered, in_circle, sample, texture


@pytest.mark.parametrize("radius", [270, 288, 294])
def test_a_centred_frame_gives_the_52_patches_of_the_paper(radius):
    frames = texture(2, 576, 576) * in_circle((576, 576), 287.5, 287.5, radius)
    (first, second), _ = sample(ArrayVideo(frames, fps=4), size=105)
    assert first.tiles().shape == (52, 1, 105, 105)
    assert first.planes.flags.c_contiguous
    assert (second.unit, second.seconds) == (1, 0.25)
    assert first.windows is second.windows
    assert first.field is second.field


@given(st.floats(40, 80), st.floats(40, 80), st.floats(45, 70), st.integers(8, 30))
def test_the_round_grid_follows_its_definition(row, column, radius, size):
    (bag,), _ = sample(texture(1), size=size, field=(row, column, radius))
    tops, lefts = (
        [math.floor(centre - (size - 1) / 2 + (k + 0.5) * (size // 2)) for k in range(-30, 30)]
        for centre in (row, column)
    )
    expected = [
        [0, y, x]
        for y, x in itertools.product(tops, lefts)
        if min(y, x) >= 0 and max(y, x) + size <= 120
        if all(
            math.hypot(v - row, u - column) <= radius
            for v, u in itertools.product((y, y + size - 1), (x, x + size - 1))
        )
    ]
    assert bag.windows.tolist() == expected


@given(st.integers(0, 99), st.sampled_from([3, 256, 4096, 65536]), st.sampled_from([(), (3,)]))
def test_scaling_matches_numpy(seed, levels, colours):
    rng = np.random.default_rng(seed)
    pixels = rng.integers(0, levels, (23, 31, *colours), np.uint8 if levels <= 256 else np.uint16)
    mask = rng.random((23, 31)) < 0.7
    low, high = np.percentile(pixels[mask], [0.5, 99.5])
    expected = np.rint(255 * ((pixels.astype(float) - low) / (high - low)).clip(0, 1))
    assert np.array_equal(stretch(pixels, mask), np.atleast_3d(expected).transpose(2, 0, 1) * mask)


def test_a_flat_picture_and_an_empty_mask_scale_to_zero():
    assert not stretch(np.full((9, 9), 7, np.uint8), np.ones((9, 9), bool)).any()
    assert not stretch(texture(1)[0], np.zeros((120, 120), bool)).any()


def test_without_scaling_brightness_is_kept_at_any_depth():
    frames = texture(1)
    for stored in (frames, frames * np.uint16(257)):
        assert np.array_equal(sample(stored, scale=False)[0][0].planes[0], frames)
    assert "dim" in sample(frames * np.uint16(4), scale=False)[1].notes[0]


@pytest.mark.parametrize("bits", [8, 10, 12, 14, 16])
def test_what_was_learned_on_8_bits_shows_raw_data_as_bright(bits):
    frames = texture(2) // 2
    scale = Patches(scale="auto").adapt([{"fills_range": True}], []).scale
    bags, sampling = sample(np.rint(frames / 255 * (2**bits - 1)).astype(np.uint16), scale=scale)
    assert np.array_equal([bag.planes[0, 0] for bag in bags], frames)
    assert any(f"{bits} bits" in note for note in sampling.notes) == (bits < 16)


@pytest.mark.parametrize("kind", [np.uint8, np.uint16])
def test_the_grey_of_a_colour_frame_is_its_luma(kind):
    rgb = np.random.default_rng(0).integers(0, np.iinfo(kind).max, (31, 45, 3), kind, endpoint=True)
    rgb[0] = np.iinfo(kind).max
    planar, grey = planar_and_grey(rgb)
    assert np.array_equal(planar, rgb)
    assert np.abs(grey - rgb @ [0.299, 0.587, 0.114]).max() < 1


def test_colour_channels():
    rgb = np.dstack(texture(3))
    (bag,), _ = sample(rgb, colour=True, scale=False)
    assert bag.channels == ("red", "green", "blue")
    assert np.array_equal(bag.planes[0], texture(3))
    (bag,), _ = sample(rgb[..., 0], colour=True, scale=False)
    assert np.array_equal(bag.planes[0], texture(1).repeat(3, 0))


def test_whole_is_one_window_around_the_field():
    (bag,), _ = sample(texture(1, 50, 70), size="whole")
    assert (bag.windows.tolist(), bag.size, bag.field) == ([[0, 0, 0]], (50, 70), None)
    (bag,), _ = sample(texture(1), size="whole", field=(50, 60, 20))
    assert (bag.windows.tolist(), bag.size) == ([[0, 30, 40]], (41, 41))


def test_a_range_keeps_the_numbers_of_the_file():
    bags, sampling = sample(texture(9), range(3, 8), every=2)
    assert [bag.unit for bag in bags] == [3, 5, 7]
    assert (sampling.set_aside, sampling.notes) == ({"thinned": 2}, [])
    assert "ends before" in sample(texture(9), range(3, 12))[1].notes[0]
    with pytest.raises(InputError, match="has 9 frames"):
        sample(texture(9), range(9, 12))


@pytest.mark.parametrize("field", ["none", (59.5, 59.5, 58)])
def test_the_size_that_the_message_offers_is_the_largest_that_fits(field):
    with pytest.raises(InputError, match="No patch of 130 pixels") as caught:
        sample(texture(1), size=130, field=field)
    offered = int(re.search(r"--set sampler.size=(\d+)", str(caught.value))[1])
    assert sample(texture(1), size=offered, field=field)[0]
    with pytest.raises(InputError):
        sample(texture(1), size=offered + 1, field=field)


@given(st.integers(1, 12), st.integers(1, 12), st.integers(1, 3), st.integers(0, 9))
def test_tiny_pictures_are_sampled_whole(rows, columns, count, seed):
    frames = np.random.default_rng(seed).integers(0, 2, (count, rows, columns, 1), np.uint8) * 200
    bags, _ = sample(frames, size="whole", set_aside=False)
    assert [bag.tiles().shape[2:] for bag in bags] == [bags[0].size] * count


def test_a_mask_picture_is_the_field(tmp_path):
    mask, path = np.zeros((120, 120), bool), tmp_path / "mask.png"
    mask[10:60, 20:100] = True
    Image.fromarray(mask).save(path)
    drawn = Case("c", "row 2", None, mask=Source(path)).drawn_field()
    (bag,) = Patches(size=32).sample(ArrayVideo(np.asarray(texture(1))), Sampling(field=drawn))
    assert np.array_equal(bag.field, mask)
    assert mask[covered(bag)].all()
    with pytest.raises(InputError, match="Draw the mask"):
        list(Patches(size=32).sample(ArrayVideo(np.asarray(texture(1, 99))), Sampling(field=drawn)))


@pytest.mark.parametrize(
    "settings",
    [
        {"size": 0},
        {"size": "all"},
        {"field": "round"},
        {"field": (1, 1, 0)},
        {"field": (900, 900, 5)},
    ],
)
def test_wrong_settings_are_refused(settings):
    with pytest.raises(InputError):
        sample(texture(1), **settings)


def test_a_scan_is_sent_to_views(shared):
    volume = read(next((shared / "lidc-cubes" / "images").iterdir()))
    with pytest.raises(InputError, match="'views'"):
        Patches().sample(volume, Sampling())


class Generated(Video):
    """Counts how many of its frames are alive at once."""

    def __init__(self, make):
        super().__init__()
        self.make, self.alive, self.most = make, [], 0

    def frames(self, *, grey=False):
        for number in range(80):
            pixels = self.make(number)
            self.alive = [ref for ref in self.alive if ref() is not None] + [weakref.ref(pixels)]
            self.most = max(self.most, len(self.alive))
            yield Frame(pixels, None)


@pytest.mark.parametrize("dark", [0, 30])
def test_few_frames_are_held(dark):
    video = Generated(lambda number: texture(1, seed=number)[0] * np.uint8(number >= dark))
    assert [bag.unit for bag in sample(video)[0]] == list(range(dark, 80))
    assert video.most <= 17


def test_frames_of_changing_size_never_reach_a_kernel():
    with pytest.raises(InputError, match="Frame 20"):
        sample(Generated(lambda number: texture(1, 120 - (number >= 20), seed=number)[0]))
