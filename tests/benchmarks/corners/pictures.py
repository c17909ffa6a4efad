"""Simulated pictures for the corners of the samplers and descriptors."""

import cv2
import numpy as np

from medfeat.data.array_video import ArrayVideo
from medfeat.data.bag import Sampling

cv2.setNumThreads(1)


def speckle(count, rows, columns, *, colour=False, round_field=False, bits=8, seed=0):
    """Frames of noise on smooth shapes; in uint16 above 8 bits."""
    random = np.random.default_rng(seed)
    shape = (rows, columns, 3)[: 2 + colour]
    frames = np.empty((count, *shape), np.uint8)
    for frame in frames:
        coarse = random.integers(40, 200, (rows // 9 + 2, columns // 9 + 2, *shape[2:]), np.uint8)
        frame[...] = cv2.resize(coarse, (columns, rows)) + random.integers(0, 40, shape, np.uint8)
    if round_field:
        y, x = np.ogrid[:rows, :columns]
        frames[:, np.hypot(y - rows / 2, x - columns / 2) > 0.495 * min(rows, columns)] = 0
    return frames if bits == 8 else frames.astype(np.uint16) << bits - 8


def bags_of(sampler, *arrays):
    return [bag for array in arrays for bag in sampler.sample(ArrayVideo(array), Sampling())]
