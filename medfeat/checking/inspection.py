"""Reading each case to its end, and collecting its faults instead of stopping at the first."""

import functools
import itertools
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from typing import Literal, NamedTuple

import numpy as np

from medfeat import progress
from medfeat.checking import overlays
from medfeat.data.bag import Bag, Sampling
from medfeat.data.points import misplaced
from medfeat.data.video import Video
from medfeat.data.volume import Volume
from medfeat.errors import ComponentError, InputError
from medfeat.pipeline.applying import sample
from medfeat.pipeline.case_work import CRASHED
from medfeat.pipeline.digests import digest
from medfeat.pipeline.steps import Step
from medfeat.pipeline.units import exam_digest
from medfeat.pipeline.workers import Crashed, Workers
from medfeat.registry.blame import plugin_faults
from medfeat.study.cases import Case
from medfeat.study.truth import Annotation, annotate, hits

Drawing = Literal["full", "small stills", None]


class Samplers(NamedTuple):
    video: Step
    scan: Step
    named: bool = True
    """By the user. A default that does not fit a picture is no fault of the study."""


@dataclass
class Inspection:
    problems: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    counts: Counter[str] = field(default_factory=Counter)
    set_aside: Counter[str] = field(default_factory=Counter)
    pixels: str = ""
    """A digest, for finding copies."""
    exam: str | None = None
    """Of a scan; see `exam_digest`."""
    picture: bytes = b""
    thumbnail: bytes = b""
    look: tuple[object, ...] = ()
    """Equal for stills that are alike in size, depth, field and notes."""

    @contextmanager
    def noting(self) -> Iterator[None]:
        try:
            yield
        except (InputError, ComponentError) as error:
            self.problems.append(str(error))
        except MemoryError:
            self.problems.append(CRASHED)


def inspect_cases(
    cases: Sequence[Case], samplers: Samplers, draw: Drawing, workers: Workers, show_progress: bool
) -> list[Inspection]:
    found = [Inspection([CRASHED]) for _ in cases]
    with progress.stage("Reading cases", len(cases), show_progress) as advance:
        for batch, results in workers.map_batches(
            functools.partial(_inspect_all, samplers, draw),
            workers.batched(range(len(cases)), lambda place: cases[place].rough_bytes()),
            lambda batch: [cases[place] for place in batch],
        ):
            if not isinstance(results, Crashed):
                for place, result in zip(batch, results, strict=True):
                    found[place] = result
            advance(len(batch))
    return found


def _inspect_all(samplers: Samplers, draw: Drawing, cases: Sequence[Case]) -> list[Inspection]:
    inspections = [Inspection() for _ in cases]
    for case, found in zip(cases, inspections, strict=True):
        with found.noting(), plugin_faults():
            image = case.read()
            if isinstance(image, Volume):
                _inspect_scan(found, case, image, samplers.scan, draw)
            else:
                _inspect_video(found, case, image, samplers, draw)
            found.notes += image.notes
    return inspections


def _inspect_video(
    found: Inspection, case: Case, video: Video, samplers: Samplers, draw: Drawing
) -> None:
    step = samplers.video
    try:
        first = _sample_all(found, case, video, step)
    except InputError as error:
        if samplers.named:
            raise
        whole = Step(step.entry, replace(step.component, size="whole"))
        first = _sample_all(found, case, video, whole)
        found.notes.append(f"The preset 'frames' takes it, but those with patches do not. {error}")
    if first is None:
        found.problems.append(
            "All its frames are dark or saturated. Remove the row, or keep them with "
            "--set sampler.set_aside=false."
        )
    elif draw:
        frame = next(itertools.islice(video, first.unit, None))
        if draw == "small stills" and video.still:
            found.thumbnail = overlays.thumbnail(frame, video.bits, first)
            found.look = _look(frame, first, [*found.notes, *video.notes])
        else:
            found.picture = overlays.frame_overlay(frame, video.bits, first)


def _look(frame: np.ndarray, bag: Bag, notes: Sequence[str]) -> tuple[object, ...]:
    sides = (side.bit_length() for side in frame.shape)
    share = 1 if bag.field is None else np.count_nonzero(bag.field) / bag.field.size
    return *sides, frame.itemsize, bag.circle is None, round(5 * share), len(notes)


def _sample_all(found: Inspection, case: Case, video: Video, step: Step) -> Bag | None:
    sampling = Sampling(case.frames, field=case.drawn_field())
    first, digests = None, []
    for bag in sample(step, {}, video, sampling):
        first = first or bag
        digests.append(digest(bag.planes) if np.ptp(bag.planes) else "")
    found.counts["usable frames"] = len(digests)
    found.set_aside = sampling.set_aside
    found.notes += sampling.notes
    found.pixels = digest(digests) if any(digests) else ""
    return first


def _inspect_scan(found: Inspection, case: Case, scan: Volume, step: Step, draw: Drawing) -> None:
    found.pixels = digest(scan.array)
    with found.noting():
        list(sample(step, {}, scan, Sampling(points=np.empty((0, 3)))))
    known = Annotation()
    with found.noting():
        known = annotate(case, scan)
        if case.mask and not known.outlines:
            found.notes.append("Its mask is empty, so it counts as a scan without lesions.")
    found.notes += known.notes
    if len({re.sub(r"[\W\d_]", "", name) for name in known.segments}) > 1:
        found.notes.append(
            f"Its segments {', '.join(known.segments)} all count as lesions. If some are not, name "
            "the lesions in 'segment', with | between them."
        )
    if len(np.unique(scan.array[len(scan.array) // 2])) < 4 and np.ptp(scan.array) < 256:
        found.notes.append("It has so few values that it may be a mask rather than a scan.")
    found.exam = exam_digest(scan)
    found.counts["unmasked scans"] = case.mask is None
    given = case.candidate_positions()
    candidates = np.empty((0, 3)) if given is None else given
    if given is not None and not len(given):
        found.notes.append("The candidate table has no row for it, so any lesion counts as missed.")
    if len(candidates) and (problem := misplaced(scan, candidates)):
        found.problems.append(f"Among its candidates: {problem}")
    struck: list[list[int]] = [[] for _ in candidates]
    if len(candidates) and not found.problems:
        with found.noting():
            struck = hits(case, known.lesions, candidates)
    found.counts["lesions"] = len(known.lesions)
    found.counts["candidates"] = len(candidates)
    found.counts["reached lesions"] = len({place for hit in struck for place in hit})
    if draw:
        window = _window(step, scan, known)
        true = np.array([bool(hit) for hit in struck], bool)
        found.picture = overlays.scan_overlay(scan, known, candidates, true, window)


def _window(step: Step, scan: Volume, known: Annotation) -> tuple[float, float] | None:
    """A window that is left to training is drawn as this scan alone would teach it."""
    sampler = step.component
    if step.adapts:
        try:
            sampler = sampler.adapt([sampler.measure(scan, known.lesions)], [])
        except InputError:
            return None
    return getattr(sampler, "window", None)
