"""How many cores this process may use, and an ordered map over them."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from typing import TypeVar

Item = TypeVar("Item")
Result = TypeVar("Result")

_share: int | None = None


def available() -> int:
    """This worker's share of the cores; outside the engine, all that the system allows."""
    if _share is not None:
        return _share
    from loky import cpu_count

    return int(cpu_count())


@contextmanager
def limited_to(share: int) -> Iterator[None]:
    global _share
    before, _share = _share, share
    try:
        yield
    finally:
        _share = before


def map_in_threads(
    function: Callable[[Item], Result], items: Iterable[Item], threads: int
) -> Iterator[Result]:
    """Like `map`, reading only a few items ahead so that a stream is never held whole."""
    if threads <= 1:
        yield from map(function, items)
        return
    with ThreadPoolExecutor(threads) as pool:
        waiting: deque[Future[Result]] = deque()
        for item in items:
            waiting.append(pool.submit(function, item))
            if len(waiting) > 2 * threads:
                yield waiting.popleft().result()
        while waiting:
            yield waiting.popleft().result()


GARBAGE_THRESHOLD = 50_000
"""New objects between searches for reference cycles, in processes that are our own."""
ONE_THREAD = dict.fromkeys(
    ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "VECLIB_MAXIMUM_THREADS"), "1"
)
"""Libraries get one thread: workers fill the cores, and sums must not depend on their number."""
