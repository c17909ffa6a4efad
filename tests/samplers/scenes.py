"""Simulated frames for the tests of the patch sampler."""

import numpy as np

from medfeat.data.array_video import ArrayVideo
from medfeat.data.bag import Sampling
from medfeat.data.video import Video
from medfeat.samplers.patches import Patches


def texture(count, rows=120, columns=120, seed=0):
    return np.random.default_rng(seed).integers(40, 150, (count, rows, columns), np.uint8)


def in_circle(shape, row, column, radius):
    y, x = np.indices(shape)
    return np.hypot(y - row, x - column) <= radius


def sample(frames, wanted=None, **settings):
    """The bags and the record of what was left out."""
    sampling = Sampling(frames=wanted)
    video = frames if isinstance(frames, Video) else ArrayVideo(frames)
    return list(Patches(**{"size": 32, **settings}).sample(video, sampling)), sampling


def covered(bag):
    mask = np.zeros(bag.planes.shape[2:], bool)
    for _, y, x in bag.windows:
        mask[y : y + bag.size[0], x : x + bag.size[1]] = True
    return mask
