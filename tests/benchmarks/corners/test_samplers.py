"""The samplers and the candidate generator's search, on simulated frames and scans."""

import cv2
import numpy as np
import pytest
import SimpleITK as sitk
from scipy import ndimage
from scipy.spatial.transform import Rotation
from skimage import feature

from medfeat.data.array_video import ArrayVideo
from medfeat.data.bag import Sampling
from medfeat.data.volume import Volume
from medfeat.samplers.blobs import SCALES
from medfeat.samplers.patches import Patches
from medfeat.samplers.random_views import RandomViews
from medfeat.samplers.views import Views
from medfeat.simulation.scans import simulate_scan
from tests.benchmarks.corners.pictures import bags_of, speckle
from tests.benchmarks.timing import cpu_seconds

sitk.ProcessObject.SetGlobalDefaultNumberOfThreads(1)
WHOLE = Patches("whole", colour=True, scale="auto")


def with_opencv(frames, stretch):
    """A round field from the opening, each frame's change, and its 8 bits inside the field."""

    def grey(frame):
        return cv2.cvtColor(frame, cv2.COLOR_RGB2GRAY) if frame.ndim == 3 else frame

    levels, previous, high = 256**frames.itemsize, None, grey(frames[0])
    for frame in frames[1:16]:
        high = cv2.max(high, grey(frame))
    lit = cv2.compare(high, 0.05 * cv2.minMaxLoc(high)[1], cv2.CMP_GT)
    outlines, _ = cv2.findContours(lit, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)
    mask = cv2.fillConvexPoly(np.zeros_like(lit), cv2.convexHull(max(outlines, key=len)), 1)
    for frame in frames:
        if len(frames) > 1:
            shade = grey(frame)
            cv2.mean(shade, mask), previous is None or cv2.norm(shade, previous, cv2.NORM_L1, mask)
            previous = shade
        if stretch:
            below = cv2.calcHist([frame], [0], mask, [levels], [0, levels]).cumsum()
            low, top = below.searchsorted(below[-1] * np.array([0.005, 0.995])).tolist()
            frame = cv2.convertScaleAbs(cv2.subtract(frame, low), alpha=255 / (top - low))
        yield cv2.split(cv2.copyTo(frame, mask))


@pytest.mark.parametrize(
    ("work", "sampler", "shape", "options"),
    [
        ("577 x 571 video, round, patches of 105", Patches(), (200, 571, 577), {}),
        (
            "12-bit video, patches of 77, overlap 0.9",
            Patches(77, 0.9),
            (100, 499, 640),
            {"bits": 12},
        ),
        ("1080p colour video, round, whole", WHOLE, (48, 1080, 1920), {"colour": True}),
    ],
)
def test_patches_of_video(corner, work, sampler, shape, options):
    frames = speckle(*shape, round_field=True, **options)
    stretch = sampler.scale is True
    first, expected = bags_of(sampler, frames[:2])[0], next(with_opencv(frames[:2], stretch))
    assert (
        np.abs(first.planes[0].astype(int) - expected).mean() < 3
    )  # The fields differ at the rim.

    def ours():
        return sum(1 for _ in sampler.sample(ArrayVideo(frames), Sampling()))

    theirs = cpu_seconds(lambda: sum(1 for _ in with_opencv(frames, stretch)), 2)
    times = cpu_seconds(ours, 2) / len(frames), {"OpenCV": theirs / len(frames)}
    bound = "the same few passes over the pixels as the peer's"
    corner("patches", f"a frame of {work}", *times, bound=bound)


@pytest.mark.parametrize(
    ("work", "sampler", "shape", "options"),
    [
        ("48 x 48 grey, patches of 16, overlap 0", Patches(16, 0), (200, 48, 48), {}),
        ("100 x 100 colour, whole", WHOLE, (200, 100, 100), {"colour": True}),
        ("100 x 100 12-bit, whole", WHOLE, (200, 100, 100), {"bits": 12}),
        ("1921 x 1079 colour, whole", WHOLE, (3, 1079, 1921), {"colour": True}),
    ],
)
def test_patches_of_stills(corner, work, sampler, shape, options):
    stills = speckle(*shape, **options)
    stretch = sampler.scale is True or "bits" in options
    ours = cpu_seconds(lambda: [len(bags_of(sampler, still)) for still in stills], 3)
    theirs = cpu_seconds(lambda: [len(next(with_opencv(s[None], stretch))) for s in stills], 3)
    times = ours / len(stills), {"OpenCV": theirs / len(stills)}
    bound = "finding the field, by more rules than the peer's one threshold"
    corner("patches", f"a still of {work}", *times, bound=bound)


def as_simpleitk(scan):
    image = sitk.GetImageFromArray(scan.array.T)
    image.SetSpacing(scan.spacing.tolist())
    image.SetOrigin(scan.affine[:3, 3].tolist())
    image.SetDirection((scan.affine[:3, :3] / scan.spacing).ravel().tolist())
    return image


def resampler():
    made = sitk.ResampleImageFilter()
    made.SetOutputPixelType(sitk.sitkFloat32)
    made.SetUseNearestNeighborExtrapolator(True)
    return made


@pytest.mark.parametrize(
    ("name", "work", "sampler", "spacing", "tilt"),
    [
        ("views", "27 views, 0.5 mm slices", Views(), (0.5, 0.5, 0.5), 0),
        ("views", "15 views, 5 mm slices", Views(offsets=(-4, -2, 0, 2, 4)), (0.8, 0.8, 5), 0),
        (
            "views",
            "27 views of 64 x 2.5 mm, oblique",
            Views(size=64, spacing=2.5),
            (0.7, 0.7, 1),
            1,
        ),
        ("random-views", "100 observations, 1.25 mm slices", RandomViews(), (0.7, 0.7, 1.25), 0),
    ],
)
def test_views(corner, name, work, sampler, spacing, tilt):
    random, affine = np.random.default_rng(0), np.eye(4)
    affine[:3, :3] = Rotation.from_rotvec([0.3 * tilt, 0.1 * tilt, 0]).as_matrix() * spacing
    scan = Volume(random.integers(-200, 300, (240, 512, 512), np.int16).T, affine)
    points = scan.index_to_lps(random.uniform(0.35, 0.65, (20, 3)) * scan.array.shape)
    image, itk, side = as_simpleitk(scan), resampler(), sampler.size
    if name == "views":
        bags = sampler.sample(scan, Sampling(points=points))
        stacks = [bag.geometry.reshape(3, -1, 3, 3) for bag in bags]
    else:
        around = sampler.observations().reshape(-1, 1, 3, 3)
        stacks = [around + np.outer([1, 0, 0], point) for point in points]

    def grid(stack):
        """Parallel planes are one call."""
        origin, down, along = stack[0]
        across = stack[1, 0] - origin if len(stack) > 1 else np.cross(down, along)
        steps = np.column_stack([along, down, across])
        lengths = np.linalg.norm(steps, axis=0)
        return origin.tolist(), lengths.tolist(), (steps / lengths).ravel().tolist()

    grids = [[grid(stack) for stack in bag] for bag in stacks]
    itk.SetSize((side, side, stacks[0].shape[1]))

    def with_simpleitk(bag):
        planes = []
        for origin, lengths, directions in bag:
            itk.SetOutputOrigin(origin), itk.SetOutputSpacing(lengths)
            itk.SetOutputDirection(directions)
            planes.append(sitk.GetArrayFromImage(itk.Execute(image)))
        return ((np.concatenate(planes) + 100) / 300).clip(0, 1)

    def with_scipy(bag):
        start, down, along = (bag.reshape(-1, 3, 3) @ np.linalg.inv(affine[:3, :3]).T).T.swapaxes(
            0, 1
        )
        steps = np.arange(side)
        places = start[..., None, None] + down[..., None, None] * steps[:, None]
        places = places + along[..., None, None] * steps
        values = ndimage.map_coordinates(scan.array, places, np.float32, 1, "nearest")
        return ((values + 100) / 300).clip(0, 1)

    def ours():
        return [bag.planes for bag in sampler.sample(scan, Sampling(points=points))]

    for expected in with_simpleitk(grids[0]), with_scipy(stacks[0]):
        # Beyond the scan, SimpleITK does not interpolate.
        assert np.isclose(ours()[0].reshape(expected.shape), expected, atol=1e-4).mean() > 0.99
    peers = {
        "SimpleITK": cpu_seconds(lambda: list(map(with_simpleitk, grids)), 2, False) / len(points),
        "SciPy": cpu_seconds(lambda: list(map(with_scipy, stacks)), 1, False) / len(points),
    }
    corner(name, f"a candidate: {work}", cpu_seconds(ours) / len(points), peers)


@pytest.mark.parametrize(
    ("work", "shape", "spacing"),
    [
        ("128 x 128 x 24, 5 mm slices", (128, 128, 24), (0.8, 0.8, 5)),
        ("384 x 300 x 240, 0.5 mm slices", (384, 300, 240), (0.7, 0.7, 0.5)),
    ],
)
def test_searching_for_candidates(corner, work, shape, spacing):
    """The peer finds blobs at the same scales, in one picture for our two, and describes none."""
    scan = simulate_scan(shape, spacing)[0]
    image, itk = as_simpleitk(scan), resampler()
    itk.SetOutputOrigin(image.GetOrigin()), itk.SetOutputSpacing([1.5] * 3)
    itk.SetSize((np.multiply(shape, spacing) / 1.5).astype(int).tolist())

    def peer():
        grid = ((sitk.GetArrayFromImage(itk.Execute(image)) + 100) / 300).clip(0, 1)
        sigmas = SCALES[0][0], SCALES[-1][0]
        return feature.blob_dog(grid, *sigmas, sigma_ratio=1.5, threshold=0.06, overlap=1)

    peers = {"SimpleITK and scikit-image, blobs alone": cpu_seconds(peer, 2, False)}
    ours = cpu_seconds(lambda: Views().survey(scan), 2)
    bound = "describing them, which is half of the time"
    corner("views", f"finding and describing blobs in {work}", ours, peers, bound=bound)
