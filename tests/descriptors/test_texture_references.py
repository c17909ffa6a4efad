"""The array functions against values from other implementations."""

import json

import numpy as np
import pytest

from medfeat.descriptors.glcm import glcm_features
from medfeat.descriptors.hog import hog_features
from medfeat.descriptors.lbp import lbp_codes, lbp_histograms
from medfeat.descriptors.ldp import ldp_histograms
from medfeat.descriptors.texture import HARALICK
from medfeat.descriptors.windows import Windows


@pytest.mark.parametrize(("points", "radius"), [(16, 5), (8, 1)])
def test_lbp_equals_scikit_image(shared, points, radius):
    reference = np.load(shared / "reference" / "lbp_skimage.npz")
    image, uniform = reference["image"], reference[f"riu2_n{points}_r{radius}"]
    assert np.array_equal(lbp_codes(image, radius, points), reference[f"codes_n{points}_r{radius}"])
    each_pixel = Windows.at(image.shape, np.argwhere(uniform >= 0), (2 * radius + 1,) * 2)
    shares = lbp_histograms(image, radius, points, windows=each_pixel)
    assert np.array_equal(shares, np.eye(points + 2)[uniform.ravel()])


@pytest.mark.parametrize(("order", "radius"), [(2, 1), (3, 1), (3, 5)])
def test_ldp_equals_phan(shared, order, radius):
    reference = np.load(shared / "reference" / "ldp_phan.npz")
    counts = reference[f"counts_o{order}_r{radius}"]
    shares = ldp_histograms(reference[f"image_o{order}_r{radius}"], order, radius)
    assert np.array_equal(np.rint(shares.reshape(4, 256) * counts[0].sum()), counts)


def test_glcm_matches_the_ibsi_phantom(shared):
    reference = json.loads((shared / "reference" / "glcm_ibsi.json").read_text())
    slices = zip(np.array(reference["image"]), np.array(reference["mask"]), strict=True)
    features = [
        glcm_features(image, 6, windows=Windows.at(image.shape, mask=mask), quantised=True)[0]
        for image, mask in slices
    ]
    expected = {row["name"].replace(" ", "_"): row["averaged_2d"] for row in reference["features"]}
    np.testing.assert_allclose(
        np.mean(features, axis=0), [expected[n] for n in HARALICK], rtol=5e-3
    )


def test_hog_matches_scikit_image(shared):
    reference = np.load(shared / "reference" / "hog_dalal_skimage.npz")
    np.testing.assert_allclose(
        hog_features(reference["patch"])[0], reference["hog"].ravel(), atol=1e-6
    )
