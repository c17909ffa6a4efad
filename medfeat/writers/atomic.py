"""Outputs appear whole or not at all."""

import itertools
import os
import shutil
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from pathlib import Path

from medfeat.errors import InputError
from medfeat.writers.working import is_full, no_room, working_folder

_LISTING = ".written"
_UNFINISHED = ".unfinished"
"""Lists our files in a folder while they are moved in, should that be cut short."""


def guard_output(
    output: str | os.PathLike[str] | None, overwrite: bool, *, marker: str | None = None
) -> Callable[[], None]:
    """`check_free` now, and a function to repeat it with when the work is done.

    Another run may finish under the same name meanwhile.
    """

    def refuse_taken() -> None:
        if output is not None:
            check_free(Path(output), overwrite, marker=marker)

    refuse_taken()
    return refuse_taken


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
    if marker and ((path / _UNFINISHED).is_file() or not any(path.iterdir())):
        return
    if marker and not (path / marker).exists():
        raise InputError(f"{path} holds other files. Choose a new or empty folder with -o.")
    if not overwrite:
        raise InputError(f"{path} exists already. Choose another name with -o, or add --overwrite.")


@contextmanager
def staged_file(path: Path) -> Iterator[Path]:
    """A temporary name, with the same suffix, that becomes `path` if the block succeeds."""
    with _staging(path) as staged:
        yield staged
        try:
            staged.replace(path)
        except PermissionError as error:
            raise InputError(
                f"{path} cannot be replaced: {error.strerror}. Close any program that has it open."
            ) from error


@contextmanager
def staged_folder(path: Path) -> Iterator[Path]:
    """A temporary folder whose files go to `path` if the block succeeds. Nothing is deleted."""
    with _staging(path) as staged:
        staged.mkdir()
        yield staged
        _publish(staged, path, set())


@contextmanager
def staged_files(path: Path, marker: str = "") -> Iterator[Path]:
    """As `staged_folder`, but in place of an earlier output, to which the user may have added.

    The folder lists what was written, so that the next output removes just that. The file `marker`
    is there only while the output is whole.
    """
    with _staging(path) as staged:
        staged.mkdir()
        yield staged
        _write_list(staged / _LISTING, _file_names(staged))
        lists = [path / name for name in (_LISTING, _UNFINISHED) if (path / name).is_file()]
        earlier = {name for file in lists for name in file.read_text("utf-8").splitlines()}
        with ThreadPoolExecutor(1) as beyond_ctrl_c:
            beyond_ctrl_c.submit(_publish, staged, path, {*earlier, _LISTING}, marker).result()


@contextmanager
def needing_room(path: Path) -> Iterator[None]:
    """A full disk is told by the output's name, not by that of some temporary file."""
    try:
        yield
    except OSError as error:
        if is_full(error):
            raise no_room(path, "-o") from error
        raise


@contextmanager
def _staging(path: Path) -> Iterator[Path]:
    with needing_room(path), working_folder(path.resolve()) as folder:
        yield folder / f"new-{path.resolve().name}"


def _publish(staged: Path, path: Path, earlier: set[str], marker: str = "") -> None:
    """Into a folder that exists, the earlier files all go before any new one comes."""
    if not path.exists():
        staged.replace(path)
        return
    names = sorted(_file_names(staged), key=lambda name: name == marker)
    # Only what is really below the folder, whatever a list has been edited to say.
    gone = [n for n in _file_names(path) if n in earlier and not (path / n).is_symlink()]
    for name in set(names).difference(gone):
        for folder in reversed(Path(name).parents[:-1]):
            if not (path / folder).is_dir() and folder.as_posix() not in gone:
                _move_aside(path / folder)
        _move_aside(path / name)
    _write_list(path / _UNFINISHED, [*gone, *names])
    for name in sorted(gone, key=lambda name: name != marker):
        (path / name).unlink()
        for folder in Path(name).parents[:-1]:
            with suppress(OSError):  # it goes only if it is empty
                (path / folder).rmdir()
    for name in names:
        (path / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.move(staged / name, path / name)
    (path / _UNFINISHED).unlink()


def _write_list(path: Path, names: Iterable[str]) -> None:
    path.write_text("".join(f"{name}\n" for name in names), encoding="utf-8")


def _move_aside(theirs: Path) -> None:
    """The user's file has a name that the output needs: notes.txt becomes notes.kept-1.txt."""
    if os.path.lexists(theirs):
        names = (f"{theirs.stem}.kept-{number}{theirs.suffix}" for number in itertools.count(1))
        theirs.rename(next(p for p in map(theirs.with_name, names) if not os.path.lexists(p)))


def _file_names(folder: Path) -> list[str]:
    return sorted(f.relative_to(folder).as_posix() for f in folder.rglob("*") if f.is_file())
