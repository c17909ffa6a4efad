"""One finding for each lesion, however many candidates lie in it."""

from dataclasses import dataclass

import numpy as np

from medfeat.data.volume import Volume
from medfeat.findings.outlining import outline_at

SAME_LESION = 0.4
"""A new outline with this share of its voxels in better findings is a duplicate."""


@dataclass(eq=False)
class Finding:
    position: np.ndarray
    """Of its best candidate, which is the point that the model judged."""
    outline: Volume
    """Boolean, on a cropped part of the scan's grid. No two findings share a voxel."""
    candidates: list[int]
    """The indices of its candidates, the best first."""

    @property
    def voxels(self) -> np.ndarray:
        """LPS positions (voxels, 3)."""
        return self.outline.index_to_lps(np.argwhere(self.outline.array))


def find(
    volume: Volume,
    positions: np.ndarray,
    scores: np.ndarray,
    threshold: float,
    window: tuple[float, float],
) -> list[Finding]:
    """The lesions with a candidate that reaches the threshold, from the highest score down.

    Outlines decide what is a duplicate. A rule of distance would either split a large node or join
    two small ones.
    """
    findings: list[Finding] = []
    boxes = np.empty((len(positions), 2, 3))

    def meeting(low: np.ndarray, high: np.ndarray) -> list[Finding]:
        starts, stops = boxes[: len(findings)].swapaxes(0, 1)
        return [findings[n] for n in np.flatnonzero(((low < stops) & (high > starts)).all(axis=1))]

    # Ties go by position, so that the order of the candidates changes nothing.
    order = np.lexsort((*positions.T, -scores))
    for index in order[scores[order] >= threshold].tolist():
        point = positions[index]
        around = meeting(volume.lps_to_index(point) - 1, volume.lps_to_index(point) + 1)
        if holder := next((old for old in around if old.outline.nearest(point)), None):
            holder.candidates.append(index)
            continue
        new = Finding(point, outline_at(volume, point, window), [index])
        start = volume.lps_to_index(new.outline.affine[:3, 3]).round()
        box = start, start + new.outline.array.shape
        if near := meeting(*box):
            voxels = new.voxels
            taken = np.array([old.outline.nearest(voxels) for old in near])
            if taken.any(axis=0).mean() >= SAME_LESION:
                near[taken.sum(axis=1).argmax()].candidates.append(index)
                continue
            new.outline.array[new.outline.array.nonzero()] = ~taken.any(axis=0)
        boxes[len(findings)] = box
        findings.append(new)
    return findings
