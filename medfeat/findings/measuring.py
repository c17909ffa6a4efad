"""The size of an outline."""

import numpy as np
from scipy import ndimage
from scipy.spatial.distance import pdist

from medfeat.data.volume import Volume
from medfeat.study.outlines import slice_axis


def long_axis_mm(outline: Volume) -> float:
    """The longest diameter in any axial slice. Like the short axis, it includes half a pixel."""
    across = slice_axis(outline)
    in_plane = np.delete(outline.affine[:3, :3], across, axis=1).T
    rims = (
        np.argwhere(section & ~ndimage.binary_erosion(section)) @ in_plane
        for section in np.moveaxis(outline.array, across, 0)
        if section.any()
    )
    longest = max(pdist(rim).max(initial=0) for rim in rims)
    return float(longest + np.linalg.norm(in_plane, axis=1).mean() / 2)


def volume_mm3(outline: Volume) -> float:
    return float(outline.array.sum() * abs(np.linalg.det(outline.affine[:3, :3])))
