"""Masks of every format, placed on their scan through patient coordinates."""

import os
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from medfeat.data.source import Source
from medfeat.data.volume import Volume
from medfeat.errors import InputError
from medfeat.readers.drawing import Drawing
from medfeat.readers.label_images import LabelImage
from medfeat.readers.medical import DicomReader, NiftiReader, NrrdReader
from medfeat.readers.placing import labels_in, overhang, place
from medfeat.registry.reading import choose_reader, unreadable


def read_mask(path: str | os.PathLike[str], like: Volume, segment: str | None = None) -> Volume:
    """Integer labels on the grid of `like`, from DICOM SEG, RTSTRUCT, NIfTI or NRRD.

    `segment` picks one by name or number, and is needed where segments overlap. A folder or a zip
    gives the DICOM mask in it that belongs to `like`.
    """
    return paint(open_drawings(Path(path), like), like, segment)


def open_drawings(path: Path, like: Volume) -> Sequence[Drawing]:
    if not isinstance(like, Volume):
        raise InputError(f"{path} can be placed only on a scan. Give a Volume as 'like'.")
    source = Source(path)
    try:
        reader = choose_reader(source)[1]
        if isinstance(reader, DicomReader):
            from medfeat.readers.dicom.masks import dicom_drawings

            return dicom_drawings(source, like)
        if isinstance(reader, NiftiReader):
            from medfeat.readers.nifti import read_nifti

            layers = [read_nifti(path)]
        elif isinstance(reader, NrrdReader):
            from medfeat.readers.nrrd import read_layers

            layers = read_layers(path)
        else:
            layers = [reader.read(source)]
    except OSError as error:
        raise unreadable(path, error) from error
    if not isinstance(layers[0], Volume):
        raise InputError(
            f"{path} is a picture, which has no place in the patient. "
            "Give the mask as DICOM SEG, RTSTRUCT, NIfTI or NRRD."
        )
    return [LabelImage(layers, str(path))]


def paint(drawings: Sequence[Drawing], like: Volume, segment: str | None = None) -> Volume:
    segment = None if segment is None else str(segment).strip()
    drawing = _the_one(drawings, segment)
    labels = list(drawing.segments) if segment is None else drawing.labels_for(segment)
    if segment is not None and not labels:
        raise InputError(f"{drawing.name} has no segment '{segment}'. {_choices(drawing)}")
    array = np.zeros(like.array.shape, np.min_scalar_type(max(labels, default=0)))
    drawn: set[int] = set()
    placed: set[int] = set()
    notes = []
    for piece in drawing.pieces(labels):
        notes += _check_inside(drawing, piece, like)
        box, values = place(piece, like)
        target = array[box]
        if target.any():
            _check_apart(drawing, target, values)
        np.bitwise_or(target, values, out=target, casting="unsafe")
        drawn |= labels_in(piece.array)
        placed |= labels_in(values)
    notes += _check_present(drawing, labels, drawn, placed, segment)
    return Volume(
        array,
        like.affine.copy(),
        list(dict.fromkeys(drawing.notes + notes)),
        frame_of_reference=like.frame_of_reference,
        instance_uids=like.instance_uids,
        segments={label: drawing.segments[label] for label in sorted(placed)},
    )


def _the_one(drawings: Sequence[Drawing], segment: str | None) -> Drawing:
    having = [one for one in drawings if segment is None or one.labels_for(segment)]
    if len(drawings) == 1 or len(having) == 1:
        return (having or drawings)[0]
    listed = "".join(f"\n  {one.name}: {', '.join(one.segments.values())}" for one in drawings)
    raise InputError(
        f"{len(drawings)} masks belong to this scan. Give one file as the mask, or name a "
        f"'segment' that only one of them has:{listed}"
    )


def _choices(drawing: Drawing, without: Sequence[int] = ()) -> str:
    labels = [label for label in drawing.segments if label not in without]
    if not labels:
        return "It holds nothing else; give another mask."
    choices = ", ".join(f"'{drawing.choice(label)}'" for label in labels[:60])
    return f"Choose one with 'segment': {choices}{', ...' if len(labels) > 60 else '.'}"


def _check_apart(drawing: Drawing, under: np.ndarray, over: np.ndarray) -> None:
    if len(clashes := np.flatnonzero((under != 0) & (over != 0) & (under != over))):
        one, other = (drawing.segments[int(side.flat[clashes[0]])] for side in (under, over))
        raise InputError(
            f"In {drawing.name} the segments '{one}' and '{other}' overlap, so they cannot "
            f"share one mask. {_choices(drawing)}"
        )


def _check_inside(drawing: Drawing, piece: Volume, like: Volume) -> list[str]:
    outside = overhang(piece, like)
    if outside is None:
        return []
    if outside.is_rounding:
        return [f"The mask passes the scan's edge by {outside.millimetres:.2g} mm; it was trimmed."]
    others = f" {_choices(drawing)}" if len(drawing.segments) > 1 else ""
    raise InputError(
        f"{drawing.name} does not fit its scan: the segment '{drawing.segments[outside.label]}' "
        f"lies up to {outside.millimetres:.1f} mm outside the image. Check that the mask belongs "
        f"to this scan and that the scan is complete.{others}"
    )


def _check_present(
    drawing: Drawing, labels: list[int], drawn: set[int], placed: set[int], segment: str | None
) -> list[str]:
    if drawn and not placed:
        raise InputError(
            f"{drawing.name} is so small that it covers no voxel centre of the scan. "
            "Check that it belongs to this scan, or draw it on this series."
        )
    if not placed and segment is not None:
        raise InputError(
            f"The segment '{drawing.segments[labels[0]]}' of {drawing.name} is empty. "
            + _choices(drawing, labels)
        )
    if not placed and not drawing.may_be_empty:
        raise InputError(
            f"{drawing.name} has no contour that encloses anything. Give another mask."
        )
    notes = [] if placed else ["The mask is empty."]
    if empty := len(set(labels) - drawn) * bool(placed):
        notes.append(f"Skipped {empty} empty segment(s).")
    if lost := sorted(drawn - placed):
        notes.append(f"The labels {lost} are too small to cover a voxel centre, and are left out.")
    return notes
