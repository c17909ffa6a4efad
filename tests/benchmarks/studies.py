"""Large simulated studies, for timing. With MEDFEAT_BENCHMARK_DATA set, they are kept there."""

import os
from pathlib import Path

import numpy as np
from PIL import Image

from medfeat.data.volume import Volume
from medfeat.simulation.dicom import write_segmentation, write_series
from medfeat.simulation.recordings import write_recordings
from medfeat.simulation.scans import simulate_scan
from medfeat.writers.tables import write_csv

SLAB, NODES = 60, 4


def study(tmp_path_factory, write, *size):
    """The manifest of what `write` makes."""
    root = Path(os.environ.get("MEDFEAT_BENCHMARK_DATA") or tmp_path_factory.getbasetemp())
    folder = root / "-".join(map(str, [write.__name__, *size]))
    if not (folder / "manifest.csv").exists():
        folder.mkdir(parents=True, exist_ok=True)
        write(folder, *size)
    return folder / "manifest.csv"


def first_rows(manifest, count):
    part = manifest.with_name(f"first-{count}.csv")
    part.write_text("".join(manifest.read_text().splitlines(keepends=True)[: count + 1]))
    return part


def recordings(folder, patients, sequences, frames, size):
    write_recordings(folder, patients=patients, sequences=sequences, frames=frames, size=size)


def stills(folder, count):
    """Colour PNG files of 91 to 99 pixels a side, fifty a patient, in two classes that overlap."""
    random, rows = np.random.default_rng(0), []
    for number in range(count):
        patient = number // 50
        grain = np.random.default_rng(patient).normal(30 + 4 * (patient % 2), 3)
        coarse = random.normal((150, 100, 90), grain, (24, 24, 3)).clip(0, 255).astype(np.uint8)
        picture = Image.fromarray(coarse).resize(random.integers(91, 100, 2).tolist())
        path = Path(f"P{patient:03}", f"{number}.png")
        (folder / path.parent).mkdir(exist_ok=True)
        picture.save(folder / path, compress_level=1)
        rows.append((path.as_posix(), path.parent.name, ("healthy", "cancer")[patient % 2]))
    write_csv(folder / "manifest.csv", ("path", "patient", "label"), rows)


def full_scans(folder, patients, slices):
    """DICOM series of 512 x 512, with tables of 4,200 and 42,000 candidates for every 90 scans.

    Simulating whole scans would take hours. So each has a slab of its own, which holds its nodes,
    and goes on with copies of one slab that has none. A twelfth of the candidates lie in nodes,
    and the rest anywhere in tissue of a node's density.
    """
    shape, spacing = (512, 512, SLAB), (0.8, 0.8, 1.0)
    filler = simulate_scan(shape, spacing, nodes=0)[0].array.T
    dense = np.argwhere((filler.T > 20) & (filler.T < 120))
    random, cases, points = np.random.default_rng(0), [], []
    for number in range(patients):
        case = f"scan-{number:02}"
        slab, mask = simulate_scan(shape, spacing, NODES, (1, number))
        array = np.concatenate([slab.array.T, *[filler] * (slices // SLAB - 1)]).T
        images = write_series(folder / case / "ct", Volume(array, slab.affine), case)
        write_segmentation(folder / case / "nodes.dcm", mask, images[:SLAB])
        cases.append((case, case, f"{case}/ct", f"{case}/nodes.dcm"))
        indices = random.choice(dense, 460 + 10 * (number % 3 > 0))
        indices[:, 2] += SLAB * random.integers(1, slices // SLAB, len(indices))
        indices[::12] = random.choice(np.argwhere(mask.array), len(indices[::12]))
        points.append([(case, *point) for point in slab.index_to_lps(indices).round(2).tolist()])
    for name, part in (("candidates.csv", 10), ("candidates-10x.csv", 1)):
        rows = (row for own in points for row in own[: len(own) // part])
        write_csv(folder / name, ("case", "x", "y", "z"), rows)
    write_csv(folder / "manifest.csv", ("case", "patient", "path", "mask"), cases)
