"""Outputs appear whole or not at all."""

import os
import secrets
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from medfeat.errors import InputError


def check_free(path: Path, overwrite: bool, *, marker: str | None = None) -> None:
    """Refuse, before any work is done, an output that would destroy something.

    A folder output names its `marker`, a file that shows the folder to be an earlier output of the
    same kind; no other folder is ever written over.
    """
    parent = next(folder for folder in path.absolute().parents if folder.exists())
    if not parent.is_dir() or not os.access(parent, os.W_OK):
        raise InputError(f"{path} cannot be written, as {parent} is no writable folder.")
    if not path.exists():
        return
    if path.is_dir() != (marker is not None):
        wanted = "folder" if marker else "file"
        raise InputError(f"{path} exists and is not a {wanted}. Choose another name with -o.")
    if marker and not any(path.iterdir()):
        return
    if marker and not (path / marker).exists():
        raise InputError(f"{path} holds other files. Choose a new or empty folder with -o.")
    if not overwrite:
        raise InputError(f"{path} exists already. Choose another name with -o, or add --overwrite.")


@contextmanager
def staged_file(path: Path) -> Iterator[Path]:
    """A temporary name, with the same suffix, that becomes `path` if the block succeeds."""
    staged = _beside(path)
    try:
        yield staged
        staged.replace(path)
    finally:
        staged.unlink(missing_ok=True)


@contextmanager
def staged_folder(path: Path) -> Iterator[Path]:
    """A temporary folder that becomes `path` if the block succeeds.

    In an existing folder it replaces what has the same name, and leaves the user's other files.
    """
    staged = _beside(path)
    staged.mkdir()
    try:
        yield staged
        if not path.exists():
            staged.replace(path)
            return
        for item in list(staged.iterdir()):
            if (path / item.name).is_dir():
                shutil.rmtree(path / item.name)
            shutil.move(item, path / item.name)
    finally:
        shutil.rmtree(staged, ignore_errors=True)


def _beside(path: Path) -> Path:
    path = path.resolve()
    path.parent.mkdir(parents=True, exist_ok=True)
    return path.with_name(f".partial-{secrets.token_hex(4)}-{path.name}")
