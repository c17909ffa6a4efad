"""The texture components on bags of every kind, against each window described on its own."""

import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import ndimage
from skimage import feature

from medfeat.data.bag import Bag
from medfeat.descriptors import glcm
from medfeat.descriptors.gradients import Hog
from medfeat.descriptors.lbp import lbp_codes, lbp_histograms
from medfeat.descriptors.pixels import Pixels
from medfeat.descriptors.texture import Glcm, Lbp, Ldp
from medfeat.errors import InputError
from tests.descriptors.peers import histograms, ldp_codes, round_frame

DEFAULTS = [Lbp(), Ldp(), Glcm(), Hog(), Lbp(border="frame"), Ldp(border="frame")]
seeds = st.integers(0, 2**32 - 1)


def scattered_bag(seed, least, dtype=np.uint8):
    """One to three planes and channels of noise, with windows anywhere, the corners too."""
    random = np.random.default_rng(seed)
    size = least + random.integers(0, 20, 2)
    spare = random.integers(0, 40, 2)
    planes, channels = random.integers(1, 4, 2)
    values = random.random((planes, channels, *(size + spare)), np.float32)
    windows = random.integers(0, [planes, *(spare + 1)], (6, 3), np.int32)
    windows[:2] = (0, 0, 0), (planes - 1, *spare)
    bag = Bag(values, windows, tuple(size.tolist()), ("red", "green", "blue")[:channels])
    return bag.as_uint8() if dtype == np.uint8 else bag


def whole(image, **settings):
    return Bag(image[None, None], np.zeros((1, 3), np.int32), image.shape, **settings)


def assert_describes(descriptor, bag, by_tile, **tolerance):
    expected = [np.concatenate([by_tile(tile) for tile in window]) for window in bag.tiles()]
    found = descriptor.describe(bag)
    assert found.dtype == np.float32
    assert len(set(descriptor.names(bag.channels, bag.size))) == found.shape[1]
    np.testing.assert_allclose(found, expected, **tolerance)


def haralick(grey, levels, distance, mask=None):
    def entropy(p):
        return -(p[p > 0] * np.log2(p[p > 0])).sum()

    def moments(p):
        mean = p @ np.arange(len(p))
        return mean, p @ (np.arange(len(p)) - mean) ** 2

    grey = grey.astype(int) if mask is None else np.where(mask, grey, levels).astype(int)
    i, j = np.indices((levels, levels)) + 1
    rows = []
    for turn, length in enumerate([1, 2**0.5] * 2):
        counts = feature.graycomatrix(
            grey, [distance * length], [turn * np.pi / 4], levels + 1, True
        )
        if not (counts := counts[:levels, :levels, 0, 0]).any():
            continue
        p = counts / counts.sum()
        single, sums, gaps = (np.bincount(k.ravel(), p.ravel()) for k in (i, i + j, abs(i - j)))
        mean, variance = moments(single)
        varies, shared = np.count_nonzero(single) > 1, 2 * entropy(single) - entropy(p)
        rows.append(
            [
                *((p**2).sum(), ((i - j) ** 2 * p).sum()),
                ((i * j * p).sum() - mean**2) / variance if varies else 1,
                *(variance, (p / (1 + (i - j) ** 2)).sum(), *moments(sums), entropy(sums)),
                *(entropy(p), moments(gaps)[1], entropy(gaps)),
                -shared / entropy(single) if varies else 0,
                np.sqrt(max(0, 1 - np.exp(-2 * shared))),
            ]
        )
    return np.mean(rows, axis=0)


@pytest.mark.filterwarnings("ignore:Applying `local_binary_pattern`")
@given(seeds, st.sampled_from([1, 1.5, 3, 5]), st.sampled_from([2, 4, 7, 16, 24, 32]))
def test_lbp_of_float_planes_equals_scikit_image(seed, radius, points):
    margin = int(np.ceil(radius))
    bag = scattered_bag(seed, 2 * margin + 1, np.float32)
    # Large values put the allowance for ties out of play.
    bag = replace(bag, planes=bag.planes * 1000)

    def by_tile(tile):
        codes = feature.local_binary_pattern(tile, points, radius, "uniform").astype(int)
        return histograms(codes, [(0, 0)], tile.shape, margin, points + 2)[0]

    assert_describes(Lbp(radius, points), bag, by_tile, atol=1e-6)


def test_lbp_ties_count_as_ones():
    assert lbp_histograms(np.full((20, 20), 201, np.uint8))[0, 16] == 1
    slope = 3 * np.add(*np.indices((30, 30)))
    assert np.all(lbp_codes(slope) == 0b1111_1100_0000_0111)


@given(seeds, st.integers(2, 8), st.integers(1, 3), st.booleans())
def test_ldp_equals_plain_numpy(seed, order, radius, extreme):
    bag = scattered_bag(seed, 2 * order * radius + 1)
    bag = replace(bag, planes=bag.planes // 128 * 255) if extreme else bag

    def by_tile(tile):
        codes = ldp_codes(tile, order, radius)
        return np.hstack(
            [histograms(c, [(0, 0)], tile.shape, order * radius, 256)[0] for c in codes]
        )

    assert_describes(Ldp(order, radius), bag, by_tile, atol=1e-6)


@given(seeds, st.sampled_from([2, 5, 8, 32]), st.integers(1, 4))
def test_glcm_equals_the_formulas(seed, levels, distance):
    def by_tile(tile):
        return haralick(tile.astype(int) * levels // 256, levels, distance)

    bag = scattered_bag(seed, distance + 1)
    assert_describes(Glcm(levels, distance), bag, by_tile, rtol=1e-5, atol=1e-6)


def test_glcm_at_256_levels_in_batches(monkeypatch):
    monkeypatch.setattr(glcm, "_MOST_COUNTERS", 200_000)
    assert_describes(Glcm(256), scattered_bag(1, 9), lambda t: haralick(t, 256, 1), rtol=1e-5)


@pytest.mark.parametrize("spread", [1, 40])
def test_glcm_of_a_large_even_window(spread):
    image = np.random.default_rng(0).integers(0, spread, (700, 900), np.uint8)
    assert_describes(Glcm(), whole(image), lambda t: haralick(t // 32, 8, 1), rtol=1e-5, atol=1e-6)


@given(seeds)
def test_glcm_counts_only_pairs_in_the_field(seed):
    bag = scattered_bag(seed, 12).select(["red"])
    field = np.random.default_rng(seed).random(bag.planes.shape[2:]) < 0.7
    field[::2] &= seed % 2 == 0  # At times only horizontal pairs remain.
    rows, columns = bag.size
    expected = [
        haralick(tile[0] // 32, 8, 1, field[y : y + rows, x : x + columns])
        for tile, (_, y, x) in zip(bag.tiles(), bag.windows, strict=True)
    ]
    np.testing.assert_allclose(Glcm().describe(replace(bag, field=field)), expected, atol=1e-5)


@given(seeds, st.integers(3, 9), st.sampled_from([3, 6, 9]), st.integers(1, 3), st.booleans())
def test_hog_equals_scikit_image(seed, cell, orientations, block, whole_numbers):
    bag = scattered_bag(seed, cell * block, np.uint8 if whole_numbers else np.float32)

    def by_tile(tile):
        values = tile / (255 if whole_numbers else np.float64(1))
        return feature.hog(values, orientations, (cell, cell), (block, block))

    assert_describes(Hog(cell, orientations, block), bag, by_tile, atol=1e-5)


def test_hog_of_a_flat_window_is_zero_below_strong_texture():
    image = np.random.default_rng(0).integers(0, 256, (200, 40), np.uint8)
    image[150:] = 77
    bag = Bag(image[None, None], np.int32([(0, 0, 0), (0, 130, 0), (0, 160, 0)]), (40, 40))
    assert [row.any() for row in Hog().describe(bag)] == [True, True, False]


@pytest.mark.parametrize("limit", ["none", "circle", "field"])
def test_frame_border_counts_pixels_whose_neighbours_are_in_the_field(limit):
    image = np.random.default_rng(0).integers(0, 256, (70, 80), np.uint8)
    corners = [(0, 0), (12, 20), (30, 40)]
    bag = Bag(image[None, None], np.int32([(0, *corner) for corner in corners]), (40, 40))
    distance = np.hypot(*(np.indices(image.shape) - np.array([34.5, 41])[:, None, None]))
    field = (distance < 36) | (limit != "field")
    counted = ndimage.binary_erosion(field, np.ones((13, 13)))
    if limit == "circle":
        counted &= distance <= 36 - 6 * np.sqrt(2)
        bag = replace(bag, circle=(34.5, 41, 36), field=distance <= 36)
    elif limit == "field":
        bag = replace(bag, field=field)

    def expected(codes, bins):
        boxes = (np.s_[y : y + 40, x : x + 40] for y, x in corners)
        return [np.bincount(codes[b][counted[b]], minlength=bins) / counted[b].sum() for b in boxes]

    ldp = np.hstack([expected(codes, 256) for codes in ldp_codes(image, 3, 2)])
    np.testing.assert_allclose(Ldp(3, 2, "frame").describe(bag), ldp, atol=1e-6)
    lbp = expected(feature.local_binary_pattern(image, 4, 6, "uniform").astype(int), 6)
    np.testing.assert_allclose(Lbp(6, 4, "frame").describe(bag), lbp, atol=1e-6)


@pytest.mark.parametrize("descriptor", DEFAULTS, ids=repr)
def test_a_window_does_not_depend_on_the_others_or_on_threads(descriptor):
    bag = round_frame(np.random.default_rng(0).integers(0, 256, (576, 576), np.uint8))
    bag.planes.flags.writeable = False
    singles = [replace(bag, windows=bag.windows[at : at + 1]) for at in range(0, 52, 5)]
    with ThreadPoolExecutor(2) as pool:
        alone = np.concatenate(list(pool.map(descriptor.describe, singles)))
    assert np.array_equal(descriptor.describe(bag)[::5], alone)


@pytest.mark.parametrize("descriptor", DEFAULTS, ids=repr)
def test_views_of_a_scan_do_not_mix(descriptor):
    planes = np.random.default_rng(0).random((27, 1, 45, 45), np.float32)
    bag = Bag(planes, np.int32([(plane, 0, 0) for plane in range(27)]), (45, 45))
    assert_describes(descriptor, bag, lambda tile: descriptor.describe(whole(tile))[0], atol=0)


def test_a_changed_field_is_not_served_the_old_plan():
    image = np.zeros((20, 20), np.uint8)
    image[:, 10:] = 255
    field = np.ones(image.shape, bool)
    assert Glcm().describe(whole(image, field=field))[0, 1] > 0
    field[:, 10:] = False
    assert Glcm().describe(whole(image, field=field))[0, 1] == 0


def test_channels_are_chosen_and_named():
    planes = np.random.default_rng(0).integers(0, 256, (1, 3, 20, 20), np.uint8)
    bag = Bag(planes, np.zeros((1, 3), np.int32), (20, 20), ("red", "green", "blue"))
    chosen = Lbp(channels=("blue", "red"))
    names = Lbp().names(bag.channels, bag.size)
    columns = [names.index(name) for name in chosen.names(bag.channels, bag.size)]
    assert np.array_equal(chosen.describe(bag), Lbp().describe(bag)[:, columns])
    assert names[21] == "lbp_r5_p16_green_ones3"
    assert Glcm().names(["intensity"], bag.size)[1] == "glcm8_contrast"
    with pytest.raises(InputError, match="Did you mean 'green'"):
        Lbp(channels=("gren",)).names(bag.channels, bag.size)
    with pytest.raises(InputError, match="each channel once"):
        Hog(channels=("red", "red"))


@pytest.mark.parametrize(
    ("descriptor", "setting", "fits"),
    [
        (Lbp(12), "radius", 11),
        (Ldp(), "radius", 3),
        (Glcm(8, 24), "distance", 23),
        (Hog(), "cell", 12),
    ],
)
def test_a_small_window_is_refused_with_the_setting_that_fits(descriptor, setting, fits):
    bag = whole(np.zeros((24, 60), np.uint8))
    with pytest.raises(InputError, match=f"24 x 60. Set its {setting} to {fits} or less"):
        descriptor.describe(bag)
    assert np.isfinite(replace(descriptor, **{setting: fits}).describe(bag)).all()


@pytest.mark.parametrize("descriptor", DEFAULTS, ids=repr)
@pytest.mark.parametrize("window", [(1, 0, 0), (0, -1, 0), (0, 0, 1)])
def test_a_window_outside_the_planes_is_refused(descriptor, window):
    bag = replace(whole(np.zeros((40, 40), np.uint8)), windows=np.int32([window]))
    with pytest.raises(InputError, match="outside the image"):
        descriptor.describe(bag)


@pytest.mark.parametrize("descriptor", [Glcm(), Lbp(border="frame")], ids=repr)
def test_a_window_outside_the_field_is_refused(descriptor):
    with pytest.raises(InputError, match="inside the field"):
        descriptor.describe(whole(np.zeros((40, 40), np.uint8), field=np.zeros((40, 40), bool)))


def test_components_load_without_heavy_libraries():
    modules = "descriptors.texture descriptors.gradients encoders.mean_std encoders.bow"
    modules += (
        " encoders.fisher encoders.vlad classifiers.svm classifiers.forest classifiers.logistic"
    )
    script = "".join(f"import medfeat.{name}\n" for name in modules.split())
    script += "import sys; print(sorted({'numba', 'scipy', 'sklearn'} & set(sys.modules)))"
    assert subprocess.check_output([sys.executable, "-c", script], text=True).strip() == "[]"


@pytest.mark.parametrize("component", [Hog(cell=2, block=8, orientations=36), Pixels()])
def test_parameters_that_multiply_past_the_limit_are_refused(component):
    windows = np.zeros((20_000, 3), np.int32)
    bag = Bag(np.zeros((1, 1, 256, 256), np.uint8), windows, (256, 256))
    with pytest.raises(InputError, match="over the limit"):
        component.describe(bag)
