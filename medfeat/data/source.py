"""What a reader is asked to read."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

HEAD_BYTES = 4096


@dataclass(frozen=True)
class Source:
    """A file or folder that exists, with the user's choices about reading it."""

    path: Path
    series: str | None = None
    """Which DICOM series or acquisition, where there are several."""
    fill_gaps: bool = False
    """Interpolate missing slices instead of refusing the scan."""

    @cached_property
    def head(self) -> bytes:
        """The first bytes of a file, read once for all readers to judge; empty for a folder."""
        if self.path.is_dir():
            return b""
        with self.path.open("rb") as file:
            return file.read(HEAD_BYTES)
