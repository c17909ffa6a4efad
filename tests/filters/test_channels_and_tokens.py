import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import ndimage
from skimage import feature

from medfeat.filters.channels import channel_bytes, gradient_channels
from medfeat.filters.tokens import boundary_pixels, cluster_patches, daisy


def test_channels_match_dollars_toolbox(shared):
    known = np.load(shared / "reference" / "channels_dollar.npz")
    errors = np.abs(gradient_channels(known["view"][None])[0] - known["channels"])
    assert errors.max() < 1e-2
    assert errors.mean() < 5e-4


def triangle(plane, radius):
    taps = radius + 1.0 - np.abs(np.arange(-radius, radius + 1))
    return ndimage.convolve(plane, np.outer(taps, taps) / taps.sum() ** 2)


@given(st.integers(1, 60), st.integers(1, 60))
def test_channels_of_any_size_match_scipy(rows, columns):
    view = np.random.default_rng(rows).random((rows, columns), np.float32)
    expected = []
    for sigma in (0, 1.5, 5):
        gy, gx = np.gradient(ndimage.gaussian_filter(np.pad(view, 7, "symmetric"), sigma))
        magnitude = np.hypot(gx, gy)
        magnitude /= triangle(magnitude, 5) + 0.01
        away = [(np.arctan2(gy, gx) * 4 / np.pi - k + 2) % 4 - 2 for k in range(4) if sigma < 5]
        expected += [magnitude, *(magnitude * (1 - np.abs(d)).clip(0) for d in away)]
    expected = np.array([triangle(plane, 2) for plane in expected])
    np.testing.assert_allclose(gradient_channels(view[None])[0], expected, atol=1e-4)
    np.testing.assert_allclose(channel_bytes(view[None])[0], 100 * expected, atol=0.51)


def test_daisy_matches_the_reference(shared):
    known = np.load(shared / "reference" / "daisy_skimage.npz")
    np.testing.assert_allclose(daisy(known["patches"]), known["descriptors"], atol=1e-6)


@pytest.mark.parametrize("density", [0, 0.1, 0.5])
def test_daisy_matches_scikit_image(density):
    patch = np.random.default_rng(0).random((15, 15)) < density
    expected = feature.daisy(patch * 1.0, step=1, radius=6, rings=2, normalization="l2")[1, 1]
    np.testing.assert_allclose(daisy(patch[None])[0], expected, atol=1e-6)


def test_lesions_meet_at_a_boundary_but_the_views_edge_makes_none():
    numbers = np.array([[1, 1, 1, 2, 2], [1, 1, 1, 2, 2], [1, 1, 0, 0, 0]])
    expected = [[0, 0, 1, 1, 0], [0, 0, 1, 1, 1], [0, 1, 0, 0, 0]]
    np.testing.assert_array_equal(boundary_pixels(numbers[None])[0], expected)


def test_like_outlines_share_a_token_and_there_are_no_more_tokens_than_shapes():
    patches = np.zeros((4, 15, 15), bool)
    patches[0, 7], patches[1, 7, 1:], patches[2, :, 7], patches[3, 1:, 7] = True, True, True, True
    packed = np.packbits(patches.reshape(4, -1), axis=1).repeat(3, axis=0)
    two = cluster_patches(packed, 2, np.random.default_rng(0))
    assert {tuple(half) for half in two.reshape(2, 6)} == {(1,) * 6, (2,) * 6}
    assert sorted(cluster_patches(packed, 150, np.random.default_rng(0))[::3]) == [1, 2, 3, 4]
