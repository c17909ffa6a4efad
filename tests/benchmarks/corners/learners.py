"""Timing steps that take anything from microseconds to seconds."""

from tests.benchmarks.timing import cpu_seconds


def quickest(work):
    """The least time of as many calls as fit in 0.2 s. Compile long work beforehand."""
    first = cpu_seconds(work, 1, warm_up=False)
    if first > 1:
        return first
    return min(first, cpu_seconds(work, max(1, min(50, int(0.2 / first))), warm_up=False))
