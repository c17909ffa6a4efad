"""What is known of a scan: its lesions, and which of them each candidate hits."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from medfeat.data.lesions import Lesion
from medfeat.data.source import Source
from medfeat.data.video import Video
from medfeat.data.volume import Volume
from medfeat.errors import InputError
from medfeat.study.cases import Candidate, Case
from medfeat.study.outlines import mask_lesions

NEAR_MM = 15.0
"""How far outside a lesion a point may lie and still be taken to mean it."""


@dataclass(frozen=True, eq=False)
class Annotation:
    lesions: list[Lesion] = field(default_factory=list)
    """From the lesion table if there is one, else the mask, else the candidates marked true."""
    outlines: list[Volume] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)


def read_case_mask(case: Case, image: Video | Volume) -> Volume | None:
    if case.mask is None:
        return None
    if not isinstance(image, Volume):
        raise InputError(
            "This is a video or picture, and the pipeline looks for lesions in scans. "
            "Use a pipeline with the sampler 'patches'."
        )
    if not isinstance(case.mask, Source):
        return case.mask
    from medfeat.readers.masks import read_mask

    return read_mask(case.mask.path, like=image, segment=case.segment)


def annotate(case: Case, mask: Volume | None) -> Annotation:
    pieces = mask_lesions(mask) if mask else []
    if case.lesions is not None:
        lesions = [_with_outline(lesion, pieces) for lesion in case.lesions]
    else:
        lesions = pieces if mask else _marked_lesions(case.candidates or ())
    outlines = [piece.outline for piece in pieces if piece.outline]
    return Annotation(lesions, outlines, mask.notes if mask else [])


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


def _with_outline(lesion: Lesion, pieces: Sequence[Lesion]) -> Lesion:
    nearest = _nearest(lesion.centre, pieces, within=np.fmax(lesion.short_axis_mm / 2, 3.0))
    if nearest is None:
        return lesion
    piece = pieces[nearest]
    size = lesion.short_axis_mm if lesion.short_axis_mm > 0 else piece.short_axis_mm
    return replace(lesion, outline=piece.outline, short_axis_mm=size)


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
