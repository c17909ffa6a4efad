"""What passes between the transformers: a table with a row for each picture.

Where a picture has several windows, its row is one cell that holds them all. Unions, pandas output
and a pipeline's memory then work as they do on numbers.
"""

import os
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from medfeat.data.array_video import ArrayVideo
from medfeat.data.bag import Bag, Sampling
from medfeat.data.video import Video
from medfeat.errors import InputError
from medfeat.pipeline.applying import sample
from medfeat.pipeline.steps import Step
from medfeat.registry.reading import read

_PICTURES = (
    "Give pictures: an array of (pictures, rows, columns), with a last axis of 3 for colour, or a "
    "list of arrays or paths. For videos and scans, use medfeat.extract."
)


@dataclass(frozen=True, eq=False)
class Sampled:
    bag: Bag
    whole: bool

    def __repr__(self) -> str:
        return f"<{len(self.bag.windows)} windows>"


@dataclass(frozen=True, eq=False)
class Described:
    values: np.ndarray
    names: Sequence[str]

    def __repr__(self) -> str:
        return f"<{len(self.values)} windows of {len(self.names)} features>"


def column(cells: Sequence[Sampled | Described]) -> np.ndarray:
    return np.fromiter(cells, object, len(cells))[:, None]


def cells_of(table: Any, kind: type) -> np.ndarray | None:
    """The table as an array, if its cells are of this kind."""
    if len(getattr(table, "shape", ())) != 2 or 0 in table.shape:
        return None
    array = np.asarray(table)
    return array if array.ndim == 2 and isinstance(array[0, 0], kind) else None


def sampled(pictures: Any, sampler: Step) -> list[Sampled]:
    whole = sampler.component.size == "whole"
    bags = _of_each(pictures, lambda still: list(sample(sampler, {}, still, Sampling())))
    return [Sampled(bag, whole) for own in bags for bag in own]


def adapted(pictures: Any, sampler: Step) -> Step:
    """With what is left open taken from all the pictures together, as in a run."""
    measures = _of_each(pictures, lambda still: sampler.component.measure(still, ()))
    return Step(sampler.entry, sampler.component.adapt(measures, []))


def _of_each(pictures: Any, work: Callable[[Video], Any]) -> list[Any]:
    if isinstance(pictures, str | os.PathLike) or not len(pictures):
        raise InputError(_PICTURES)
    if getattr(pictures, "shape", ())[1:] == (1,):  # one column of a table
        pictures = np.asarray(pictures)[:, 0]
    found = []
    for number, picture in enumerate(pictures):
        try:
            found.append(work(_still(picture)))
        except InputError as error:
            raise InputError(f"Picture {number}: {error}") from error
    return found


def _still(picture: Any) -> Video:
    if isinstance(picture, str | os.PathLike):
        picture = read(picture)
    elif np.ndim(picture) > 1:
        picture = ArrayVideo(picture)
    if not (isinstance(picture, Video) and picture.still):
        raise InputError(f"It is no single picture. {_PICTURES}")
    return picture
