"""Two panels for a case: its field and patches, or its mask and candidates, over the image."""

import io
from collections.abc import Sequence

import numpy as np
from PIL import Image, ImageDraw

from medfeat.data.bag import Bag
from medfeat.data.volume import Volume
from medfeat.study.truth import Annotation

PANEL, THUMBNAIL = 240, 96
OUTLINE, PATCH, TRUE, FALSE = (255, 194, 10), (86, 180, 233), (255, 255, 255), (86, 180, 233)
LEGEND = (
    "Yellow: the field of view, or the mask (a ring where a lesion is only a point).  "
    "Blue: patches, or false candidates.  White: true candidates."
)
_NEAR_PLANE_MM = 5
_SOFT_TISSUE = (-160.0, 240.0)


def frame_overlay(frame: np.ndarray, bits: int, bag: Bag) -> bytes:
    """The frame as it was read, with field and patches; beside it, what descriptors are given."""
    panel = _with_field(frame, bits, bag, PANEL)
    scale = panel.width / frame.shape[1]
    draw = ImageDraw.Draw(panel, "RGBA")
    rows, columns = bag.size
    for _, top, left in bag.windows.tolist():
        x, y = left * scale, top * scale
        box = x, y, x + max(columns * scale - 1, 0), y + max(rows * scale - 1, 0)
        draw.rectangle(box, outline=(*PATCH, 130))
    planes = bag.as_uint8().planes[0]
    return _side_by_side(
        [panel, _fitted(planes.transpose(1, 2, 0) if len(planes) == 3 else planes[0])]
    )


def thumbnail(frame: np.ndarray, bits: int, bag: Bag) -> bytes:
    """The frame with its field alone."""
    return _jpeg(_with_field(frame, bits, bag, THUMBNAIL))


def scan_overlay(
    scan: Volume,
    known: Annotation,
    candidates: np.ndarray,
    true: np.ndarray,
    window: tuple[float, float] | None,
) -> bytes:
    """An axial and a coronal cut through the largest lesion, or else through a candidate."""
    from medfeat.samplers.resampling import cut_planes

    last = np.array(scan.array.shape) - 1
    corners = scan.index_to_lps(np.indices((2, 2, 2)).reshape(3, -1).T * last)
    low, high = corners.min(axis=0), corners.max(axis=0)
    largest = sorted(known.lesions, key=lambda lesion: -np.nan_to_num(lesion.short_axis_mm))
    spots = [*(lesion.centre for lesion in largest), *candidates, (low + high) / 2]
    focus = next(spot for spot in spots if ((spot >= low - 1) & (spot <= high + 1)).all())
    panels = []
    for normal, down in ((2, np.array([0.0, 1, 0])), (1, np.array([0.0, 0, -1]))):
        step = max(np.delete(high - low, normal).max(), 1) / PANEL
        across = np.array([1.0, 0, 0])
        middle = np.where(np.arange(3) == normal, focus, (low + high) / 2)
        origin = middle - (down + across) * step * (PANEL - 1) / 2
        geometry = np.array([[origin, down * step, across * step]])
        plane = cut_planes(scan, geometry, (PANEL, PANEL), window or _SOFT_TISSUE)[0]
        bag = Bag(plane[None, None], np.zeros((1, 3), np.int32), plane.shape, geometry=geometry)
        positions = bag.pixel_positions()[0]
        inside = (np.abs(scan.lps_to_index(positions) - last / 2) <= last / 2 + 0.5).all(axis=-1)
        panel = _fitted(bag.as_uint8().planes[0, 0] * inside)
        for outline in known.outlines:
            _outline(panel, outline.nearest(positions))
        marks = [
            (spot, TRUE if hit else FALSE, 2) for spot, hit in zip(candidates, true, strict=True)
        ]
        marks += [(item.centre, OUTLINE, 6) for item in known.lesions if item.outline is None]
        for spot, colour, radius in marks:
            if abs(spot[normal] - focus[normal]) <= _NEAR_PLANE_MM:
                centre = ((spot - origin) @ across / step, (spot - origin) @ down / step)
                ImageDraw.Draw(panel).circle(centre, radius + 1, outline="black")
                ImageDraw.Draw(panel).circle(centre, radius, colour if radius < 3 else None, colour)
        panels.append(panel)
    return _side_by_side(panels)


def _with_field(frame: np.ndarray, bits: int, bag: Bag, side: int) -> Image.Image:
    panel = _fitted(frame if bits == 8 else (frame >> (bits - 8)).astype(np.uint8), side)
    if bag.field is not None:
        _outline(panel, np.asarray(Image.fromarray(bag.field).resize(panel.size)))
    return panel


def _fitted(pixels: np.ndarray, side: int = PANEL) -> Image.Image:
    picture = Image.fromarray(np.ascontiguousarray(pixels))
    width, height = (max(1, round(side * length / max(picture.size))) for length in picture.size)
    return picture.resize((width, height), Image.Resampling.BILINEAR, reducing_gap=2).convert("RGB")


def _outline(panel: Image.Image, inside: np.ndarray) -> None:
    padded = np.pad(inside, 1)
    interior = padded[:-2, 1:-1] & padded[2:, 1:-1] & padded[1:-1, :-2] & padded[1:-1, 2:]
    panel.paste(OUTLINE, mask=Image.fromarray(inside & ~interior))


def _side_by_side(panels: Sequence[Image.Image]) -> bytes:
    picture = Image.new("RGB", (PANEL * len(panels), PANEL))
    for place, panel in enumerate(panels):
        picture.paste(
            panel, (place * PANEL + (PANEL - panel.width) // 2, (PANEL - panel.height) // 2)
        )
    return _jpeg(picture)


def _jpeg(picture: Image.Image) -> bytes:
    file = io.BytesIO()
    picture.save(file, "JPEG", quality=90, subsampling=0)
    return file.getvalue()
