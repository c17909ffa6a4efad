"""What a Dask cluster costs for each task, and what that makes of 10,000 scans on 100 workers."""

import time

import nibabel
import numpy as np
import pandas
import psutil
import pytest

import medfeat
from medfeat.pipeline.workers import open_workers
from tests.cluster.loopback import Loopback

SCANS, WORKERS = 10_000, 100
CANDIDATES = 47
"""A scan's share of the 4,200 in the 90 scans of Seff et al. (2015)."""


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    with Loopback(tmp_path_factory.mktemp("cluster")) as running:
        running.start()
        for name in "ab":
            running.add(name)
        running.joined("a", "b")
        yield running


def costs(cluster, work):
    """CPU seconds of the client, the scheduler and the two Dask workers; and the wall time."""

    def now():
        others = [sum(psutil.Process(p.pid).cpu_times()[:2]) for p in cluster.processes.values()]
        return np.array([time.process_time(), others[0], sum(others[1:]), time.perf_counter()])

    before = now()
    work()
    return now() - before


def show(what, each):
    client, scheduler, worker, wall = each * 1e3
    print(
        f"\n| {what} | client {client:.1f} ms | scheduler {scheduler:.1f} ms "
        f"| Dask worker {worker:.1f} ms | wall, two workers {wall:.1f} ms |"
    )


def test_overhead_per_task(cluster):
    with open_workers(None, cluster.client, [], [], None, "") as workers:
        list(workers.map(abs, range(20)))
        each = costs(cluster, lambda: list(workers.map(abs, range(500)))) / 500
    show("an empty task", each)
    assert each[:3].sum() < 0.03


def test_serial_share_of_a_scan(cluster, tmp_path, monkeypatch):
    """Tiny simulated scans, each a task of its own as full ones are. The client never sees a voxel,
    so its share does not depend on their size. Writing the table is counted apart."""
    monkeypatch.setattr("medfeat.pipeline.workers._MOST_ITEMS_A_TASK", 1)
    random, mask = np.random.default_rng(0), np.zeros((32, 32, 32), np.uint8)
    mask[8:20, 8:20, 8:20] = 1
    affine = np.diag([-1.0, -1, 1, 1])
    nibabel.Nifti1Image(mask, affine).to_filename(tmp_path / "mask.nii")
    sampler = {"name": "views", "window": [-100, 300]}

    def extraction(count):
        names = [str(tmp_path / f"{count}-{n}.nii") for n in range(count)]
        for name in names:
            voxels = random.integers(-1000, 300, mask.shape, np.int16)
            nibabel.Nifti1Image(voxels, affine).to_filename(name)
        rows = pandas.DataFrame({"path": names, "case": names, "mask": str(tmp_path / "mask.nii")})
        points = pandas.DataFrame(random.uniform(4, 28, (count * CANDIDATES, 3)), columns=[*"xyz"])
        points["case"] = np.repeat(names, CANDIDATES)
        pipeline = {"sampler": sampler, "descriptors": ["glcm"], "encoder": "mean-std"}
        options = {"candidates": points, "scheduler": cluster.client, "cache": tmp_path / "cache"}
        return costs(cluster, lambda: medfeat.extract(pipeline, rows, **options))

    extraction(2)
    each = (extraction(60) - extraction(10)) / 50
    show("a scan", each)
    serial = SCANS * (each[0] + each[1])
    print(f"Estimate for {SCANS:,} scans on {WORKERS} workers, at t seconds a scan on one core:")
    print(f"{SCANS / WORKERS:.0f} x (t + {each[2]:.3f}) s + {serial:.0f} s, and writing the table")
    assert each[0] < 0.05
