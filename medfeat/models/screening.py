"""The bags of a stream that can be read only once, each as early as it can be known.

On a file the patch sampler may read the opening twice. Here its rules give the same result from
one reading, and the frames that it would set aside are passed on with the reason.
"""

from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator
from dataclasses import replace
from itertools import chain
from typing import Any, NamedTuple

import numpy as np

from medfeat.data.bag import Bag, Sampling
from medfeat.data.video import Frame, Video
from medfeat.models.fitted import Fitted
from medfeat.pipeline.steps import Step
from medfeat.samplers.patches import Patches

MOST_HELD_BYTES = 2**27


class Screened(NamedTuple):
    number: int
    frame: Frame
    bag: Bag | None
    reason: str = ""
    """Why there is no bag."""


def unthinned(sampler: Step, **more: Any) -> Step:
    """`every` saves time in training. A new patient has all frames scored."""
    if not isinstance(sampler.component, Patches):
        return sampler
    return Step(sampler.entry, replace(sampler.component, every=1, **more))


def screen(fitted: Fitted, video: Video, is_live: Callable[[], bool]) -> Iterator[Screened]:
    from medfeat.samplers.frame_bags import Opening, read_shots
    from medfeat.samplers.frame_quality import Shot, limits_of

    settings = fitted.steps.sampler.component
    if not isinstance(settings, Patches):
        for bag in fitted.sample(video, Sampling()):
            yield Screened(bag.unit, Frame(bag.as_uint8().planes[0, 0], bag.seconds), bag)
        return
    shots = read_shots(video, settings.colour, Sampling())
    held = yield from _opening(shots, video, is_live)
    if not held:
        return
    opening = Opening(video)
    opening.watch(iter(held))
    assert opening.high is not None
    replay = _Replay(video, held, shots)
    bags = fitted.sample(replay, Sampling(), unthinned(fitted.steps.sampler, set_aside=False))
    pairs = ((replay.waiting.popleft(), bag) for bag in bags)
    judged: Iterable[tuple[Shot, Bag, str | None]] = ((*pair, None) for pair in pairs)
    if settings.set_aside and not video.still:
        judged = _judged(pairs, limits_of(video, opening.high))
    for shot, bag, reason in judged:
        frame = Frame(shot.pixels, shot.seconds)
        yield Screened(shot.number, frame, None if reason else bag, reason or "")


def _opening(
    shots: Iterator[Any], video: Video, is_live: Callable[[], bool]
) -> Generator[Screened, None, deque[Any]]:
    """Hold frames until enough show something to find the field, giving up on old empty ones."""
    from medfeat.samplers.field import FIELD_FRAMES
    from medfeat.samplers.frame_quality import shows_something

    held: deque[Any] = deque()
    shows: deque[bool] = deque()
    for shot in shots:
        held.append(shot)
        shows.append(video.still or shows_something(shot.grey, video))
        if sum(shows) == FIELD_FRAMES:
            break
        most = max(2 * FIELD_FRAMES, MOST_HELD_BYTES // shot.pixels.nbytes)
        while held and (len(held) > most or (is_live() and (not shows[0] or len(held) > 64))):
            # Those that show something, with only emptiness after them, were a flicker.
            shows.popleft()
            gone = held.popleft()
            yield Screened(gone.number, Frame(gone.pixels, gone.seconds), None, "empty")
    return held


class _Replay(Video):
    """The held frames, as often as asked, and then the rest of the stream."""

    def __init__(self, video: Video, held: deque[Any], rest: Iterator[Any]) -> None:
        super().__init__(fps=video.fps, bits=video.bits, still=video.still)
        self.fills_range = video.fills_range
        self._held, self._rest = held, rest
        self.waiting: deque[Any] = deque()
        """Handed to the sampler, and not yet back as bags."""

    def frames(self, *, grey: bool = False) -> Iterator[Frame]:
        self.waiting.clear()
        for shot in chain(self._held, self._rest):
            self.waiting.append(shot)
            yield Frame(shot.pixels, shot.seconds)


def _judged(pairs: Iterator[tuple[Any, Bag]], limits: Any) -> Iterator[tuple[Any, Bag, str | None]]:
    """Each shot and bag, with the reason for which `frame_quality.usable` would set it aside."""
    from medfeat.samplers.frame_quality import judged

    first = next(pairs, None)
    if first is None:
        return
    bags: deque[Bag] = deque()

    def shots() -> Iterator[Any]:
        for shot, bag in chain([first], pairs):
            bags.append(bag)
            yield shot

    field = np.ones(first[0].grey.shape, bool) if first[1].field is None else first[1].field
    for shot, reason in judged(shots(), field, limits):
        yield shot, bags.popleft(), reason
