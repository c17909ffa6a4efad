"""Outputs appear whole or not at all."""

import os
import secrets
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from medfeat.errors import InputError

_LISTING = ".written"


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


@contextmanager
def staged_files(path: Path) -> Iterator[Path]:
    """As `staged_folder`, for an output whose files vary and whose subfolders the user may add to.

    The folder lists what was written, so that the next output removes just what it does not renew.
    """
    staged = _beside(path)
    staged.mkdir()
    try:
        yield staged
        names = _file_names(staged)
        (staged / _LISTING).write_text("\n".join(names) + "\n", encoding="utf-8")
        if not path.exists():
            staged.replace(path)
            return
        listing = path / _LISTING
        earlier = listing.read_text(encoding="utf-8").splitlines() if listing.exists() else []
        for name in set(earlier).intersection(_file_names(path)).difference(names):
            (path / name).unlink()
        for name in [*names, _LISTING]:
            (path / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.move(staged / name, path / name)
    finally:
        shutil.rmtree(staged, ignore_errors=True)


def _file_names(folder: Path) -> list[str]:
    return sorted(f.relative_to(folder).as_posix() for f in folder.rglob("*") if f.is_file())


def _beside(path: Path) -> Path:
    path = path.resolve()
    path.parent.mkdir(parents=True, exist_ok=True)
    return path.with_name(f".partial-{secrets.token_hex(4)}-{path.name}")
