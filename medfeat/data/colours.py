"""Taking a colour picture apart. Not in pixels.py, since Numba is slow to import."""

import numpy as np

from medfeat.compiled import kernel
from medfeat.data.pixels import LUMA_WEIGHTS

# In fixed point as in Pillow, so that an array and its picture file give the same grey.
_RED, _GREEN, _BLUE = np.rint(LUMA_WEIGHTS * 2**16).astype(np.uint32)


def planar_and_grey(pixels: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The same (rows, columns, 3) picture with each colour in one piece, and its `luma`."""
    planes = _split_colours(np.ascontiguousarray(pixels).ravel())
    shape = pixels.shape[:2]
    return planes.reshape(3, *shape).transpose(1, 2, 0), _luma(planes).reshape(shape)


@kernel
def _split_colours(values: np.ndarray) -> np.ndarray:
    planes = np.empty((3, len(values) // 3), values.dtype)
    red, green, blue = planes[0], planes[1], planes[2]
    for at in range(len(red)):
        first = np.uint64(3 * at)
        red[at], green[at] = values[first], values[first + np.uint64(1)]
        blue[at] = values[first + np.uint64(2)]
    return planes


@kernel
def _luma(planes: np.ndarray) -> np.ndarray:
    grey = np.empty(planes.shape[1], planes.dtype)
    red, green, blue = planes[0], planes[1], planes[2]
    for at in range(len(grey)):
        grey[at] = np.uint32(_RED * red[at] + _GREEN * green[at] + _BLUE * blue[at] + 2**15) >> 16
    return grey
