"""Scoring cases in workers. Each image is read once, and nothing of it is kept in the cache."""

import functools
import sys
import warnings
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from itertools import islice
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from medfeat import cores
from medfeat.data.bag import Bag
from medfeat.data.source import Source
from medfeat.data.video import Video
from medfeat.data.volume import Volume
from medfeat.errors import ComponentError, InputError
from medfeat.evaluation.calibration import ranking_score
from medfeat.models.fitted import Fitted
from medfeat.models.heat import heat_of
from medfeat.models.journal import Journal, Page
from medfeat.models.model import Model
from medfeat.models.running import Running
from medfeat.models.screening import unthinned
from medfeat.pipeline import stored
from medfeat.pipeline.applying import sampling_of
from medfeat.pipeline.cache import LostEntry
from medfeat.pipeline.case_work import CRASHED
from medfeat.pipeline.digests import code_digest
from medfeat.pipeline.units import Units, make_units, recorded
from medfeat.pipeline.validation import build_steps
from medfeat.pipeline.workers import Crashed, Scheduler, open_workers
from medfeat.registry.catalogue import catalogue, loaded_digests
from medfeat.registry.reading import unreadable
from medfeat.samplers.views import Views
from medfeat.study.cases import Case
from medfeat.study.truth import Annotation, annotate
from medfeat.writers.annotated_video import Heat, annotated_video
from medfeat.writers.atomic import staged_folder
from medfeat.writers.working import is_full, remove

_SHARE_THE_OUTPUT = "Name an output on storage that all share with -o."


class Order(NamedTuple):
    case: Case
    pictures: Path | None
    """Its annotated video, or the folder for its findings."""


@dataclass
class Result:
    units: Units
    scores: np.ndarray
    flags: list[str]
    """For each bag; empty where it is like the training data."""
    still: bool
    findings: list[dict[str, Any]] = field(default_factory=list)
    pictures: str = ""
    """Within the output folder."""
    fault: str = ""
    """Why its pictures are missing, although it was scored."""


def score_cases(
    model: Model,
    orders: Sequence[Order],
    jobs: int | None,
    scheduler: Scheduler = None,
    folder: Path | None = None,
) -> Iterator[tuple[int, Result | str]]:
    """Each order's place, and its result or why there is none, as they finish.

    The pictures lie in `folder`, and results are kept there, for a run that resumes this one.
    """
    model = replace(model, fits=list(map(_with_current_code, model.fits)))
    steps = [step for fitted in model.fits for step in fitted.steps]
    cases = [order.case for order in orders]
    journal = Journal.of(model, folder) if folder and len(orders) > 1 else None
    with open_workers(jobs, scheduler, steps, cases, folder, _SHARE_THE_OUTPUT) as workers:
        for batch, results in replace(workers, isolate=len(orders) > 1).map_batches(
            functools.partial(_run, model, journal),
            workers.batched(range(len(cases)), lambda place: cases[place].rough_bytes()),
            lambda batch: [orders[n] for n in batch],
        ):
            found = [CRASHED] if isinstance(results, Crashed) else results
            yield from zip(batch, found, strict=True)


def _with_current_code(fitted: Fitted) -> Fitted:
    """A plugin's file may have been edited since the model was made, and workers would see that."""
    catalogue()
    from_files = [step for step in fitted.steps if type(step.component) in loaded_digests]
    if all(step.entry.load() is type(step.component) for step in from_files):
        return fitted
    steps = build_steps(fitted.steps.to_json())
    pairs = list(zip(fitted.steps, steps, strict=True))
    for old, new in pairs:
        if old in from_files and code_digest(old.component) != code_digest(new.component):
            warnings.warn(
                f"The {old} was edited after the model was made, so its scores may differ. "
                "Train it again.",
                stacklevel=2,
            )
    states = {new: fitted.states[old] for old, new in pairs if old in fitted.states}
    return replace(fitted, steps=steps, states=states)


def _run(model: Model, journal: Journal | None, orders: Sequence[Order]) -> list[Result | str]:
    results: list[Result | str] = []
    for order in orders:
        try:
            on_disk = isinstance(order.case.image, Source)
            page = journal.page(*order) if journal and on_disk else None
            recalled = page and _recall(model, order.case, page)
            results.append(recalled or _score_case(model, order, page))
        except (InputError, ComponentError) as error:
            results.append(str(error))
        except OSError as error:
            if is_full(error):
                raise
            results.append(str(unreadable(Path(order.case.name), error)))
        except MemoryError:
            results.append(CRASHED)
    return results


def _recall(model: Model, case: Case, page: Page) -> Result | None:
    with suppress(LostEntry):
        if kept := page.read():
            known = stored.annotation(page.cache, page.keys)
            return Result(make_units(model.at, case, kept.pop("units"), known), **kept)
    page.erase()
    return None


def _score_case(model: Model, order: Order, page: Page | None) -> Result:
    case = order.case
    if order.pictures:
        remove(order.pictures)
    fitted = model.fit_for(case.candidates is not None)
    if fitted.candidates == "given" and case.candidates is None:
        raise InputError(
            "It has no candidates, and this model has no generator to propose them. Give "
            "--candidates, or train the model again with masks or sized --lesions."
        )
    image = case.read()
    known = annotate(case, image) if model.at == "lesions" else Annotation()
    sampling = sampling_of(case, image, model.at, known.lesions)
    still = isinstance(image, Video) and image.still
    films = order.pictures is not None and model.at == "frames" and not still

    def score(bag: Bag) -> tuple[np.ndarray, list[str], Heat | None]:
        scores, features = fitted.score(bag)
        heat = heat_of(fitted, bag, features) if films else None
        return scores, fitted.familiar.feature_flags(features), heat

    record: dict[str, Any] = {}
    bags = fitted.sample(image, sampling, unthinned(fitted.steps.sampler))
    threads = 1 if still else cores.available()
    found = list(cores.map_in_threads(score, recorded(bags, image, sampling, record), threads))
    units = make_units(model.at, case, record, known)
    unlike = fitted.familiar.size_flags(units.measures)
    result = Result(
        units,
        np.array([scores for scores, _, _ in found]).reshape(-1, len(model.classes)),
        ["; ".join(unlike + flags) for _, flags, _ in found],
        still,
    )
    try:
        if order.pictures and isinstance(image, Video) and not still:
            _film(model, case, image, result, [heat for _, _, heat in found], order.pictures)
        elif order.pictures and isinstance(image, Volume) and model.at == "candidates":
            result.findings = _findings(fitted, case, image, result, order.pictures)
        if order.pictures and order.pictures.exists():
            result.pictures = "/".join(order.pictures.parts[-2:])
    except Exception as error:  # The scores stand, and so does the rest of the batch.
        if is_full(error):
            raise
        what = "annotated video" if model.at == "frames" else "findings"
        cause = error if isinstance(error, InputError) else f"{type(error).__name__}: {error}"
        result.fault = f"It was scored, but its {what} could not be written. {cause}"
    if page and not result.fault:
        if page.keys.truth:
            stored.put_annotation(page.cache, page.keys, known)
        page.write(vars(result) | {"units": record})
    return result


def _film(
    model: Model, case: Case, video: Video, result: Result, heats: list[Heat | None], path: Path
) -> None:
    running = Running(model.fits[0], model.classes)
    scored = zip(result.scores, result.flags, heats, strict=True)
    by_frame = dict(zip(result.units.names, scored, strict=True))
    wanted = case.frames or range(sys.maxsize)
    with annotated_video(path, video.fps) as add:
        for number, frame in islice(enumerate(video.frames()), wanted.start, wanted.stop):
            scores, flags, heat = by_frame.get(number, (None, "", None))
            if scores is not None:
                running.add(scores, bool(flags))
            add(frame, running.annotation(number, heat, flags))


def _findings(
    fitted: Fitted, case: Case, volume: Volume, result: Result, folder: Path
) -> list[dict[str, Any]]:
    from medfeat.findings.writing import write_findings

    calibration = fitted.calibration
    assert calibration.threshold is not None
    chances = calibration.probability(result.scores)
    window: Any = getattr(fitted.steps.sampler.component, "window", Views.window)
    with staged_folder(folder) as staged:
        return write_findings(
            staged,
            case,
            volume,
            result.units.positions,
            ranking_score(result.scores, calibration.probabilities),
            None if chances is None else chances[:, 1],
            # Only a score above the threshold predicts a lesion.
            float(np.nextafter(calibration.threshold, np.inf)),
            window=window,
        )
