"""Reading a stack of CT slices into a volume."""

from collections import defaultdict
from dataclasses import dataclass, field

import numpy as np

from medfeat import cores
from medfeat.data.volume import Volume
from medfeat.errors import InputError
from medfeat.readers.dicom.header import Header
from medfeat.readers.dicom.hounsfield import check_units, rescale_of, to_hounsfield
from medfeat.readers.dicom.pixels import Layout, StoredFrame, stored_frames
from medfeat.readers.dicom.slices import Slice
from medfeat.readers.dicom.spacing import Grid, grid_of, missing_slices, offsets
from medfeat.readers.dicom.stacks import Stack
from medfeat.readers.voxels import AIR, check_size, stand_in

_MOST_ADDED = 50
"""How many slices resampling may make of each. Protocols range from 0.5 to 10 mm."""


@dataclass(eq=False)
class ResampledVolume(Volume):
    acquired: np.ndarray = field(default_factory=lambda: np.empty(0), repr=False)
    """The fractional index of each stored slice, on which masks were drawn."""


def outline(stack: Stack, fill_gaps: bool = False) -> tuple[Volume, Grid]:
    """All that the headers tell of the volume, or why it is refused. The array is a stand-in."""
    slices = stack.slices
    notes = stack.notes + check_units(slices) + _check_gaps(stack, fill_gaps)
    grid = grid_of(slices)
    for shape in (grid.shape, (len(slices), *grid.shape[1:])):
        check_size(shape, f"The series of {stack.header.file}")
    if grid.shape[0] > _MOST_ADDED * len(slices):
        raise InputError(
            f"The {len(slices)} slices in the series of {stack.header.file} lie so unevenly that "
            f"they would fill {grid.shape[0]:,}. Remove the stray ones, or export it again."
        )
    Layout.of(stack.header)  # No memory is taken for a size that the files do not bear out.
    frames = [header.tags.code("FrameOfReferenceUID") for header in stack.headers]
    if len(set(frames)) > 1:
        notes.append("The slices name different frames of reference; positions were trusted.")
    volume = (Volume if grid.even else ResampledVolume)(
        stand_in(grid.shape),
        grid.affine,
        notes + _geometry_notes(slices, grid),
        modality="CT",
        frame_of_reference=frames[0] or None,
        instance_uids=tuple(item.header.uid for item in slices),
    )
    if isinstance(volume, ResampledVolume):
        volume.acquired = grid.places[:, 0]
    return volume, grid


def read_stack(stack: Stack, fill_gaps: bool = False) -> Volume:
    volume, grid = outline(stack, fill_gaps)
    array, padded = _read(stack.slices)
    if padded:
        volume.notes.append(f"Padding outside the scan circle was set to air ({AIR} HU).")
    if any(map(_is_lossy, stack.headers)):
        volume.notes.append("The images went through lossy compression, which alters texture.")
    volume.array = array if grid.even and grid.aligned else _resample(array, grid)
    return volume


def _is_lossy(header: Header) -> bool:
    if not header.encapsulated:
        return header.tags.code("LossyImageCompression") == "01"
    from medfeat.readers.dicom.codecs import is_lossy

    return is_lossy(header)


def _check_gaps(stack: Stack, fill_gaps: bool) -> list[str]:
    gaps = missing_slices(stack.slices)
    if not gaps:
        return []
    if fill_gaps:
        widest = max(gap.millimetres for gap in gaps)
        return [f"Missing slices were interpolated in {len(gaps)} gap(s) of up to {widest:.4g} mm."]
    gap = gaps[0]
    before, after = stack.slices[gap.after : gap.after + 2]
    axis = int(np.abs(before.normal).argmax())
    more = f" There are {len(gaps)} such gaps." if len(gaps) > 1 else ""
    raise InputError(
        f"Slices are missing between {before.header.file} ({'xyz'[axis]} = "
        f"{before.position[axis]:g} mm) and {after.header.file} ({after.position[axis]:g} mm): "
        f"a gap of {gap.millimetres:.4g} mm where the spacing is {gap.usual:.4g} mm.{more} "
        + "".join(f"{note} " for note in stack.notes)
        + "Export the series again, or set fill_gaps to interpolate them."
    )


def _geometry_notes(slices: list[Slice], grid: Grid) -> list[str]:
    notes = []
    step = grid.affine[:3, 0]
    across = float(step @ slices[0].normal)
    tilt = np.degrees(np.arccos(min(1.0, across / np.linalg.norm(step))))
    if tilt > 0.1:
        notes.append(f"A gantry tilt of {tilt:.1f} degrees is kept as a shear in the affine.")
    if not grid.even:
        gaps = np.diff(offsets(slices))
        notes.append(
            f"The slice spacing is uneven ({gaps.min():.3g} to {gaps.max():.3g} mm); "
            f"the scan was resampled to {across:.3g} mm from the true positions."
        )
    if not grid.aligned:
        notes.append("Some slices are shifted within their plane, and were resampled into line.")
    if len(slices) == 1:
        notes.append("This is a single slice; give the series' folder to read a volume.")
    return notes


def _read(slices: list[Slice]) -> tuple[np.ndarray, bool]:
    if all(value.is_integer() for item in slices for value in rescale_of(item)):
        try:
            return _read_as(np.int16, slices)
        except OverflowError:
            pass
    return _read_as(np.float32, slices)


def _read_as(dtype: type, slices: list[Slice]) -> tuple[np.ndarray, bool]:
    array: np.ndarray = np.empty((len(slices), *slices[0].header.shape), dtype)
    places: dict[Header, dict[int, int]] = defaultdict(dict)
    for place, item in enumerate(slices):
        places[item.header][item.number] = place

    def convert(frame: StoredFrame) -> bool:
        place = places[frame.header][frame.number]
        return to_hounsfield(frame.decode(), slices[place], array[place])

    def convert_file(header: Header) -> bool:
        return sum(map(convert, stored_frames(header, places[header]))) > 0

    packed = any(h.encapsulated or h.file.member or h.deflated_from for h in places)
    threads = cores.available() if packed and len(slices) > 1 else 1
    if len(places) >= threads:
        padded = cores.map_in_threads(convert_file, places, threads)
    else:
        frames = (frame for header in places for frame in stored_frames(header, places[header]))
        padded = cores.map_in_threads(convert, frames, threads)
    return array, sum(padded) > 0


def _resample(array: np.ndarray, grid: Grid) -> np.ndarray:
    """Linear interpolation between the stored slices."""

    def plane(number: int) -> np.ndarray:
        if grid.aligned:
            return array[number]
        from scipy import ndimage

        shift = grid.places[number, 1:]
        return ndimage.shift(array[number], shift, np.float32, 1, "grid-constant", AIR)

    result = np.empty(grid.shape, np.float32)
    stored = np.interp(np.arange(len(result)), grid.places[:, 0], np.arange(len(array)))
    for out, place in zip(result, stored.round(6), strict=True):
        below, weight = int(place), np.float32(place % 1)
        out[...] = plane(below)
        if weight:
            out += weight * (plane(below + 1) - out)
    return result
