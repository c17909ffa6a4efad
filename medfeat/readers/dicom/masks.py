"""Finding and opening the DICOM masks of a scan."""

from pathlib import Path

from medfeat.data.source import Source
from medfeat.data.volume import Volume
from medfeat.errors import InputError
from medfeat.readers.dicom.files import File
from medfeat.readers.dicom.header import Header, damaged, read_header, refusing_damage
from medfeat.readers.dicom.index import index_of
from medfeat.readers.dicom.kinds import Kind, is_structure_set, kind_of
from medfeat.readers.dicom.reading import export_of
from medfeat.readers.dicom.segmentation import Segmentation
from medfeat.readers.dicom.structure_set import StructureSet
from medfeat.readers.drawing import Drawing


def dicom_drawings(source: Source, like: Volume) -> list[Drawing]:
    """The mask in a file; or those in a folder or zip that belong to the scan."""
    export = export_of(source)
    files = [File(str(source.path))] if export is None else _belonging(export, like)
    drawings = []
    for header in filter(None, map(read_header, files)):
        if kind_of(header) is Kind.UNKNOWN:
            raise damaged(header.file)
        if kind_of(header) is Kind.MASK:
            drawings.append(_open(header, like))
    if not drawings:
        raise InputError(
            f"{source.path} holds no DICOM SEG or RTSTRUCT. "
            "Check that scan and mask are not swapped."
        )
    return drawings


def _belonging(export: Path, like: Volume) -> list[File]:
    index = index_of(export)
    masks = index.masks
    if len(masks) > 1:
        masks = index.masks_citing(like.instance_uids)
        masks = masks or index.masks_citing([like.frame_of_reference])
        if not masks:
            raise InputError(
                f"None of the {len(index.masks)} masks in {export} belongs to this scan. "
                "Give the mask's own file."
            )
    return sorted({mask.uid or mask.file.name: mask.file for mask in masks}.values(), key=str)


def _open(header: Header, like: Volume) -> Drawing:
    with refusing_damage(header.file):
        return (StructureSet if is_structure_set(header) else Segmentation)(header.in_full(), like)
