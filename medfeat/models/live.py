"""Scoring a stream frame by frame, in memory that does not grow."""

import math
import os
import time
from collections import deque
from collections.abc import Iterator
from contextlib import ExitStack
from typing import Any, NamedTuple

import numpy as np

from medfeat.data.array_video import ArrayVideo
from medfeat.data.video import Frame, Video
from medfeat.data.volume import Volume
from medfeat.errors import InputError
from medfeat.models.description import NOTICE
from medfeat.models.feed import Feed
from medfeat.models.heat import heat_of
from medfeat.models.model import Model
from medfeat.models.running import Running
from medfeat.models.screening import screen
from medfeat.models.verdicts import shown_scores
from medfeat.pipeline.units import image_measures
from medfeat.registry.reading import read
from medfeat.writers.annotated_video import Heat

MOST_LAG_SECONDS = 0.15
"""Frames of a live source are skipped while scoring those that wait would take longer."""


class Moment(NamedTuple):
    record: dict[str, Any]
    frame: Frame
    heat: Heat | None


class Watch:
    """Iterating, once, gives a `Moment` for each frame that is not skipped."""

    def __init__(
        self, model: Model, frames: Any, fps: float | None, live: bool | None, heat: bool = False
    ) -> None:
        if model.at != "frames":
            raise InputError("This model takes scans, which cannot be streamed. Name a folder.")
        if fps is not None and not 0 < fps < math.inf:
            raise InputError(f"fps is {fps}. Give the frames a second, above 0.")
        self._model, self._frames, self._fps, self._live = model, frames, fps, live
        self._heat = heat
        self.running = Running(model.fits[0], model.classes)

    def __iter__(self) -> Iterator[Moment]:
        with ExitStack() as stack:
            video, may_be_live = self._open(stack)
            feed = None
            if may_be_live if self._live is None else self._live:
                video = feed = Feed(video, self._live)
                stack.callback(feed.close)
            yield from self._moments(video, feed)

    def _open(self, stack: ExitStack) -> tuple[Video, bool]:
        from medfeat.models.sources import IteratedVideo, PipedVideo, open_piped

        source, may_be_live = self._frames, False
        if isinstance(source, str | os.PathLike):
            source = read(source)
        elif isinstance(source, np.ndarray):
            source = ArrayVideo(source, fps=self._fps)
        elif hasattr(source, "readinto"):
            is_file = source.seekable()
            source = stack.enter_context(open_piped(source))
            may_be_live = isinstance(source, PipedVideo) and not is_file
        elif not isinstance(source, Video | Volume):
            source, may_be_live = IteratedVideo(source, self._fps), self._fps is not None
        if isinstance(source, Volume):
            raise InputError("This is a scan, and the model takes video. Stream a recording.")
        return source, may_be_live

    def _moments(self, video: Video, feed: Feed | None) -> Iterator[Moment]:
        fitted, classes = self._model.fits[0], self._model.classes
        set_aside, skipped = self.running.evidence.set_aside, 0
        # What a frame costs, with what the caller does with it. The first also loads code.
        costs = deque([0.0], maxlen=3)
        for number, frame, bag, reason in screen(fitted, video, lambda: bool(feed and feed.live)):
            waiting = feed.arrived - number - 1 if feed and feed.live else 0
            if waiting * sorted(costs)[(len(costs) - 1) // 2] > MOST_LAG_SECONDS:
                set_aside["skipped"] += 1
                skipped += 1
                continue
            start, scores, heat, flags = time.perf_counter(), None, None, []
            if bag is None:
                set_aside[reason] += 1
            else:
                scores, features = fitted.score(bag)
                flags = fitted.familiar.size_flags(image_measures(video, bag))
                flags += fitted.familiar.feature_flags(features)
                heat = heat_of(fitted, bag, features) if self._heat else None
                self.running.add(scores, bool(flags), video.still)
            record: dict[str, Any] = {"frame": number, "seconds": frame.seconds}
            record |= shown_scores(scores, classes, fitted.calibration)
            record |= {"flags": "; ".join(flags), "set_aside": reason, "skipped": skipped}
            yield Moment(record | self.running.record() | {"notice": NOTICE}, frame, heat)
            skipped = 0
            if bag is not None:
                costs.append(time.perf_counter() - start)
