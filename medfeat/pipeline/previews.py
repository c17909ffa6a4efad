"""Small pictures of a case's bags, kept so that a report's gallery need not decode it again."""

from dataclasses import replace

import numpy as np

from medfeat.data.bag import Bag

PART = "previews"
MOST_FRAMES = 8
SIDE = 192


def preview_stride(frames: int | np.integer) -> int:
    """Of a video's bags, every n-th has a preview. Of a scan's, all have."""
    return 1 << (max(int(frames) - 1, 0) // MOST_FRAMES).bit_length()


class Previews:
    """Gathers them as the bags go by, without knowing how many will come."""

    def __init__(self, at: str) -> None:
        self._at = at
        self._views: list[Bag] = []
        self._frames: dict[int, Bag] = {}

    def add(self, place: int, bag: Bag) -> None:
        if self._at != "frames":
            self._views.append(_central_views(bag))
            return
        self._frames[place] = bag
        stride = preview_stride(place + 1)
        self._frames = {n: kept for n, kept in self._frames.items() if n % stride == 0}

    def bags(self) -> list[Bag]:
        return [*self._views, *map(_shrunk, self._frames.values())]


def _central_views(bag: Bag) -> Bag:
    """In each of up to three orientations, the view nearest to the bag's point."""
    chosen, geometry = [len(bag.planes) // 2], None
    if bag.geometry is not None and bag.position is not None:
        rows, columns = bag.planes.shape[2:]
        centres = np.array([1, (rows - 1) / 2, (columns - 1) / 2]) @ bag.geometry
        nearest: dict[bytes, int] = {}
        for plane in ((centres - bag.position) ** 2).sum(axis=1).argsort(kind="stable").tolist():
            nearest.setdefault(bag.geometry[plane, 1:].tobytes(), plane)
        chosen = sorted(nearest.values())[:3]
        geometry = bag.geometry[chosen]
    windows = np.zeros((len(chosen), 3), np.int32)
    windows[:, 0] = range(len(chosen))
    planes = bag.planes[chosen]
    return replace(
        bag, planes=planes, windows=windows, size=planes.shape[2:], geometry=geometry
    ).as_uint8()


def _shrunk(bag: Bag) -> Bag:
    """What the windows cover of the field. It keeps a circle only if the field is truly round."""
    from PIL import Image

    shape, (rows, columns) = bag.planes.shape[2:], bag.size
    tops, lefts = bag.windows[:, 1], bag.windows[:, 2]
    box = np.s_[tops.min() : tops.max() + rows, lefts.min() : lefts.max() + columns]
    shown = np.zeros(shape, bool)
    for top, left in zip(tops.tolist(), lefts.tolist(), strict=True):
        shown[top : top + rows, left : left + columns] = True
    shown = shown[box] if bag.field is None else shown[box] & bag.field[box]
    channels = bag.channels if bag.channels == ("red", "green", "blue") else bag.channels[:1]
    pixels = bag.select(channels).as_uint8().planes[0]
    factor = -(-max(shown.shape) // SIDE)
    small = np.array([Image.fromarray(plane[box] * shown).reduce(factor) for plane in pixels])
    # A circle that takes in a corner of the picture takes in what is burnt in there, too.
    is_round = bag.field is not None and not bag.field[[0, 0, -1, -1], [0, -1, 0, -1]].any()
    circle = bag.circle if is_round else None
    whole = np.zeros((1, 3), np.int32)
    return Bag(small[None], whole, small.shape[1:], channels, bag.unit, circle=circle)
