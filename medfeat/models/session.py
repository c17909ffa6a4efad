"""A stream from start to end, as the command line runs it: shown live, and kept in a folder."""

from collections import deque
from collections.abc import Callable, Iterator
from contextlib import ExitStack, suppress
from itertools import chain
from pathlib import Path
from typing import Any

from medfeat.errors import InputError
from medfeat.models import outputs
from medfeat.models.live import Moment, Watch
from medfeat.models.model import Model
from medfeat.models.verdicts import shown_scores
from medfeat.writers.annotated_video import annotated_video
from medfeat.writers.atomic import check_free

STREAM = "stream"


def predict_stream(
    model: Model,
    source: Any,
    show: Callable[[dict[str, Any]], None],
    output: Path | None = None,
    *,
    live: bool | None = None,
    video: bool = True,
    overwrite: bool = False,
) -> dict[str, Any]:
    """Show each frame's record, and return the verdict. Ctrl-C ends the stream like its end.

    So does a fault, for the folder `output`: what was scored is kept, and then it is raised.
    """
    watch = Watch(model, source, None, live, heat=video and output is not None)
    if output is not None:
        check_free(output, overwrite, marker=outputs.MARKER)
    faults: list[Exception] = []

    def moments() -> Iterator[Moment]:
        try:
            for moment in watch:
                show(moment.record)
                yield moment
        except KeyboardInterrupt:
            return
        except (InputError, BrokenPipeError) as error:
            faults.append(error)

    stream = moments()
    first = next(stream, None)
    if output is None or first is None:
        deque(stream, maxlen=0)
    else:
        with ExitStack() as stack:
            folder = stack.enter_context(outputs.output_folder(output, model, []))
            path = folder / outputs.VIDEOS / f"{STREAM}.mp4"
            film = stack.enter_context(annotated_video(path, None)) if video else None

            def rows() -> Iterator[dict[str, Any]]:
                with suppress(KeyboardInterrupt):
                    for record, frame, heat in chain([first], stream):
                        number = record["frame"]
                        if film:
                            film(frame, watch.running.annotation(number, heat, record["flags"]))
                        if not record["set_aside"]:
                            yield {"case": STREAM, "unit": number} | record

            shown = shown_scores(None, model.classes, model.fits[0].calibration)
            columns = ["case", "unit", *shown, "seconds", "flags"]
            outputs.write_table(folder / "predictions.csv", columns, rows())
            verdict = {"sequence": STREAM} | watch.running.evidence.summary()
            outputs.write_table(folder / "verdicts.csv", list(verdict), [verdict])
    if faults:
        raise faults[0]
    evidence = watch.running.evidence
    return evidence.summary() | {"skipped": evidence.set_aside["skipped"]}
