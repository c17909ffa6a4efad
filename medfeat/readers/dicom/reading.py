"""From what the user names to a volume or a video."""

from pathlib import Path

from medfeat.data.source import Source
from medfeat.data.video import Video
from medfeat.data.volume import Volume
from medfeat.readers.dicom.choice import ChoiceError, Part, choose
from medfeat.readers.dicom.files import File, is_zip, walk
from medfeat.readers.dicom.header import read_header
from medfeat.readers.dicom.index import names_of, survey_of
from medfeat.readers.dicom.kinds import is_directory
from medfeat.readers.dicom.stacks import Stack
from medfeat.readers.dicom.survey import survey
from medfeat.readers.dicom.volume import read_stack


def read_dicom(source: Source) -> Video | Volume:
    part, notes = chosen_part(source)
    image: Video | Volume
    if isinstance(part.content, Stack):
        image = read_stack(part.content, source.fill_gaps)
    else:
        from medfeat.readers.dicom.video import open_video

        image = open_video(part.content)
    image.notes += notes
    return image


def chosen_part(source: Source) -> tuple[Part, list[str]]:
    """The volume or video that the source names, and notes on what was set aside."""
    wanted, export = _wanted(source), export_of(source)
    notes: list[str] = []
    if export is None:
        found = survey([File(str(source.path))])
    else:
        found, notes = survey_of(export, wanted.partition("#")[0])
    try:
        part, passed_over = choose(found, source.path, wanted)
    except ChoiceError:
        if export is None or not wanted:
            raise
        # The choices are worded for the whole export, of which this may have been a part.
        part, passed_over = choose(survey_of(export)[0], source.path, wanted)
    return part, notes + passed_over


def dicom_files(source: Source) -> list[Path]:
    """The files whose content decides what is read: of a named series, only its own."""
    name, export = _wanted(source).partition("#")[0], export_of(source)
    if export is None or not export.is_dir():
        return [source.path]
    series = survey_of(export, name)[0].series if name else []
    files = [file for one in series if name in names_of(one) for file in one.files]
    return sorted({Path(file.name) for file in files or walk(export)})


def _wanted(source: Source) -> str:
    return "" if source.series is None else str(source.series).strip()


def export_of(source: Source) -> Path | None:
    """The folder or zip to search; None for a single file."""
    if source.path.is_dir() or is_zip(source.head):
        return source.path
    header = read_header(File(str(source.path)))
    return source.path.parent if header and is_directory(header) else None
