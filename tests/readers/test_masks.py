"""Label images, DICOM SEG and RTSTRUCT on their scan's grid."""

import nibabel
import nrrd
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial.transform import Rotation
from skimage.measure import points_in_poly

import medfeat
from medfeat import InputError, Volume
from medfeat.readers.placing import place
from medfeat.readers.polygons import fill_even_odd
from tests.readers import dicom_files as make
from tests.readers.dicom_files import blob, ct, rtstruct, save, seg, seg_of, square, update

# Python hides these from users, and pynrrd and highdicom cause them on Python 3.12 and later.
pytestmark = pytest.mark.filterwarnings(
    "error", "ignore::DeprecationWarning", "ignore::ResourceWarning"
)


@pytest.fixture
def slices():
    return ct()


@pytest.fixture
def read(tmp_path, slices):
    """Saves a DICOM mask and reads it onto the slices, or onto others."""

    def read(dataset, segment=None, on=slices):
        volume = medfeat.read(make.save_all(tmp_path / "scan", on))
        return medfeat.read_mask(save(tmp_path / "mask.dcm", dataset), volume, segment)

    return read


@pytest.fixture
def like(tmp_path, slices):
    return medfeat.read(make.save_all(tmp_path / "scan", slices))


def nifti(path, array, affine):
    nibabel.save(nibabel.Nifti1Image(array, np.diag([-1, -1, 1, 1]) @ affine), path)
    return path


def shifted(affine, *indices):
    return affine @ nibabel.affines.from_matvec(np.eye(3), indices)


def test_label_images_flipped_cropped_transposed_and_rounded(tmp_path, like):
    labels = (blob() + 300 * blob(4, slice(8, 12))).astype(np.int16)
    flip = np.diag([1, -1, 1, 1])
    for array, affine in [
        (labels[:, ::-1], shifted(like.affine, 0, 11, 0) @ flip),
        (labels[1:, 2:], shifted(like.affine, 1, 2, 0)),
        (np.pad(labels, 3), shifted(like.affine, -3, -3, -3)),
        (labels.transpose(1, 2, 0), like.affine[:, [1, 2, 0, 3]]),
        (labels.astype(np.float32), shifted(like.affine, 0.02, -0.03, 0.01)),
    ]:
        mask = medfeat.read_mask(nifti(tmp_path / "mask.nii", array, affine), like)
        assert np.array_equal(mask.array, labels)
        assert (mask.segments, mask.notes) == ({1: "1", 300: "300"}, [])
    chosen = medfeat.read_mask(tmp_path / "mask.nii", like, "300")
    assert np.array_equal(chosen.array > 0, labels == 300)


@given(st.integers(0, 2**32), st.booleans())
def test_placing_takes_the_nearest_voxel(seed, oblique):
    random = np.random.default_rng(seed)
    turn = Rotation.random(random_state=random).as_matrix() if oblique else np.eye(3)
    steps = turn[random.permutation(3)] * random.uniform(0.4, 2, 3) * random.choice([-1, 1], 3)
    affine = nibabel.affines.from_matvec(steps, random.uniform(2, 8, 3))
    labels = Volume(random.integers(1, 9, (4, 5, 6)), affine)
    like = Volume(np.zeros((9, 10, 11), int), np.eye(4))
    box, like.array[box] = place(labels, like)
    points = np.moveaxis(np.indices(like.array.shape), 0, -1)
    clear = (np.abs(labels.lps_to_index(points) % 1 - 0.5) > 1e-3).all(axis=-1)
    assert np.array_equal(like.array[clear], labels.nearest(points)[clear])


@pytest.mark.parametrize(("by", "millimetres"), [(50, "95.0"), (3, "1.0")])
def test_an_equal_shape_in_another_place_is_refused(tmp_path, like, by, millimetres):
    path = nifti(tmp_path / "mask.nii", blob().astype(np.uint8), shifted(like.affine, by, 0, 0))
    with pytest.raises(InputError, match=f"{millimetres} mm outside"):
        medfeat.read_mask(path, like)


@pytest.mark.parametrize("array", [make.noise(), blob() * 0.4, np.where(blob(), np.nan, 0)])
def test_a_scan_or_probabilities_are_no_labels(tmp_path, like, array):
    with pytest.raises(InputError, match="not a label image"):
        medfeat.read_mask(nifti(tmp_path / "mask.nii", array, like.affine), like)


def test_an_empty_label_image_is_a_scan_without_lesions(tmp_path, like):
    mask = medfeat.read_mask(nifti(tmp_path / "a.nii", like.array * 0, like.affine), like)
    assert not mask.array.any()
    assert mask.notes == ["The mask is empty."]


def test_layers_from_3d_slicer(tmp_path, like):
    layers = np.stack([blob(), blob(2)]).astype(np.uint8)
    header = {"space": "LPS", "space origin": like.affine[:3, 3]}
    header["space directions"] = np.vstack([[np.nan] * 3, like.affine[:3, :3].T])
    for number, name in enumerate(["Node", "Slab"]):
        own = {"Name": name, "Layer": number, "LabelValue": 1}
        header |= {f"Segment{number}_{key}": value for key, value in own.items()}
    nrrd.write(str(path := tmp_path / "a.seg.nrrd"), layers, header)
    with pytest.raises(InputError, match="'Node' and 'Slab' overlap"):
        medfeat.read_mask(path, like)
    assert np.array_equal(medfeat.read_mask(path, like, "Slab").array > 0, blob(2))


@pytest.mark.parametrize("measures", [{}, {"SliceThickness": 6}, {"SliceThickness": 0.5}])
def test_absent_frames_are_empty(read, slices, measures):
    drawn = blob(0, 3) | blob(4, slice(5, 8), 2)
    mask = read(seg_of(slices, drawn, **measures))
    assert np.array_equal(mask.array, drawn)
    assert (mask.segments, mask.notes) == ({1: "Node 1"}, [])


def test_a_seg_that_is_flipped_or_coronal(read, slices):
    drawn = blob() | blob(3, 4, 5)
    frames = [(1, (9, 11, 2 * n), drawn[n, ::-1, ::-1]) for n in (3, 1, 2)]
    assert np.array_equal(read(seg(slices, frames, cosines=(-1, 0, 0, 0, -1, 0))).array, drawn)
    frames = [(1, (0, n, 8), drawn[::-1, n]) for n in range(2, 6)]
    coronal = seg(slices, frames, cosines=(1, 0, 0, 0, 0, -1), spacing=(2, 1))
    assert np.array_equal(read(coronal).array, drawn)


def test_each_frame_has_its_own_origin_and_bits_cross_bytes(read, slices):
    frames = [(1, (n, 2 * n, 2 * n), np.tri(3)) for n in range(4)]
    expected = np.zeros((5, 12, 10))
    for n in range(4):
        expected[n, 2 * n : 2 * n + 3, n : n + 3] = np.tri(3)
    assert np.array_equal(read(seg(slices, frames)).array, expected)


def test_a_seg_with_thicker_slices_fills_the_thin_ones(read):
    thin = ct(positions=np.arange(12))
    frames = [(1, (0, 0, z), blob()[1]) for z in (3, 6)]
    mask = read(seg(thin, frames, SpacingBetweenSlices=3), on=thin)
    assert np.flatnonzero(mask.array.any(axis=(1, 2))).tolist() == [2, 3, 4, 5, 6, 7]


def test_masks_on_a_tilted_scan(read):
    tilted = ct(cosines=(1, 0, 0, 0, np.cos(0.4), -np.sin(0.4)))
    mask = read(seg_of(tilted, blob()), on=tilted)
    assert np.array_equal(mask.array, blob())
    corners = [(1.5, 2.5), (1.5, 7.5), (5.5, 7.5), (5.5, 2.5)]
    contours = [mask.index_to_lps([(n, *corner) for corner in corners]) for n in (1, 2)]
    assert np.array_equal(read(rtstruct(tilted, {"A": contours}), on=tilted).array, blob())


def test_masks_on_uneven_slices_reach_half_way_to_their_neighbours(read):
    uneven = ct(positions=[0, 1, 2, 3, 8, 13, 18])
    drawn = blob(slice(3, 5), slice(2, 6), slice(2, 6), shape=(7, 12, 10))
    contours = [square(1.5, 5.5, z) for z in (3, 8)]
    for dataset in (seg_of(uneven, drawn), rtstruct(uneven, {"A": contours})):
        areas = read(dataset, on=uneven).array.sum(axis=(1, 2))
        assert areas.tolist() == [0] * 3 + [16] * 8 + [0] * 8


def test_overlapping_segments_must_be_chosen(read, slices):
    dataset = seg_of(slices, blob(), blob(2), blob(4), names=["Node", "Slab", "Node"])
    with pytest.raises(InputError, match=r"overlap.*'#1', 'Slab', '#3'"):
        read(dataset)
    assert np.array_equal(read(dataset, "slab").array, 2 * blob(2))
    assert np.array_equal(read(dataset, "#3").array, 3 * blob(4))
    assert np.array_equal(read(dataset, "Node").array, blob() + 3 * blob(4))


def test_fractions_are_cut_at_one_half(read, slices):
    fractions = np.arange(120).reshape(12, 10) % 101
    mask = read(
        update(seg(slices, [(1, 2, fractions)], kind="FRACTIONAL"), MaximumFractionalValue=100)
    )
    assert np.array_equal(mask.array[2], fractions >= 50)
    assert "one half" in mask.notes[0]


def test_a_label_map_without_its_background(read, slices):
    labels = blob() + 2 * blob(4)
    frames = [(None, n, labels[n]) for n in (1, 2, 4)]
    dataset = seg(slices, frames, ["Background", "A", "B"], "LABELMAP")
    mask = read(dataset)
    assert np.array_equal(mask.array, labels)
    assert mask.segments == {1: "A", 2: "B"}
    assert np.array_equal(read(dataset, "B").array, 2 * blob(4))


def test_holes_and_islands(read, slices):
    rings = [square(0.5, 8.5, 4), square(2.5, 6.5, 4), square(3.5, 4.5, 4), square(0.5, 1.5, 8)]
    expected = np.zeros((5, 12, 10))
    expected[2, 1:9, 1:9], expected[2, 3:7, 3:7], expected[2, 4, 4], expected[4, 1, 1] = 1, 0, 1, 1
    assert np.array_equal(read(rtstruct(slices, {"Ring": rings})).array, expected)


@given(st.integers(0, 2**32))
def test_filling_equals_scikit_images_point_test(seed):
    random = np.random.default_rng(seed)
    polygons = [random.uniform(0, 20, (random.integers(3, 12), 2)) for _ in range(3)]
    (row, column), inside = fill_even_odd(polygons)
    filled = np.zeros((21, 21), bool)
    filled[row : row + inside.shape[0], column : column + inside.shape[1]] = inside
    centres = np.indices(filled.shape).reshape(2, -1).T
    expected = np.logical_xor.reduce([points_in_poly(centres, polygon) for polygon in polygons])
    assert np.array_equal(filled.ravel(), expected)


def test_oblique_contours_of_a_ball(read):
    fine = ct(make.noise((30, 30, 30)), np.arange(30))
    turn, angles = Rotation.from_rotvec([0.5, 0.3, 0]).as_matrix(), np.linspace(0, 6.2, 60)
    circle = np.column_stack([np.cos(angles), np.sin(angles), 0 * angles])
    contours = [(circle * np.sqrt(100 - z**2) + [0, 0, z]) @ turn + 15 for z in np.arange(-9.5, 10)]
    inside = read(rtstruct(fine, {"Ball": contours}), on=fine).array > 0
    distance = np.linalg.norm(np.moveaxis(np.indices(inside.shape), 0, -1) - 15, axis=-1)
    assert inside[distance < 9.3].all()
    assert not inside[distance > 10.7].any()


def test_points_lines_and_empty_regions(read, slices):
    line = square(1, 5, 2)[:2]
    regions = {"Marker": [line[:1]], "Line": [line], "None": [], "GTV": [square(0.5, 3.5, 2), line]}
    dataset = rtstruct(slices, regions)
    mask = read(dataset)
    assert (np.count_nonzero(mask.array), mask.segments) == (9, {4: "GTV"})
    for name in ("Marker", "Line", "None", "Absent"):
        with pytest.raises(InputError, match=rf"'{name}'.*Choose one.*'GTV'"):
            read(dataset, name)
    with pytest.raises(InputError, match="no contour"):
        read(rtstruct(slices, {"Marker": [line[:1]]}))


@pytest.mark.parametrize(
    "draw", [lambda s: seg_of(s, blob()), lambda s: rtstruct(s, {"A": [square(0.5, 3.5, 2)]})]
)
def test_broken_references(read, slices, draw):
    frame = slices[0].FrameOfReferenceUID
    expected = read(draw(slices)).array
    mask = read(draw(ct(FrameOfReferenceUID=frame)))
    assert np.array_equal(mask.array, expected)
    assert "matched by position" in mask.notes[0]
    dataset = draw(slices)
    mask = read(dataset, on=[update(one, FrameOfReferenceUID="1.5") for one in slices])
    assert np.array_equal(mask.array, expected)
    assert "another frame" in mask.notes[0]
    with pytest.raises(InputError, match="another scan"):
        read(draw(ct()))


@pytest.mark.parametrize("undefined", [False, True])
def test_a_mask_that_is_cut_anywhere_is_refused(tmp_path, slices, like, undefined):
    contours = [square(0.5, 3.5, z) for z in (2, 4)]
    for dataset in (seg_of(slices, blob()), rtstruct(slices, {"A": contours})):
        for element in dataset.iterall():
            element.is_undefined_length = undefined and element.VR == "SQ"
        content = make.encoded(dataset)
        for length in range(1, len(content) - 1, 13):
            (tmp_path / "mask").write_bytes(content[:length])
            with pytest.raises(InputError):
                medfeat.read_mask(tmp_path / "mask", like)


def test_names_that_repeat_the_patient_are_hidden_but_can_be_asked_for(read, slices):
    names = ["zxqvurt_GTV", "node 16.03.1947", "ACC90417", "Liver"]
    dataset = seg_of(slices, blob(), blob(1), blob(3), blob(4), names=names)
    with pytest.raises(InputError, match="'Segment 1', 'Segment 2', 'Segment 3', 'Liver'"):
        read(dataset)
    assert read(dataset, "zxqvurt_GTV").segments == {1: "Segment 1"}


def test_a_zip_gives_the_mask_of_the_scan(tmp_path, slices):
    other = ct(SeriesNumber=3)
    datasets = [*slices, *other, seg_of(other, blob(0)), seg_of(slices, blob())]
    path = make.zipped(tmp_path / "a.zip", datasets)
    assert np.array_equal(medfeat.read_mask(path, medfeat.read(path, series="2")).array, blob())


def test_scan_and_mask_swapped(tmp_path, slices, like):
    with pytest.raises(InputError, match="swapped"):
        medfeat.read_mask(tmp_path / "scan", like)
    with pytest.raises(InputError, match="mask and no scan"):
        medfeat.read(save(tmp_path / "mask", seg_of(slices, blob())))


def test_a_hole_whose_plane_was_rounded_differently(read, slices):
    contours = [square(0.5, 8.5, 4.04), square(2.5, 6.5, 3.96)]
    assert np.count_nonzero(read(rtstruct(slices, {"Ring": contours})).array) == 64 - 16
