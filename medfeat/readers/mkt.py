"""Cellvizio's own .mkt files, by the layout that public readers describe."""

import math
import re
from collections.abc import Iterator
from pathlib import Path
from typing import BinaryIO

import numpy as np

from medfeat.data.video import Frame, Video, check_frame_size
from medfeat.errors import InputError
from medfeat.readers.rates import frame_rate

CHUNK_START = b"\n<CSTA"
CHUNK_END = b"<CEND"
EDGE_BYTES = 16
FRAME, SETTINGS = 2, 5
UNCOMPRESSED = {b"", b"0", b"none", b"no", b"raw", b"uncompressed"}
# Nothing else is taken from the settings: they also identify the patient and the device.
SETTING = re.compile(rb"^[^\S\n]*(width|height|framerate|compression_type) *=(.*)$", re.MULTILINE)


class MktVideo(Video):
    def __init__(self, path: Path) -> None:
        self._path = path
        with path.open("rb") as file:
            chunks = list(self._chunks(file))
            settings = {}
            for kind, start, size in chunks:
                if kind == SETTINGS:
                    file.seek(start)
                    settings.update(_settings(file.read(size)))
        if settings.get(b"compression_type", b"").lower() not in UNCOMPRESSED:
            raise self._refusal("is compressed, which medfeat cannot decode")
        try:
            self._shape = int(settings[b"height"]), int(settings[b"width"])
            fps = float(settings.get(b"framerate") or 0)
        except (KeyError, ValueError) as error:
            raise self._refusal("is incomplete: its frame size or rate cannot be read") from error
        check_frame_size(*self._shape, str(path))
        self._starts = [start for kind, start, _ in chunks if kind == FRAME]
        sizes = {size for kind, _, size in chunks if kind == FRAME}
        if not sizes:
            raise self._refusal("holds no frames")
        if min(self._shape) < 1 or sizes != {2 * math.prod(self._shape)}:
            raise self._refusal("has frames that do not match its stated width and height")
        super().__init__(fps=frame_rate(fps), bits=15)

    def frames(self, *, grey: bool = False) -> Iterator[Frame]:
        black = np.zeros(self._shape, "<i2")  # NumPy is several times slower with a plain 0.
        with self._path.open("rb") as file:
            for number, start in enumerate(self._starts):
                stored = np.empty(self._shape, "<i2")
                file.seek(start)
                if file.readinto(stored.data) != stored.nbytes:
                    raise self._refusal(f"is incomplete at frame {number}")
                pixels = np.maximum(stored, black, out=stored).view(np.uint16)
                yield Frame(pixels, number / self.fps if self.fps else None)

    def _chunks(self, file: BinaryIO) -> Iterator[tuple[int, int, int]]:
        """The type, start and size of each payload."""
        while header := file.read(EDGE_BYTES):
            start, size = file.tell(), int.from_bytes(header[10:14])
            file.seek(start + size)
            trailer = file.read(EDGE_BYTES)
            is_closed = len(trailer) == EDGE_BYTES and CHUNK_END in trailer
            if not (header.startswith(CHUNK_START) and is_closed):
                raise self._refusal(f"is incomplete or damaged near byte {start:,}")
            yield int.from_bytes(header[8:10]), start, size

    def _refusal(self, cause: str) -> InputError:
        return InputError(
            f"{self._path} {cause}. Copy it again, or export it as a video from the viewer."
        )


def _settings(payload: bytes) -> dict[bytes, bytes]:
    text = payload[4 + 12 * int.from_bytes(payload[:4], "little") :].replace(b"\0", b"")
    return {key: value.strip() for key, value in SETTING.findall(text)}
