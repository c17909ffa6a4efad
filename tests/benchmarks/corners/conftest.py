"""Gathers the corners' timings and prints them as the tables of docs/speed.md."""

from collections import defaultdict

import numpy as np
import pytest

from tests.benchmarks.timing import readable

TARGET = 2
HEADER = "| Part | Input | medfeat | Fastest peer | Its time | Ratio | Bounded by |"


@pytest.fixture
def corner(record_property):
    """Records one row. Under twice the fastest peer's speed, it fails unless `bound` says why.

    A command's times are pairs: from the command line, and from Python.
    """

    def record(part, work, ours, peers=None, *, bound=""):
        cells, ratio = ["", "", ""], None
        if peers:
            peer, theirs = min(peers.items(), key=lambda item: np.sum(item[1]))
            ratios = np.atleast_1d(theirs / ours)
            cells = [peer, _times(theirs), " / ".join(f"{ratio:.1f}" for ratio in ratios)]
            ratio = ratios.min()
        fast = ratio is not None and ratio >= TARGET
        row = [f"`{part}`", work, _times(ours), *cells, "" if fast else bound]
        record_property("row", (HEADER, row))
        assert fast or bound or ratio is None, f"{part}, {work}: {ratio:.1f}x {cells[0]}"

    return record


def _times(seconds):
    return " / ".join(map(readable, np.atleast_1d(seconds)))


def pytest_terminal_summary(terminalreporter):
    tables = defaultdict(list)
    for report in terminalreporter.getreports("passed") + terminalreporter.getreports("failed"):
        for name, (header, row) in report.user_properties:
            if name == "row":
                tables[report.location[0], header].append(row)
    for (path, header), rows in tables.items():
        terminalreporter.section(path)
        terminalreporter.line(header)
        terminalreporter.line("|---" * (header.count("|") - 1) + "|")
        for row in rows:
            terminalreporter.line(f"| {' | '.join(row)} |")
