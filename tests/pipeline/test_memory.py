"""Workers seldom collect garbage, so no image or feature may wait in a reference cycle."""

import gc
import tracemalloc

import numpy as np

import medfeat
from medfeat.simulation.scans import write_scans


def bytes_left_to_the_collector(work):
    work()  # Importing and compiling leave cycles of their own.
    gc.collect()
    gc.disable()
    tracemalloc.start()
    try:
        work()
        before = _array_bytes()
        gc.collect()
        return before - _array_bytes()
    finally:
        tracemalloc.stop()
        gc.enable()


def _array_bytes():
    arrays = tracemalloc.DomainFilter(True, np.lib.tracemalloc_domain)
    return sum(trace.size for trace in tracemalloc.take_snapshot().filter_traces([arrays]).traces)


def test_extract_frees_its_features_as_it_goes(tmp_path):
    manifest = write_scans(tmp_path, patients=2)
    options = {"candidates": manifest.with_name("candidates.csv"), "jobs": 1, "cache": False}
    left = bytes_left_to_the_collector(lambda: medfeat.extract("seff2014", manifest, **options))
    # The features take 2.4 MB. What stays, once a run, are the lesions' masks.
    assert left < 200_000
