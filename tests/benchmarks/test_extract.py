"""The whole `extract` command against the best scikit-image script, on simulated recordings."""

import json
import os
import subprocess
import sys
import time

import av
import numpy as np
import pytest
from skimage.feature import graycomatrix, graycoprops, local_binary_pattern

import medfeat
from medfeat.data.bag import Sampling
from medfeat.samplers.patches import Patches
from medfeat.simulation.recordings import write_recordings
from tests.benchmarks.timing import cpu_seconds, expect_faster

PIPELINE = {"descriptors": ["lbp", "glcm"], "encoder": "mean-std"}
FRAMES, PEER_FRAMES = 3000, 250
PROPERTIES = ("contrast", "dissimilarity", "homogeneity", "ASM", "energy", "correlation")

# Runs the command in a fresh process and adds up its descendants, which the test's own would hide.
MEASURE = """
import resource, subprocess, sys
subprocess.run(sys.argv[1:], check=True, capture_output=True)
used = resource.getrusage(resource.RUSAGE_CHILDREN)
print(used.ru_utime + used.ru_stime, used.ru_maxrss / 1024)
"""


def extract(manifest, jobs):
    """Wall seconds, CPU seconds and the peak megabytes of the largest process."""
    folder = manifest.parent
    (folder / "p.json").write_text(json.dumps(PIPELINE))
    command = [sys.executable, "-m", "medfeat", "extract", folder / "p.json", manifest]
    command += ["-o", folder / "f.csv", "--overwrite", "--no-cache", "--jobs", str(jobs)]
    cores = sorted(os.sched_getaffinity(0))[:jobs]
    start = time.perf_counter()
    done = subprocess.run(
        [sys.executable, "-c", MEASURE, *command],
        capture_output=True,
        check=True,
        preexec_fn=lambda: os.sched_setaffinity(0, cores),
    )
    return time.perf_counter() - start, *map(float, done.stdout.split())


def scikit_image_script(path, bag):
    """Given the field and the grid for nothing; codes each frame once and batches the GLCMs."""
    top, left = bag.windows[:, 1:].min(axis=0)
    bottom, right = bag.windows[:, 1:].max(axis=0) + 105
    rows = []
    with av.open(str(path)) as container:
        container.streams.video[0].thread_count = 1
        for _, frame in zip(range(PEER_FRAMES), container.decode(video=0), strict=False):
            grey = frame.to_ndarray(format="gray")
            low, high = np.percentile(grey[bag.field], [0.5, 99.5])
            table = np.rint(255 * np.clip((np.arange(256) - low) / max(high - low, 1), 0, 1))
            scaled = table.astype(np.uint8)[grey[top:bottom, left:right]]
            codes = local_binary_pattern(scaled, 16, 5, "uniform").astype(np.uint8)
            corners = bag.windows[:, 1:] - (top, left)
            lbp = [
                np.bincount(codes[y + 5 : y + 100, x + 5 : x + 100].ravel(), minlength=18)
                for y, x in corners
            ]
            levels, angles = scaled >> 5, np.arange(4) * np.pi / 4
            matrices = np.concatenate(
                [
                    graycomatrix(levels[y : y + 105, x : x + 105], [1], angles, 8, True, True)
                    for y, x in corners
                ],
                axis=2,
            )
            glcm = [graycoprops(matrices, name).mean(axis=1) for name in PROPERTIES]
            values = np.column_stack([np.array(lbp) / 95**2, *glcm])
            rows.append([values.mean(axis=0), values.std(axis=0)])
    return rows


@pytest.mark.parametrize("videos", [12, 1])
def test_extract_3000_frames(tmp_path, videos):
    manifest = write_recordings(tmp_path, patients=videos, sequences=1, frames=FRAMES // videos)
    extract(manifest, 1)  # compiles
    one, two = (min(extract(manifest, jobs) for _ in range(3)) for jobs in (1, 2))
    used = len((tmp_path / "f.csv").read_text().splitlines()) - 1
    path = next(tmp_path.rglob("*.mp4"))
    bag = next(Patches().sample(medfeat.read(path), Sampling()))
    peer = cpu_seconds(lambda: scikit_image_script(path, bag), 1, False) * used / PEER_FRAMES
    print(f"\n{videos} videos, {used} frames used; wall s, CPU s, MB: one core {one}, two {two}")
    print(f"two cores are {one[0] / two[0]:.2f}x one")
    expect_faster("extract, one core", "scikit-image", ours=one[1], theirs=peer, target=15)
    assert max(one[2], two[2]) < 500
    assert one[0] / two[0] >= 1.7
