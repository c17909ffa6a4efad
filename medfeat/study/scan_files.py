"""The files of an export that are not DICOM: recordings, pictures, NIfTI and NRRD."""

from collections import defaultdict
from pathlib import Path

from medfeat.data.source import Source
from medfeat.errors import InputError
from medfeat.readers.medical import DicomReader, NiftiReader, NrrdReader
from medfeat.readers.moving import PictureReader
from medfeat.registry.reading import choose_reader, read_source, unreadable
from medfeat.study.scan_findings import Findings, Found
from medfeat.study.scan_pictures import TAKEN_FOR_RECORDINGS, frame_folders
from medfeat.study.scan_volumes import is_named_as_mask, stem

_RECORDINGS = (".mp4", ".avi", ".mov", ".mpg", ".mpeg", ".mkv", ".wmv", ".mkt", ".dcm", ".nii")


class OtherFiles:
    def __init__(self, root: Path, findings: Findings) -> None:
        self._root, self._findings = root, findings
        self.found: list[Found] = []
        self.masks: list[Path] = []
        self.archives: list[Path] = []
        self._pictures: dict[Path, list[Path]] = defaultdict(list)
        self._unknown: list[Path] = []
        self._companions: set[Path] = set()

    def add(self, path: Path) -> None:
        source = Source(path)
        try:
            reader = choose_reader(source)[1]
        except OSError as error:
            self._findings.put_aside(path, unreadable(path, error))
            return
        except InputError as error:
            if path.suffix.lower() == ".zip":
                self._findings.put_aside(
                    path, "This zip holds no DICOM; unpack it to list the rest."
                )
            elif path.suffix.lower() in _RECORDINGS:
                self._findings.put_aside(path, error)
            else:
                self._unknown.append(path)
            return
        try:
            self._add(source, reader)
        except OSError as error:
            self._findings.put_aside(path, unreadable(path, error))
        except InputError as error:
            self._findings.put_aside(path, error)

    def _add(self, source: Source, reader: object) -> None:
        path = source.path
        if isinstance(reader, DicomReader):
            self.archives.append(path)
        elif isinstance(reader, PictureReader):
            self._pictures[path.parent].append(path)
        elif isinstance(reader, NiftiReader | NrrdReader):
            header, *companions = reader.files(source)
            self._companions.update(companions)
            if path == header and is_named_as_mask(path, self._root):
                self.masks.append(path)
            elif path == header:
                grid = reader.outline(source)
                self._list(path).grid = grid
        else:
            read_source(source)
            self._list(path)

    def finish(self, discs: set[Path], dicom_folders: set[Path]) -> None:
        """Settle what depends on a file's neighbours."""
        recordings = {found.path.with_suffix("") for found in self.found}
        kept = {}
        for folder, pictures in self._pictures.items():
            if folder in dicom_folders or not discs.isdisjoint([folder, *folder.parents]):
                self._count(pictures, "pictures among DICOM files, taken for previews")
                continue
            masks = {path for path in pictures if is_named_as_mask(path, self._root)}
            self._count(masks, "pictures that are named like masks")
            previews = {path for path in pictures if path.with_suffix("") in recordings} - masks
            self._count(previews, "pictures that are named after a video, taken for previews")
            kept[folder] = [path for path in pictures if path not in masks and path not in previews]
        frames = frame_folders(kept)
        for folder, pictures in kept.items():
            if folder in frames:
                self._list(folder)
                self._findings.note(TAKEN_FOR_RECORDINGS)
            else:
                self._add_stills(pictures)
        unknown = [path for path in self._unknown if path not in self._companions]
        self._count(unknown, "files that are no image or video")

    def _add_stills(self, pictures: list[Path]) -> None:
        for path in pictures:
            try:
                read_source(Source(path))
                self._list(path)
            except InputError as error:
                self._findings.put_aside(path, error)

    def _list(self, path: Path) -> Found:
        name = (path.relative_to(self._root).parent / stem(path)).as_posix()
        self.found.append(Found(name, path))
        return self.found[-1]

    def _count(self, paths: list[Path] | set[Path], what: str) -> None:
        names = defaultdict(list)
        for path in sorted(paths):
            names[path.parent].append(path.name)
        for folder, own in names.items():
            shown = ", ".join(own[:3]) + (", ..." if len(own) > 3 else "")
            self._findings.put_aside(folder, f"{what}: {len(own)} ({shown}).", routine=True)
