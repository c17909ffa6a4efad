"""Other people's implementations, and LDP in plain NumPy, for the tests and benchmarks."""

import numpy as np

from medfeat.data.bag import Bag

RING = [(-1, -1), (-1, 0), (-1, 1), (0, 1), (1, 1), (1, 0), (1, -1), (0, -1)]


def ldp_codes(image, order, radius):
    """(4, rows, columns); wrong within order * radius of the edge."""
    codes = np.zeros((4, *image.shape), np.uint8)
    inner = (slice(radius, -radius),) * 2

    def shifted(array, y, x):
        rows, columns = array.shape
        y, x = radius * (1 + y), radius * (1 + x)
        return array[y : y + rows - 2 * radius, x : x + columns - 2 * radius]

    for code, direction in zip(codes, [(0, 1), (-1, 1), (-1, 0), (-1, -1)], strict=True):
        derivative = image.astype(np.int16)
        for _ in range(order - 1):
            derivative[inner] = derivative[inner] - shifted(derivative, *direction)
        signs = np.sign(derivative).astype(np.int8)
        for bit, step in enumerate(RING):
            code[inner] |= (signs[inner] * shifted(signs, *step) <= 0) * np.uint8(1 << bit)
    return codes


def histograms(codes, corners, size, margin, bins):
    rows, columns = size
    boxes = (
        codes[y + margin : y + rows - margin, x + margin : x + columns - margin] for y, x in corners
    )
    return np.array([np.bincount(box.ravel(), minlength=bins) / box.size for box in boxes])


def round_frame(image):
    """A 576 x 576 frame with the paper's 52 patches."""
    centre, radius = 287.5, 285
    starts = [int(centre - 52 + (k + 0.5) * 52) for k in range(-5, 5)]
    reach = {at: max(abs(at - centre), abs(at + 104 - centre)) for at in starts}
    windows = [(0, y, x) for y in starts for x in starts if np.hypot(reach[y], reach[x]) <= radius]
    return Bag(
        np.ascontiguousarray(image)[None, None],
        np.array(windows, np.int32),
        (105, 105),
        field=np.hypot(*(np.indices(image.shape) - centre)) <= radius,
        circle=(centre, centre, radius),
    )
