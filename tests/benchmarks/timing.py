"""Timing medfeat beside a peer, on one thread and in the same run."""

import time

from threadpoolctl import threadpool_limits


def cpu_seconds(work, repeats=5, warm_up=True):
    """The least CPU time of several calls."""
    with threadpool_limits(1):
        if warm_up:
            work()
        times = []
        for _ in range(repeats):
            start = time.process_time()
            work()
            times.append(time.process_time() - start)
    return min(times)


def expect_faster(work, peer, *, ours, theirs, target):
    """Print one row of the speed table, and fail below the target ratio."""
    ratio = theirs / ours
    print(f"\n| {work} | {peer} | {theirs * 1e3:.4g} ms | {ours * 1e3:.4g} ms | {ratio:.1f}x |")
    assert ratio >= target, f"{work}: {ratio:.1f}x {peer}, short of {target}x"


def readable(seconds):
    """A time to two or three figures, with its unit."""
    value, unit = (seconds, "s") if seconds >= 1 else (seconds * 1e3, "ms")
    return f"{value:.0f} {unit}" if value >= 100 else f"{value:.3g} {unit}"
