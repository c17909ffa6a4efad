"""The texture descriptors and the Fisher vector against their fastest peers."""

import av
import numpy as np
import pytest
from skimage import feature
from sklearn.mixture import GaussianMixture

from medfeat.descriptors.gradients import Hog
from medfeat.descriptors.texture import Glcm, Lbp, Ldp
from medfeat.encoders.fisher import Fisher
from tests.benchmarks.timing import cpu_seconds, expect_faster
from tests.classifiers.trainings import training_of
from tests.descriptors.peers import histograms, ldp_codes, round_frame


@pytest.fixture(scope="module", params=["colon", "noise"])
def frame(request):
    if request.param == "noise":
        return "noise", round_frame(np.random.default_rng(0).integers(0, 256, (576, 576), np.uint8))
    path = request.getfixturevalue("shared") / "pcle-samples" / "cellvizio_colon_S01V01.mpeg"
    with av.open(path) as video:
        return "colon", round_frame(next(video.decode(video=0)).to_ndarray(format="gray")[8:584])


def covered_box(bag):
    """The least that a peer must code, and the windows' corners in it."""
    corners = bag.windows[:, 1:]
    (top, left), (bottom, right) = corners.min(axis=0), corners.max(axis=0) + bag.size
    return bag.planes[0, 0, top:bottom, left:right].copy(), corners - (top, left)


def race(name, frame, descriptor, peer_name, peer, target):
    kind, bag = frame
    ours = cpu_seconds(lambda: descriptor.describe(bag), repeats=100)
    theirs = cpu_seconds(peer, repeats=10)
    expect_faster(f"{name}, {kind}", peer_name, ours=ours, theirs=theirs, target=target)


def test_lbp(frame):
    image, corners = covered_box(frame[1])

    def peer():
        codes = feature.local_binary_pattern(image, 16, 5, "uniform").astype(np.uint8)
        return histograms(codes, corners, (105, 105), 5, 18)

    race("LBP", frame, Lbp(), "scikit-image", peer, 35)


@pytest.mark.parametrize(("levels", "target"), [(8, 6), (32, 9)])
def test_glcm(frame, levels, target):
    image, corners = covered_box(frame[1])
    angles = np.arange(4) * np.pi / 4
    properties = ("contrast", "dissimilarity", "homogeneity", "ASM", "energy", "correlation")

    def peer():
        grey = image // (256 // levels)
        tiles = (grey[y : y + 105, x : x + 105] for y, x in corners)
        matrices = [feature.graycomatrix(tile, [1], angles, levels, True, True) for tile in tiles]
        batch = np.concatenate(matrices, axis=2)
        return [feature.graycoprops(batch, name).mean(axis=1) for name in properties]

    race(f"GLCM at {levels} levels", frame, Glcm(levels), "scikit-image", peer, target)


def test_hog(frame):
    cv2 = pytest.importorskip("cv2")
    cv2.setNumThreads(1)
    image, corners = covered_box(frame[1])
    hog = cv2.HOGDescriptor((105, 105), (30, 30), (15, 15), (15, 15), 9)
    locations = [(int(x), int(y)) for y, x in corners]
    assert hog.compute(image, locations=locations).size == 52 * 1296
    race("HOG", frame, Hog(), "OpenCV", lambda: hog.compute(image, locations=locations), 4)


def test_ldp(frame):
    image, corners = covered_box(frame[1])

    def peer():
        return np.hstack(
            [histograms(c, corners, (105, 105), 15, 256) for c in ldp_codes(image, 3, 5)]
        )

    np.testing.assert_allclose(Ldp().describe(frame[1]), peer(), atol=1e-7)
    race("LDP", frame, Ldp(), "NumPy", peer, 4)


def test_fisher():
    block = np.random.default_rng(0).normal(size=(200, 52, 18)).astype(np.float32)
    state = Fisher().fit(training_of(block))
    mixture = GaussianMixture(5, covariance_type="diag", random_state=0).fit(
        block[:40].reshape(-1, 18)
    )
    ours = cpu_seconds(lambda: Fisher().encode(block, state), repeats=20)
    theirs = cpu_seconds(lambda: [feature.fisher_vector(x, mixture, improved=True) for x in block])
    expect_faster("Fisher vector", "scikit-image", ours=ours / 200, theirs=theirs / 200, target=10)
