"""Rays through pictures, as float32 (pictures, rays, steps), and the places along them."""

import numpy as np

from medfeat.compiled import kernel


@kernel
def cast(pictures: np.ndarray, centres: np.ndarray, offsets: np.ndarray) -> np.ndarray:
    """Bilinear samples (pictures, offsets), for (row, column) pairs. The edge repeats beyond."""
    count, rows, columns = pictures.shape
    samples = np.empty((count, len(offsets)), np.float32)
    for n in range(count):
        row, column = centres[n, 0], centres[n, 1]
        for o in range(len(offsets)):
            y0, y1, v = _neighbours(row + offsets[o, 0], rows)
            x0, x1, w = _neighbours(column + offsets[o, 1], columns)
            above = pictures[n, y0, x0] + w * (pictures[n, y0, x1] - pictures[n, y0, x0])
            below = pictures[n, y1, x0] + w * (pictures[n, y1, x1] - pictures[n, y1, x0])
            samples[n, o] = above + v * (below - above)
    return samples


@kernel
def _neighbours(position: float, count: int) -> tuple[np.uint64, np.uint64, np.float32]:
    position = position if position > 0 else 0.0
    position = position if position < count - 1.0 else count - 1.0
    below = int(position)
    return np.uint64(below), np.uint64(min(below + 1, count - 1)), np.float32(position - below)


@kernel
def greatest_change(rays: np.ndarray, core: np.ndarray, reach: int) -> np.ndarray:
    """(pictures, rays): the most that each differs from its picture's core within `reach` steps."""
    greatest = np.empty(rays.shape[:2], np.float32)
    for n in range(len(rays)):
        for ray in range(rays.shape[1]):
            most = np.float32(0)
            for step in range(reach):
                most = max(most, abs(rays[n, ray, step + 1] - core[n]))
            greatest[n, ray] = most
    return greatest


@kernel
def first_change(rays: np.ndarray, core: np.ndarray, level: np.ndarray, reach: int) -> np.ndarray:
    """(pictures, rays): the steps, up to `reach`, until each differs from the core by `level`."""
    distances = np.empty(rays.shape[:2])
    for n in range(len(rays)):
        for ray in range(rays.shape[1]):
            step, before, after = 1, np.float32(0), abs(rays[n, ray, 1] - core[n])
            while after < level[n] and step < reach:
                step += 1
                before, after = after, abs(rays[n, ray, np.uint64(step)] - core[n])
            share = (level[n] - before) / max(after - before, np.float32(1e-6))
            distances[n, ray] = step - 1 + min(share, 1.0)
    return distances


@kernel
def along(rays: np.ndarray, distances: np.ndarray) -> np.ndarray:
    """The rays' values at distances (pictures, any, rays) in steps, which may be fractions."""
    values = np.empty(distances.shape)
    for n, k, ray in np.ndindex(distances.shape):
        distance = float(distances[n, k, ray])
        below, above, _ = _neighbours(distance, rays.shape[2])
        share, near = max(distance - below, 0.0), rays[n, ray, below]
        values[n, k, ray] = near + share * (rays[n, ray, above] - near)
    return values


@kernel
def moments_within(rays: np.ndarray, distances: np.ndarray) -> np.ndarray:
    """(pictures, 2): the mean and deviation over the area that the rays sweep to `distances`."""
    moments = np.empty((len(rays), 2))
    for n in range(len(rays)):
        area, total, squares, origin = 0.0, 0.0, 0.0, float(rays[n, 0, 0])
        for ray in range(rays.shape[1]):
            for step in range(rays.shape[2]):
                if step > distances[n, ray]:
                    break
                weight, value = step + 0.25, rays[n, ray, step] - origin
                area += weight
                total += weight * value
                squares += weight * value * value
        moments[n, 0] = origin + total / area
        moments[n, 1] = np.sqrt(max(squares / area - (total / area) ** 2, 0.0))
    return moments
