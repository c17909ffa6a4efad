"""The candidate generator's reach on held-out patients, and its cost on a full scan."""

import subprocess
import sys

import numpy as np
import pandas as pd

import medfeat
from medfeat.data.training import Training, TrainingCase
from medfeat.data.volume import Volume
from medfeat.samplers.candidates import best_candidates, fit_generator, survey
from medfeat.samplers.views import Views
from medfeat.simulation.scans import simulate_scan
from medfeat.study.outlines import mask_lesions

FOLDS = 6
FULL_SCAN = """
import re, sys, time
import numpy as np
from medfeat.data.bag import Sampling
from medfeat.data.volume import Volume
from medfeat.samplers.views import Views
stored = dict(np.load(sys.argv[1]))
scan = Volume(stored.pop("array"), stored.pop("affine"))
state = {"forest": stored}
start, cpu = time.perf_counter(), time.process_time()
assert len(list(Views().sample(scan, Sampling(threads=2), state))) == 50
peak = re.search(r"VmHWM:\\s*(\\d+)", open("/proc/self/status").read())[1]
print(time.perf_counter() - start, time.process_time() - cpu, int(peak) * 1024 / 1e9)
"""


def held_out_reach(name, views, scans, counts):
    """Print the share of lesions with a candidate inside their mask, and return the last."""
    patients, surveys, cases = [], [], []
    for patient, scan, mask in scans:
        patients.append(patient)
        surveys.append(survey(scan, views.window, views.search_spacing, threads=2))
        cases.append(TrainingCase(None, np.empty(0), lesions=mask_lesions(mask)))
    folds = np.unique(patients, return_inverse=True)[1] % FOLDS
    hits = []
    for fold in range(FOLDS):
        train = np.flatnonzero(folds != fold)
        training = Training([cases[i] for i in train], threads=2)
        state = fit_generator((surveys[i] for i in train), training)
        for i in np.flatnonzero(folds == fold):
            points = best_candidates(surveys[i], state, counts[-1], views.separation, threads=2)
            inside = [lesion.outline.nearest(points) for lesion in cases[i].lesions]
            hits += [[hit[:count].any() for count in counts] for hit in inside]
    reach = np.mean(hits, axis=0)
    cells = ", ".join(f"{share:.1%} at {n}" for share, n in zip(reach, counts, strict=True))
    print(f"\n| {name} | {len(hits)} lesions | {cells} |")
    return reach[-1]


def test_lung_nodules_in_crops_shifted_at_random(shared):
    folder = shared / "lidc-slabs"
    random = np.random.default_rng(1)

    def shifted():
        """Rolled within the slices, which keeps all the tissue, and padded unevenly at the ends."""
        for case in pd.read_csv(folder / "manifest.csv").itertuples():
            scan = medfeat.read(folder / case.path)
            mask = medfeat.read_mask(folder / case.mask, like=scan)
            across = np.arange(3) == np.abs(scan.affine[2, :3]).argmax()
            roll = random.integers(-32, 33, 3) * ~across
            pad = random.integers(0, 5, (3, 2)) * across[:, None]
            moved = (
                Volume(np.pad(np.roll(volume.array, roll, (0, 1, 2)), pad, mode), scan.affine)
                for volume, mode in ((scan, "edge"), (mask, "constant"))
            )
            yield case.patient, *moved

    assert held_out_reach("lidc-slabs", Views(window=(-1000, 400)), shifted(), (1, 3, 10)) >= 0.95


def test_simulated_nodes_in_whole_abdomens():
    def abdomens():
        random = np.random.default_rng(2)
        for patient in range(24):
            pixel = random.uniform(0.8, 1)
            spacing = np.array([pixel, pixel, random.choice([1.5, 2, 2.5, 3])])
            shape = ([340, 250, 400] / spacing).astype(int)
            yield patient, *simulate_scan(shape, spacing, nodes=10, seed=1000 + patient)

    assert held_out_reach("simulated abdomens", Views(), abdomens(), (10, 20, 50)) >= 0.9


def test_a_full_scan_takes_under_a_minute_and_4_gb(tmp_path):
    small = [simulate_scan(seed=seed) for seed in range(12)]
    cases = [
        TrainingCase([Views().survey(scan)].__iter__, np.empty(0), lesions=mask_lesions(mask))
        for scan, mask in small
    ]
    forest = Views().fit(Training(cases))["forest"]
    scan = simulate_scan((512, 512, 600), (0.8, 0.8, 1), nodes=10)[0]
    np.savez(tmp_path / "scan.npz", array=scan.array, affine=scan.affine, **forest)
    printed = subprocess.check_output([sys.executable, "-c", FULL_SCAN, tmp_path / "scan.npz"])
    seconds, cpu, gigabytes = map(float, printed.split())
    print(f"\n| 512 x 512 x 600 | {seconds:.1f} s ({cpu:.1f} s CPU) | {gigabytes:.2f} GB |")
    assert seconds < 60
    assert gigabytes < 4
