"""Stored values to Hounsfield units."""

import re
from collections.abc import Sequence

import numpy as np

from medfeat.errors import InputError, NotAScan
from medfeat.readers.dicom.slices import Slice
from medfeat.readers.voxels import AIR

_MAPS = re.compile(
    r"\b(R?CB[FV]|MTT|TTP|TMAX|BLOOD FLOW|BLOOD VOLUME|EFF ATOMIC NUM|ELECTRON DENSITY|"
    r"MAT (SPECIFIC|FRACTIONAL)|Z EFF|ZEFF)\b"
)
_OTHER_UNITS = {"OD", "MGML", "Z_EFF", "ED", "EDW", "PCT", "US"}
_GDCM = "1.2.826.0.1.3680043.2.1143"
_DENSEST_TISSUE = 3071


def check_units(slices: Sequence[Slice]) -> list[str]:
    """Refuse what is not in Hounsfield units, and note what is only taken to be."""
    notes = []
    for item in {(s.rescale.raw("RescaleType"), s.image_type): s for s in slices}.values():
        unit = item.rescale.code("RescaleType").upper()
        words = " ".join(item.image_type).replace("_", " ")
        original = item.image_type[0] == "ORIGINAL"
        # Original CT is in HU by the standard, and GDCM writes 'US' (unspecified) by default.
        presumed = unit == "US" and (original or item.header.implementation.startswith(_GDCM))
        in_hu = unit in ("HU", "HU_MOD") or unit.startswith("HOUNS")
        if _MAPS.search(words) or ("PERFUSION" in words and not original and not in_hu):
            reason = "its ImageType marks a perfusion or material map"
        elif unit and not in_hu and not presumed:
            reason = f"its RescaleType is {unit if unit in _OTHER_UNITS else 'another unit'}"
        else:
            if presumed:
                notes.append("RescaleType is unspecified (US); values were taken to be HU.")
            continue
        raise NotAScan(
            f"{item.header.file} is not in Hounsfield units: {reason}. "
            "Give the CT series that it was computed from."
        )
    for item in slices:
        if item.header.tags.raw("ModalityLUTSequence"):
            reason = "maps its values through a table"
        elif item.rescale.number("RescaleIntercept") is None or rescale_of(item)[0] == 0:
            reason = "has no valid rescale slope and intercept"
        else:
            continue
        raise InputError(
            f"{item.header.file} {reason}, so its Hounsfield units are unknown. "
            "Export the original series again."
        )
    return notes


def rescale_of(item: Slice) -> tuple[float, float]:
    """The slope, 0 if it is garbled, and the intercept."""
    slope = item.rescale.number("RescaleSlope") if item.rescale.code("RescaleSlope") else 1.0
    return slope or 0.0, item.rescale.number("RescaleIntercept") or 0.0


def to_hounsfield(stored: np.ndarray, item: Slice, out: np.ndarray) -> bool:
    """Fill `out`, and say if there was padding. Raises OverflowError if int16 is too small."""
    slope, intercept = rescale_of(item)
    low, high = int(stored.min()), int(stored.max())
    padding = _padding(stored, item, low, high)
    if out.dtype == np.int16:
        if not _fits(low * slope + intercept, high * slope + intercept):
            kept = stored if padding is None else stored[~padding]
            ends = (int(kept.min()), int(kept.max())) if kept.size else ()
            if not _fits(*(end * slope + intercept for end in ends)):
                raise OverflowError
        # The result fits, so arithmetic that wraps round on the way is exact.
        factor, offset = np.array([int(slope) % 2**16, int(intercept) % 2**16]).astype(np.int16)
        values = stored.view(np.int16) if stored.itemsize == 2 else stored.astype(np.int16)
        np.add(values if slope == 1 else values * factor, offset, out=out)
    else:
        out[...] = stored * slope + intercept
    if padding is not None:
        np.copyto(out, out.dtype.type(AIR), where=padding)
    return padding is not None


def _fits(*values: float) -> bool:
    return all(-(2**15) <= value < 2**15 for value in values)


def _padding(stored: np.ndarray, item: Slice, low: int, high: int) -> np.ndarray | None:
    tags = item.header.tags
    first = tags.integer("PixelPaddingValue")
    if first is None:
        return None
    limit = tags.integer("PixelPaddingRangeLimit")
    ends = [first, first if limit is None else limit]
    if stored.dtype.kind == "i":
        bits = min(tags.integer("BitsStored") or 16, 16)
        ends = [end - 2**16 if end >= 2**15 else end for end in ends]
        ends = [end - 2**bits if end >= 2 ** (bits - 1) else end for end in ends]
    start, stop = max(min(ends), low), min(max(ends), high)
    if start > stop:
        return None
    padding = stored == start if start == stop else (stored >= start) & (stored <= stop)
    slope, intercept = rescale_of(item)
    if any(AIR < end * slope + intercept <= _DENSEST_TISSUE for end in (start, stop)):
        # Tissue can have this value too, so only what reaches the image's side is padding.
        from_right = np.logical_and.accumulate(padding[:, ::-1], axis=1)[:, ::-1]
        padding = np.logical_and.accumulate(padding, axis=1) | from_right
    return padding if padding.any() else None
