"""Progress on standard error: a bar in a terminal, a line for each stage elsewhere."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager


@contextmanager
def stage(title: str, total: int, shown: bool) -> Iterator[Callable[[int], None]]:
    """Gives the function to call with each amount of work done."""
    if not shown or not sys.stderr.isatty():
        if shown:
            print(f"{title}: {total} to do", file=sys.stderr, flush=True)
        yield lambda done: None
        return
    from rich.console import Console
    from rich.progress import MofNCompleteColumn, Progress, TimeElapsedColumn

    columns = (*Progress.get_default_columns(), MofNCompleteColumn(), TimeElapsedColumn())
    with Progress(*columns, console=Console(stderr=True), refresh_per_second=4) as bar:
        task = bar.add_task(title, total=total)
        yield lambda done: bar.advance(task, done)
