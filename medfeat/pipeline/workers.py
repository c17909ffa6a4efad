"""A map over tasks, on local cores or a cluster, which survives the death of a worker."""

import functools
import math
import sys
from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from concurrent.futures import Future
from contextlib import closing, contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from queue import Empty, SimpleQueue
from typing import Any, Protocol, TypeVar

from threadpoolctl import threadpool_limits

from medfeat import cores
from medfeat.errors import InputError
from medfeat.extras import require_extra
from medfeat.pipeline import guard, processes
from medfeat.pipeline.digests import code_in_use
from medfeat.pipeline.serving import Setup, packed, result_of, run_apart, run_task
from medfeat.pipeline.steps import Step
from medfeat.registry import local
from medfeat.study.cases import Case

Item = TypeVar("Item")
Task = TypeVar("Task")
Result = TypeVar("Result")
Scheduler = Any
"""The address of a Dask scheduler, or a `distributed.Client`."""

_MOST_JOBS = 512
_MOST_ITEMS_A_TASK = 128
_MOST_BYTES_A_TASK = 2**21
_GLANCE_SECONDS = 1


def job_count(asked: int | None) -> int:
    """Never more than the cores here: further workers would only take memory and slow the rest."""
    if asked is not None and not 1 <= asked <= _MOST_JOBS:
        raise InputError(
            f"--jobs is {asked}. Give 1 to {_MOST_JOBS}, or leave it out for all cores."
        )
    return min(asked or _MOST_JOBS, cores.available())


class ClusterFault(InputError):
    """A cluster that cannot be used, which says nothing about the study."""


class Crashed:
    """Stands for the result of a task that killed its worker, also when it was run again."""


class Pool(Protocol):
    """Where packed tasks are run."""

    def room(self, careful: bool) -> int:
        """How many may be under way now. `careful` is for those that have killed a worker."""

    def starter(self, function: bytes) -> Callable[[bytes], Future[Any]]:
        """What starts this function on a task. Cancelling the future stops the work."""

    def reply(self, done: Future[Any]) -> bytes | Crashed | None:
        """None if the task was turned away unrun, and is to be started again."""


class _Processes:
    def __init__(self, jobs: int, code: str, plugins: local.Shared) -> None:
        setup = Setup(plugins, str(Path.cwd()))
        self._jobs, self._setup = jobs, packed(setup)
        self._identity = repr((setup, code, sys.path))

    def room(self, careful: bool) -> int:
        return 1 if careful else self._jobs  # Alone, it may find the memory that it lacked.

    def starter(self, function: bytes) -> Callable[[bytes], Future[Any]]:
        request = functools.partial(processes.Request, self._identity, self._setup, function)
        return lambda task: processes.submit(request(task))

    def reply(self, done: Future[Any]) -> bytes | Crashed:
        return done.result() or Crashed()


@dataclass(frozen=True)
class Workers:
    jobs: int
    code: str = ""
    """A digest of the code in use. Workers are kept between calls only while it is the same."""
    isolate: bool = False
    """Use a separate process even for one job, so that a crash spoils only its own task."""
    plugins: local.Shared = field(default_factory=local.shared)
    cluster: Pool | None = None

    def map(
        self, function: Callable[[Task], Result], tasks: Sequence[Task]
    ) -> Iterator[tuple[int, Result | Crashed]]:
        """Each task's place and result, as they finish."""
        apart = self.isolate or self.cluster or guard.always_isolate
        if not apart and min(len(tasks), self.jobs) <= 1:
            with threadpool_limits(1):
                for place, task in enumerate(tasks):
                    with guard.in_task():
                        result = run_task(function, task, self.jobs)
                    yield place, result
            return
        pool = self.cluster or _Processes(self.jobs, self.code, self.plugins)
        start = pool.starter(packed(functools.partial(run_apart, function)))
        places = list(range(len(tasks)))
        for careful in (False, True):
            suspects = []
            with closing(self._replies(pool, start, tasks, places, careful)) as replies:
                for place, reply in replies:
                    if isinstance(reply, bytes):
                        yield place, result_of(reply)
                    elif careful:
                        yield place, reply
                    else:
                        suspects.append(place)  # It may be innocent: anyone can kill a worker.
            places = suspects

    def batched(self, items: Sequence[Item], size: Callable[[Item], float]) -> list[list[Item]]:
        """The largest first, so that workers end together; small ones share a task."""
        most = min(_MOST_ITEMS_A_TASK, 1 + len(items) // (8 * self.jobs))
        batches: list[list[Item]] = []
        held = math.inf
        for own, item in sorted(((size(item), item) for item in items), key=lambda pair: -pair[0]):
            if held >= _MOST_BYTES_A_TASK or len(batches[-1]) >= most:
                batches.append([])
                held = 0
            batches[-1].append(item)
            held += own
        return batches

    def map_batches(
        self,
        function: Callable[[Task], Result],
        batches: Sequence[Sequence[Item]],
        task_of: Callable[[Sequence[Item]], Task],
    ) -> Iterator[tuple[Sequence[Item], Result | Crashed]]:
        """Each batch and its result. One that crashes is run again item by item, so `Crashed`
        only ever comes with the single item at fault."""
        while batches:
            suspects: list[Item] = []
            for place, result in self.map(function, list(map(task_of, batches))):
                if isinstance(result, Crashed) and len(batches[place]) > 1:
                    suspects += batches[place]
                else:
                    yield batches[place], result
            batches = [[item] for item in suspects]

    def scan(
        self, function: Callable[[Sequence[Item]], Sequence[Result]], items: Sequence[Item]
    ) -> Sequence[Result | Crashed]:
        """A result for each item, of work that is mostly reading.

        One machine's disk gains nothing from workers. On a cluster, it would leave them all idle.
        """
        if not (self.cluster or guard.always_isolate):
            with cores.limited_to(self.jobs), guard.in_task():
                return function(items)
        places = range(len(items))
        batches = self.batched(places, lambda _: 0)
        found: dict[int, Result | Crashed] = {}
        for batch, results in self.map_batches(function, batches, lambda b: [items[n] for n in b]):
            found |= zip(batch, [results] if isinstance(results, Crashed) else results, strict=True)
        return [found[place] for place in places]

    def _replies(
        self,
        pool: Pool,
        start: Callable[[bytes], Future[Any]],
        tasks: Sequence[Any],
        places: list[int],
        careful: bool,
    ) -> Generator[tuple[int, bytes | Crashed], None, None]:
        # The tasks of a last, incomplete round share out the cores that would stand idle.
        # A cluster gives each task one.
        last_round = 0 if self.cluster else 1 if careful else len(places) % self.jobs
        waiting = places[::-1]
        running: dict[Future[Any], int] = {}
        finished: SimpleQueue[Future[Any]] = SimpleQueue()
        try:
            while waiting or running:
                room = pool.room(careful)
                while waiting and len(running) < room:
                    shares = last_round and (careful or len(waiting) <= last_round)
                    threads = self.jobs // last_round if shares else 1
                    place = waiting.pop()
                    future = start(packed((tasks[place], threads)))
                    running[future] = place
                    future.add_done_callback(finished.put)
                try:
                    future = finished.get(timeout=_GLANCE_SECONDS)
                except Empty:
                    continue
                place = running.pop(future)
                if (reply := pool.reply(future)) is None:
                    waiting.append(place)
                else:
                    yield place, reply
        finally:
            for future in running:
                future.cancel()


@contextmanager
def open_workers(
    jobs: int | None,
    scheduler: Scheduler,
    steps: Iterable[Step],
    cases: Sequence[Case],
    shared_folder: Path | None,
    remedy: str,
) -> Iterator[Workers]:
    """A cluster's workers are checked against the rest: they must run the steps, read the cases
    and write to the folder. `remedy` is for one that does not see that folder."""
    steps, count = list(steps), job_count(jobs)
    code = code_in_use(step.component for step in steps)
    if scheduler is None:
        yield Workers(count, code)
        return
    require_extra("cluster", "--scheduler")
    from medfeat.pipeline.cluster import open_cluster
    from medfeat.pipeline.needs import needs_of

    with (
        needs_of(steps, cases, shared_folder, remedy) as needs,
        open_cluster(scheduler, needs, code, jobs) as cluster,
    ):
        yield Workers(max(cluster.threads(), 1), cluster=cluster)
