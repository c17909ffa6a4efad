"""A study and its cases."""

import math
import re
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

import numpy as np

from medfeat.data.array_video import ArrayVideo
from medfeat.data.lesions import Lesion
from medfeat.data.source import Source
from medfeat.data.video import Video
from medfeat.data.volume import Volume
from medfeat.errors import InputError
from medfeat.registry.reading import read_source

SEVERAL = "|"
"""Separates the masks or segments of one row."""
_UPPER_BOUND = re.compile(r"--set ([\w.]+)=(\d+) or less")


class Candidate(NamedTuple):
    position: tuple[float, float, float]
    label: bool | None = None
    lesion: str = ""


@dataclass(frozen=True, eq=False)
class Case:
    """One row of a manifest. Empty text means that the cell was empty."""

    name: str
    where: str
    """How messages point to it: the manifest and row."""
    image: Source | Video | Volume
    patient: str = ""
    label: str = ""
    sequence: str = ""
    frames: range | None = None
    mask: Source | Video | Volume | None = None
    other_masks: tuple[Source, ...] = ()
    segment: str | None = None
    """Several are separated by SEVERAL."""
    extra: dict[str, str] = field(default_factory=dict)
    candidates: Sequence[Candidate] | None = None
    """None where the study has no candidate table."""
    lesions: Sequence[Lesion] | None = None
    """None where the study has no lesion table."""

    @property
    def has_truth(self) -> bool:
        """Whether a mask, a lesion table or a candidate's label says what in it is a lesion."""
        labelled = any(mark.label is not None for mark in self.candidates or ())
        return bool(self.mask or self.lesions or labelled)

    def read(self) -> Video | Volume:
        return read_source(self.image) if isinstance(self.image, Source) else self.image

    def rough_bytes(self) -> float:
        """A guide to the work that needs no reading. A folder or a scan counts as large."""
        if isinstance(self.image, Source):
            with suppress(OSError):
                if self.image.path.is_file():
                    return self.image.path.stat().st_size
        return self.image.array.nbytes if isinstance(self.image, ArrayVideo) else math.inf

    def drawn_field(self) -> np.ndarray | None:
        """For a video, the `mask` is a picture that is white in the part of the frames to use."""
        if self.mask is None:
            return None
        picture = read_source(self.mask) if isinstance(self.mask, Source) else self.mask
        if not isinstance(picture, Video):
            raise InputError("The 'mask' of a video must be a picture, and this one is a volume.")
        pixels = next(picture.frames(grey=True)).pixels
        return pixels > pixels.max() // 2

    def candidate_positions(self) -> np.ndarray | None:
        if self.candidates is None:
            return None
        return np.array([candidate.position for candidate in self.candidates]).reshape(-1, 3)

    def value(self, column: str) -> str:
        if column in ("patient", "label", "sequence"):
            return getattr(self, column)
        return self.name if column == "case" else self.extra.get(column, "")


@dataclass
class Study:
    name: str
    cases: list[Case]
    columns: list[str]
    notes: list[str] = field(default_factory=list)
    """Remarks for the run's record, free of paths and identifiers."""
    problems: list[str] = field(default_factory=list)
    """Faults in the tables. The rows at fault are not among the cases."""
    tables: list[Path] = field(default_factory=list)
    """The files that it was read from, which no output may replace."""

    def refuse_as_output(self, path: Path) -> None:
        if path.resolve() in self.tables:
            raise InputError(
                f"{path} is one of the study's own tables. Choose another name with -o."
            )

    def has_points(self, at: str) -> bool:
        """Whether a sampler of this kind is told where to sample."""
        return at == "lesions" or any(case.candidates is not None for case in self.cases)


def by_message(faults: Iterable[tuple[Case, str]]) -> list[str]:
    """One line for each distinct fault, however many rows share it."""
    places: dict[str, list[str]] = {}
    strictest: dict[str, tuple[int, str]] = {}
    listed = list(faults)
    for _, message in listed:
        if bound := _UPPER_BOUND.search(message):
            strictest[bound[1]] = min(
                strictest.get(bound[1], (10**9, "")), (int(bound[2]), message)
            )
    # Pictures of many sizes each name a setting that fits; only the smallest fits them all.
    for case, message in sorted(
        listed, key=lambda fault: fault[1] not in {m for _, m in strictest.values()}
    ):
        bound = _UPPER_BOUND.search(message)
        places.setdefault(strictest[bound[1]][1] if bound else message, []).append(case.where)
    return [
        f"{rows[0]}{f' and {len(rows) - 1} more' if len(rows) > 1 else ''}: {message}"
        for message, rows in places.items()
    ]
