"""The `medfeat` command and its exit statuses."""

import atexit
import gc
import os
import sys
from typing import Annotated

import typer

from medfeat.cli import (
    caching,
    evaluating,
    extracting,
    listing,
    plugins,
    predicting,
    studies,
    supervising,
)
from medfeat.cores import GARBAGE_THRESHOLD, ONE_THREAD
from medfeat.errors import ComponentError, InputError

_INTERRUPTED = 130

app = typer.Typer(
    help="From endomicroscopy video and DICOM CT to features and a patient-wise evaluation. "
    "Start with: medfeat demo -o demo",
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"]},
)
for command in (
    studies.demo,
    studies.scan,
    studies.check,
    extracting.extract,
    evaluating.evaluate,
    evaluating.compare,
    predicting.train,
    predicting.predict,
    plugins.plugins,
    listing.presets,
    caching.cache,
):
    app.command()(command)


def _show_version(asked: bool) -> None:
    if asked:
        from importlib.metadata import version

        print(f"medfeat {version('medfeat')}")
        raise typer.Exit


@app.callback()
def _common(
    version: Annotated[
        bool,
        typer.Option("--version", callback=_show_version, is_eager=True, help="Show the version."),
    ] = False,
) -> None:
    pass


def main() -> None:
    """Exit with 0 when done, 2 when the user's input is at fault, and 1 for anything else."""
    os.environ.update(ONE_THREAD)
    # Libraries make many objects as they load, and none is garbage: look for it seldom,
    # and not at all when the program ends.
    gc.set_threshold(GARBAGE_THRESHOLD)
    atexit.register(gc.freeze)
    supervising.supervise(sys.argv[1:])
    try:
        _run()
    except InputError as error:
        _fail(str(error), 2)
    except (ComponentError, OSError, MemoryError) as error:
        if os.environ.get("MEDFEAT_DEBUG"):
            raise
        from medfeat.writers.working import NoRoom

        advice = "Set MEDFEAT_DEBUG=1 to see where."
        if isinstance(error, NoRoom | ConnectionError):
            _fail(str(error), 1)
        if isinstance(error, MemoryError):
            advice = "Memory may have run out: try fewer --jobs. Finished work is in the cache."
        _fail(f"{error}\n{advice}".strip(), 1)


def _run() -> None:
    try:
        app(prog_name="medfeat")
    except BaseException as error:
        finished = isinstance(error, SystemExit) and not error.code
        if finished or not supervising.interrupted:
            raise
        print("Interrupted. Run the same command to go on.", file=sys.stderr)
        sys.exit(_INTERRUPTED)


def _fail(message: str, status: int) -> None:
    print(f"Error: {message}", file=sys.stderr)
    sys.exit(status)
