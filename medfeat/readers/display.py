"""Turning decoded video frames into arrays as a player would show them."""

import re
from fractions import Fraction

import av
import numpy as np
from av.video.reformatter import ColorRange, Interpolation, VideoReformatter

PLANAR_YUV = re.compile(r"yuvj?4\d\dp")


def depth_of(layout: av.VideoFormat) -> int:
    return max(component.bits for component in layout.components)


class Display:
    """Full range, square pixels and upright, by the tags of a stream's first frame."""

    def __init__(
        self, first: av.VideoFrame, aspect: Fraction | None, bits: int, grey: bool
    ) -> None:
        self.notes: list[str] = []
        self.stored_shape = (first.height, first.width)
        self.shape = (first.height, max(1, round(first.width * (aspect or 1))))
        if self.shape != self.stored_shape:
            self.notes.append(
                f"The pixels are not square; the width was resampled from {first.width} to "
                f"{self.shape[1]}."
            )
        self._swap, self._row_step, self._column_step = _orientation(first)
        if self._swap or self._row_step < 0 or self._column_step < 0:
            self.notes.append("The frames were turned upright, as the file asks.")
        if grey or (len(first.format.components) < 3 and not first.format.has_palette):
            self._layout = "gray" if bits == 8 else "gray16le"
        else:
            self._layout = "rgb24" if bits == 8 else "rgb48le"
        self._reformatter = VideoReformatter()

    def pixels(self, frame: av.VideoFrame) -> np.ndarray:
        pixels = self._converted(frame)
        if self._swap:
            pixels = pixels.swapaxes(0, 1)
        return pixels[:: self._row_step, :: self._column_step]

    def _converted(self, frame: av.VideoFrame) -> np.ndarray:
        is_plain = self._layout == "gray" and self.shape == self.stored_shape
        if is_plain and PLANAR_YUV.fullmatch(frame.format.name) and frame.planes[0].line_size > 0:
            from medfeat.readers.luma_plane import luma_plane  # Colour needs no Numba.

            return luma_plane(frame)
        return self._reformatter.reformat(
            frame,
            width=self.shape[1],
            format=self._layout,
            interpolation=Interpolation.BICUBIC,
            src_color_range=frame.color_range,
            dst_color_range=ColorRange.JPEG,
            threads=1,
        ).to_ndarray()


def _orientation(frame: av.VideoFrame) -> tuple[bool, int, int]:
    """Whether to swap the axes, then the step along each. `frame.rotation` misses mirroring."""
    matrix = frame.side_data.get("DISPLAYMATRIX")
    if matrix is None:
        return False, 1, 1
    x_to_x, x_to_y, _, y_to_x, y_to_y = np.frombuffer(bytes(matrix), np.int32)[:5].tolist()
    swap = abs(x_to_y) > abs(x_to_x)
    down, across = (x_to_y, y_to_x) if swap else (y_to_y, x_to_x)
    return swap, -1 if down < 0 else 1, -1 if across < 0 else 1
