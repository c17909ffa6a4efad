"""A recording with a heat map of its patches and a running score, as MP4."""

import functools
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from fractions import Fraction
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from medfeat.data.video import Frame
from medfeat.writers.atomic import staged_file

if TYPE_CHECKING:
    from PIL.Image import Image

ORANGE, BLUE = (255, 130, 0), (40, 130, 255)
"""A pair that colour-blind viewers tell apart."""
SIDES = (480, 960)
"""The least and the most pixels along the picture's longer side."""
PANEL = 112
DEFAULT_FPS = 12
_OPACITY = 0.42
_COARSE = 6
_TRACE_FRAMES = 120
_TICK = Fraction(1, 1000)
_GREY, _WHITE, _YELLOW = (150, 150, 150), (255, 255, 255), (255, 220, 60)


class Heat(NamedTuple):
    shape: tuple[int, ...]
    """Rows and columns of the picture that the patches lie in."""
    corners: np.ndarray
    size: tuple[int, int]
    values: np.ndarray
    """(patches, classes) from 0 to 1, where a half says nothing."""


class Annotation(NamedTuple):
    title: str
    warning: str
    footer: str
    sides: tuple[str, str] = ("", "")
    """What orange and blue stand for."""
    level: float | None = None
    """The running score, from 0 for blue to 1 for orange."""
    heat: Heat | None = None
    focus: int = 0
    """The heat's column for orange."""


@contextmanager
def annotated_video(path: Path, fps: float | None) -> Iterator[Callable[[Frame, Annotation], None]]:
    """Gives the function that adds a frame. Frames keep their times."""
    import av

    rate = Fraction(min(fps or DEFAULT_FPS, 1000)).limit_denominator(1001)
    trace: deque[float | None] = deque(maxlen=_TRACE_FRAMES)
    start: float | None = None
    tick, white = -1, 255

    def add(frame: Frame, annotation: Annotation) -> None:
        nonlocal start, tick, white
        trace.append(annotation.level)
        pixels = frame.pixels
        if pixels.dtype != np.uint8:  # Cameras often fill only part of 16 bits.
            white = max(white, 2 ** int(pixels.max()).bit_length() - 1)
            pixels = (pixels * np.float32(255 / white)).astype(np.uint8)
        picture = _compose(pixels, annotation, trace)
        if tick < 0:
            stream.codec_context.width, stream.codec_context.height = picture.size
            start = frame.seconds
        if start is None or frame.seconds is None:
            tick = 0 if tick < 0 else tick + round(1 / rate / _TICK)
        else:
            tick = max(tick + 1, round((frame.seconds - start) / _TICK))
        encoded = av.VideoFrame.from_ndarray(np.asarray(picture), "rgb24")
        encoded.pts, encoded.time_base = tick, _TICK
        container.mux(stream.encode(encoded))

    with staged_file(path) as staged:
        staged.touch()
        with av.open(str(staged), "w", "mp4") as container:
            options = {"preset": "ultrafast", "crf": "25", "threads": "1"}
            stream: Any = container.add_stream("libx264", rate, options)
            stream.codec_context.pix_fmt, stream.codec_context.time_base = "yuv420p", _TICK
            yield add
            if tick >= 0:
                container.mux(stream.encode())


def _compose(pixels: np.ndarray, annotation: Annotation, trace: deque[float | None]) -> "Image":
    from PIL import Image

    picture = Image.fromarray(pixels)
    zoom = np.clip(max(picture.size), *SIDES) / max(picture.size)
    width, height = (max(1, round(side * zoom)) for side in picture.size)
    picture = picture.resize((width, height), Image.Resampling.BILINEAR, reducing_gap=1)
    picture = picture.convert("RGB")
    if annotation.heat and len(annotation.heat.corners) > 1:  # One window would tint everything.
        tint = Image.fromarray(_tint(annotation.heat, annotation.focus))
        tint = tint.resize(picture.size, Image.Resampling.NEAREST)
        picture.paste(tint, mask=tint)
    canvas = Image.new("RGB", (max(SIDES[0], width + width % 2), height + height % 2 + PANEL))
    canvas.paste(picture, ((canvas.width - width) // 2, 0))
    _draw_panel(canvas, annotation, trace)
    return canvas


def _tint(heat: Heat, focus: int) -> np.ndarray:
    """Coarse RGBA: the mean of the patches over each pixel, clear where they say nothing."""
    total, cover = np.zeros((2, *(-(-side // _COARSE) for side in heat.shape)), np.float32)
    starts, stops = heat.corners // _COARSE, -(-(heat.corners + heat.size) // _COARSE)
    for (top, left), (bottom, right), value in zip(
        starts.tolist(), stops.tolist(), heat.values[:, focus].tolist(), strict=True
    ):
        total[top:bottom, left:right] += 2 * value - 1
        cover[top:bottom, left:right] += 1
    mean = total / cover.clip(1)
    tint = np.array([(*BLUE, 0), (*ORANGE, 0)], np.uint8).take(mean > 0, axis=0)
    tint[..., 3] = np.abs(mean) * _OPACITY * 255
    return tint


def _draw_panel(canvas: "Image", annotation: Annotation, trace: deque[float | None]) -> None:
    from PIL import ImageDraw

    def write(text: str, left: int, top: int, colour: tuple[int, ...], size: int) -> None:
        # Word by word, as most words recur and drawing them afresh would outlast the scoring.
        for word in text.split():
            mask = _lettering(word, size)
            canvas.paste(colour, (left, top), mask)
            left += mask.width + size // 4

    top, draw = canvas.height - PANEL, ImageDraw.Draw(canvas)
    write(annotation.title, 8, top + 4, _WHITE, 15)
    write(annotation.warning and f"Flag: {annotation.warning}", 8, top + 77, _YELLOW, 13)
    write(annotation.footer, 8, top + 94, _GREY, 13)
    left, right, middle, reach = 8, canvas.width - 150, top + 51, 23
    step = (right - left) / _TRACE_FRAMES
    for age, level in enumerate(reversed(trace)):
        if level is not None:
            low, high = sorted((middle, middle - round((2 * level - 1) * reach)))
            box = (right - (age + 1) * step, low, right - age * step, high)
            draw.rectangle(box, ORANGE if level > 0.5 else BLUE)
    draw.line((left, middle, right, middle), _GREY)
    if annotation.level is not None:
        shares = annotation.level, 1 - annotation.level
        for name, share, colour, row in zip(
            annotation.sides, shares, (ORANGE, BLUE), (middle - 21, middle + 3), strict=True
        ):
            write(f"{share:.2f} {name}", right + 8, row, colour, 15)


@functools.lru_cache(512)
def _lettering(word: str, size: int) -> "Image":
    from PIL import Image, ImageDraw

    font = _font(size)
    mask = Image.new("L", (int(font.getlength(word)) + 1, size + 5))
    ImageDraw.Draw(mask).text((0, 0), word, 255, font)
    return mask


@functools.cache
def _font(size: int) -> Any:
    from PIL import ImageFont

    return ImageFont.load_default(size)
