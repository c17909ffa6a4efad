"""Simulated abdominal CT with lymph nodes, for the demo and for tests."""

import os
from collections.abc import Sequence
from pathlib import Path

import numpy as np
from scipy import ndimage

from medfeat.data.volume import Volume
from medfeat.errors import InputError
from medfeat.simulation.anatomy import Abdomen
from medfeat.writers.tables import write_csv

SHAPE = (128, 128, 48)
SPACING = (1.0, 1.0, 2.0)
SMALL_MM, LARGE_MM = (8, 14), (17, 24)
CLEARANCE_MM = 4
"""The least distance from a look-alike's candidate to any node."""

Seed = int | Sequence[int]


def simulate_scan(
    shape: Sequence[int] = SHAPE, spacing: Sequence[float] = SPACING, nodes: int = 4, seed: Seed = 0
) -> tuple[Volume, Volume]:
    """An int16 scan and its mask, with one label a node. The axes are x, y and z.

    Nodes of 25 to 75 HU lie in fat among branching vessels, muscle and bowel of overlapping size
    and density, and half touch a vessel. Every third, from the first, is over 15 mm across.
    The anatomy is life size: a field of 340 by 250 mm holds the whole body.
    """
    return _simulate(shape, spacing, nodes, seed)[:2]


def write_scans(
    folder: str | os.PathLike[str],
    *,
    patients: int = 6,
    seed: int = 0,
    shape: Sequence[int] = SHAPE,
    spacing: Sequence[float] = SPACING,
    nodes: int = 4,
    look_alikes: int = 10,
) -> Path:
    """Write a CT series and a SEG for each patient, and return the path of their manifest.csv.

    Beside it, candidates.csv has a point in each node and up to `look_alikes` more a scan.
    """
    from medfeat.simulation.dicom import write_segmentation, write_series

    folder = Path(folder)
    cases, candidates = [], []
    for number in range(1, patients + 1):
        case, patient = f"scan-{number:02}", f"patient-{number:02}"
        scan, mask, others = _simulate(shape, spacing, nodes, (seed, number))
        images = write_series(folder / case / "ct", scan, patient)
        if nodes:
            write_segmentation(folder / case / "nodes.dcm", mask, images)
        cases.append((case, patient, f"{case}/ct", f"{case}/nodes.dcm" if nodes else None))
        random = np.random.default_rng((seed, number, 1))
        points = [_point_in(mask, label, random) for label in range(1, nodes + 1)]
        points.extend(random.permutation(others)[:look_alikes])
        candidates += [(case, *point) for point in random.permutation(points).round(2).tolist()]
    write_csv(folder / "candidates.csv", ("case", "x", "y", "z"), candidates)
    write_csv(folder / "manifest.csv", ("case", "patient", "path", "mask"), cases)
    return folder / "manifest.csv"


def _simulate(
    shape: Sequence[int], spacing: Sequence[float], nodes: int, seed: Seed
) -> tuple[Volume, Volume, np.ndarray]:
    """The scan, its mask and the LPS positions of structures that resemble nodes."""
    if not 0 <= nodes <= 255 or min(shape) < 2 or min(spacing) <= 0:
        raise InputError("A simulated scan needs a positive size and spacing, and 0 to 255 nodes.")
    random = np.random.default_rng(seed)
    steps = np.array(spacing[::-1], float)
    abdomen = Abdomen(np.array(shape[::-1]), steps, random)
    for number in range(nodes):
        abdomen.add_node(number + 1, random.uniform(*(SMALL_MM if number % 3 else LARGE_MM)))
    middle = random.uniform([-20, -180, -500], [20, 20, 100]).round(1)
    affine = np.diag([*spacing, 1.0])
    affine[:3, 3] = middle - abdomen.half[::-1]
    scan = Volume(_image(abdomen.hounsfield, steps, random).T, affine, modality="CT")
    names = {label: f"Node {label}" for label in range(1, nodes + 1)}
    mask = Volume(abdomen.labels.T, affine.copy(), segments=names)

    others = np.array([point for point in abdomen.look_alikes if all(abs(point) < abdomen.half)])
    others = others.reshape(-1, 3)[:, ::-1] + middle
    around = np.indices((3, 3, 3)).reshape(3, -1).T * CLEARANCE_MM - CLEARANCE_MM
    return scan, mask, others[~mask.nearest(others[:, None] + around).any(axis=1)]


def _image(tissue: np.ndarray, spacing: np.ndarray, random: np.random.Generator) -> np.ndarray:
    """Blur as a scanner does, and add 12 to 25 HU of noise that is correlated within a slice."""
    blur = np.maximum(0.7 / spacing, 0.45)
    tissue = ndimage.gaussian_filter1d(tissue, blur[0], axis=0, truncate=3)
    impulse = ndimage.gaussian_filter(np.pad([[1.0]], 20), blur[1:], truncate=3)
    noise = float(random.uniform(12, 25) / np.linalg.norm(impulse))
    for section in tissue:
        noisy = section + noise * random.standard_normal(section.shape, np.float32)
        section[:] = ndimage.gaussian_filter(noisy, blur[1:], truncate=3).round().clip(-1024)
    return tissue


def _point_in(mask: Volume, label: int, random: np.random.Generator) -> np.ndarray:
    """A voxel among the tenth of a node that is nearest to its centre."""
    positions = mask.index_to_lps(np.argwhere(mask.array == label))
    order = np.linalg.norm(positions - positions.mean(axis=0), axis=1).argsort()
    return positions[random.choice(order[: len(order) // 10 + 1])]
