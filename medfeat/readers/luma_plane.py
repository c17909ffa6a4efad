"""The grey picture that most 8-bit video already holds, without FFmpeg's general scaler."""

from typing import cast

import av
import numpy as np
from av.video.reformatter import ColorRange

from medfeat.compiled import kernel


def luma_plane(frame: av.VideoFrame) -> np.ndarray:
    """The first plane of an 8-bit planar YUV frame, from 0 to 255 and without row padding."""
    plane = frame.planes[0]
    stored = np.frombuffer(cast(bytes, plane), np.uint8).reshape(plane.height, -1)
    if frame.color_range == ColorRange.JPEG or frame.format.name.startswith("yuvj"):
        return stored[:, : plane.width].copy()
    return _expand(stored, plane.width)


@kernel
def _expand(stored: np.ndarray, width: int) -> np.ndarray:
    """round((y - 16) * 255 / 219), in fixed point."""
    full = np.empty((len(stored), width), np.uint8)
    for y in range(len(stored)):
        source, target = stored[y], full[y]
        for x in range(width):
            above_black = min(max(source[x], np.uint8(16)), np.uint8(235)) - np.uint8(16)
            target[x] = (np.uint8(above_black) * np.uint32(76309) + np.uint32(1 << 15)) >> 16
    return full
