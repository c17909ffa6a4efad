import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from medfeat import InputError, Volume
from medfeat.data.bag import Sampling
from medfeat.data.lesions import Lesion, outline_planes
from medfeat.samplers.views import Views
from medfeat.study.cases import Candidate, Case
from medfeat.study.outlines import mask_lesions
from medfeat.study.truth import annotate, hits


def two_cubes(first=1, second=1):
    array = np.zeros((60, 20, 20), np.uint8)
    array[2:7, 2:7, 2:7], array[12:17, 2:7, 2:7] = first, second
    return Volume(array, np.eye(4))


def struck(mask, candidates, lesions=None):
    case = Case("c", "row 2", two_cubes(), mask=mask, candidates=candidates, lesions=lesions)
    known = annotate(case, two_cubes())
    found = hits(case, known.lesions, case.candidate_positions())
    return [[known.lesions[place].name for place in hit] for hit in found]


@given(st.floats(4, 12), st.floats(1.3, 2), st.floats(0, np.pi), st.permutations(range(3)))
def test_the_short_axis_of_an_ellipse_is_within_a_pixel(half, stretch, angle, order):
    affine = np.eye(4)
    affine[:3, :3] = np.diag([0.7, 0.8, 2.5])[:, order]
    shape = np.array([80, 80, 5])[order]
    grid = Volume(np.zeros(shape), affine)
    x, y, _ = (grid.index_to_lps(np.moveaxis(np.indices(shape), 0, -1)) - 28).T
    along, across = x * np.cos(angle) + y * np.sin(angle), y * np.cos(angle) - x * np.sin(angle)
    inside = ((along / stretch) ** 2 + across**2 <= half**2).T
    (lesion,) = mask_lesions(Volume(inside.astype(np.uint8), affine))
    assert lesion.short_axis_mm == pytest.approx(2 * half, abs=0.9)


def test_lesions_are_labels_or_the_pieces_of_a_binary_mask():
    assert [lesion.name for lesion in mask_lesions(two_cubes(255, 255))] == ["1", "2"]
    found = mask_lesions(two_cubes(7, 3))
    assert {lesion.name: lesion.centre.tolist() for lesion in found} == {
        "3": [14, 4, 4],
        "7": [4, 4, 4],
    }


def test_the_mask_labels_candidates_unless_their_table_does():
    inside, beside = (4, 4, 4), (18, 4, 4)
    assert struck(two_cubes(), [Candidate(inside), Candidate(beside)]) == [["1"], []]
    assert struck(two_cubes(), [Candidate(inside, False), Candidate(beside, True)]) == [[], ["2"]]
    with pytest.raises(InputError, match="marked true but lies over 15 mm"):
        struck(two_cubes(), [Candidate((55, 4, 4), True)])


def test_a_lesion_table_takes_its_outlines_by_position():
    table = [Lesion("1", np.array([14.0, 4, 4]))]
    assert struck(two_cubes(1, 2), [Candidate((4, 4, 4)), Candidate((16, 6, 6))], table) == [
        [],
        ["1"],
    ]


def test_a_point_lesion_is_a_sphere_that_ends_before_its_radius():
    table = [Lesion("a", np.zeros(3), 10), Lesion("b", np.array([8.0, 0, 0]), 10)]
    marks = [Candidate((4, 0, 0)), Candidate((0, 5, 0))]
    assert struck(None, marks, table) == [["a", "b"], []]
    with pytest.raises(InputError, match="neither a size nor an outline"):
        struck(None, marks, [Lesion("a", np.zeros(3))])


@given(st.integers(0, 999))
def test_outlines_fall_on_a_bag_where_its_pixels_lie(seed):
    random = np.random.default_rng(seed)
    mask = two_cubes(1, 2)
    mask.affine[:3, :3] = np.eye(3) + random.normal(0, 0.2, (3, 3))
    outlines = [lesion.outline for lesion in mask_lesions(mask)]
    points = mask.index_to_lps(random.uniform(2, 12, (1, 3)))
    (bag,) = Views(size=21).sample(mask, Sampling(points=points))
    assert np.array_equal(outline_planes(bag, outlines), mask.nearest(bag.pixel_positions()))


def test_lesions_that_touch_in_the_mask_share_it_out():
    mask = two_cubes()
    mask.array[2:17, 2:7, 2:7] = 1
    table = [Lesion("a", np.array([4.0, 4, 4])), Lesion("b", np.array([14.0, 4, 4]))]
    assert struck(mask, [Candidate((3, 4, 4)), Candidate((11, 4, 4))], table) == [["a"], ["b"]]


def test_a_label_in_pieces_is_centred_on_tissue_and_a_lesion_off_the_scan_is_refused():
    mask = two_cubes()
    mask.array[2:7, 7, 2:7], mask.array[40, 10, 10] = 1, 2
    known = annotate(Case("c", "", mask, mask=mask), mask)
    assert known.lesions[0].centre.tolist() == [4, 4.5, 4]
    assert "separate pieces" in known.notes[0]
    with pytest.raises(InputError, match="Among its lesions"):
        struck(None, [], [Lesion("a", np.array([-40.0, -15, 4]), 9)])
