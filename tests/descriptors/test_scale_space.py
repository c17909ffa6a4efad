import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image
from scipy import ndimage
from skimage.feature import hessian_matrix_eigvals, local_binary_pattern

from medfeat.data.bag import Bag
from medfeat.descriptors.multiscale import PERCENTILES, RGB, ScaleSpace
from medfeat.descriptors.pyramid import grid_shape, resample
from medfeat.descriptors.ranks import at_ranks
from medfeat.descriptors.scale_space import scale_space_features
from medfeat.errors import InputError

NAMES = ScaleSpace().names(RGB, (1, 1))
sides = st.integers(1, 90)


def picture(*shape, seed=0):
    return np.random.default_rng(seed).integers(0, 256, shape, np.uint8)


def disc(rows, columns):
    y, x = np.ogrid[-1 : 1 : rows * 1j, -1 : 1 : columns * 1j]
    return y**2 + x**2 < 0.9


def resized(plane, shape):
    return np.asarray(Image.fromarray(np.float32(plane)).resize(shape[::-1], Image.BILINEAR), float)


def reference(image, mask, side, levels):
    """By name, from Pillow, SciPy and scikit-image."""
    found = {}

    def add(name, values, then=lambda value: value):
        for percent in PERCENTILES:
            found[f"{name}_p{percent}"] = then(np.percentile(values, percent, method="lower"))

    def root(value):
        return np.sign(value) * np.sqrt(abs(value))

    grid = grid_shape(mask.shape, side)
    r, g, b = (resized(plane * mask / 255, grid) for plane in image)
    grey = 0.299 * r + 0.587 * g + 0.114 * b
    stack = np.array([resized(mask, grid), grey, r - g, b - (r + g) / 2])
    for level in range(levels):
        for axis in (1, 2):
            stack = ndimage.correlate1d(
                stack, np.array([1, 4, 6, 4, 1]) / 16, axis, mode="constant"
            )
        inside = ndimage.binary_erosion(stack[0] > 0.5, np.ones((3, 3)))
        planes = stack[1:] / stack[0].clip(1e-6)
        for channel, plane in zip(("", "red_green_", "blue_yellow_"), planes, strict=True):
            start = f"scalespace_{channel}level{level}"
            dy, dx = np.gradient(plane)
            yy, xx = (ndimage.correlate1d(plane, [1, -2, 1], axis) for axis in (0, 1))
            high, low = hessian_matrix_eigvals([yy, np.gradient(dy, axis=1), xx])[:, inside]
            add(f"{start}_curvature_high", high, root)
            add(f"{start}_curvature_low", low, root)
            if level == 1:
                add(f"scalespace_{channel}value", plane[inside])
            if channel:
                continue
            curvedness = np.sqrt((high**2 + low**2) / 2)
            add(f"{start}_shape_high", high / (curvedness.mean() + 1e-5), root)
            add(f"{start}_shape_low", low / (curvedness.mean() + 1e-5), root)
            slope, angle = np.hypot(dx, dy)[inside], np.arctan2(dy, dx)[inside]
            found[f"{start}_upright_slope"] = np.average(np.cos(2 * angle), weights=slope)
            found[f"{start}_upright_edges"] = np.cos(2 * angle).mean()
            ridges = (xx**2 - yy**2)[inside] / 4 / curvedness
            found[f"{start}_upright_ridges"] = ridges.mean() / curvedness.mean()
            codes = local_binary_pattern(np.int64(plane * 2**40), 8, 1, "uniform")[inside]
            for code, name in enumerate([*(f"ones{n}" for n in range(9)), "nonuniform"]):
                found[f"{start}_lbp_{name}"] = np.sqrt((codes == code).mean())
        stack = stack[:, ::2, ::2]
    return found


@pytest.mark.parametrize(("shape", "round_field"), [((150, 211), True), ((50, 47), False)])
def test_every_feature_matches_the_libraries(shape, round_field):
    image, mask = picture(3, *shape), disc(*shape) if round_field else np.ones(shape, bool)
    expected = reference(image, mask, 64, 3)
    names = ScaleSpace(64, 3).names(RGB, shape)
    found = scale_space_features(image, mask if round_field else None, 64, 3)
    np.testing.assert_allclose(found, [expected[name] for name in names], atol=2e-3)


@given(sides, sides, sides, sides)
def test_resampling_matches_pillow(rows, columns, new_rows, new_columns):
    plane, shape = picture(rows, columns), (new_rows, new_columns)
    np.testing.assert_allclose(resample(plane, shape), resized(plane, shape), atol=1e-3)


@given(sides, sides, st.floats(0, 1))
def test_any_picture_and_mask_give_the_same_length_and_ignore_the_surround(rows, columns, share):
    image, mask = picture(3, rows, columns), picture(rows, columns, seed=1) < 256 * share
    found = scale_space_features(image, mask)
    assert found.dtype == np.float32 and found.shape == (len(set(NAMES)),)
    assert np.isfinite(found).all()
    other = np.where(mask, image, picture(3, rows, columns, seed=2))
    np.testing.assert_array_equal(scale_space_features(other, mask), found)


@given(st.integers(1, 20_000), st.floats(-2, 2), st.integers(0, 6))
def test_ranks_are_those_of_a_full_sort(count, mean, decimals):
    random = np.random.default_rng(count)
    values = np.float32(random.normal(mean, size=count).round(decimals))
    ranks = np.sort([0, count - 1, *random.integers(count, size=5)])
    np.testing.assert_array_equal(at_ranks(values, ranks), np.sort(values)[ranks])


def test_the_rim_of_a_field_is_no_texture():
    flat = np.full((3, 300, 300), [[[200]], [[90]], [[40]]], np.uint8)
    found = scale_space_features(flat * disc(300, 300), disc(300, 300))
    assert abs(found[["curvature" in name for name in NAMES]]).max() < 1e-3
    np.testing.assert_allclose(found[NAMES.index("scalespace_red_green_value_p1")], 110 / 255, 1e-5)


def test_grey_is_colour_without_colour():
    grey = picture(40, 60)
    alone, repeated = scale_space_features(grey), scale_space_features(np.array([grey] * 3))
    np.testing.assert_array_equal(repeated, np.pad(alone, (0, len(NAMES) - len(alone))))
    np.testing.assert_allclose(scale_space_features(grey / 255), alone, atol=0.02)


@pytest.mark.parametrize("channels", [RGB, ("intensity",), ("a", "b", "c")])
def test_each_window_is_described_alone(channels):
    planes, field = picture(2, len(channels), 50, 50), disc(50, 50)
    bag = Bag(planes, np.int32([[0, 0, 0], [1, 9, 20]]), (30, 25), channels, field=field)
    component = ScaleSpace(32, 2)
    found = component.describe(bag)
    assert found.shape == (2, len(set(component.names(channels, bag.size))))
    tile = planes[1, :, 9:39, 20:45]
    expected = scale_space_features(tile if channels == RGB else tile[0], field[9:39, 20:45], 32, 2)
    np.testing.assert_array_equal(found[1, : len(expected)], expected)


def test_too_many_levels_are_refused():
    with pytest.raises(InputError, match="at least 128"):
        ScaleSpace(side=64)
