"""Video that can be read only once: a pipe, or a user's own iterator of frames."""

import io
import re
import shutil
import tempfile
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from itertools import chain, islice
from pathlib import Path
from types import SimpleNamespace
from typing import Any, BinaryIO

import av
import numpy as np

from medfeat.data.array_video import ArrayVideo
from medfeat.data.source import Source
from medfeat.data.video import Frame, Video, check_frame_size
from medfeat.data.volume import Volume
from medfeat.errors import InputError
from medfeat.readers.container import ANY_METADATA, OPTIONS, ContainerVideo
from medfeat.readers.signatures import SIGNATURE_BYTES, picture_format, video_format
from medfeat.registry.reading import choose_reader, read

NAME = "The stream"
_PIPED_VIDEOS = {"nut": rb"nut/multimedia", "yuv4mpegpipe": rb"YUV4MPEG2", "flv": rb"FLV\x01"}
_PIPED_PICTURES = {"JPEG": "jpeg_pipe", "PNG": "png_pipe", "PPM": "ppm_pipe"}
_MP4_HEADER_BYTES = 4096
_QUICK_START = {"analyzeduration": "500000"}


@contextmanager
def open_piped(file: BinaryIO) -> Iterator[Video | Volume]:
    """A video that is decoded as it arrives, or else a copy of the whole, opened as a file."""
    take = getattr(file, "read1", file.read)
    head = _filled(take, b"", SIGNATURE_BYTES)
    if not head:
        raise InputError(f"{NAME} is empty. Pipe a video into it.")
    own = next((name for name, sign in _PIPED_VIDEOS.items() if re.match(sign, head)), None)
    demuxer = own or _PIPED_PICTURES.get(picture_format(head) or "") or video_format(head)
    if demuxer == "mov":
        head = _filled(take, head, _MP4_HEADER_BYTES)
    # A plain MP4 may have its index at the end; only a fragmented one is sure to stream.
    if demuxer and demuxer != "gif" and (demuxer != "mov" or b"mvex" in head):
        start = io.BytesIO(head)
        yield PipedVideo(lambda size: start.read(size) or take(size), demuxer)
        return
    with tempfile.TemporaryDirectory(prefix="medfeat-", ignore_cleanup_errors=True) as folder:
        path = Path(folder, "stream")
        with path.open("wb") as copy:
            copy.write(head)
            copy.flush()
            try:
                if not demuxer:  # Refuse at once what is unknown, since it may never end.
                    choose_reader(Source(path))
                shutil.copyfileobj(file, copy)
                copy.close()
                yield read(path)
            except InputError as error:
                raise InputError(str(error).replace(str(path), NAME)) from error


def _filled(take: Callable[[int], bytes], head: bytes, size: int) -> bytes:
    while len(head) < size and (more := take(size - len(head))):
        head += more
    return head


class PipedVideo(ContainerVideo):
    """Decodes as `ContainerVideo` does, from bytes that cannot be opened again."""

    def __init__(self, take: Callable[[int], bytes], demuxer: str) -> None:
        Video.__init__(self)
        self._name, self._demuxer, self._cut = NAME, "", False
        with self._explained():
            self._container: Any = av.open(
                SimpleNamespace(read=take),
                "r",
                demuxer,
                OPTIONS | _QUICK_START,
                **ANY_METADATA,
            )
            self._stream = stream = self._first_stream(self._container)
        check_frame_size(stream.codec_context.height, stream.codec_context.width, NAME)
        rate = stream.average_rate or stream.guessed_rate
        self.fps = float(rate) if rate else None
        self._take_depth(stream)

    @contextmanager
    def _open(self) -> Iterator[tuple[Any, Any]]:
        with self._explained(), self._container:
            yield self._container, self._stream

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except av.FFmpegError as error:
            raise self._damaged(f"is incomplete or damaged ({error.strerror})") from error


class IteratedVideo(Video):
    """Arrays of uint8 or uint16, grey or RGB. Making it waits for the first."""

    def __init__(self, arrays: Iterable[Any], fps: float | None) -> None:
        rest = iter(arrays)
        first = [np.asarray(array) for array in islice(rest, 1)]
        super().__init__(fps=fps, bits=8 * first[0].itemsize if first else 8)
        self._arrays = chain(first, rest)

    def frames(self, *, grey: bool = False) -> Iterator[Frame]:
        for number, given in enumerate(self._arrays):
            array = np.array(given)  # a copy, since capture libraries reuse their buffers
            if array.dtype not in (np.uint8, np.uint16) or not (one := ArrayVideo(array)).still:
                raise InputError(
                    f"Frame {number} is {array.dtype} of shape {array.shape}. Give uint8 or "
                    "uint16, as (rows, columns) or (rows, columns, 3)."
                )
            yield Frame(next(one.frames(grey=grey)).pixels, number / self.fps if self.fps else None)
