"""What is known of a scan: its lesions, and which of them each candidate hits."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from medfeat.data.lesions import Lesion
from medfeat.data.points import misplaced
from medfeat.data.source import Source
from medfeat.data.video import Video
from medfeat.data.volume import Volume
from medfeat.errors import InputError
from medfeat.study.cases import SEVERAL, Candidate, Case
from medfeat.study.outlines import divided, is_scattered, mask_lesions, short_axis_mm

NEAR_MM = 15.0
"""How far outside a lesion a point may lie and still be taken to mean it."""


@dataclass(frozen=True, eq=False)
class Annotation:
    lesions: list[Lesion] = field(default_factory=list)
    """From the lesion table if there is one, else the mask, else the candidates marked true."""
    outlines: list[Volume] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    segments: list[str] = field(default_factory=list)
    """The names of the segments that became lesions. They are never stored or shared."""


def annotate(case: Case, image: Video | Volume | None) -> Annotation:
    """The image is needed only for a case with a mask or with rows in the lesion table."""
    if not case.mask and not case.lesions:
        return Annotation(
            [] if case.lesions is not None else _marked_lesions(case.candidates or ())
        )
    if not isinstance(image, Volume):
        raise InputError(
            "This is a video or picture, and the pipeline looks for lesions in scans. "
            "Use a pipeline with the sampler 'patches'."
        )
    centres = np.array([lesion.centre for lesion in case.lesions or ()]).reshape(-1, 3)
    if len(centres) and (problem := misplaced(image, centres)):
        raise InputError(f"Among its lesions: {problem}")
    pieces: list[Lesion] = []
    notes: list[str] = []
    segments: list[str] = []
    for mask in _masks(case, image):
        pieces += mask_lesions(mask)
        notes += mask.notes
        segments += mask.segments.values()
    if case.other_masks or SEVERAL in (case.segment or ""):
        pieces = [replace(piece, name=str(number)) for number, piece in enumerate(pieces, 1)]
    if any(map(is_scattered, pieces)):
        notes.append("A label of the mask lies in separate pieces, which count as one lesion.")
    outlines = [piece.outline for piece in pieces if piece.outline]
    if case.lesions is None:
        return Annotation(pieces, outlines, notes, segments)
    places = [_nearest(n.centre, pieces, np.fmax(n.short_axis_mm / 2, 3.0)) for n in case.lesions]
    if pieces and None in places:
        notes.append("A lesion of the lesion table lies on no part of the mask.")
    if len(set(places) - {None}) < len(pieces):
        notes.append("A part of the mask is not in the lesion table, so it counts as no lesion.")
    lesions = list(case.lesions)
    for place in {place for place in places if place is not None}:
        sharing = [number for number, found in enumerate(places) if found == place]
        parts = divided(outlines[place], centres[sharing])
        for number, part in zip(sharing, parts, strict=True):
            lesions[number] = _with_outline(lesions[number], part)
    return Annotation(lesions, outlines, notes)


def _masks(case: Case, scan: Volume) -> Iterator[Volume]:
    if isinstance(case.mask, Video):
        raise InputError("An array is the mask only of a Volume. Give this one as a Volume too.")
    if not isinstance(case.mask, Source):
        yield from filter(None, [case.mask])
        return
    from medfeat.readers.masks import read_mask

    segments = [name.strip() for name in case.segment.split(SEVERAL)] if case.segment else [None]
    for mask in (case.mask, *case.other_masks):
        for segment in segments:
            yield read_mask(mask.path, like=scan, segment=segment)


def hits(case: Case, lesions: Sequence[Lesion], positions: np.ndarray) -> list[list[int]]:
    """For each candidate, the lesions that it hits. What its table says goes before geometry."""
    inside = np.array([_contains(lesion, positions) for lesion in lesions], bool)
    found = [np.flatnonzero(row).tolist() for row in inside.reshape(len(lesions), len(positions)).T]
    labels = [mark.label for mark in case.candidates or ()] or [None] * len(positions)
    if None in labels and any(map(_is_bare, lesions)):
        raise InputError(
            "A lesion has neither a size nor an outline, so nothing says which candidates hit it. "
            "Add 'short_axis_mm' to the lesion table, or a mask."
        )
    for number, label in enumerate(labels):
        if label is not None:
            found[number] = _marked_hits(case, number, lesions, found[number]) if label else []
    return found


def _marked_hits(
    case: Case, number: int, lesions: Sequence[Lesion], inside: list[int]
) -> list[int]:
    assert case.candidates is not None
    mark = case.candidates[number]
    names = [lesion.name for lesion in lesions]
    if case.lesions is None and case.mask is None:
        return [names.index(_marked_name(mark, number))]
    if mark.lesion and case.lesions is not None:
        if mark.lesion not in names:
            raise InputError(
                f"A candidate names the lesion '{mark.lesion}', which the lesion table lacks for "
                "this case. Add it there, or correct the candidate."
            )
        return [names.index(mark.lesion)]
    # A mask's numbers need not be those of the candidate table, so position decides.
    if inside:
        return inside
    nearest = _nearest(np.array(mark.position), lesions)
    if nearest is None:
        raise InputError(
            f"The candidate at {mark.position} is marked true but lies over {NEAR_MM:g} mm from "
            "every lesion. Correct it, or list the lesions with --lesions."
        )
    return [nearest]


def _marked_name(mark: Candidate, number: int) -> str:
    return mark.lesion or f"candidate {number}"


def _marked_lesions(candidates: Sequence[Candidate]) -> list[Lesion]:
    positions: dict[str, list[tuple[float, ...]]] = {}
    for number, mark in enumerate(candidates):
        if mark.label:
            positions.setdefault(_marked_name(mark, number), []).append(mark.position)
    return [Lesion(name, np.mean(points, axis=0)) for name, points in positions.items()]


def _with_outline(lesion: Lesion, outline: Volume) -> Lesion:
    if not outline.array.any():
        return lesion
    size = lesion.short_axis_mm if lesion.short_axis_mm > 0 else short_axis_mm(outline)
    return replace(lesion, outline=outline, short_axis_mm=size)


def _nearest(point: np.ndarray, lesions: Sequence[Lesion], within: float = NEAR_MM) -> int | None:
    distances = [_distance(lesion, point) for lesion in lesions]
    return int(np.argmin(distances)) if distances and min(distances) <= within else None


def _distance(lesion: Lesion, point: np.ndarray) -> float:
    if lesion.outline is None:
        return float(np.linalg.norm(lesion.centre - point) - np.fmax(lesion.short_axis_mm, 0) / 2)
    if lesion.outline.nearest(point):
        return 0.0
    voxels = lesion.outline.index_to_lps(np.argwhere(lesion.outline.array))
    return float(np.linalg.norm(voxels - point, axis=1).min())


def _contains(lesion: Lesion, positions: np.ndarray) -> np.ndarray:
    if lesion.outline is not None:
        return lesion.outline.nearest(positions)
    return np.linalg.norm(positions - lesion.centre, axis=1) < lesion.short_axis_mm / 2


def _is_bare(lesion: Lesion) -> bool:
    return lesion.outline is None and bool(np.isnan(lesion.short_axis_mm))
