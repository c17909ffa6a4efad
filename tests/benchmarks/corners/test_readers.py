"""Every reader beside its peers. The inputs are simulated from a few real pictures and slices."""

import shutil
import time
import tracemalloc

import av
import imagecodecs
import imageio.v3 as imageio
import nibabel
import nrrd
import numpy as np
import pydicom
import pytest
import tifffile
from PIL import Image
from pydicom import uid

import medfeat
from medfeat import cores
from medfeat.study.scan import find_cases
from tests.benchmarks.timing import cpu_seconds
from tests.readers import dicom_files as make
from tests.readers.test_video_mkt import chunk
from tests.readers.video_files import write_video

cv2 = pytest.importorskip("cv2")
dicomsdl = pytest.importorskip("dicomsdl")
sitk = pytest.importorskip("SimpleITK")

PHILIPS, GE = "export-philips/S21570/S2010/I10", "abdomen-ffs/1-20.dcm"
GRID = {"space": "LPS", "space directions": np.eye(3), "space origin": np.zeros(3)}


@pytest.fixture(autouse=True)
def one_thread(tmp_path):
    cv2.setNumThreads(1)
    sitk.ProcessObject.SetGlobalDefaultNumberOfThreads(1)
    with cores.limited_to(1):
        yield
    shutil.rmtree(tmp_path)


@pytest.fixture
def race(corner):
    """Checks that each peer gives the same pixels, and records the row. Returns the ratios."""

    def run(part, work, ours, peers, *, bound="", same=np.array_equal):
        expected = ours()
        for name, peer in peers.items():
            assert same(expected, peer()), name
        seconds = cpu_seconds(ours, 3, warm_up=False)
        theirs = {name: cpu_seconds(peer, 3, warm_up=False) for name, peer in peers.items()}
        corner(part, work, seconds, theirs, bound=bound)
        return {name: value / seconds for name, value in theirs.items()}

    return run


@pytest.fixture(scope="module")
def tissue(shared):
    """Makes tinted frames of any size, which drift over one Cellvizio picture."""
    picture = next(iter(medfeat.read(shared / "pcle-samples" / "cellvizio_colon_S01V01.mpeg")))
    wide = (np.tile(picture[100:500, 100:500], (4, 6, 1)) * [1, 0.8, 0.6]).astype(np.uint8)
    return lambda count, rows, columns: [
        np.ascontiguousarray(wide[n % 300 :][:rows, 2 * n % 300 :][:, :columns])
        for n in range(count)
    ]


def last(frames):
    for frame in frames:  # noqa: B007
        pass
    return frame


def alike(ours, theirs):
    return np.abs(ours.astype(int) - theirs).mean() < 2


def opencv_frames(path, conversion):
    capture = cv2.VideoCapture(str(path), cv2.CAP_FFMPEG, [cv2.CAP_PROP_N_THREADS, 1])
    while (frame := capture.read()[1]) is not None:
        yield cv2.cvtColor(frame, conversion)


def pyav_frames(path, layout):
    with av.open(str(path)) as container:
        container.streams.video[0].codec_context.thread_count = 1
        reformatter = av.video.reformatter.VideoReformatter()
        for frame in container.decode(video=0):
            yield reformatter.reformat(frame, format=layout, threads=1).to_ndarray()


@pytest.mark.parametrize(
    ("name", "codec", "shape", "grey"),
    [
        ("a.mp4", "libx264", (150, 576, 576), True),
        ("a.avi", "mjpeg", (60, 479, 721), True),
        ("a.mp4", "libx264", (30, 1080, 1920), False),
    ],
)
def test_video(race, tissue, tmp_path, name, codec, shape, grey):
    options = {"layout": "yuvj420p"} if codec == "mjpeg" else {"options": {"preset": "veryfast"}}
    path = write_video(tmp_path / name, tissue(*shape), codec, **options)
    conversion = cv2.COLOR_BGR2GRAY if grey else cv2.COLOR_BGR2RGB
    race(
        "video",
        "{} frames of {} x {}, ".format(*shape)
        + f"{'MJPEG' if codec == 'mjpeg' else 'H.264'}, {'grey' if grey else 'colour'}",
        lambda: last(medfeat.read(path).frames(grey=grey)).pixels,
        {
            "OpenCV": lambda: last(opencv_frames(path, conversion)),
            "PyAV": lambda: last(pyav_frames(path, "gray" if grey else "rgb24")),
        },
        bound="FFmpeg's decoder, which the peers use too",
        same=alike,
    )


@pytest.mark.parametrize(
    ("suffix", "shape", "bound"),
    [
        (
            "png",
            (2000, 100, 100),
            "Python's work for each file: choosing a reader, Pillow's header",
        ),
        ("jpg", (2000, 67, 93), "Python's work for each file: choosing a reader, Pillow's header"),
        ("tif", (500, 100, 100), "tifffile's parsing of each header"),
        ("png", (5, 1079, 1921), "Pillow's decoder"),
        ("jpg", (20, 1080, 1920), "the same decoder, and the copy out of Pillow"),
    ],
)
def test_stills(race, tissue, tmp_path, suffix, shape, bound):
    paths = [tmp_path / f"{number}.{suffix}" for number in range(shape[0])]
    for path, frame in zip(paths, tissue(*shape), strict=True):
        Image.fromarray(frame).save(path, compress_level=1)
    race(
        "pictures",
        "{:,} stills of {} x {}, ".format(*shape) + suffix.upper(),
        lambda: last(frame for path in paths for frame in medfeat.read(path)),
        {
            "OpenCV": lambda: last(cv2.imread(str(path), cv2.IMREAD_COLOR_RGB) for path in paths),
            "Pillow": lambda: last(np.asarray(Image.open(path)) for path in paths),
            "imageio": lambda: last(map(imageio.imread, paths)),
        },
        bound=bound,
    )


def test_stack(race, tissue, tmp_path):
    frames = np.stack([frame[..., 0] for frame in tissue(300, 577, 575)]) * np.uint16(257)
    tifffile.imwrite(path := tmp_path / "a.tif", frames)
    race(
        "pictures",
        "a TIFF stack of 300 x 577 x 575, 16 bits",
        lambda: last(medfeat.read(path)),
        {
            "tifffile": lambda: tifffile.imread(path)[-1],
            "OpenCV": lambda: cv2.imreadmulti(str(path), flags=cv2.IMREAD_UNCHANGED)[1][-1],
        },
        bound="tifffile's parsing of each page's header",
    )


@pytest.mark.parametrize("shape", [(300, 578, 576), (5000, 65, 63)])
def test_cellvizio(corner, tissue, tmp_path, shape):
    frame = chunk(2, tissue(1, *shape[1:])[0][..., 0].astype("<i2").tobytes())
    settings = b"\0\0\0\0height=%d\nwidth=%d\n" % shape[1:]
    (path := tmp_path / "a.mkt").write_bytes(frame * shape[0] + chunk(5, settings))
    seconds = cpu_seconds(lambda: last(medfeat.read(path)), 3)
    corner("cellvizio", "{:,} frames of {} x {}".format(*shape), seconds)


def write_series(folder, dataset, count, step=1.25):
    for number in range(count):
        make.update(dataset, SOPInstanceUID=make.new_uid(), InstanceNumber=number + 1)
        dataset.ImagePositionPatient = [-200, -200, step * number]
        make.save(folder / f"{number}.dcm", dataset)


def with_pydicom(folder):
    slices = sorted(map(pydicom.dcmread, folder.iterdir()), key=lambda s: s.ImagePositionPatient[2])
    volume = np.empty((len(slices), slices[0].Rows, slices[0].Columns), np.int16)
    for out, one in zip(volume, slices, strict=True):
        np.add(one.pixel_array.view(np.int16), int(one.RescaleIntercept), out=out)
    return volume


def with_simpleitk(path):
    names = sitk.ImageSeriesReader.GetGDCMSeriesFileNames(str(path)) if path.is_dir() else str(path)
    return sitk.GetArrayFromImage(sitk.ReadImage(names))


def with_dicomsdl(folder):
    slices = [dicomsdl.open(str(path)) for path in folder.iterdir()]
    slices.sort(key=lambda one: one.ImagePositionPatient[2])
    volume = np.empty((len(slices), slices[0].Rows, slices[0].Columns), np.int16)
    for out, one in zip(volume, slices, strict=True):
        stored = one.pixelData(storedvalue=True).view(np.int16)
        np.add(stored, int(one.RescaleIntercept), out=out)
    return volume


def race_series(race, work, folder, bound, peers=("pydicom", "SimpleITK", "dicomsdl")):
    readers = {"pydicom": with_pydicom, "SimpleITK": with_simpleitk, "dicomsdl": with_dicomsdl}
    return race(
        "dicom",
        work,
        lambda: medfeat.read(folder).array,
        {name: lambda name=name: readers[name](folder) for name in peers},
        bound=bound,
        same=lambda ours, theirs: np.array_equal(ours.clip(-1000), theirs.clip(-1000)),
    )


@pytest.mark.parametrize(
    ("source", "count", "step", "kind"),
    [(PHILIPS, 300, 0.625, "12 bits"), (GE, 300, 1.25, "padded"), (GE, 37, 5, "padded")],
)
def test_series(race, shared, tmp_path, source, count, step, kind):
    write_series(tmp_path, pydicom.dcmread(shared / "dicom" / source), count, step)
    bound = "copying alone takes two thirds of the peer's time; headers and value checks, the rest"
    ratios = race_series(race, f"{count} slices of {step} mm, {kind}", tmp_path, bound)
    assert ratios["SimpleITK"] >= 2.5 and ratios["pydicom"] >= 2, ratios
    tracemalloc.start()
    volume = medfeat.read(tmp_path)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 1.5 * volume.array.nbytes


CODECS = {
    "JPEG-LS": (uid.JPEGLSLossless, imagecodecs.jpegls_encode),
    "lossless JPEG": (
        uid.JPEGLosslessSV1,
        lambda pixels: imagecodecs.jpeg8_encode(pixels, lossless=True, bitspersample=12),
    ),
    "JPEG 2000": (
        uid.JPEG2000Lossless,
        lambda pixels: imagecodecs.jpeg2k_encode(pixels, codecformat="j2k", bitspersample=12),
    ),
}


def write_compressed(folder, shared, codec, count):
    dataset, (syntax, encode) = pydicom.dcmread(shared / "dicom" / PHILIPS), CODECS[codec]
    write_series(folder, make.compressed(dataset, syntax, [encode(dataset.pixel_array)]), count)


@pytest.mark.parametrize("codec", CODECS)
def test_compressed_series(race, shared, tmp_path, codec):
    write_compressed(tmp_path, shared, codec, 20)
    race_series(race, f"20 slices, {codec}", tmp_path, "the decoder", ["SimpleITK", "dicomsdl"])


@pytest.mark.skipif(cores.available() < 2, reason="needs two cores")
def test_compressed_slices_use_both_cores(shared, tmp_path):
    write_compressed(tmp_path, shared, "JPEG-LS", 200)

    def seconds(threads):
        with cores.limited_to(threads):
            start = time.perf_counter()
            medfeat.read(tmp_path)
            return time.perf_counter() - start

    one, two = (min(seconds(threads) for _ in range(3)) for threads in (1, 2))
    assert one / two > 1.5


def flat_export(folder, shared, files):
    """Series of 100 small slices with a real header, all in one folder."""
    dataset = make.set_pixels(pydicom.dcmread(shared / "dicom" / GE), make.noise()[0])
    make.update(dataset, SOPInstanceUID="1.7777777", SeriesInstanceUID="1.8888888")
    make.update(dataset, PatientID="P9999999", ImagePositionPatient=[0, 0, "5555.555"])
    template = make.encoded(dataset)
    folder.mkdir()
    for number in range(files):
        series, place = divmod(number, 100)
        content = template.replace(b"7777777", b"1%06d" % number)
        content = content.replace(b"8888888", b"2%06d" % series)
        content = content.replace(b"9999999", b"%07d" % series)
        (folder / f"IM{number}").write_bytes(content.replace(b"5555.555", b"%08.3f" % place))
    time.sleep(0.05)  # A folder that has only just changed is not remembered.
    return folder


def test_scanning_and_reading_every_series_are_linear(corner, shared, tmp_path):
    def seconds(files):
        folder = flat_export(tmp_path / str(files), shared, files)
        rows = find_cases(folder).rows
        assert len(rows) == files // 100
        scanning = cpu_seconds(lambda: find_cases(folder), repeats=1, warm_up=False)
        start = time.process_time()
        for row in rows:
            medfeat.read(row["path"], series=row["series"])
        reading = time.process_time() - start
        corner("dicom", f"each of {len(rows)} series, from a folder of {files:,} files", reading)
        return np.array([scanning, reading])

    assert (seconds(20_000) / seconds(2_000) < 14).all()


@pytest.fixture(scope="module")
def voxels(shared):
    return np.tile(medfeat.read(shared / "dicom" / GE).array, (60, 1, 1))


@pytest.mark.parametrize(
    ("name", "box", "dtype", "bound"),
    [
        ("a.nii.gz", np.s_[:], "int16", "inflating"),
        ("a.nii.gz", np.s_[:33, 200:249, 200:251], "int16", "inflating, and checking the header"),
        ("a.nii", np.s_[:], "int16", "copying the file"),
        ("a.nii", np.s_[:], "float32", "copying the file, then narrowing it to int16"),
        ("a.nrrd", np.s_[:], "int16", "inflating"),
        (
            "a.nrrd",
            np.s_[:33, 200:249, 200:251],
            "int16",
            "pynrrd's parser, then placing it in the patient",
        ),
    ],
)
def test_volume_files(race, voxels, tmp_path, name, box, dtype, bound):
    array, path = voxels[box].astype(dtype), tmp_path / name
    peers = {"SimpleITK": lambda: with_simpleitk(path)}
    if name == "a.nrrd":
        nrrd.write(str(path), array.T, GRID, compression_level=1)
        peers["pynrrd"] = lambda: nrrd.read(str(path), index_order="C")[0]
    else:
        nibabel.save(nibabel.Nifti1Image(array.T, np.eye(4)), path)
        peers["nibabel"] = lambda: np.asarray(nibabel.load(path, mmap=False).dataobj).T
    packing = "plain" if name == "a.nii" else "gzip"
    work = "{} x {} x {}, ".format(*array.shape) + f"{dtype}, {packing}"
    part = "nrrd" if name == "a.nrrd" else "nifti"
    race(part, work, lambda: medfeat.read(path).array, peers, bound=bound)


def ball(radius, shape=(60, 512, 512)):
    z, y, x = np.ogrid[: shape[0], : shape[1], : shape[2]]
    return (4 * (z - 30)) ** 2 + (y - 250) ** 2 + (x - 260) ** 2 < radius**2


@pytest.mark.parametrize(("radius", "what"), [(12, "a node"), (115, "an organ")])
def test_masks(race, voxels, tmp_path, radius, what):
    slices, mask = make.ct(voxels, 4 * np.arange(60)), ball(radius)
    scan = medfeat.read(make.save_all(tmp_path / "scan", slices))

    def ours(path):
        return lambda: medfeat.read_mask(path, scan).array

    affine = np.diag([-1, -1, 1, 1]) @ scan.affine[:, [2, 1, 0, 3]]
    nibabel.save(nibabel.Nifti1Image(mask.T.astype("u1"), affine), nifti := tmp_path / "a.nii.gz")
    like = sitk.Image([512, 512, 60], sitk.sitkUInt8)
    like.SetSpacing([1, 1, 4])

    def resampled():
        image = sitk.ReadImage(str(nifti))
        if not image.IsSameImageGeometryAs(like):
            image = sitk.Resample(image, like, interpolator=sitk.sitkNearestNeighbor)
        return sitk.GetArrayFromImage(image)

    work = f"{what} in 60 x 512 x 512"
    bound = "decoding, then listing the labels and checking their place, which the peer omits"
    race("read_mask", f"{work}, NIfTI", ours(nifti), {"SimpleITK": resampled}, bound=bound)

    seg = make.save(tmp_path / "seg.dcm", make.seg_of(slices, mask))

    def by_frame():
        dataset, array = pydicom.dcmread(seg), np.zeros(mask.shape, np.uint8)
        frames = dataset.PerFrameFunctionalGroupsSequence
        places = [round(f.PlanePositionSequence[0].ImagePositionPatient[2] / 4) for f in frames]
        array[places] = dataset.pixel_array
        return array

    race("read_mask", f"{work}, SEG", ours(seg), {"pydicom": by_frame}, bound=bound)

    angles = np.linspace(0, 2 * np.pi, 200, endpoint=False)
    ring = np.column_stack([np.cos(angles), np.sin(angles), 0 * angles])
    heights = [z for z in 4 * np.arange(60) if abs(z - 120) < radius]
    rings = [ring * np.sqrt(radius**2 - (z - 120) ** 2) + [260, 250, z] for z in heights]
    contours = make.save(tmp_path / "contours.dcm", make.rtstruct(slices, {"GTV": rings}))

    def filled():
        array = np.zeros(mask.shape, np.uint8)
        for contour in pydicom.dcmread(contours).ROIContourSequence[0].ContourSequence:
            points = np.reshape(contour.ContourData, (-1, 3))
            cv2.fillPoly(array[round(points[0, 2] / 4)], [points[:, :2].round().astype("i4")], 1)
        return array

    race(
        "read_mask",
        f"{work}, RTSTRUCT",
        ours(contours),
        {"pydicom and OpenCV": filled},
        bound=bound,
        same=lambda ours, theirs: (ours != theirs).sum() < 0.2 * ours.sum(),
    )
