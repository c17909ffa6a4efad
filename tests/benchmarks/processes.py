"""Timing a whole program, with every process that it starts."""

import os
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
    start, peak, ended = time.perf_counter(), 0, []
    with tempfile.TemporaryFile("w+") as said:
        process = subprocess.Popen(list(map(str, words)), stdout=said, stderr=said, **options)
        # Its own usage: that of all children would count an earlier call's worker that ends now.
        waiter = threading.Thread(target=lambda: ended.extend(os.wait4(process.pid, 0)))
        waiter.start()
        while waiter.is_alive():
            with suppress(psutil.Error):
                family = [own := psutil.Process(process.pid), *own.children(recursive=True)]
                peak = max(peak, sum(member.memory_info().rss for member in family))
            waiter.join(0.1)
        _, status, usage = ended
        process.returncode = os.waitstatus_to_exitcode(status)
        said.seek(0)
        assert process.returncode == 0, said.read()[-3000:]
    return Cost(time.perf_counter() - start, usage.ru_utime + usage.ru_stime, peak)


def command(*words, **options):
    return cost(sys.executable, "-m", "medfeat", *words, **options)
