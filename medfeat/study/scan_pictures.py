"""Telling the frames of one recording from stills, and both from previews."""

import re
from collections import defaultdict
from pathlib import Path

import numpy as np
from PIL import Image

from medfeat.data.source import Source
from medfeat.errors import InputError
from medfeat.readers.frame_folder import frame_files
from medfeat.readers.medical import DicomReader

_FEWEST_FRAMES = 3
_COUNTS_PEOPLE = re.compile(r"(patient|subject|case|pat|pt|\bp|\bid)[ _-]?$", re.IGNORECASE)
# As cameras name their files (IMG_0001, DSC00001), and as viewers name what the user saved.
_NAMES_A_STILL = re.compile(r"^[A-Z_]{3}[A-Z_\d]\d{4}\.|(?i:photo|snapshot|screenshot|still)")
TAKEN_FOR_RECORDINGS = (
    "Folders of numbered pictures were each taken for one recording. If they are separate stills, "
    "give each picture a row of the manifest."
)


def frame_folders(pictures: dict[Path, list[Path]]) -> set[Path]:
    """The folders that are recordings. Folders whose pictures are named alike get one verdict."""
    verdicts: dict[str, dict[Path, bool]] = defaultdict(dict)
    for folder, own in pictures.items():
        if own:
            verdicts[re.sub(r"\d+", "#", own[0].name)][folder] = _are_frames(folder, own)
    return {
        folder
        for alike in verdicts.values()
        for folder, is_recording in alike.items()
        if is_recording and all(alike.values())
    }


def _are_frames(folder: Path, pictures: list[Path]) -> bool:
    """Pictures of one size, whose names differ only by a number that mostly counts evenly."""
    names = [re.split(r"(\d+)", picture.name) for picture in pictures]
    if len(pictures) < _FEWEST_FRAMES or len({len(name) for name in names}) > 1:
        return False
    if _NAMES_A_STILL.search(pictures[0].name):
        return False
    varying = [place for place, parts in enumerate(zip(*names, strict=True)) if len({*parts}) > 1]
    if len(varying) != 1 or varying[0] % 2 == 0 or _COUNTS_PEOPLE.search(names[0][varying[0] - 1]):
        return False
    numbers = sorted(int(name[varying[0]]) for name in names)
    _, repeats = np.unique(np.diff(np.array(numbers, float)), return_counts=True)
    if 2 * repeats.max() < len(numbers) - 1:
        return False
    try:
        listed = set(frame_files(folder)) == set(pictures)
        return listed and not DicomReader().claims(Source(folder)) and _one_size(pictures)
    except (InputError, OSError, ValueError, Image.DecompressionBombError):
        return False


def _one_size(pictures: list[Path]) -> bool:
    sizes = set()
    for path in pictures:
        with Image.open(path) as picture:
            if getattr(picture, "is_animated", False) and picture.format != "MPO":
                return False
            sizes.add((picture.size, picture.mode.startswith(("I", "F"))))
    return len(sizes) == 1
