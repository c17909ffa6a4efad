"""Choosing the reader for a file or folder."""

import functools
import os
from pathlib import Path
from typing import Any

from medfeat.data.source import Source
from medfeat.data.video import Video
from medfeat.data.volume import Volume
from medfeat.errors import InputError
from medfeat.registry.catalogue import Entry, catalogue


def read(
    path: str | os.PathLike[str], *, series: str | None = None, fill_gaps: bool = False
) -> Video | Volume:
    """Open a recording, picture or scan, recognised by its content.

    `series` picks among the DICOM series or acquisitions of a folder; `fill_gaps` interpolates
    missing slices instead of refusing the scan.
    """
    return read_source(Source(Path(path), series, fill_gaps))


def read_source(source: Source) -> Video | Volume:
    try:
        return choose_reader(source)[1].read(source)
    except OSError as error:
        raise unreadable(source.path, error) from error


def unreadable(path: Path, error: OSError) -> InputError:
    return InputError(
        f"{error.filename or path} cannot be read: {error.strerror or error}. "
        "Check the path and its permissions."
    )


def choose_reader(source: Source) -> tuple[Entry, Any]:
    """The one reader that claims the source. A `fallback` reader yields to any other."""
    path = source.path
    if not path.exists():
        raise InputError(f"{path} does not exist. Correct the path or restore the file.")
    if not path.is_dir() and not source.head:
        raise InputError(f"{path} is empty. Copy or export it again.")
    readers, failures = _readers()
    for fallback in (False, True):
        claiming = [
            (entry, reader)
            for entry, reader in readers
            if getattr(reader, "fallback", False) == fallback and reader.claims(source)
        ]
        if len(claiming) == 1:
            return claiming[0]
        if claiming:
            names = " and ".join(f"'{entry.name}' ({entry.plugin})" for entry, _ in claiming)
            raise InputError(f"{path} is claimed by the readers {names}. Uninstall one plugin.")
    problem = "holds no frames or DICOM images" if path.is_dir() else "is in no known format"
    raise InputError(
        f"{path} {problem}. Give a video, a picture, a folder of frames, DICOM, NIfTI or NRRD."
        + failures
    )


@functools.cache
def _readers() -> tuple[list[tuple[Entry, Any]], str]:
    readers, failures = [], ""
    for entry in catalogue().of_kind("reader"):
        try:
            readers.append((entry, entry.load()()))
        except InputError as error:
            failures += f" {error}"
    return readers, failures
