"""DICOM RTSTRUCT: regions that are drawn as contours."""

from collections import defaultdict
from collections.abc import Collection, Iterator

import numpy as np

from medfeat.data.volume import Volume
from medfeat.errors import InputError
from medfeat.readers.dicom.dictionary import TAGS
from medfeat.readers.dicom.header import Header, damaged
from medfeat.readers.dicom.planes import Plane, Slicing, blocks
from medfeat.readers.dicom.references import References, codes, name_segments
from medfeat.readers.dicom.tags import Tags
from medfeat.readers.drawing import Drawing
from medfeat.readers.polygons import fill_even_odd
from medfeat.readers.voxels import check_size

_CLOSED = ("CLOSED_PLANAR", "CLOSEDPLANAR_XOR")
_FLAT_MM = 0.25
_WIDEST_MM = 3000
_THICKEST_MM = 10.1


class StructureSet(Drawing):
    def __init__(self, header: Header, like: Volume) -> None:
        super().__init__(str(header.file))
        tags = header.tags
        if header.cut or TAGS["ROIContourSequence"] not in tags.values:
            raise damaged(header.file)
        self._header, self._like, self.may_be_empty = header, like, False
        regions = {item.number("ROINumber"): item for item in tags.items("StructureSetROISequence")}
        usable = all(number and 0 < number < 2**16 for number in regions)
        labels = {n: int(n) if n and usable else place for place, n in enumerate(regions, 1)}
        names = {labels[n]: header.text("ROIName", item) for n, item in regions.items()}
        name_segments(self, header, names)
        self._contours: dict[int, list[Tags]] = defaultdict(list)
        for item in tags.items("ROIContourSequence"):
            if label := labels.get(item.number("ReferencedROINumber")):
                self._contours[label] += item.items("ContourSequence")
        self._frames = {
            labels[n]: item.code("ReferencedFrameOfReferenceUID") for n, item in regions.items()
        }
        self._references = References.of(header)
        if not self._references.images:
            for contours in self._contours.values():
                self._references.images |= _cited(contours)
        self.notes += self._references.check(like, self.name)

    def pieces(self, labels: Collection[int]) -> Iterator[Volume]:
        for label in labels:
            if polygons := self._polygons(label):
                # One file may hold regions that were drawn on several scans.
                if len(self._references.frames) > 1 and self._frames[label]:
                    own = References({self._frames[label]}, set(), _cited(self._contours[label]))
                    own.check(self._like, f"The region '{self.segments[label]}' of {self.name}")
                yield from self._fill(label, polygons)

    def _polygons(self, label: int) -> list[np.ndarray]:
        """The contours that enclose something, each once."""
        polygons = []
        for contour in {c.raw("ContourData"): c for c in self._contours[label]}.values():
            if contour.code("ContourGeometricType") not in (*_CLOSED, ""):
                continue
            numbers = contour.numbers("ContourData")
            if len(numbers) % 3 or (contour.code("ContourData") and not numbers):
                raise damaged(self._header.file)
            points = np.reshape(numbers, (-1, 3))
            if len(points) > 2 and np.abs(_fan(points)).max() > 1e-6:
                polygons.append(points)
        return polygons

    def _fill(self, label: int, polygons: list[np.ndarray]) -> Iterator[Volume]:
        if np.ptp(np.concatenate(polygons), axis=0).max() > _WIDEST_MM:
            raise damaged(self._header.file)
        origin, steps, advance, normal = self._grid(label, polygons)
        slicing = Slicing.of(self._like, normal)
        along = np.array([(polygon @ normal).mean() for polygon in polygons])
        offsets = slicing.distinct(along)
        numbers = np.searchsorted(offsets, along, side="right") - 1
        to_pixels, value = np.linalg.pinv(steps), np.min_scalar_type(label).type(label)
        extent = np.ptp(np.concatenate(polygons) @ to_pixels, axis=0)
        check_size([len(offsets), *map(int, extent + 1)], self.name)
        planes = []
        for number, offset in enumerate(offsets):
            start = origin + advance * (offset - origin @ normal) / (advance @ normal)
            own = [(polygons[n] - start) @ to_pixels for n in np.flatnonzero(numbers == number)]
            corner, inside = fill_even_odd(own)
            if inside.any():
                planes.append(Plane(start, corner, inside * value))
        yield from blocks(planes, steps, slicing, self._thickness(offsets, slicing))

    def _grid(self, label: int, polygons: list[np.ndarray]) -> tuple[np.ndarray, ...]:
        """An origin, two steps in the plane, one out of it, and the normal. The scan's, if apt."""

        def warp(normal: np.ndarray) -> float:
            return max(np.ptp(polygon @ normal) for polygon in polygons)

        axes, origin = self._like.affine[:3, :3].T, self._like.affine[:3, 3]
        normals = np.linalg.inv(axes).T
        normals /= np.linalg.norm(normals, axis=1, keepdims=True)
        axis = int(np.argmin([warp(normal) for normal in normals]))
        if warp(normals[axis]) < _FLAT_MM:
            return origin, np.delete(axes, axis, axis=0), axes[axis], normals[axis]
        centred = np.concatenate([polygon - polygon.mean(axis=0) for polygon in polygons])
        *in_plane, normal = np.linalg.svd(centred, full_matrices=False)[2]
        if warp(normal) >= _FLAT_MM:
            raise InputError(
                f"The contours of '{self.segments[label]}' in {self.name} do not lie in parallel "
                "planes. Export the region as DICOM SEG or as a label image."
            )
        return origin, np.array(in_plane) * self._like.spacing.min() / 2, normal, normal

    def _thickness(self, offsets: np.ndarray, slicing: Slicing) -> float | None:
        """How deep a contour is, or None if each stands for one slice of the scan."""
        gaps = np.diff(offsets)
        closest = gaps[gaps < 1.05 * gaps.min()] if len(gaps) else gaps
        usual = float(closest.mean()) if len(closest) else np.inf
        regular = usual < _THICKEST_MM and (len(closest) > 1 or usual < 1.9 * slicing.spacing)
        if not slicing.holds(offsets):
            return usual if regular else slicing.spacing
        slices = np.abs(offsets[:, None] - slicing.acquired).argmin(axis=1)
        if regular and np.diff(slices).min() > 1:
            if self._references.images and not self._references.cite(self._like):
                return usual  # It was drawn on a thicker reconstruction.
            self.notes.append("A region skips slices; those without a contour were left empty.")
        return None


def _fan(points: np.ndarray) -> np.ndarray:
    """Twice the directed areas of the triangles that share the first point."""
    return np.cross(points[1:-1] - points[0], points[2:] - points[0])


def _cited(contours: list[Tags]) -> set[str]:
    images = [image for contour in contours for image in contour.items("ContourImageSequence")]
    return codes(images, "ReferencedSOPInstanceUID")
