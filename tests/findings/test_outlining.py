import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from medfeat.data.volume import Volume
from medfeat.findings.measuring import long_axis_mm, volume_mm3
from medfeat.findings.merging import find
from medfeat.findings.outlining import outline_at
from medfeat.study.outlines import short_axis_mm
from tests.findings.phantoms import FAT, NODE, WINDOW, dice, imaged, inside, positions_of, scan

pytestmark = pytest.mark.filterwarnings("error")
ORIGIN = np.zeros(3)


def overlap(volume, outline, centre, radius):
    positions = positions_of(volume)
    return dice(outline.nearest(positions), inside(positions, centre, radius))


@pytest.mark.parametrize("radius", [3, 6, 12, 22])
@pytest.mark.parametrize("off_centre", [0, 0.85])
def test_a_ball_is_outlined_from_anywhere_inside(radius, off_centre):
    volume = scan([(ORIGIN, radius)])
    outline = outline_at(volume, np.array([0.6, -0.64, 0.48]) * radius * off_centre, WINDOW)
    assert overlap(volume, outline, ORIGIN, radius) > 0.85
    assert short_axis_mm(outline) == pytest.approx(2 * radius, abs=1.2)


@pytest.mark.parametrize("density", [NODE, 160])
@pytest.mark.parametrize("vessel_radius", [3, 11])
def test_a_touching_vessel_stays_outside(density, vessel_radius):
    volume = scan([])
    positions = positions_of(volume)
    tissue = np.where(inside(positions, ORIGIN, 6), NODE, FAT)
    tissue[inside(positions[..., :2], [5.5 + vessel_radius, 0], vessel_radius)] = density
    volume.array = imaged(tissue)
    outline = outline_at(volume, np.array([2.0, 1, 0]), WINDOW)
    assert overlap(volume, outline, ORIGIN, 6) > 0.85
    assert short_axis_mm(outline) == pytest.approx(12, abs=1.2)


def test_a_lesion_darker_than_its_organ_is_outlined():
    volume = scan([(ORIGIN, 100, 120), (ORIGIN, 8, 20)])
    assert overlap(volume, outline_at(volume, ORIGIN + 1, WINDOW), ORIGIN, 8) > 0.85


def test_the_axes_of_an_ellipsoid_are_measured_in_the_axial_plane():
    volume = scan([])
    x, y, z = np.moveaxis(positions_of(volume), -1, 0)
    body = (x + y) ** 2 / 2 / 10**2 + (x - y) ** 2 / 2 / 6**2 + z**2 / 13**2 < 1
    volume.array = imaged(np.where(body, NODE, FAT))
    outline = outline_at(volume, ORIGIN + 2, WINDOW)
    assert short_axis_mm(outline) == pytest.approx(12, abs=1.2)
    assert long_axis_mm(outline) == pytest.approx(20, abs=1.2)
    assert volume_mm3(outline) == pytest.approx(4 / 3 * np.pi * 10 * 6 * 13, rel=0.15)


def test_the_order_and_direction_of_the_axes_change_nothing():
    volume = scan()
    affine = volume.affine[:, [2, 0, 1, 3]] * [-1, 1, 1, 1]
    affine[:3, 3] = volume.index_to_lps([0, 0, 80])
    turned = Volume(volume.array.transpose(2, 0, 1)[::-1], affine)
    one, other = (outline_at(v, np.array([-7.0, 2, -1]), WINDOW) for v in (volume, turned))
    assert dice(*(outline.nearest(positions_of(volume)) for outline in (one, other))) > 0.99


@given(
    st.tuples(*[st.integers(1, 12)] * 3),
    st.tuples(*[st.floats(0.3, 8)] * 3),
    st.sampled_from(["noise", "flat", "nan"]),
    st.tuples(*[st.floats(-0.5, 1.5)] * 3),
)
def test_any_scan_and_point_give_a_measurable_outline(shape, spacing, content, place):
    array = np.random.default_rng(0).normal(0, 300 * (content != "flat"), shape)
    array[array > 0] = np.nan if content == "nan" else array[array > 0]
    volume = Volume(array, np.diag([*spacing, 1]))
    outline = outline_at(volume, volume.index_to_lps(np.multiply(place, shape)), WINDOW)
    assert 0 < short_axis_mm(outline) <= long_axis_mm(outline) + 1e-9


@pytest.mark.parametrize("gap", [0, 2])
def test_duplicates_merge_and_neighbours_do_not(gap):
    """The two nearest candidates are in different nodes, and the two farthest in the same one."""
    volume = scan([(np.array([-11.0, 0, 0]), 11), (np.array([4.0 + gap, 0, 0]), 4)])
    positions = np.array([[-3, 0, 0], [2 + gap, 0, 0], [-19, 2, 2], [5 + gap, 1, 1], [-11, 0, 8]])
    findings = find(volume, positions * 1.0, np.array([3.0, 4, 5, 1, 2]), 0, WINDOW)
    assert [finding.candidates for finding in findings] == [[2, 0, 4], [1, 3]]
    large, small = (finding.outline.nearest(positions_of(volume)) for finding in findings)
    assert not (large & small).any()
    assert dice(small, inside(positions_of(volume), [4 + gap, 0, 0], 4)) > 0.8


def test_the_threshold_itself_counts_and_ties_do_not_depend_on_order():
    volume, scores = scan(), np.array([1.0, 1, 0.999])
    positions = np.array([[-9.0, 4, -3], [13, -8, 6], [20, 20, 20]])
    ranked = [
        [finding.position.tolist() for finding in find(volume, points, scores, 1, WINDOW)]
        for points in (positions, positions[[1, 0, 2]])
    ]
    assert ranked[0] == ranked[1] == positions[:2].tolist()
