"""Timing a whole program, with every process that it starts."""

import os
import resource
import subprocess
import sys
import tempfile
import threading
import time
from contextlib import suppress
from typing import NamedTuple

import psutil


class Cost(NamedTuple):
    wall: float
    cpu: float
    memory: float
    """The peak, in bytes, of the resident memory of all the processes together."""


def cost(*words, **options):
    # An installed medfeat has its bytecode. A checkout would be compiled at every start.
    options["env"] = os.environ | {"PYTHONDONTWRITEBYTECODE": ""}
    before, start, peak = ended_cpu(), time.perf_counter(), 0
    with tempfile.TemporaryFile("w+") as said:
        process = subprocess.Popen(list(map(str, words)), stdout=said, stderr=said, **options)
        waiter = threading.Thread(target=process.wait)
        waiter.start()
        while waiter.is_alive():
            with suppress(psutil.Error):
                family = [own := psutil.Process(process.pid), *own.children(recursive=True)]
                peak = max(peak, sum(member.memory_info().rss for member in family))
            waiter.join(0.1)
        said.seek(0)
        assert process.returncode == 0, said.read()[-3000:]
    return Cost(time.perf_counter() - start, ended_cpu() - before, peak)


def command(*words, **options):
    return cost(sys.executable, "-m", "medfeat", *words, **options)


def ended_cpu():
    return sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
