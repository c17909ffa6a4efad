"""Results go to standard output and messages to standard error. Users' text stays text."""

import sys
from collections.abc import Iterable, Sequence


def tell(*lines: str) -> None:
    for line in lines:
        print(_printable(line), file=sys.stderr)


def show(*lines: str) -> None:
    for line in lines:
        print(_printable(line))


def show_table(header: Sequence[str], rows: Iterable[Sequence[str]]) -> None:
    from rich import box
    from rich.console import Console
    from rich.table import Column, Table
    from rich.text import Text

    columns = (Column(Text(title), overflow="fold") for title in header)
    table = Table(*columns, box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False)
    for row in rows:
        table.add_row(*(Text(_printable(cell)) for cell in row))
    # In a file or a pipe, a row is never wrapped.
    Console(width=None if sys.stdout.isatty() else 10_000).print(table)


def _printable(text: str) -> str:
    return "".join(c if c.isprintable() or c == "\n" else repr(c)[1:-1] for c in text)
