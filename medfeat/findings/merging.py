"""One finding for each lesion, however many candidates lie in it."""

from dataclasses import dataclass

import numpy as np

from medfeat.data.volume import Volume
from medfeat.findings.outlining import outline_at

SAME_LESION = 0.5
"""The share of the smaller of two outlines that lies in the other, if they are of one lesion."""


@dataclass(eq=False)
class Finding:
    outline: Volume
    """Boolean, on a cropped part of the scan's grid. No two findings share a voxel."""
    candidates: list[int]
    """The indices of its candidates, the best first."""

    @property
    def voxels(self) -> np.ndarray:
        """LPS positions (voxels, 3)."""
        return self.outline.index_to_lps(np.argwhere(self.outline.array))

    @property
    def centre(self) -> np.ndarray:
        """The centre of the voxel that is nearest to the centroid."""
        voxels = self.voxels
        return voxels[np.linalg.norm(voxels - voxels.mean(axis=0), axis=1).argmin()]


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
    # Ties go by position, so that the order of the candidates changes nothing.
    order = np.lexsort((*positions.T, -scores))
    for index in order[scores[order] >= threshold].tolist():
        new = Finding(outline_at(volume, positions[index], window), [index])
        voxels = new.voxels
        near = [old for old in findings if _boxes_meet(old.outline, new.outline)]
        shared = [old.outline.nearest(voxels) for old in near]
        shares = [
            both.sum() / min(len(voxels), old.outline.array.sum())
            for old, both in zip(near, shared, strict=True)
        ]
        if sum(shares) >= SAME_LESION:
            near[int(np.argmax(shares))].candidates.append(index)
            continue
        if near:
            new.outline.array[new.outline.array.copy()] = ~np.any(shared, axis=0)
        findings.append(new)
    return findings


def _boxes_meet(one: Volume, other: Volume) -> bool:
    start = one.lps_to_index(other.affine[:3, 3]).round()
    return bool((start < one.array.shape).all() and (start + other.array.shape > 0).all())
