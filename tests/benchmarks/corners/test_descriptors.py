"""The descriptors on simulated frames and views, and on one real frame where it is there."""

import ctypes
import ctypes.util

import av
import cv2
import mahotas
import numpy as np
import pytest
from numpy.lib.stride_tricks import sliding_window_view
from skimage import feature, transform

from medfeat import cores
from medfeat.data.bag import Bag
from medfeat.descriptors.felzenszwalb import Fhog
from medfeat.descriptors.gradients import Hog
from medfeat.descriptors.lenet import Lenet
from medfeat.descriptors.multiscale import PERCENTILES, ScaleSpace
from medfeat.descriptors.pixels import Pixels
from medfeat.descriptors.pretrained import Pretrained
from medfeat.descriptors.radial import Rays
from medfeat.descriptors.stack_net import StackNet
from medfeat.descriptors.texture import Glcm, Lbp, Ldp
from medfeat.descriptors.weights import find_weights
from medfeat.samplers.patches import Patches
from tests.benchmarks.corners.pictures import bags_of, speckle
from tests.benchmarks.timing import cpu_seconds
from tests.descriptors.peers import histograms, ldp_codes, round_frame

PAPER, NOISE = "a colon frame, 52 patches of 105", "a frame of noise, 52 patches of 105"
TINY, DENSE = "48 x 48, whole", "577 x 571, patches of 61, overlap 0.9"
LARGE, WHOLE = "1921 x 1079 colour, patches of 77, overlap 0", "1921 x 1079, whole"
VARIED = "stills of 48 to 100, each another size"
SAMPLED = {
    TINY: (Patches("whole"), [(48, 48)] * 50),
    DENSE: (Patches(61, 0.9), [(571, 577)]),
    LARGE: (Patches(77, 0, colour=True), [(1079, 1921)]),
    WHOLE: (Patches("whole"), [(1079, 1921)]),
    VARIED: (Patches("whole"), np.random.default_rng(0).integers(48, 101, (100, 2)).tolist()),
}
CALLS = "Python's overhead for each call"
BOUNDS = {TINY: CALLS, VARIED: "planning for a new size, which is most of the time"}


@pytest.fixture
def bags(request, work):
    if work == NOISE:
        return [round_frame(np.random.default_rng(0).integers(0, 256, (576, 576), np.uint8))]
    if work == PAPER:
        path = request.getfixturevalue("shared") / "pcle-samples" / "cellvizio_colon_S01V01.mpeg"
        with av.open(path) as video:
            return [round_frame(next(video.decode(video=0)).to_ndarray(format="gray")[8:584])]
    sampler, shapes = SAMPLED[work]
    stills = (
        speckle(1, *shape, colour=sampler.colour, seed=n)[0] for n, shape in enumerate(shapes)
    )
    return bags_of(sampler, *stills)


@pytest.fixture
def race(corner, work, bags):
    """Times a bag. A peer gets each channel's least box, the corners in it, and the size."""

    def run(name, settings, descriptor, peers, target=0, bound=""):
        boxes = [box for bag in bags for box in _boxes(bag)]
        ours = cpu_seconds(lambda: list(map(descriptor.describe, bags)), 50 if target else 5)
        times = {
            peer: cpu_seconds(lambda f=f: [f(*box) for box in boxes], 5 if target else 2, False)
            for peer, f in peers.items()
        }
        each = {peer: seconds / len(bags) for peer, seconds in times.items()}
        bound = bound or BOUNDS.get(work, "")
        corner(name, f"{work}; {settings}".rstrip("; "), ours / len(bags), each, bound=bound)
        assert min(times.values()) >= target * ours

    return run


def _boxes(bag):
    corners = bag.windows[:, 1:]
    (top, left), (bottom, right) = corners.min(axis=0), corners.max(axis=0) + bag.size
    planes = bag.planes[0, :, top:bottom, left:right]
    return [(plane.copy(), corners - (top, left), bag.size) for plane in planes]


def _tiles(image, corners, size):
    return [image[y : y + size[0], x : x + size[1]] for y, x in corners]


def _expect_same(descriptor, bag, peer, atol):
    expected = np.hstack([peer(*box) for box in _boxes(bag)])
    np.testing.assert_allclose(descriptor.describe(bag), expected, atol=atol)


@pytest.mark.parametrize(
    ("work", "radius", "points", "target"),
    [
        (PAPER, 5, 16, 35),
        (NOISE, 5, 16, 35),
        (TINY, 1, 8, 0),
        (VARIED, 1, 8, 0),
        (DENSE, 2.5, 12, 0),
        (LARGE, 1, 4, 0),
    ],
)
def test_lbp(race, bags, work, radius, points, target):
    def peer(image, corners, size):
        codes = feature.local_binary_pattern(image, points, radius, "uniform").astype(np.uint8)
        return histograms(codes, corners, size, int(np.ceil(radius)), points + 2)

    lbp = Lbp(radius, points)
    _expect_same(lbp, bags[0], peer, 0.05)  # The peer breaks ties by rounding.
    race("lbp", f"radius {radius}, {points} points", lbp, {"scikit-image": peer}, target)


@pytest.mark.parametrize(
    ("work", "order", "radius", "target"),
    [(PAPER, 3, 5, 4), (NOISE, 3, 5, 4), (TINY, 2, 1, 0), (VARIED, 2, 1, 0), (LARGE, 4, 2, 0)],
)
def test_ldp(race, bags, work, order, radius, target):
    def peer(image, corners, size):
        codes = ldp_codes(image, order, radius)
        return np.hstack([histograms(c, corners, size, order * radius, 256) for c in codes])

    ldp = Ldp(order, radius)
    _expect_same(ldp, bags[0], peer, 1e-6)
    race("ldp", f"order {order}, radius {radius}", ldp, {"NumPy": peer}, target)


@pytest.mark.parametrize(
    ("work", "levels", "distance", "target"),
    [
        *((work, 8, 1, 6) for work in (PAPER, NOISE)),
        *((work, 32, 1, 9) for work in (PAPER, NOISE)),
        (TINY, 8, 1, 0),
        (VARIED, 8, 1, 0),
        (PAPER, 256, 1, 0),
        (WHOLE, 16, 3, 0),
    ],
)
def test_glcm(race, bags, work, levels, distance, target):
    angles = np.arange(4) * np.pi / 4
    properties = ("contrast", "dissimilarity", "homogeneity", "ASM", "energy", "correlation")

    def with_scikit_image(image, corners, size):
        tiles = _tiles(image // (256 // levels), corners, size)
        matrices = [feature.graycomatrix(t, [distance], angles, levels, True, True) for t in tiles]
        batch = np.concatenate(matrices, axis=2)
        return [feature.graycoprops(batch, name).mean(axis=1) for name in properties]

    def with_mahotas(image, corners, size):
        tiles = _tiles(image // (256 // levels), corners, size)
        return [mahotas.features.haralick(t, return_mean=True, distance=distance) for t in tiles]

    glcm, (image, corners, size) = Glcm(levels, distance), _boxes(bags[0])[0]
    expected = with_mahotas(image, corners[:1], size)[0][:5]
    np.testing.assert_allclose(glcm.describe(bags[0])[0, :5], expected, 0.01)
    peers = {"scikit-image, 6 of the 13": with_scikit_image}
    peers |= {"mahotas": with_mahotas} if len(corners) < 100 and not target else {}
    race("glcm", f"{levels} levels, distance {distance}", glcm, peers, target)


@pytest.mark.parametrize(
    ("work", "cell", "orientations", "target"),
    [
        (PAPER, 15, 9, 4),
        (NOISE, 15, 9, 4),
        (TINY, 8, 9, 0),
        (VARIED, 8, 9, 0),
        (DENSE, 6, 9, 0),
        (LARGE, 11, 18, 0),
        (WHOLE, 4, 9, 0),
    ],
)
def test_hog(race, bags, work, cell, orientations, target):
    def peer(image, corners, size):
        """It also interpolates, so only the number of values is compared."""
        window = (size[1] // cell * cell, size[0] // cell * cell)
        made = cv2.HOGDescriptor(window, (2 * cell,) * 2, (cell,) * 2, (cell,) * 2, orientations)
        return made.compute(image, locations=corners[:, ::-1].tolist())

    hog = Hog(cell, orientations)
    assert hog.describe(bags[0]).size == sum(peer(*box).size for box in _boxes(bags[0]))
    race("hog", f"cells of {cell}, {orientations} bins", hog, {"OpenCV": peer}, target)


def views(count, planes, side, channels=("intensity",)):
    pictures = speckle(count * planes * len(channels), side, side) / np.float32(255)
    windows = np.pad(np.arange(planes, dtype=np.int32)[:, None], ((0, 0), (0, 2)))
    stacks = pictures.reshape(count, planes, len(channels), side, side)
    geometry = np.zeros((planes, 3, 3))
    return [Bag(stack, windows, (side, side), channels, geometry=geometry) for stack in stacks]


@pytest.mark.parametrize(
    ("count", "planes", "side", "cell", "target"),
    [(50, 27, 45, 9, 15), (50, 1, 48, 4, 0), (1, 1, 1079, 21, 0)],
)
def test_fhog(corner, count, planes, side, cell, target):
    if not (library := ctypes.util.find_library("vl")):
        pytest.skip("needs VLFeat (libvlfeat-dev)")
    vlfeat, pointer, size = ctypes.CDLL(library), ctypes.c_void_p, ctypes.c_size_t
    vlfeat.vl_hog_new.restype, vlfeat.vl_hog_new.argtypes = pointer, [ctypes.c_int, size, size]
    vlfeat.vl_hog_put_image.argtypes = [pointer, pointer, size, size, size, size]
    vlfeat.vl_hog_extract.argtypes = [pointer, pointer]
    bags, fhog, cells = views(count, planes, side), Fhog(cell), (side + cell // 2) // cell
    for bag in bags:  # Gradients that tie between two bins are the libraries' own affair.
        bag.planes[...] += np.random.default_rng(0).random(bag.planes.shape) / 255
    hog, out = vlfeat.vl_hog_new(1, 9, 0), np.empty((31, cells, cells), np.float32)
    addresses = [view.ctypes.data for bag in bags for view in bag.planes]

    def peer():
        target = out.ctypes.data
        for address in addresses:
            vlfeat.vl_hog_put_image(hog, address, side, side, 1, cell)
            vlfeat.vl_hog_extract(hog, target)

    theirs, ours = cpu_seconds(peer), cpu_seconds(lambda: list(map(fhog.describe, bags)), 20)
    assert np.abs(fhog.describe(bags[-1])[-1] - out.transpose(1, 2, 0).ravel()).mean() < 1e-5
    work = f"{planes} of {side} x {side}; cells of {cell}"
    corner("fhog", work, ours / count, {"VLFeat": theirs / count})
    assert theirs >= target * ours


def _opponents(red, green, blue):
    return 0.299 * red + 0.587 * green + 0.114 * blue, red - green, blue - (red + green) / 2


def _patterns(plane):
    codes = feature.local_binary_pattern((plane * 2**16).astype(np.int32), 8, 1, "uniform")
    return np.bincount(codes.astype(int).ravel(), minlength=10)


def pyramid_with_scikit_image(image, side, levels):
    """Like the next, it leaves out the mask and the directions, and so does less work."""
    small = transform.resize(image.astype(np.float32) / 255, (3, side, side))
    for channel, plane in enumerate(_opponents(*small)):
        for level, smooth in enumerate(transform.pyramid_gaussian(plane, levels - 1)):
            if level or not channel:
                hessian = feature.hessian_matrix(smooth, use_gaussian_derivatives=False)
                yield np.percentile(feature.hessian_matrix_eigvals(hessian), PERCENTILES, (1, 2))
            if not channel:
                yield _patterns(smooth)


def pyramid_with_opencv(image, side, levels):
    """OpenCV has no local binary patterns, so those are scikit-image's."""
    small = [cv2.resize(p, (side, side), interpolation=cv2.INTER_AREA) for p in image]
    for channel, plane in enumerate(_opponents(*np.float32(small) / 255)):
        for level in range(levels):
            smooth = cv2.GaussianBlur(plane, (5, 5), 0)
            plane = smooth[::2, ::2]
            if level or not channel:
                xx, xy, yy = (cv2.Sobel(smooth, -1, 2 - n, n, ksize=1) for n in range(3))
                mean, spread = (xx + yy) / 2, cv2.magnitude((xx - yy) / 2, xy)
                ordered = np.sort(np.reshape([mean + spread, mean - spread], (2, -1)))
                yield ordered[:, np.array(PERCENTILES) * (mean.size - 1) // 100]
            if not channel:
                yield _patterns(smooth)


@pytest.mark.parametrize(
    ("work", "shapes", "round_field", "side", "levels"),
    [
        ("100 x 100", [(100, 100)] * 5, False, 256, 5),
        (VARIED, SAMPLED[VARIED][1][:40], False, 256, 5),
        (
            "round stills, each with its own field",
            [(300 + n, 311) for n in range(20)],
            True,
            256,
            5,
        ),
        ("48 x 48", [(48, 48)] * 20, False, 48, 3),
        ("1921 x 1079, round", [(1079, 1921)], True, 256, 5),
        ("1921 x 1079", [(1079, 1921)], False, 700, 7),
    ],
)
def test_scale_space(corner, work, shapes, round_field, side, levels):
    stills = [speckle(1, *shape, colour=True, round_field=round_field)[0] for shape in shapes]
    bags, descriptor = bags_of(Patches("whole", colour=True), *stills), ScaleSpace(side, levels)
    ours = cpu_seconds(lambda: list(map(descriptor.describe, bags)), 3) / len(bags)
    peers = {
        name: cpu_seconds(lambda peer=peer: list(peer(bags[0].tiles()[0], side, levels)), 3, False)
        for name, peer in (
            ("scikit-image", pyramid_with_scikit_image),
            ("OpenCV", pyramid_with_opencv),
        )
    }
    work = f"{work}, colour; side {side}, {levels} levels"
    corner("scale-space", work, ours, peers, bound=CALLS if side < 64 else "")


@pytest.mark.parametrize(
    ("planes", "side", "maps"), [(15, 45, ("map",)), (3, 25, ()), (27, 129, ())]
)
def test_rays(corner, planes, side, maps):
    bags = views(20, planes, side, ("intensity", *maps))
    ours = cpu_seconds(lambda: list(map(Rays(maps=maps).describe, bags))) / len(bags)
    corner("rays", f"{planes} views of {side} x {side}" + ", with a map" * len(maps), ours)


@pytest.mark.parametrize("work", [NOISE, TINY, LARGE])
def test_pixels(race, bags, work):
    def peer(image, corners, size):
        tiles = sliding_window_view(image, size)[tuple(corners.T)]
        return tiles.reshape(len(tiles), -1) / np.float32(255)

    _expect_same(Pixels(), bags[0], peer, 0)
    race("pixels", "", Pixels(), {"NumPy": peer}, bound="a copy, by the same calls of NumPy")


@pytest.mark.parametrize("side", [48, 105])
def test_gabor(corner, side):
    from medfeat_gabor.descriptor import Gabor
    from skimage.filters import gabor, gabor_kernel

    (bag,), bank = views(1, 1, side), Gabor().bank()
    picture = bag.planes[0, 0]
    kernels = [gabor_kernel(1 / length, angle, dtype=np.complex64) for length, angle in bank]

    def with_opencv():
        for kernel in kernels:
            parts = (np.ascontiguousarray(part) for part in (kernel.real, kernel.imag))
            filtered = (cv2.filter2D(picture, -1, p, borderType=cv2.BORDER_REFLECT) for p in parts)
            yield from cv2.meanStdDev(cv2.magnitude(*filtered))

    np.testing.assert_allclose(Gabor().describe(bag)[0], np.ravel(list(with_opencv())), atol=1e-4)
    looped = cpu_seconds(lambda: [gabor(picture, 1 / px, angle) for px, angle in bank], 1, False)
    ours, peers = cpu_seconds(lambda: Gabor().describe(bag)), {"scikit-image": looped}
    peers["OpenCV"] = cpu_seconds(lambda: list(with_opencv()))
    bound = "SciPy's convolution: the plugin is a short example"
    corner("gabor", f"{side} x {side}; 12 filters", ours, peers, bound=bound)
    assert looped >= 2 * ours


@pytest.mark.parametrize("work", [NOISE, TINY, WHOLE])
def test_radiomics(corner, work, bags):
    from medfeat_radiomics.descriptors import Glrlm, Glszm

    for name, family in ("glrlm", Glrlm()), ("glszm", Glszm()):
        seconds = cpu_seconds(lambda family=family: list(map(family.describe, bags)), 2)
        corner(name, work, seconds / len(bags))


@pytest.fixture
def torch():
    torch = pytest.importorskip("torch")
    torch.set_num_threads(1)
    with cores.limited_to(1), torch.inference_mode():
        yield torch


def network_race(corner, name, work, ours, peer_name, peer):
    np.testing.assert_allclose(ours(), peer(), rtol=1e-3, atol=1e-4)
    bound = "torch's layers, which both run"
    bound += ", and checking and copying the weights for each bag" * (name == "stack-net")
    corner(name, work, cpu_seconds(ours, 3), {peer_name: cpu_seconds(peer, 3)}, bound=bound)


@pytest.mark.parametrize("work", [NOISE])
def test_lenet(corner, torch, work, bags):
    from medfeat.networks.layers import he_weights, layer
    from medfeat.networks.lenet import lenet_shapes

    arrays = he_weights(lenet_shapes((1, 105, 105)), np.random.default_rng(0))
    weights = {name: torch.from_numpy(array) for name, array in arrays.items()}
    state, functional = arrays | {"tile": np.int32([1, 105, 105])}, torch.nn.functional

    def peer():
        x = torch.from_numpy(bags[0].tiles()) / 255 - 0.5
        for name in ("conv0", "conv1"):
            x = functional.max_pool2d(functional.conv2d(x, *layer(weights, name)).relu_(), 2)
        x = x.permute(0, 2, 3, 1).flatten(1)
        for name in ("dense0", "dense1"):
            x = functional.linear(x, *layer(weights, name)).relu_()
        return x.numpy()

    network_race(corner, "lenet", work, lambda: Lenet().describe(bags[0], state), "torch", peer)


def test_stack_net(corner, torch):
    from medfeat.networks.convnet import convnet_features, convnet_shapes
    from medfeat.networks.layers import he_weights

    arrays = he_weights(convnet_shapes((5, 31, 31), 24, 2), np.random.default_rng(0))
    weights = {name: torch.from_numpy(array) for name, array in arrays.items()}
    state = arrays | {"mean": np.zeros(5, np.float32), "scale": np.ones(5, np.float32)}
    (bag,) = views(1, 15, 45)

    def peer():
        stacks = torch.from_numpy(bag.planes[:, 0, 7:38, 7:38]).reshape(3, 5, 31, 31)
        found = convnet_features(weights, torch.cat([stacks, stacks.flip(2, 3).mT]))
        return found.reshape(2, 3, -1).mean(0).repeat_interleave(5, 0).numpy()

    work = "15 views of 45 x 45"
    network_race(corner, "stack-net", work, lambda: StackNet().describe(bag, state), "torch", peer)


def test_pretrained(corner, torch):
    import transformers

    descriptor = Pretrained(size=112, layers=(6,))
    (bag,) = bags_of(Patches("whole", colour=True), speckle(1, 571, 577, colour=True)[0])
    model = transformers.AutoModel.from_pretrained(find_weights(descriptor.model).folder).eval()
    mean, deviation = torch.tensor([[0.485, 0.456, 0.406], [0.229, 0.224, 0.225]])[..., None, None]

    def peer():
        x = torch.from_numpy(bag.tiles()) / 255
        x = torch.nn.functional.interpolate(x, (112, 112), mode="bicubic", antialias=True)
        found = model((x.clamp(0, 1) - mean) / deviation, output_hidden_states=True)
        return found.hidden_states[6][:, 1:].mean(1).numpy()

    work = "577 x 571 colour; DINOv2-small's sixth block at 112 pixels"
    network_race(corner, "pretrained", work, lambda: descriptor.describe(bag), "transformers", peer)
