import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import ndimage
from skimage.feature import hessian_matrix, hessian_matrix_eigvals

from medfeat.descriptors.radial import Rays
from medfeat.descriptors.rays import ray_features
from medfeat.encoders.three_planes import ThreePlanes

Y, X = np.indices((45, 45)) - 22.0


def ellipse(radii, centre=(0, 0), inside=0.6, outside=0.1):
    distance = np.hypot((Y - centre[0]) / radii[0], (X - centre[1]) / radii[1])
    share = ((1 - distance) * min(radii) + 0.5).clip(0, 1)
    return np.float32(outside + (inside - outside) * share)


def features(picture, **maps):
    (found,) = ray_features(picture[None], [plane[None] for plane in maps.values()])
    names = Rays(maps=tuple(maps)).names(("intensity", *maps), picture.shape)
    return {name.removeprefix("rays_"): value for name, value in zip(names, found, strict=True)}


@given(st.floats(4, 12), st.floats(-0.4, 0.4), st.floats(-0.4, 0.4), st.booleans())
def test_a_disc_is_measured_from_anywhere_near_its_middle(radius, down, along, dark):
    shades = {"inside": 0.1, "outside": 0.6} if dark else {}
    found = features(ellipse((radius, radius), (down * radius, along * radius), **shades))
    assert found["half_edge_rank16"] == pytest.approx(radius, abs=0.4)
    assert found["shift"] == pytest.approx(radius * np.hypot(down, along), abs=0.2 * radius)
    assert found["half_edge_elongation"] < 1.1
    assert found["inside_mean"] == pytest.approx(0.1 if dark else 0.6, abs=0.02)


def test_each_name_stands_on_its_value():
    cone = np.float32(np.hypot(Y, X) / 40)
    found = features(ellipse((9, 9)), cone=cone)
    expected = {"ring8_rank16": 0.6, "ring10_rank16": 0.1, "ring13_drop": 0.5, "shift": 0}
    expected |= {"given_ring6_rank1": 0.6, "at1.6radii_rank30": -0.5, "slope_rank16": 0.5}
    expected |= {"outside_rank1": 0.1, "inside_deviation": 0, "far_edge_relative_rank8": 1}
    expected |= {"cone_ring16": 0.4, "cone_peak_rank0": 15 / 40, "cone_best_ring": 22 / 40}
    expected |= {"cone_at_edge_rank16": 8.5 / 40, "half_edge_open": 0, "near_edge_harmonic2": 0}
    assert {name: found[name] for name in expected} == pytest.approx(expected, abs=0.04)


def test_a_vessel_is_long_and_open_and_a_node_against_a_brighter_one_is_not():
    vessel = features(ellipse((4, 500)))
    assert vessel["half_edge_narrowest"] == pytest.approx(8, abs=0.3)
    assert vessel["half_edge_open"] > 0
    node = features(np.maximum(ellipse((6, 6)), ellipse((4, 500), (9.5, 0), inside=1)))
    assert node["half_edge_open"] == 0
    assert node["half_edge_elongation"] < 1.3


@pytest.mark.parametrize("scale", [2, 3.5])
def test_curvatures_are_the_hessians_eigenvalues(scale):
    picture = np.float32(np.exp(-((0.8 * Y + 0.6 * X) ** 2) / 30 - (0.6 * Y - 0.8 * X) ** 2 / 120))
    hessian = hessian_matrix(picture, scale, mode="nearest", use_gaussian_derivatives=True)
    expected = hessian_matrix_eigvals(hessian)[:, 22, 22] * scale**2
    found = features(picture)
    ours = [found[f"curvature{scale:g}_{name}"] for name in ("least", "most")]
    np.testing.assert_allclose(ours, expected, atol=0.012)


@given(st.integers(0, 1000))
def test_turning_or_mirroring_a_view_changes_nothing(seed):
    noise = ndimage.gaussian_filter(np.random.default_rng(seed).normal(size=(45, 45)), 1.5)
    picture = np.float32(ellipse((5, 8), (1, -2)) + 0.2 * noise)
    first = features(picture, edges=picture**2)
    for other in (np.rot90(picture), picture[::-1]):
        assert features(other, edges=other**2) == pytest.approx(first, abs=2e-3)


def test_three_planes_keep_axial_views_apart():
    block = np.arange(9, dtype=np.float32).reshape(1, 9, 1) ** 2
    found = dict(zip(ThreePlanes().names(["f"]), ThreePlanes().encode(block)[0], strict=True))
    assert found == pytest.approx(
        {
            "f_axial_middle": 1,
            "f_axial_mean": 5 / 3,
            "f_axial_std": np.std([0, 1, 4]),
            "f_middle_min": 1,
            "f_middle_max": 49,
            "f_mean": block.mean(),
            "f_std": block.std(),
        }
    )
