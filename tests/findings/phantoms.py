"""Simulated balls in fat, as volumes and as DICOM."""

import numpy as np
from pydicom.uid import generate_uid
from scipy import ndimage

from medfeat.data.source import Source
from medfeat.data.volume import Volume
from medfeat.findings.writing import write_findings
from medfeat.study.cases import Case
from tests.readers import dicom_files as dicom

WINDOW = (-100, 200)
FAT, NODE = -90, 50
BALLS = [(np.array([-9.0, 4, -3]), 8.0), (np.array([13.0, -8, 6]), 4.0)]
SHAPE, PIXEL_SPACING = (61, 70), (0.9, 0.8)
TILT = np.radians(20)
TILTED_FEET_FIRST = (-1, 0, 0, 0, np.cos(TILT), np.sin(TILT))


def positions_of(volume):
    return volume.index_to_lps(np.moveaxis(np.indices(volume.array.shape), 0, -1))


def inside(positions, centre, radius):
    return np.linalg.norm(positions - centre, axis=-1) < radius


def dice(one, other):
    return 2 * (one & other).sum() / (one.sum() + other.sum())


def imaged(tissue, seed=0):
    noise = np.random.default_rng(seed).normal(0, 40, tissue.shape)
    return ndimage.gaussian_filter(tissue + noise, (0.4, 0.8, 0.8)).round().astype(np.int16)


def painted(positions, balls):
    tissue = np.full(positions.shape[:-1], FAT)
    for centre, radius, *density in balls:
        tissue[inside(positions, centre, radius)] = density[0] if density else NODE
    return imaged(tissue)


def scan(balls=BALLS):
    affine = np.array([[0, 0, 0.8, -32], [0, 0.8, 0, -32], [1.6, 0, 0, -32], [0, 0, 0, 1]])
    volume = Volume(np.empty((41, 81, 81)), affine)
    volume.array = painted(positions_of(volume), balls)
    return volume


def pixel_positions(origin, cosines=TILTED_FEET_FIRST):
    rows, columns = np.indices(SHAPE)[..., None]
    along, down = np.reshape(np.array(cosines, float), (2, 3))
    return np.array(origin, float) + rows * down * 0.9 + columns * along * 0.8


def series(heights=None, cosines=TILTED_FEET_FIRST, **attributes):
    """The datasets of a scan of `BALLS`, numbered from 101 as the table moves to the feet."""
    heights = np.arange(22, -23, -1.5) if heights is None else heights
    origins = np.outer(heights, [0, 0, 1]) - pixel_positions([0, 0, 0], cosines)[30, 35]
    pixels = painted(np.array([pixel_positions(origin, cosines) for origin in origins]), BALLS)
    usual = {
        "StudyInstanceUID": generate_uid(),
        "StudyID": "7",
        "StudyDate": "20200101",
        "StudyTime": "120000",
        "PatientSex": "F",
        "PatientPosition": "FFS",
        "SliceThickness": 1.5,
    }
    slices = dicom.ct(pixels, origins, cosines, PIXEL_SPACING, **usual | attributes)
    return [dicom.update(one, InstanceNumber=101 + n) for n, one in enumerate(slices)]


def written(folder, image, threshold=0.0, probabilities=(0.9, 0.7, 0.8, 0.1), **choices):
    """The volume and rows, for two candidates in the large ball, one in the small, one in fat."""
    case = Case("case", "", image if isinstance(image, Volume) else Source(image, **choices))
    volume = case.read()
    (large, _), (small, _) = BALLS
    positions = np.array([large, small, large + 3.5, [15, 15, -10]])
    scores = np.array([2.0, 0.5, 1.0, -1.0])
    folder.mkdir()
    rows = write_findings(
        folder, case, volume, positions, scores, probabilities, threshold, window=WINDOW
    )
    return volume, rows
