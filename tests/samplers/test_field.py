import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image, ImageDraw
from scipy import ndimage, spatial

from medfeat.registry.reading import read
from medfeat.samplers.regions import fill_hull, grow, hull, regions
from tests.samplers.scenes import covered, in_circle, sample, texture

SHAPE = (240, 320)


def lettering(*places):
    picture = Image.new("L", SHAPE[::-1])
    for row, column in places:
        ImageDraw.Draw(picture).text((column, row), "SMITH J 1961", 255, font_size=14)
    return np.array(picture) > 100


def fan():
    y, x = np.indices(SHAPE)
    return (abs(np.arctan2(x - 160, y + 30)) < 0.55) & (np.hypot(x - 160, y + 30) < 230) & (y > 20)


@given(st.integers(0, 999), st.floats(0.1, 0.7))
def test_regions_hulls_and_growth_match_scipy(seed, density):
    mask = np.random.default_rng(seed).random((17, 23)) < density
    expected, _ = ndimage.label(mask, np.ones((3, 3)))
    labels, largest = regions(mask)
    assert np.array_equal(labels, expected)
    assert largest == np.bincount(expected[mask]).argmax()
    assert np.array_equal(grow(mask, 2), ndimage.binary_dilation(mask, np.ones((5, 5))))
    sides = spatial.ConvexHull(np.argwhere(mask)).equations
    inside = (np.dstack([*np.indices(mask.shape), np.ones(mask.shape)]) @ sides.T < 1e-9).all(2)
    assert np.array_equal(fill_hull(mask.shape, *hull(mask)), inside)


@given(st.floats(105, 135), st.floats(150, 190), st.floats(70, 135), st.integers(0, 25))
def test_a_disc_is_found_off_centre_cropped_and_beside_text(row, column, radius, ground):
    frames = np.where(in_circle(SHAPE, row, column, radius), texture(3, *SHAPE), np.uint8(ground))
    frames[:, lettering((0, 0))] = 255
    bag = sample(frames)[0][0]
    assert bag.circle == pytest.approx((row, column, radius), abs=1)


def test_the_field_waits_for_frames_that_show_more_than_a_logo():
    frames = texture(30, *SHAPE) * in_circle(SHAPE, 120, 170, 100)
    frames[:20] = 0
    frames[:, :30, :50] = 255
    bags, sampling = sample(frames)
    assert bags[0].circle == pytest.approx((120, 170, 100), abs=1)
    assert sampling.set_aside == {"dark": 20}


@pytest.mark.parametrize("count", [1, 8])
@pytest.mark.parametrize("ground", [0, 16])
def test_a_fan_keeps_its_shadows_and_loses_its_text_and_toolbar(count, ground):
    frames = np.where(fan(), texture(count, *SHAPE), np.uint8(ground))
    frames[:, 60:, 150:170] = ground
    overlays = lettering((2, 2), (30, 225))
    overlays[225:, 20:300] = True
    frames[:, overlays] = 220
    bag = sample(frames)[0][0]
    assert bag.circle is None
    assert bag.field[fan()].mean() > 0.99
    assert not (overlays & (bag.field | covered(bag))).any()


@pytest.mark.parametrize("outline", [fan(), in_circle(SHAPE, 120, 160, 115), np.ones(SHAPE, bool)])
def test_text_over_moving_tissue_stays_out_of_the_patches(outline):
    frames, text = texture(8, *SHAPE) * outline, lettering((150, 110))
    frames[:, text] = 250
    bags, sampling = sample(frames)
    assert not (text & (bags[0].field | covered(bags[0]))).any()
    assert "Burnt-in" in sampling.notes[0]


@pytest.mark.parametrize("border", [0, 255])
def test_blank_borders_are_left_out(border):
    (bag,), _ = sample(np.pad(texture(1, 64, 96)[0], 30, constant_values=border))
    assert np.array_equal(bag.field, np.pad(np.ones((64, 96), bool), 30))
    assert np.array_equal(covered(bag), bag.field)


def test_a_dark_or_vignetted_photograph_is_used_whole():
    y, x = np.indices((120, 120))
    for shade in (np.exp(-(np.hypot(y - 60, x - 60) ** 2) / 2500), (x + 8) / 128, 0.08):
        (bag,), _ = sample((texture(1)[0] * shade).astype(np.uint8) + texture(1, seed=1)[0] % 4)
        assert bag.field is None


def test_larynx_photographs_are_used_whole(shared):
    for path in (shared / "larynx-nbi").glob("*/*/*.png"):
        (bag,), _ = sample(read(path), size=48)
        assert (bag.field, len(bag.windows)) == (None, 9), path


def test_every_lung_video_gives_patches_and_no_circle(shared):
    for path in (shared / "lung-us-video" / "videos").iterdir():
        bag = sample(read(path), range(4), size=105)[0][0]
        assert bag.circle is None, path
        assert bag.tiles().shape[1:] == (1, 105, 105)


def test_the_fibre_bundle_has_one_circle_with_and_without_tissue(shared):
    for path in (shared / "pcle-samples").glob("*.tif"):
        assert sample(read(path))[0][0].circle == pytest.approx((485.6, 515.2, 452), abs=1.5)
