"""The DICOM images that a scan was read from, for the objects that refer to them."""

import numpy as np
import pydicom

from medfeat.data.source import Source
from medfeat.data.volume import Volume
from medfeat.errors import InputError
from medfeat.readers.dicom.header import Header
from medfeat.readers.dicom.reading import chosen_part
from medfeat.readers.dicom.slices import Slice
from medfeat.readers.dicom.spacing import is_even, offsets
from medfeat.readers.dicom.stacks import Stack
from medfeat.writers.derived import IDENTITY, SourceFrame, SourceSeries, quietly


def source_slices(source: Source, volume: Volume) -> list[Slice]:
    """The stored slices of a volume that was read from DICOM, in order along their normal."""
    stack = chosen_part(source)[0].content
    slices = stack.slices if isinstance(stack, Stack) else []
    if tuple(item.header.uid for item in slices) != volume.instance_uids:
        raise InputError(f"{source.path} changed while it was being read. Run the command again.")
    return slices


def slice_number(slices: list[Slice], position: np.ndarray) -> int:
    """What a viewer calls the nearest slice: its frame in an Enhanced file, or its instance."""
    place = int(np.abs(offsets(slices) - position @ slices[0].normal).argmin())
    if slices[place].header.frames > 1:
        return slices[place].number + 1
    numbers = [item.instance for item in slices]
    number = numbers[place]
    return place + 1 if number is None or numbers.count(number) > 1 else int(number)


def source_series(slices: list[Slice]) -> SourceSeries | None:
    """None if the images lack the identifiers by which other objects could refer to them."""
    first, along = slices[0], offsets(slices)
    header = first.header
    images = {item.header: item.header.uid for item in slices}
    named = all(images.values()) and len(set(images.values())) == len(images)
    if not (named and header.series_uid and header.tags.code("StudyInstanceUID")):
        return None
    gaps = np.diff(along)
    return SourceSeries(
        identity=_identity(header),
        uid=header.series_uid,
        frame_of_reference=header.tags.code("FrameOfReferenceUID") or pydicom.uid.generate_uid(),
        frames=[
            SourceFrame(
                item.header.sop_class,
                item.header.uid,
                item.number + 1 if item.header.frames > 1 else None,
                np.array(item.position),
            )
            for item in slices
        ],
        steps=first.steps,
        shape=header.shape,
        thickness=first.thickness or (float(np.median(gaps)) if len(gaps) else 1.0),
        spacing=float(gaps.mean()) if len(gaps) and is_even(along) else None,
        lossy=header.tags.code("LossyImageCompression") == "01",
    )


def _identity(header: Header) -> pydicom.Dataset:
    with header.file.open() as stream, quietly():
        # Some files have the prefix without the preamble, which pydicom does not expect.
        stream.seek(4 * (stream.read(6) == b"DICM\x02\x00"))
        return pydicom.dcmread(
            stream, stop_before_pixels=True, force=True, specific_tags=[*IDENTITY]
        )
