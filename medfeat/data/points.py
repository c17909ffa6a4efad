"""Whether given points lie in their scan."""

import itertools

import numpy as np

from medfeat.data.volume import Volume

TOLERANCE_MM = 2.0
"""How far past the outer face of the last voxel a point may lie."""


def distance_outside(volume: Volume, points: np.ndarray) -> np.ndarray:
    """Millimetres from each LPS point (points, 3) to the scan; zero for those inside."""
    indices = volume.lps_to_index(points)
    excess = indices - indices.clip(-0.5, np.array(volume.array.shape) - 0.5)
    return np.linalg.norm(excess @ volume.affine[:3, :3].T, axis=1)


def misplaced(volume: Volume, points: np.ndarray) -> str | None:
    """What is wrong with LPS points (points, 3) that do not all lie in the scan; else None."""
    points = np.asarray(points, float).reshape(-1, 3)
    if not np.isfinite(points).all():
        return "A point's x, y or z is not a finite number. Give LPS millimetres."
    distances = distance_outside(volume, points)
    outside = int((distances > TOLERANCE_MM).sum())
    if not outside:
        return None
    x, y, z = points[distances.argmax()]
    return (
        f"{outside} of {len(points)} points {'lies' if outside == 1 else 'lie'} outside the scan, "
        f"by up to {distances.max():.1f} mm at ({x:g}, {y:g}, {z:g}). {_remedy(volume, points)}"
    )


def _remedy(volume: Volume, points: np.ndarray) -> str:
    hints = []
    if (distance_outside(volume, points * [-1, -1, 1]) <= TOLERANCE_MM).all():
        hints.append("They look like RAS coordinates: negate x and y to make them LPS.")
    if points.min() >= 0 and any(
        (points <= shape).all() for shape in itertools.permutations(volume.array.shape)
    ):
        start = "Or they may be" if hints else "They look like"
        hints.append(f"{start} voxel indices: convert them to LPS millimetres.")
    return " ".join(hints) or "Check that they belong to this scan and are in LPS millimetres."
