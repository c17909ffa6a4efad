"""Finding the round field of an endomicroscope."""

import numpy as np

from medfeat.samplers.regions import between, fill_hull, hull, regions

Circle = tuple[float, float, float]
"""Centre row, centre column and radius."""

TOLERANCE = 2
FEWEST_VERTICES = 8


def disc(shape: tuple[int, ...], circle: Circle) -> np.ndarray:
    """The pixels whose centres lie within the radius."""
    row, column, radius = circle
    room = radius**2 - (np.arange(shape[0]) - row) ** 2
    half = np.where(room < 0, -1, np.sqrt(abs(room)))
    return between(column - half, column + half, shape[1])


def find_circle(picture: np.ndarray, background: float, top: float) -> Circle | None:
    """The circle around the largest bright region, if that is a disc on a darker ground."""
    if background > top / 2:
        return None
    lit = picture > int(background + 0.05 * (top - background))
    if not lit.any():
        return None
    labels, largest = regions(lit)
    left, right = hull(labels == largest)
    vertices = np.array(sorted({*map(tuple, left.tolist()), *map(tuple, right.tolist())}))
    on_edge = ((vertices == 0) | (vertices == np.subtract(picture.shape, 1))).any(axis=1)
    circle = _fit(vertices[~on_edge].astype(float))
    if circle is None:
        return None
    # The arc of an ultrasound fan fits a circle too, and so does a photograph's dim rim.
    inside, filled = disc(picture.shape, circle), fill_hull(picture.shape, left, right)
    if np.count_nonzero(inside & filled) < 0.95 * np.count_nonzero(inside | filled):
        return None
    row, column, radius = circle
    rim = picture[inside & ~disc(picture.shape, (row, column, 0.95 * radius))]
    is_sharp = np.count_nonzero(rim > background + 0.1 * (top - background)) > rim.size / 4
    is_alone = np.count_nonzero(lit & ~inside) < np.count_nonzero(~inside) / 3
    return circle if is_sharp and is_alone else None


def _fit(points: np.ndarray) -> Circle | None:
    """Least squares (Kasa 1976), dropping the worst point until all are near the circle.

    Points on less than half a circle are no evidence of one.
    """
    fewest = max(FEWEST_VERTICES, len(points) / 2)
    while len(points) >= fewest:
        terms = np.column_stack([2 * points, np.ones(len(points))])
        row, column, rest = np.linalg.lstsq(terms, (points**2).sum(axis=1))[0].tolist()
        radius = max(rest + row**2 + column**2, 0) ** 0.5
        misses = abs(np.hypot(points[:, 0] - row, points[:, 1] - column) - radius)
        if misses.max() <= TOLERANCE:
            angles = np.sort(np.arctan2(points[:, 0] - row, points[:, 1] - column))
            surrounds = np.diff(angles, append=angles[0] + 2 * np.pi).max() < np.pi
            return (row, column, radius) if surrounds else None
        points = np.delete(points, misses.argmax(), axis=0)
    return None
