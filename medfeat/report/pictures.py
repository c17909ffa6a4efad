"""Previews as pictures that lie inside a page."""

import base64
import io
from collections.abc import Sequence

import numpy as np
from PIL import Image

from medfeat.data.bag import Bag
from medfeat.data.lesions import outline_planes
from medfeat.data.volume import Volume

MOST_CHANNELS = 3
_VIEW_PIXELS = 135
_OUTLINE = (255, 194, 10)
_TOKENS_A_ROW = 25


def frame(bag: Bag) -> str:
    planes = bag.planes[0]
    return _address(planes[0] if len(planes) == 1 else planes.transpose(1, 2, 0))


def views(bag: Bag, outlines: Sequence[Volume]) -> str:
    """A column for each view and a row for each channel, with the outlines on the first."""
    planes = bag.as_float().planes[:, :MOST_CHANNELS].copy()
    # A filter's maps can be faint, so each is shown on its own scale.
    planes[:, 1:] /= np.maximum(planes[:, 1:].max(axis=(0, 2, 3), keepdims=True), 1e-6)
    zoom = max(1, _VIEW_PIXELS // planes.shape[3])
    grey = _enlarged(np.rint(planes.clip(0, 1) * 255).astype(np.uint8), zoom)
    colour = grey[..., None].repeat(3, axis=-1)
    if outlines and bag.geometry is not None:
        inside = _enlarged(outline_planes(bag, outlines), zoom)
        for axis in (1, 2):
            edge = np.diff(inside, axis=axis, prepend=inside.take([0], axis=axis)) != 0
            colour[:, 0][edge] = _OUTLINE
    return _address(_sheet(colour.swapaxes(0, 1), 2))


def tokens(patches: np.ndarray) -> str:
    """(tokens, rows, columns), dark on light and each on its own scale."""
    scaled = patches / np.maximum(patches.max(axis=(1, 2), keepdims=True), 1e-6)
    grey = _enlarged(np.rint(235 * (1 - scaled.clip(0, 1))).astype(np.uint8), 3)
    across = min(len(grey), _TOKENS_A_ROW)
    grey = np.pad(grey, [(0, -len(grey) % across), (0, 0), (0, 0)], constant_values=255)
    return _address(_sheet(grey.reshape(-1, across, *grey.shape[1:], 1), 4)[..., 0])


def _enlarged(pixels: np.ndarray, zoom: int) -> np.ndarray:
    return pixels.repeat(zoom, axis=-2).repeat(zoom, axis=-1)


def _sheet(cells: np.ndarray, gap: int) -> np.ndarray:
    """(down, across, rows, columns, samples) as one picture, with white between the cells."""
    spaced = np.pad(cells, [(0, 0), (0, 0), (0, gap), (0, gap), (0, 0)], constant_values=255)
    down, across, rows, columns, samples = spaced.shape
    return spaced.swapaxes(1, 2).reshape(down * rows, across * columns, samples)[:-gap, :-gap]


def _address(pixels: np.ndarray) -> str:
    file = io.BytesIO()
    Image.fromarray(pixels).save(file, "PNG", compress_level=3)
    return f"data:image/png;base64,{base64.b64encode(file.getvalue()).decode()}"
