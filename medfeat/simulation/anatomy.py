"""A rough abdomen, life size, in which lymph nodes are hard to tell from their neighbours.

Positions are millimetres from the middle of the field, in array order: z, y, x.
"""

from collections.abc import Iterator

import numpy as np

from medfeat.errors import InputError

AIR, FAT = -1000, -90
BODY_MM = np.array([120.0, 165.0])
CAVITY = 0.72
"""The abdominal cavity's share of the body's width."""


class Abdomen:
    """Paints tissues on a grid. A field smaller than a body shows only its middle."""

    def __init__(self, shape: np.ndarray, spacing: np.ndarray, random: np.random.Generator) -> None:
        self.random = random
        self.spacing = spacing
        self.half = (shape - 1) * spacing / 2
        self.reach = np.minimum(self.half, [np.inf, *BODY_MM * CAVITY])
        self.litres = float(np.prod(2 * self.reach)) / 1e6
        self.hounsfield = np.full(shape, FAT + random.integers(-12, 13), np.int16)
        self.labels = np.zeros(shape, np.uint8)
        self.vessels: list[np.ndarray] = []
        """The position and radius of points along the vessels."""
        self.look_alikes: list[np.ndarray] = []

        for _ in range(self._count(per_litre=3)):
            stranding = random.uniform(-75, -35)
            self._paint(self._anywhere(), self._axes(random.uniform(6, 35, 3)), stranding)
        self._add_vessels()
        self._add_muscles()
        self._add_bowel()
        self._add_organs()
        self._add_wall()

    def add_node(self, label: int, short_axis: float) -> None:
        """A lumpy ellipsoid as dense as muscle. Half are placed against a vessel."""
        random = self.random
        radii = short_axis / 2 * np.array([1, random.uniform(1, 1.3), random.uniform(1.1, 1.8)])
        against_vessel = random.random() < 0.5
        for attempt in range(2000):
            centre = self._anywhere()
            if against_vessel and attempt < 1000:
                vessel = self.vessels[random.integers(len(self.vessels))]
                centre = vessel[:3] + self._direction() * (vessel[3] + 0.9 * radii[0])
            if (np.abs(centre) > self.half - radii[0]).any() or not self._in_cavity(centre):
                continue
            box, inside = self._ellipsoid(centre, self._axes(radii), lumps=0.12)
            free = inside & (np.abs(self.hounsfield[box] - FAT) < 60)
            crowding = 0.8 if attempt < 1500 else 0.4
            if free.sum() > crowding * inside.sum() and not self.labels[box].any():
                self.hounsfield[box][free] = random.uniform(25, 75)
                self.labels[box][free] = label
                return
        raise InputError(f"There is no room for node {label}. Ask for fewer or a larger scan.")

    def _add_vessels(self) -> None:
        """Aorta and vena cava, and trees that are as thick as nodes and, if veins, as dense."""
        random = self.random
        artery, vein = random.uniform(110, 190), random.uniform(55, 110)
        for x, density in ((14, artery), (-16, vein)):
            self._upright(np.array([22, x]), random.uniform(9, 12), density, self.vessels)
        for _ in range(self._count(per_litre=5)):
            density = (artery if random.random() < 0.35 else vein) + random.uniform(-25, 10)
            self._branch(self._anywhere(), self._direction(), random.uniform(3, 7), density)

    def _branch(
        self, start: np.ndarray, heading: np.ndarray, radius: float, density: float
    ) -> None:
        random = self.random
        path = list(self._winding(start, heading, radius, random.uniform(25, 60), swelling=0.2))
        for centre, _, width in path:
            self._paint(centre, np.eye(3) * width, density)
            self.vessels.append(np.append(centre, width))
        end, heading, _ = path[-1]
        if radius > 3:
            self.look_alikes.append(end)
        if radius > 1.8 and self._in_cavity(end) and abs(end[0]) < self.half[0]:
            for share in (random.uniform(0.7, 0.9), random.uniform(0.45, 0.7)):
                self._branch(end, heading + self._direction(), radius * share, density)

    def _add_muscles(self) -> None:
        random = self.random
        density = random.uniform(40, 60)
        for side in (-1, 1):
            self._upright(np.array([52, side * 42]), random.uniform(13, 19), density, [])
            self._upright(np.array([85, side * 32]), random.uniform(20, 25), density, [])
        for _ in range(self._count(per_litre=1.5)):
            centre = self._anywhere()
            self._paint(centre, self._axes(random.uniform([3, 5, 20], [6, 12, 45])), density)
            self.look_alikes.append(centre)

    def _add_bowel(self) -> None:
        """Loops that swell and collapse, and lone blobs of a node's size with a faint lumen."""
        random = self.random
        for _ in range(self._count(per_litre=2.5)):
            wall, lumen = random.uniform(35, 80), random.choice([15, 15, 40, 160, -800])
            calibre, length = random.uniform(6, 11), random.uniform(80, 220)
            loop = list(self._winding(self._anywhere(), self._direction(), calibre, length, 0.45))
            for centre, _, width in loop:
                self._paint(centre, np.eye(3) * width, wall)
            for centre, _, width in loop:
                if width > 7:
                    self._paint(centre, np.eye(3) * (width - 3.5), lumen)
            self.look_alikes.extend(centre for centre, _, _ in loop[::15])
        for _ in range(self._count(per_litre=3)):
            centre, axes = self._anywhere(), self._axes(random.uniform(5, 13, 3))
            self._paint(centre, axes, random.uniform(35, 85), lumps=0.2)
            lumen = random.choice([0, 20, 130, -500])
            self._paint(centre + self._direction(), axes * random.uniform(0.3, 0.6), lumen)
            self.look_alikes.append(centre)

    def _add_organs(self) -> None:
        """Liver, spleen, kidneys and spine."""
        for (height, y, x), radii, density in (
            ((0.7, -10, -95), (70, 65, 45), 100),
            ((0.7, 40, 95), (45, 32, 24), 110),
            ((0.1, 48, -82), (52, 24, 22), 160),
            ((0.2, 48, 82), (52, 24, 22), 160),
        ):
            self._paint(np.array([height * self.half[0], y, x]), np.diag(radii), density, 0.1)
        for z in np.arange(-self.half[0] - self.random.uniform(0, 32), self.half[0] + 32, 32):
            for radii, density in (((24, 17, 19), 80), ((15, 19, 22), 500), ((12, 16, 19), 190)):
                self._paint(np.array([z, 55, 0]), np.diag(radii), density)

    def _add_wall(self) -> None:
        y, x = (
            (np.arange(count) * step - half) / body
            for count, step, half, body in zip(
                self.labels.shape[1:], self.spacing[1:], self.half[1:], BODY_MM, strict=True
            )
        )
        depth = np.hypot(y[:, None], x)
        for start, density in ((0.8, 50), (0.87, FAT - 15), (0.985, 20), (1, AIR)):
            np.copyto(self.hounsfield, density, where=depth > start)

    def _upright(
        self, place: np.ndarray, radius: float, density: float, record: list[np.ndarray]
    ) -> None:
        phases = self.random.uniform(0, 2 * np.pi, 2)
        for z in np.arange(-self.half[0] - radius, self.half[0] + radius, radius / 3):
            centre = np.array([z, *(place + 3 * np.sin(z / 45 + phases))])
            self._paint(centre, np.eye(3) * radius, density)
            record.append(np.append(centre, radius))

    def _winding(
        self, point: np.ndarray, heading: np.ndarray, radius: float, length: float, swelling: float
    ) -> Iterator[tuple[np.ndarray, np.ndarray, float]]:
        """The centre, heading and radius at each step along a tortuous tube."""
        step = max(radius / 2.5, 1.0)
        phase, period = self.random.uniform(0, 2 * np.pi), self.random.uniform(4, 9) * radius
        for travelled in np.arange(0, length, step):
            heading = heading + self.random.normal(0, 0.12 * step**0.5, 3)
            heading /= np.linalg.norm(heading)
            point = point + heading * step
            swell = swelling * np.sin(phase + 2 * np.pi * travelled / period)
            yield point, heading, radius * (1 + swell)

    def _paint(
        self, centre: np.ndarray, axes: np.ndarray, density: float, lumps: float = 0
    ) -> None:
        box, inside = self._ellipsoid(centre, axes, lumps)
        np.copyto(self.hounsfield[box], round(density), where=inside)

    def _ellipsoid(
        self, centre: np.ndarray, axes: np.ndarray, lumps: float
    ) -> tuple[tuple[slice, ...], np.ndarray]:
        """The box around an ellipsoid whose semi-axes are the columns, and what is inside it."""
        extent = np.sqrt((axes * axes).sum(axis=1)) * (1 + lumps)
        corners = (centre + self.half + [-extent, extent]) / self.spacing
        low, high = np.ceil(corners).clip(0, self.labels.shape).astype(int)
        z, y, x = np.ix_(*map(np.arange, low, high))
        z, y, x = (
            (index * step - middle).astype(np.float32)
            for index, step, middle in zip((z, y, x), self.spacing, centre + self.half, strict=True)
        )
        if axes[0, 1] == 0 and not lumps:
            a, b, c = axes.diagonal().tolist()
            inside = (z / a) ** 2 + (y / b) ** 2 < 1 - (x / c) ** 2
        else:
            u, v, w = (a * z + b * y + c * x for a, b, c in np.linalg.inv(axes).tolist())
            first, second = self.random.uniform(0, 2 * np.pi, 2).tolist()
            surface = 1 + lumps * np.sin(3 * u + 2 * v + first) * np.sin(3 * w - 2 * v + second)
            inside = u * u + v * v + w * w < surface**2
        return tuple(map(slice, low, high)), inside

    def _axes(self, radii: np.ndarray) -> np.ndarray:
        return np.linalg.qr(self.random.normal(size=(3, 3)))[0] * radii

    def _direction(self) -> np.ndarray:
        direction = self.random.normal(size=3)
        return direction / np.linalg.norm(direction)

    def _anywhere(self) -> np.ndarray:
        while not self._in_cavity(point := self.random.uniform(-self.reach, self.reach)):
            pass
        return point

    def _in_cavity(self, point: np.ndarray) -> bool:
        return bool(np.hypot(*point[1:] / BODY_MM) < CAVITY)

    def _count(self, per_litre: float) -> int:
        return int(np.ceil(per_litre * self.litres))
