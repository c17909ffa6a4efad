"""From a recording to one bag per frame: field, frame quality, thinning, scaling and grid."""

from collections import deque
from collections.abc import Iterator
from itertools import chain

import numpy as np

from medfeat.data.bag import Bag, Sampling
from medfeat.data.colours import planar_and_grey
from medfeat.data.video import Video
from medfeat.errors import InputError
from medfeat.samplers.circles import disc
from medfeat.samplers.field import FIELD_FRAMES, Field, find_field
from medfeat.samplers.frame_quality import Shot, limits_of, shows_something, usable
from medfeat.samplers.grid import patch_grid, whole_window
from medfeat.samplers.patches import Patches
from medfeat.samplers.scaling import stretch, to_8_bits

OPEN_ENDED = 10**9


def frame_bags(video: Video, settings: Patches, sampling: Sampling) -> Iterator[Bag]:
    opening = Opening(video)
    shots = read_shots(video, settings.colour, sampling)
    held = opening.watch(shots)
    if opening.high is None:
        return
    if held is None:
        shots = read_shots(video, settings.colour, sampling)
    else:
        shots = chain((held.popleft() for _ in range(len(held))), shots)
    limits = limits_of(video, opening.high)
    field = _field(settings, sampling.field, opening.high, opening.low, limits.white)
    if settings.size == "whole":
        windows, size = whole_window(field)
    else:
        windows, size = patch_grid(field, settings.size, settings.overlap), (settings.size,) * 2
    _remark(sampling, field.note)
    bits = video.bits
    if settings.scale == "bits" and not video.fills_range:
        bits = min(bits, _bits_in_use(int(opening.high.max(initial=0, where=field.mask))))
    if bits < video.bits:
        _remark(sampling, f"The file does not say what is white, and was taken for {bits} bits.")
    elif not settings.scale and limits.white < 2**bits // 8:
        _remark(sampling, "The values fill under an eighth of their range; unscaled, they are dim.")
    if settings.set_aside and not video.still:
        shots = usable(shots, field.mask, limits, sampling.set_aside)
    visible = None if field.mask.all() else field.mask
    channels = ("red", "green", "blue") if settings.colour else ("intensity",)
    for kept, shot in enumerate(shots):
        if kept % settings.every:
            sampling.set_aside["thinned"] += 1
            continue
        if settings.scale not in (False, "bits"):
            planes = stretch(shot.pixels, field.mask)
        else:
            planes = to_8_bits(shot.pixels, field.mask, bits)
        if len(planes) < len(channels):
            planes = planes.repeat(len(channels), axis=0)
        yield Bag(
            planes[None], windows, size, channels, shot.number, shot.seconds, visible, field.circle
        )


class Opening:
    """The brightest and darkest value of each pixel, over the first frames that show something."""

    def __init__(self, video: Video) -> None:
        self._video = video
        self.high: np.ndarray | None = None
        self.low = np.empty(0)

    def watch(self, shots: Iterator[Shot]) -> deque[Shot] | None:
        """The frames consumed, or None if they were too many to hold and must be read again."""
        held: deque[Shot] | None = deque()
        shown = 0
        for shot in shots:
            if held is not None and len(held) < FIELD_FRAMES:
                held.append(shot)
            else:
                held = None
            shows = self._video.still or shows_something(shot.grey, self._video)
            if self.high is None or (shows and not shown):
                self.high, self.low = shot.grey.copy(), shot.grey.copy()
            elif shows or not shown:  # Empty frames count only while there is nothing better.
                np.maximum(self.high, shot.grey, out=self.high)
                np.minimum(self.low, shot.grey, out=self.low)
            shown += shows
            if shown == FIELD_FRAMES:
                break
        return held


def read_shots(video: Video, colour: bool, sampling: Sampling) -> Iterator[Shot]:
    wanted, count, layout = sampling.frames, 0, None
    for count, (pixels, seconds) in enumerate(video.frames(grey=not colour), start=1):
        if wanted is None or count - 1 in wanted:
            layout = layout or (pixels.shape[:2], pixels.dtype)
            _check_frame(pixels, layout, count - 1)
            pixels = grey = np.ascontiguousarray(pixels)
            if pixels.ndim == 3:
                pixels, grey = planar_and_grey(pixels)
            yield Shot(count - 1, seconds, pixels, grey)
        if wanted is not None and count >= wanted.stop:
            return
    if wanted is not None and count <= wanted.start:
        raise InputError(
            f"The recording has {count} frames, so the range in 'frames' starts after its end. "
            "Correct the range."
        )
    if wanted is not None and wanted.stop < OPEN_ENDED:
        _remark(sampling, f"The recording has {count} frames and ends before its range does.")


def _bits_in_use(brightest: int) -> int:
    """Cameras have 8, 10, 12, 14 or 16, so any picture that reaches a quarter of white tells."""
    return max(8, (brightest.bit_length() + 1) // 2 * 2)


def _check_frame(pixels: np.ndarray, layout: tuple[object, ...], number: int) -> None:
    """A plugin's reader may yield anything, and the kernels check no bounds."""
    is_picture = pixels.ndim > 1 and pixels.size and pixels.shape[2:] in ((), (3,))
    is_unsigned = pixels.dtype in (np.uint8, np.uint16)
    if not (is_picture and is_unsigned and (pixels.shape[:2], pixels.dtype) == layout):
        raise InputError(
            f"Frame {number} is {pixels.dtype} of shape {pixels.shape}. "
            "Frames must be uint8 or uint16, grey or RGB, and all of one size."
        )


def _field(
    settings: Patches, drawn: np.ndarray | None, high: np.ndarray, low: np.ndarray, white: int
) -> Field:
    if drawn is not None:
        if drawn.shape != high.shape:
            raise InputError(
                f"The mask has {drawn.shape[1]} x {drawn.shape[0]} pixels and the frames have "
                f"{high.shape[1]} x {high.shape[0]}. Draw the mask on one of the frames."
            )
        field = Field(drawn)
    elif not isinstance(settings.field, str):
        field = Field(disc(high.shape, settings.field), settings.field)
    elif settings.field == "none":
        field = Field(np.ones(high.shape, bool))
    else:
        field = find_field(high, low, white)
    if not field.mask.any():
        raise InputError(
            f"The given field covers nothing of the {high.shape[1]} x {high.shape[0]} picture. "
            "Correct it, or leave it out to have it found."
        )
    return field


def _remark(sampling: Sampling, note: str | None) -> None:
    if note and note not in sampling.notes:
        sampling.notes.append(note)
