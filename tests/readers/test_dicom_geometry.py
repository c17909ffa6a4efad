"""Where each voxel lies."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial.transform import Rotation

import medfeat
from medfeat import InputError
from tests.readers import dicom_files as make
from tests.readers.dicom_files import ct, noise, save, save_all, update

pytestmark = pytest.mark.filterwarnings("error")


def field(points):
    return points @ [3.0, -5.0, 7.0] + 11


def scan_of_field(positions, cosines=make.AXIAL, spacing=(1, 1), rescales=None, **attributes):
    """Slices of a linear field, computed from the standard's equation for each pixel's place."""
    rows, columns = np.indices((9, 7))[..., None]
    in_plane = rows * spacing[0] * np.array(cosines[3:]) + columns * spacing[1] * np.array(
        cosines[:3]
    )
    rescales = [(0.1, 0)] * len(positions) if rescales is None else rescales
    stored = [
        np.rint((field(position + in_plane) - intercept) / slope).astype(np.int16)
        for position, (slope, intercept) in zip(positions, rescales, strict=True)
    ]
    return [
        update(one, RescaleSlope=slope, RescaleIntercept=intercept)
        for one, (slope, intercept) in zip(
            ct(stored, positions, cosines, spacing, **attributes), rescales, strict=True
        )
    ]


def error_of(volume):
    points = volume.index_to_lps(np.moveaxis(np.indices(volume.array.shape), 0, -1))
    return np.abs(volume.array - field(points))


def heights(values):
    return np.outer(values, [0, 0, 1.0])


@given(st.integers(0, 2**32), st.booleans(), st.booleans())
def test_any_orientation_tilt_spacing_order_and_rescale(tmp_path_factory, seed, uneven, one_file):
    random = np.random.default_rng(seed)
    along_row, down, normal = Rotation.random(random_state=random).as_matrix()
    gaps = np.repeat(random.uniform(0.5, 3) * np.array([1, random.uniform(1.2, 2.5) ** uneven]), 4)
    advance = random.choice([-1, 1]) * normal + np.tan(random.uniform(-0.5, 0.5)) * down
    positions = random.uniform(-60, 60, 3) + np.outer([0, *gaps.cumsum()], advance)
    rescales = np.column_stack([random.choice([0.1, 0.25, 0.5], 9), random.integers(-500, 500, 9)])
    slices = scan_of_field(positions, [*along_row, *down], random.uniform(0.3, 2, 2), rescales)
    slices = [slices[number] for number in random.permutation(9)]
    folder = tmp_path_factory.mktemp("scan")
    volume = medfeat.read(save_all(folder, [make.enhanced(slices)] if one_file else slices))
    assert error_of(volume).max() < 0.26
    ends = volume.index_to_lps([[0, 0, 0], [len(volume.array) - 1, 0, 0]])
    assert np.allclose(sorted(ends.tolist()), sorted(positions[[0, -1]].tolist()), atol=1e-4)
    assert uneven or volume.array.shape == (9, 9, 7)


def test_names_and_instance_numbers_do_not_decide_the_order(tmp_path):
    slices = [update(s, InstanceNumber=n) for s, n in zip(ct(), [3, 1, 5, 2, 4], strict=True)]
    assert np.array_equal(medfeat.read(save_all(tmp_path, slices[::-1])).array, noise())


def test_spacing_comes_from_positions_and_rows_come_first(tmp_path):
    slices = ct(spacing=(0.5, 0.8), SliceThickness=5, SpacingBetweenSlices=7)
    volume = medfeat.read(save_all(tmp_path, slices))
    assert np.allclose(volume.index_to_lps([1, 1, 1]), [0.8, 0.5, 2])


def test_rounded_positions_are_not_resampled(tmp_path):
    volume = medfeat.read(save_all(tmp_path, ct(positions=np.round(0.625 * np.arange(20), 1))))
    assert (volume.array.dtype, len(volume.array), volume.notes) == (np.int16, 20, [])


@pytest.mark.parametrize("counted", [True, False])
@pytest.mark.parametrize("lost", [[4], [1], [8], [3, 4, 5], [3, 5], [2, 7]])
def test_missing_slices_are_refused_and_filled_only_on_request(tmp_path, lost, counted):
    slices = scan_of_field(heights(2.5 * np.arange(10)))
    slices = [one for number, one in enumerate(slices) if number not in lost]
    if not counted:
        slices = [update(one, InstanceNumber=number) for number, one in enumerate(slices)]
    place = 2.5 * (lost[0] - 1)
    with pytest.raises(InputError, match=rf"z = {place:g} mm.*gap of (5|10) mm.*2.5 mm.*fill_gaps"):
        medfeat.read(save_all(tmp_path, slices))
    volume = medfeat.read(tmp_path, fill_gaps=True)
    assert len(volume.array) == 10
    assert error_of(volume).max() < 0.06
    assert "Missing slices" in volume.notes[0]


def test_every_other_slice_missing_for_a_while_is_seen_from_the_count(tmp_path):
    slices = ct(positions=np.arange(12))
    with pytest.raises(InputError, match="missing"):
        medfeat.read(save_all(tmp_path, slices[:4] + slices[5::2]))


@pytest.mark.parametrize(
    "gaps", [[2.5] * 4 + [5] * 4, [4, 4, 4, 1.08, 7, 7], [5, 5, 2, 2, 2, 5, 5], [1, 1.3, 1.7, 2.2]]
)
def test_deliberately_uneven_spacing_is_resampled(tmp_path, gaps):
    volume = medfeat.read(save_all(tmp_path, scan_of_field(heights(np.cumsum([0, *gaps])))))
    assert error_of(volume).max() < 0.06
    assert "uneven" in volume.notes[0]


@pytest.mark.parametrize("tag", [20, -20, 0])
def test_gantry_tilt_comes_from_positions(tmp_path, tag):
    cosines = (1, 0, 0, 0, np.cos(np.radians(20)), -np.sin(np.radians(20)))
    slices = scan_of_field(heights(3 * np.arange(5)), cosines, GantryDetectorTilt=tag)
    volume = medfeat.read(save_all(tmp_path, slices))
    assert error_of(volume).max() < 0.06
    assert "20.0 degrees" in volume.notes[0]


def test_a_slice_that_is_shifted_in_its_plane(tmp_path):
    positions = heights(range(5))
    positions[2, :2] = 1.5, -1
    volume = medfeat.read(save_all(tmp_path, scan_of_field(positions)))
    assert error_of(volume)[:, 2:-2, 2:-2].max() < 0.06


@pytest.mark.parametrize(
    ("lying", "cosines"),
    [("FFS", (1, 0, 0, 0, 1, 0)), ("HFP", (-1, 0, 0, 0, -1, 0)), ("FFDR", (0, -1, 0, -1, 0, 0))],
)
def test_the_patients_position_flips_nothing(tmp_path, lying, cosines):
    slices = scan_of_field(heights([0, -2, -4]), cosines, PatientPosition=lying)
    assert error_of(medfeat.read(save_all(tmp_path, slices))).max() < 0.06


@pytest.mark.parametrize(
    "shared", [(), ("PixelValueTransformationSequence", "PixelMeasuresSequence")]
)
@pytest.mark.parametrize("packed", [False, True])
def test_enhanced_groups_may_be_shared_or_not(tmp_path, shared, packed):
    slices = ct(RescaleIntercept=-100)
    dataset = make.enhanced([slices[number] for number in (3, 0, 4, 1, 2)], shared)
    path = make.zipped(tmp_path / "a.zip", [dataset]) if packed else save(tmp_path / "a", dataset)
    assert np.array_equal(medfeat.read(path).array, noise() - 100)


@pytest.mark.parametrize("victims", [slice(None), slice(0, 1)])
@pytest.mark.parametrize(
    "fault",
    [
        {"ImagePositionPatient": None},
        {"ImageOrientationPatient": None},
        {"ImageOrientationPatient": [0] * 6},
        {"PixelSpacing": None},
        {"PixelSpacing": [0, 0]},
    ],
)
def test_no_grid_is_invented(tmp_path, fault, victims):
    slices = ct()
    for one in slices[victims]:
        update(one, **fault)
    with pytest.raises(InputError, match=r"0\.dcm has no valid position"):
        medfeat.read(save_all(tmp_path, slices))
