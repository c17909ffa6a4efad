"""The ellipsoid that best explains the edges met by rays from inside a lesion.

Rays that leak into a neighbouring vessel end too far out, so most of the work is to ignore them.
"""

from typing import NamedTuple

import numpy as np

LARGEST_RADIUS_MM, LONGEST_SEMI_AXIS_MM = 30, 40
FEWEST_POINTS = 8
_DRAWS = np.random.default_rng(0).random((200, 4))
_REFINEMENTS = 6
_SIZE_PENALTY = 0.1
"""Without it, a small lesion on the chest wall or the aorta is explained as part of a large one."""
_ROUNDNESS = 0.03 * np.array([1, 1, 1, 1, 1, 0.1, 0.1, 0.1, 0])
"""Ridge weights, which settle the directions in which no edge was seen."""
_FLATTEST = 0.15


class Ellipsoid(NamedTuple):
    """The points p with (p - centre) @ form @ (p - centre) <= 1, in millimetres."""

    centre: np.ndarray
    form: np.ndarray

    @classmethod
    def sphere(cls, centre: np.ndarray, radius: float) -> "Ellipsoid":
        return cls(centre, np.eye(3) / radius**2)

    @property
    def mean_radius(self) -> float:
        return float(np.linalg.det(self.form) ** (-1 / 6))

    def reach(self, points: np.ndarray) -> np.ndarray:
        """How far out points (..., 3) lie: 0 at the centre and 1 on the surface."""
        away = points - self.centre
        return np.sqrt(((away @ self.form) * away).sum(axis=-1))

    def radii(self, directions: np.ndarray) -> np.ndarray:
        return 1 / self.reach(self.centre + directions)


def fit_ellipsoid(points: np.ndarray, origin: np.ndarray, inside: np.ndarray) -> Ellipsoid | None:
    """Fit the ends (n, 3) of rays from `origin`. None if nothing that holds `inside` fits them.

    The best sphere through four of the points (Fischler and Bolles 1981) is refined by reweighted
    least squares.
    """
    if len(points) < FEWEST_POINTS:
        return None
    best = _best_sphere(points - origin, inside - origin)
    if best is None:
        return None
    best = best._replace(centre=best.centre + origin)
    for _ in range(_REFINEMENTS):
        refined = _refine(best, points)
        if refined is None or refined.reach(inside) > 1.1 + 1.5 / best.mean_radius:
            break
        best = refined
    return best


def _tolerance_mm(radius: np.ndarray | float) -> np.ndarray | float:
    return 0.1 * radius + 0.3


def _best_sphere(points: np.ndarray, inside: np.ndarray) -> Ellipsoid | None:
    fours = points[(_DRAWS * len(points)).astype(int)]
    terms = np.concatenate([2 * fours, np.ones((*fours.shape[:2], 1))], axis=2)
    # The ridge draws the centre to the origin where the four points leave it open.
    normal = terms.mT @ terms + np.diag([0.3, 0.3, 0.3, 1e-6])
    solved = np.linalg.solve(normal, terms.mT @ (fours**2).sum(axis=2, keepdims=True))[..., 0]
    centres = solved[:, :3]
    radii = np.sqrt(np.maximum(solved[:, 3] + (centres**2).sum(axis=1), 0.25))
    distances = np.linalg.norm(points - centres[:, None], axis=2)
    errors = (distances - radii[:, None]) / _tolerance_mm(radii[:, None])
    support = np.exp(-(errors**2) / 2)
    # An edge inside a sphere speaks against it; an edge beyond it may be a leak.
    merit = (support - (errors < 0) * (1 - support)).mean(axis=1) - _SIZE_PENALTY * np.log(radii)
    holding = np.linalg.norm(centres - inside, axis=1) <= 1.1 * radii + 1
    allowed = np.flatnonzero(holding & (radii <= LARGEST_RADIUS_MM))
    if not len(allowed):
        return None
    best = allowed[merit[allowed].argmax()]
    return Ellipsoid.sphere(centres[best], radii[best])


def _refine(current: Ellipsoid, points: np.ndarray) -> Ellipsoid | None:
    """One weighted fit of a quadric whose trace is fixed; None if it is no plausible ellipsoid."""
    radius = current.mean_radius
    errors = (current.reach(points) - 1) * radius / _tolerance_mm(radius)
    weights = (1 + errors**2 / 2) ** -2
    x, y, z = ((points - current.centre) / radius).T
    terms = np.array(
        [x * x - z * z, y * y - z * z, 2 * x * y, 2 * x * z, 2 * y * z, x, y, z, np.ones_like(x)]
    )
    normal = (terms * weights) @ terms.T + np.diag(_ROUNDNESS * weights.sum() + 1e-9)
    xx, yy, xy, xz, yz, *linear, constant = np.linalg.solve(
        normal, (terms * weights) @ (x * x + y * y + z * z)
    )
    form = np.eye(3) - [[xx, xy, xz], [xy, yy, yz], [xz, yz, -xx - yy]]
    flatness = np.linalg.eigvalsh(form)[0]
    if flatness < _FLATTEST:
        return None
    shift = np.linalg.solve(form, linear) / 2
    scale = constant + shift @ form @ shift
    if not 0 < scale * radius**2 / flatness <= LONGEST_SEMI_AXIS_MM**2:
        return None
    return Ellipsoid(current.centre + shift * radius, form / (scale * radius**2))
