"""Masks that DICOM gives plane by plane, and how much of the scan each plane stands for."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from medfeat.data.volume import Volume
from medfeat.readers.dicom.volume import ResampledVolume


@dataclass(frozen=True, eq=False)
class Plane:
    """The occupied part of one frame, which starts at the frame's pixel `corner`."""

    origin: np.ndarray
    """Of the frame's pixel (0, 0)."""
    corner: tuple[int, int]
    pixels: np.ndarray


@dataclass(frozen=True)
class Slicing:
    """The scan's slices, seen along the normal of a mask's planes."""

    normal: np.ndarray
    axis: int | None
    """Of the scan's array; None if no slices are parallel to the mask."""
    spacing: float
    acquired: np.ndarray
    """The sorted offsets of the slices as they were stored."""

    @classmethod
    def of(cls, like: Volume, normal: np.ndarray) -> "Slicing":
        advance = normal @ like.affine[:3, :3]
        axis = int(np.abs(advance / like.spacing).argmax())
        if np.delete(np.abs(advance / like.spacing), axis).max() > 2e-3:
            return cls(normal, None, float(np.linalg.norm(advance)), np.empty(0))
        places = np.arange(like.array.shape[axis])
        if isinstance(like, ResampledVolume) and axis == 0:
            places = like.acquired
        acquired = np.sort(like.affine[:3, 3] @ normal + places * advance[axis])
        return cls(normal, axis, abs(float(advance[axis])), acquired)

    def distinct(self, offsets: np.ndarray) -> np.ndarray:
        """The lowest offset of each plane, given that coordinates may be rounded to 0.1 mm."""
        ordered = np.sort(offsets)
        return ordered[np.diff(ordered, prepend=-np.inf) > min(0.11, self.spacing / 5)]

    def holds(self, offsets: np.ndarray) -> bool:
        """Whether every plane within the scan is one of its slices."""
        if self.axis is None:
            return False
        apart = np.abs(offsets[:, None] - self.acquired).min(axis=1)
        beyond = np.abs(offsets - np.clip(offsets, *self.acquired[[0, -1]])) > self.spacing / 2
        return bool((beyond | (apart < max(0.06, 0.1 * self.spacing))).all())

    def slab(self, offset: float, thickness: float | None) -> tuple[float, float]:
        """Where a plane starts and stops. With no thickness, it reaches half way to each slice."""
        if thickness is None and len(self.acquired) > 1:
            at = int(np.abs(self.acquired - offset).argmin())
            gaps = np.diff(self.acquired)
            if abs(self.acquired[at] - offset) < self.spacing / 2:
                below, above = gaps[max(at - 1, 0)], gaps[min(at, len(gaps) - 1)]
                return self.acquired[at] - below / 2, self.acquired[at] + above / 2
        half = (thickness or self.spacing) / 2
        return offset - half, offset + half


def blocks(
    planes: Sequence[Plane], steps: np.ndarray, slicing: Slicing, thickness: float | None
) -> Iterator[Volume]:
    """Join planes that follow each other evenly. `steps` (2, 3) are those of their pixels."""
    run: list[tuple[Plane, np.ndarray, float]] = []
    for plane in sorted(planes, key=lambda plane: float(plane.origin @ slicing.normal)):
        offset = float(plane.origin @ slicing.normal)
        start, stop = slicing.slab(offset, thickness)
        centre = plane.origin + ((start + stop) / 2 - offset) * slicing.normal
        if run and not _continues(run, centre, stop - start, slicing.normal):
            yield _block(run, steps, slicing.normal)
            run = []
        run.append((plane, centre, stop - start))
    if run:
        yield _block(run, steps, slicing.normal)


def _continues(
    run: list[tuple[Plane, np.ndarray, float]], centre: np.ndarray, depth: float, normal: np.ndarray
) -> bool:
    (_, first, usual), (_, last, _) = run[0], run[-1]
    step = centre - last
    touches = abs(step @ normal - usual) < 0.05 * usual and abs(depth - usual) < 1e-3 * usual
    if len(run) == 1:
        return bool(touches and np.linalg.norm(step) < 1.2 * usual)
    return bool(touches and np.abs(step - (last - first) / (len(run) - 1)).max() < 0.05 * usual)


def _block(
    run: list[tuple[Plane, np.ndarray, float]], steps: np.ndarray, normal: np.ndarray
) -> Volume:
    planes = [plane for plane, _, _ in run]
    start = np.min([plane.corner for plane in planes], axis=0)
    stop = np.max([np.add(plane.corner, plane.pixels.shape) for plane in planes], axis=0)
    array = np.zeros((len(planes), *(stop - start)), planes[0].pixels.dtype)
    for out, plane in zip(array, planes, strict=True):
        (row, column), (rows, columns) = plane.corner - start, plane.pixels.shape
        out[row : row + rows, column : column + columns] = plane.pixels
    (_, first, depth), (_, last, _) = run[0], run[-1]
    step = (last - first) / (len(run) - 1) if len(run) > 1 else depth * normal
    affine = np.eye(4)
    affine[:3] = np.column_stack([step, *steps, first + start @ steps])
    return Volume(array, affine)
