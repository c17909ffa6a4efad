"""Reading and scanning DICOM, on simulated series made from one real slice's header and pixels."""

import shutil
import time
import tracemalloc

import imagecodecs
import numpy as np
import pydicom
import pytest
from pydicom import uid

import medfeat
from medfeat import cores
from medfeat.study.scan import find_cases
from tests.benchmarks.timing import cpu_seconds, expect_faster
from tests.readers import dicom_files as make

SLICES = 300
PHILIPS, GE = "export-philips/S21570/S2010/I10", "abdomen-ffs/1-20.dcm"


def write_series(folder, dataset):
    for number in range(SLICES):
        make.update(dataset, SOPInstanceUID=make.new_uid(), InstanceNumber=number + 1)
        dataset.ImagePositionPatient = [-200, -200, 1.25 * number]
        make.save(folder / f"{number}.dcm", dataset)
    return folder


@pytest.fixture(scope="module", params=[PHILIPS, GE], ids=["12 bits", "padded"])
def series(request, shared, tmp_path_factory):
    folder = tmp_path_factory.mktemp("series")
    yield write_series(folder, pydicom.dcmread(shared / "dicom" / request.param))
    shutil.rmtree(folder)


def with_pydicom(folder):
    slices = sorted(map(pydicom.dcmread, folder.iterdir()), key=lambda s: s.ImagePositionPatient[2])
    volume = np.empty((len(slices), slices[0].Rows, slices[0].Columns), np.int16)
    for out, one in zip(volume, slices, strict=True):
        out[...] = one.pixel_array.astype(np.int16) * int(one.RescaleSlope) + int(
            one.RescaleIntercept
        )
    return volume


def with_simpleitk(folder):
    sitk = pytest.importorskip("SimpleITK")
    sitk.ProcessObject.SetGlobalDefaultNumberOfThreads(1)
    names = sitk.ImageSeriesReader.GetGDCMSeriesFileNames(str(folder))
    return sitk.GetArrayFromImage(sitk.ReadImage(names))


def with_dicomsdl(folder):
    dicomsdl = pytest.importorskip("dicomsdl")
    slices = [dicomsdl.open(str(path)) for path in folder.iterdir()]
    slices.sort(key=lambda one: one.ImagePositionPatient[2])
    volume = np.empty((len(slices), slices[0].Rows, slices[0].Columns), np.int16)
    for out, one in zip(volume, slices, strict=True):
        stored = one.pixelData(storedvalue=True).view(np.int16)
        np.add(stored, int(one.RescaleIntercept), out=out)
    return volume


@pytest.mark.parametrize(
    ("name", "peer", "target"),
    [
        ("SimpleITK", with_simpleitk, 2.5),
        ("pydicom", with_pydicom, 2),
        ("dicomsdl", with_dicomsdl, 0),
    ],
)
def test_reading(series, name, peer, target):
    with cores.limited_to(1):
        assert np.array_equal(*(a.clip(-1000) for a in (medfeat.read(series).array, peer(series))))
        ours = cpu_seconds(lambda: medfeat.read(series))
    theirs = cpu_seconds(lambda: peer(series))
    expect_faster(f"{SLICES} DICOM slices", name, ours=ours, theirs=theirs, target=target)


def test_memory(series):
    medfeat.read(series / "0.dcm")
    tracemalloc.start()
    volume = medfeat.read(series)
    ratio = tracemalloc.get_traced_memory()[1] / volume.array.nbytes
    tracemalloc.stop()
    print(f"\nPeak memory: {ratio:.2f}x the volume")
    assert ratio < 1.5


@pytest.mark.skipif(cores.available() < 2, reason="needs two cores")
def test_compressed_slices_use_both_cores(shared, tmp_path):
    dataset = pydicom.dcmread(shared / "dicom" / PHILIPS)
    frame = imagecodecs.jpegls_encode(dataset.pixel_array)
    write_series(tmp_path, make.compressed(dataset, uid.JPEGLSLossless, [frame]))

    def seconds(threads):
        with cores.limited_to(threads):
            start = time.perf_counter()
            medfeat.read(tmp_path)
            return time.perf_counter() - start

    one, two = (min(seconds(threads) for _ in range(3)) for threads in (1, 2))
    print(f"\n{SLICES} JPEG-LS slices: {one:.2f} s on one core, {two:.2f} s on two")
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
        content = content.replace(b"8888888", b"2%06d" % series).replace(
            b"9999999", b"%07d" % series
        )
        (folder / f"IM{number}").write_bytes(content.replace(b"5555.555", b"%08.3f" % place))
    time.sleep(0.05)  # A folder that has only just changed is not remembered.
    return folder


def test_scanning_and_reading_every_series_are_linear(shared, tmp_path):
    def seconds(files):
        folder = flat_export(tmp_path / str(files), shared, files)
        rows = find_cases(folder).rows
        assert len(rows) == files // 100
        scanning = cpu_seconds(lambda: find_cases(folder), repeats=2, warm_up=False)
        start = time.process_time()
        for row in rows:
            medfeat.read(row["path"], series=row["series"])
        reading = time.process_time() - start
        print(f"\n{files:,} files: scan {scanning:.2f} s, reading every series {reading:.2f} s")
        shutil.rmtree(folder)
        return np.array([scanning, reading])

    assert (seconds(20_000) / seconds(2_000) < 14).all()
