"""Feeds a reader with seeded inputs, each of which must end in a result or an InputError.

Run a fuzzer by its path with `pytest -s`. FUZZ_SECONDS is its CPU time, and FUZZ_FIRST the seed of
its first input: with FUZZ_SECONDS=0, that input alone is run.
"""

import faulthandler
import itertools
import os
import resource
import signal
import sys
import tempfile
import traceback
import warnings
from collections import Counter
from contextlib import contextmanager
from pathlib import Path

import numpy as np

from medfeat.errors import InputError

MEMORY = 6 * 2**30
EDGES = (0, 1, 0x7F, 0x80, 0xFF, 0x7FFF, 0xFFFF, 0x7FFFFFFF, 0x80000000, 0xFFFFFFFF)


class TimeOut(BaseException):
    """Not an Exception, so that no reader can turn it into an InputError."""


def fuzz(name, attempt, *, limit=10):
    """Call `attempt(rng)` over and over, allowing each call `limit` seconds of CPU time."""
    counts, faults, examples = Counter(), Counter(), {}
    end = _cpu_time() + float(os.environ.get("FUZZ_SECONDS", 180))
    # A crash or a hang in compiled code ends the process, and leaves its seed in this file.
    last_seed = Path(tempfile.gettempdir(), f"fuzz-{name}.seed")
    with _memory_cap():
        for seed in itertools.count(int(os.environ.get("FUZZ_FIRST", 0))):
            last_seed.write_text(str(seed))
            outcome, found = _run(attempt, seed, limit)
            counts[outcome] += 1
            for kind, text in found:
                faults[kind] += 1
                examples.setdefault(kind, f"first with seed {seed}: {text[:300]}")
            if _cpu_time() >= end:
                break
    last_seed.unlink()
    print(f"\n{name}: {counts.total()} inputs, {dict(counts)}")
    for kind, count in faults.most_common():
        print(f"{count} x {kind}, {examples[kind]}")
    assert not faults, f"{len(faults)} kinds of fault"


def mutated(data, rng):
    """The bytes with a few of them flipped, set to an extreme, dropped, repeated or cut off."""
    data = bytearray(data)
    for _ in range(rng.integers(1, 5)):
        start = int(rng.integers(max(len(data), 1)))
        span = slice(start, start + int(rng.integers(1, 33)))
        match rng.choice(["flip", "edge", "drop", "repeat", "cut"], p=[0.4, 0.3, 0.1, 0.1, 0.1]):
            case "flip" if data:
                data[start] ^= 1 << int(rng.integers(8))
            case "edge":
                data[start : start + 4] = pick(EDGES, rng).to_bytes(4, pick(["little", "big"], rng))
            case "drop":
                del data[span]
            case "repeat":
                data[span] *= int(rng.integers(2, 50))
            case "cut":
                del data[start:]
    return bytes(data)


def pick(choices, rng):
    """One of the choices as it is, where `rng.choice` would make an array of them."""
    return choices[rng.integers(len(choices))]


def _cpu_time():
    """Of this process and of those that it has waited for."""
    return sum(os.times()[:4])


def _run(attempt, seed, limit):
    outcome, found = "results", []
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        try:
            with _time_limit(limit):
                attempt(np.random.default_rng(seed))
        except InputError as error:
            outcome = "InputErrors"
            if isinstance(error.__cause__ or error.__context__, MemoryError):
                found.append(("InputError only once memory ran out", str(error)))
        except (Exception, TimeOut) as error:
            frames = traceback.extract_tb(error.__traceback__)
            frame = ([f for f in frames if f"{os.sep}medfeat{os.sep}" in f.filename] or frames)[-1]
            outcome = "faults"
            found.append((f"{type(error).__name__} at {frame.filename}:{frame.lineno}", str(error)))
    found += [(f"{w.category.__name__} at {w.filename}:{w.lineno}", str(w.message)) for w in caught]
    return outcome, found


@contextmanager
def _time_limit(seconds):
    def stop(*_):
        raise TimeOut(f"over {seconds} s")

    before = signal.signal(signal.SIGPROF, stop)
    signal.setitimer(signal.ITIMER_PROF, seconds)
    faulthandler.dump_traceback_later(20 * seconds, exit=True, file=sys.__stderr__)
    try:
        yield
    finally:
        signal.setitimer(signal.ITIMER_PROF, 0)
        faulthandler.cancel_dump_traceback_later()
        signal.signal(signal.SIGPROF, before)


@contextmanager
def _memory_cap():
    soft, hard = resource.getrlimit(resource.RLIMIT_AS)
    cap = MEMORY if soft == resource.RLIM_INFINITY else min(MEMORY, soft)
    resource.setrlimit(resource.RLIMIT_AS, (cap, hard))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_AS, (soft, hard))
