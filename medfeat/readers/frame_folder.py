"""A folder of pictures as the frames of one recording."""

import re
from collections.abc import Iterator
from pathlib import Path

from medfeat.data.video import Frame, Video
from medfeat.errors import InputError
from medfeat.readers.mkt import CHUNK_START
from medfeat.readers.pictures import open_picture
from medfeat.readers.signatures import SIGNATURE_BYTES, picture_format, video_format

SUFFIXES = {".png", ".jpg", ".jpeg", ".tif", ".tiff", ".bmp", ".webp", ".pgm", ".ppm"}
BARE_DICOM = re.compile(rb"[\x02\x08]\0.\0|\0\x08\0", re.DOTALL)


def frame_files(folder: Path) -> list[Path]:
    """The pictures directly in a folder, in the order of the numbers in their names.

    There are none if the folder holds DICOM or video files: its pictures are then previews.
    """
    frames, any_readable = [], False
    for path in folder.iterdir():
        if path.name.startswith(".") or path.is_dir():
            continue
        if not path.is_file() and path.suffix.lower() not in SUFFIXES:
            continue
        head = _head(path)
        if picture_format(head):
            frames.append(path)
            any_readable = True
        elif _is_recording_or_scan(head):
            return []
        elif path.suffix.lower() in SUFFIXES:  # A damaged frame is refused, never skipped.
            frames.append(path)
    return sorted(frames, key=_numbers_as_numbers) if any_readable else []


def _is_recording_or_scan(head: bytes) -> bool:
    is_dicom = head[128:132] == b"DICM" or BARE_DICOM.match(head)
    return bool(is_dicom or head.startswith(CHUNK_START) or video_format(head))


def _head(path: Path) -> bytes:
    with path.open("rb", buffering=0) as file:
        return file.read(SIGNATURE_BYTES)


def _numbers_as_numbers(path: Path) -> tuple[list[str | int], str]:
    parts = re.split(r"(\d+)", path.stem.casefold())
    return [int(part) if index % 2 else part for index, part in enumerate(parts)], path.name


class FrameFolder(Video):
    def __init__(self, folder: Path) -> None:
        self._files = frame_files(folder)
        if not self._files:
            raise InputError(f"{folder} holds no frames. Give a folder of pictures.")
        first = self._open(self._files[0])
        super().__init__(bits=first.bits, still=len(self._files) == 1)

    def frames(self, *, grey: bool = False) -> Iterator[Frame]:
        shape = levels = None
        for path in self._files:
            picture = self._open(path)
            ((pixels, _),) = picture.frames(grey=grey)
            shape = shape or pixels.shape
            levels = levels or getattr(picture, "levels", None)
            if getattr(picture, "levels", levels) != levels:
                raise InputError(
                    f"{path} holds another range of values than the frames before it, and no "
                    "file says what white is. Save the frames as one TIFF stack, or with 16 bits."
                )
            if pixels.shape[:2] != shape[:2] or picture.bits != self.bits:
                raise InputError(
                    f"{path} has {pixels.shape[1]} x {pixels.shape[0]} pixels of {picture.bits} "
                    f"bits, but {self._files[0].name} has {shape[1]} x {shape[0]} of {self.bits}. "
                    "Frames must match: move it out, or list the pictures in a manifest."
                )
            for note in picture.notes:
                self.note(note)
            yield Frame(pixels, None)

    @staticmethod
    def _open(path: Path) -> Video:
        picture = open_picture(path, _head(path))
        if not picture.still:
            raise InputError(
                f"{path} is a recording of its own, not a frame. List such files in a manifest."
            )
        return picture
