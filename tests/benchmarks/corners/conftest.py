"""Gathers the corners' timings and prints them as the tables of docs/speed.md."""

from collections import defaultdict

import pytest

from tests.benchmarks.timing import readable

TARGET = 2
HEADER = "| Part | Input | medfeat | Fastest peer | Its time | Ratio | Bounded by |"


@pytest.fixture
def corner(record_property):
    """Records one row. Under twice the fastest peer's speed, it fails unless `bound` says why."""

    def record(part, work, ours, peers=None, *, bound=""):
        cells, ratio = ["", "", ""], None
        if peers:
            peer, theirs = min(peers.items(), key=lambda item: item[1])
            ratio = theirs / ours
            cells = [peer, readable(theirs), f"{ratio:.1f}"]
        fast = ratio is not None and ratio >= TARGET
        row = [f"`{part}`", work, readable(ours), *cells, "" if fast else bound]
        record_property("row", (HEADER, row))
        assert fast or bound or ratio is None, f"{part}, {work}: {ratio:.1f}x {cells[0]}"

    return record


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
