"""Masks of every format, placed on their scan."""

import os
from pathlib import Path

import numpy as np

from medfeat.data.volume import Volume
from medfeat.errors import InputError
from medfeat.readers.placing import cropped, place


def read_mask(path: str | os.PathLike[str], like: Volume, segment: str | None = None) -> Volume:
    """Integer labels on the grid of `like`, placed through patient coordinates."""
    from medfeat.study.reading import read

    labels = read(Path(path))
    assert isinstance(labels, Volume)
    array = np.zeros(like.array.shape, np.int16)
    if part := cropped(labels):
        box, values = place(part, like)
        array[box] = values if segment is None else values * (values == int(segment))
        if not array.any():
            raise InputError(f"{path} lies outside its image. Give the mask of this scan.")
    return Volume(array, like.affine.copy(), labels.notes, segments=labels.segments)
