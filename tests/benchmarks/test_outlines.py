"""How well outlines match known ones. Run with `pytest -s`, which prints the rows of the docs.

The outliner's settings were chosen on every other LIDC patient in sorted order, from the first, and
on simulated scans with seeds below 100. Only the other patients and seeds are used here.
"""

import numpy as np
import pandas as pd
import pytest

import medfeat
from medfeat.data.volume import Volume
from medfeat.findings.outlining import outline_at
from medfeat.simulation.scans import simulate_scan
from medfeat.study.outlines import mask_lesions, outlined_lesion, short_axis_mm

GRIDS = [
    ((128, 128, 48), (1, 1, 2)),
    ((160, 160, 90), (0.75, 0.75, 1)),
    ((150, 150, 24), (0.8, 0.8, 4)),
]


def compare(scan, lesion, point, window):
    outline = outline_at(scan, np.array(point, float), window)
    voxels = outline.index_to_lps(np.argwhere(outline.array))
    both = lesion.outline.nearest(voxels).sum()
    dice = 2 * both / (len(voxels) + lesion.outline.array.sum())
    return dice, short_axis_mm(outline), lesion.short_axis_mm


def expect_close(name, results):
    dice, found, true = np.transpose(results)
    error = np.abs(found - true)
    print(
        f"\n| {name} | {len(dice)} | {np.median(dice):.2f} | {np.mean(dice < 0.5):.0%} "
        f"| {np.median(error):.2f} mm | {np.quantile(error, 0.9):.1f} mm "
        f"| {np.mean((found >= 10) == (true >= 10)):.0%} |"
    )
    assert np.median(dice) >= 0.75
    assert np.median(error) < 1.5


def test_lung_nodules_of_held_out_patients(shared):
    folder = shared / "lidc-slabs"
    cases, candidates = (pd.read_csv(folder / f"{name}.csv") for name in ("manifest", "candidates"))
    listed = pd.read_csv(folder / "lesions.csv", index_col="case").short_axis_mm
    held_out = sorted(set(cases.patient))[1::2]
    results, against_table = [], []
    for case in cases[cases.patient.isin(held_out)].itertuples():
        scan = medfeat.read(folder / case.path)
        mask = medfeat.read_mask(folder / case.mask, like=scan)
        lesion = outlined_lesion("1", Volume(mask.array > 0, mask.affine))
        true = candidates[(candidates.case == case.case) & (candidates.label == 1)]
        for point in true[["x", "y", "z"]].to_numpy():
            results.append(compare(scan, lesion, point, (-1000, 400)))
            against_table.append((*results[-1][:2], listed[case.case]))
    expect_close(f"LIDC, {len(held_out)} patients", results)
    expect_close("LIDC, short axis of a fitted ellipse", against_table)


@pytest.mark.parametrize("start", ["the centre", "any voxel"])
def test_simulated_lymph_nodes(start):
    random, results = np.random.default_rng(0), []
    for seed in range(100, 121):
        scan, mask = simulate_scan(*GRIDS[seed % 3], nodes=6, seed=seed)
        for lesion in mask_lesions(mask):
            voxel = lesion.outline.index_to_lps(random.choice(np.argwhere(lesion.outline.array)))
            point = lesion.centre if start == "the centre" else voxel
            results.append(compare(scan, lesion, point, (-100, 200)))
    expect_close(f"Simulated nodes, from {start}", results)
