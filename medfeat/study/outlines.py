"""The lesions that a mask defines, and their sizes."""

import numpy as np

from medfeat.data.lesions import Lesion
from medfeat.data.volume import Volume


def mask_lesions(mask: Volume) -> list[Lesion]:
    """One lesion for each label, or for each 26-connected piece of a mask with a single label."""
    from scipy import ndimage

    labels = mask.array.view(np.uint8) if mask.array.dtype == bool else mask.array
    boxes = {number: box for number, box in enumerate(ndimage.find_objects(labels), 1) if box}
    outlines = {number: _crop(mask, box, labels[box] == number) for number, box in boxes.items()}
    if len(outlines) == 1:
        (whole,) = outlines.values()
        pieces, count = _pieces(whole)
        if count > 1:
            outlines = {
                number: _crop(whole, box, pieces[box] == number)
                for number, box in enumerate(ndimage.find_objects(pieces), 1)
            }
    return [outlined_lesion(str(number), outline) for number, outline in outlines.items()]


def outlined_lesion(name: str, outline: Volume) -> Lesion:
    """Its centre is the centroid of its largest piece, or the voxel of that piece nearest to it."""
    pieces, _ = _pieces(outline)
    voxels = outline.index_to_lps(np.argwhere(pieces == np.bincount(pieces[pieces > 0]).argmax()))
    centre = voxels.mean(axis=0)
    if not outline.nearest(centre):
        centre = voxels[np.linalg.norm(voxels - centre, axis=1).argmin()]
    return Lesion(name, centre, short_axis_mm(outline), outline=outline)


def is_scattered(lesion: Lesion) -> bool:
    return lesion.outline is not None and _pieces(lesion.outline)[1] > 1


def divided(outline: Volume, centres: np.ndarray) -> list[Volume]:
    """The part of the outline nearest to each centre, for lesions that touch in a mask."""
    if len(centres) == 1:
        return [outline]
    voxels = outline.index_to_lps(np.argwhere(outline.array))
    owners = np.full(outline.array.shape, -1)
    owners[outline.array] = np.linalg.norm(voxels[:, None] - centres, axis=2).argmin(axis=1)
    return [Volume(owners == number, outline.affine) for number in range(len(centres))]


def _pieces(outline: Volume) -> tuple[np.ndarray, int]:
    from scipy import ndimage

    return ndimage.label(outline.array, structure=np.ones((3, 3, 3)))


def slice_axis(volume: Volume) -> int:
    """The axis of the array whose planes face the head most nearly, also under gantry tilt."""
    normals = np.linalg.inv(volume.affine[:3, :3])
    return int(np.argmax(np.abs(normals[:, 2]) / np.linalg.norm(normals, axis=1)))


def short_axis_mm(outline: Volume) -> float:
    """The largest width, over axial slices, at right angles to the slice's longest diameter."""
    steps = outline.affine[:3, :3]
    across = slice_axis(outline)
    in_plane = np.delete(steps, across, axis=1).T
    half_pixel = np.linalg.norm(in_plane, axis=1).mean() / 2
    sections = (section for section in np.moveaxis(outline.array, across, 0) if section.any())
    return float(max(_width(_row_ends(section) @ in_plane) for section in sections) + half_pixel)


def _row_ends(section: np.ndarray) -> np.ndarray:
    """The first and last pixel of each row, among which lie all the corners of the convex hull."""
    rows = np.flatnonzero(section.any(axis=1))
    first = section[rows].argmax(axis=1)
    last = section.shape[1] - 1 - section[rows, ::-1].argmax(axis=1)
    return np.column_stack([np.tile(rows, 2), np.concatenate([first, last])])


def _width(points: np.ndarray) -> float:
    distances = np.linalg.norm(points[:, None] - points, axis=2)
    start, end = np.unravel_index(distances.argmax(), distances.shape)
    if distances[start, end] == 0:
        return 0.0
    along = (points[end] - points[start]) / distances[start, end]
    aside = points - points[start]
    aside -= np.outer(aside @ along, along)
    farthest = aside[np.linalg.norm(aside, axis=1).argmax()]
    length = np.linalg.norm(farthest)
    return float(np.ptp(aside @ farthest) / length) if length > 1e-9 else 0.0


def _crop(volume: Volume, box: tuple[slice, ...], inside: np.ndarray) -> Volume:
    affine = volume.affine.astype(float)
    affine[:3, 3] = volume.index_to_lps(np.array([part.start for part in box]))
    return Volume(np.ascontiguousarray(inside), affine)
