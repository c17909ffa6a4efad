"""Video files and streams, decoded by FFmpeg through av."""

import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from fractions import Fraction
from itertools import islice
from pathlib import Path
from typing import Any, BinaryIO

import av
import numpy as np
from av.container import InputContainer
from av.stream import Disposition
from av.video.stream import VideoStream

from medfeat.data.video import MAX_PIXELS, Frame, Video, check_frame_size
from medfeat.errors import InputError
from medfeat.readers.completeness import is_cut
from medfeat.readers.display import Display, depth_of
from medfeat.readers.signatures import SIGNATURE_BYTES, video_format

ENDS_EARLY = "The file ends early"
DECODER_OPTIONS: dict[str, Any] = {"max_pixels": str(2 * MAX_PIXELS)}  # Padding counts too.
GIF_OPTIONS = {"trans_color": "0"}  # What a GIF leaves transparent is black.
ANY_METADATA: dict[str, Any] = (
    {"metadata_errors": "ignore"} if int(av.__version__.partition(".")[0]) < 19 else {}
)
"""Before version 19, PyAV must be told to accept a title that is not UTF-8."""
# The file is handed over open; nothing else may be opened.
OPTIONS = {"protocol_whitelist": "none", **DECODER_OPTIONS}


class _QuietFile:
    """Fails a seek as FFmpeg expects. A damaged index would make av print a traceback."""

    def __init__(self, file: BinaryIO) -> None:
        self.read, self.tell, self._seek = file.read, file.tell, file.seek

    def seek(self, offset: int, whence: int) -> int:
        try:
            return self._seek(offset, whence)
        except (OSError, ValueError, OverflowError):
            return -1


class ContainerVideo(Video):
    """The first video stream of a file, as a player would show it.

    `source` is a path, or a function that opens the bytes afresh as a seekable file.
    `name` stands for it in messages.
    """

    def __init__(self, source: Path | Callable[[], BinaryIO], name: str) -> None:
        super().__init__()
        self._source, self._name = source, name
        with self._file() as file:
            demuxer = video_format(head := file.read(SIGNATURE_BYTES))
            if demuxer is None:
                raise InputError(f"{name} is in no known video format. Export it as MP4 or AVI.")
            self._demuxer = demuxer
            self._cut = is_cut(file, demuxer)
        if demuxer == "gif":  # FFmpeg would only call it an invalid argument.
            columns, rows = (int.from_bytes(head[at : at + 2], "little") for at in (6, 8))
            check_frame_size(rows, columns, name)
        if self._cut and demuxer != "avi":
            raise self._damaged("is incomplete: the file ends before the recording does")
        with self._open() as (container, stream):
            check_frame_size(stream.codec_context.height, stream.codec_context.width, name)
            rate = stream.average_rate or stream.guessed_rate
            self.fps = float(rate) if rate else None
            self._take_depth(stream)
            if demuxer == "gif":
                packets = (packet for packet in container.demux(stream) if packet.size)
                self.still = len(list(islice(packets, 2))) == 1

    def __iter__(self) -> Iterator[np.ndarray]:
        yield from super().__iter__()
        for note in self.notes:  # A run reports the notes; a user's own loop would miss this one.
            if note.startswith(ENDS_EARLY):
                warnings.warn(f"{self._name}: {note}", stacklevel=2)

    def frames(self, *, grey: bool = False) -> Iterator[Frame]:
        with self._open() as (container, stream):
            display = start = None
            for number, frame in enumerate(self._decode(container, stream)):
                if display is None:
                    ratio = stream.sample_aspect_ratio  # As a float it would round some widths up.
                    aspect = Fraction(ratio.numerator, ratio.denominator) if ratio else None
                    display = Display(frame, aspect, self.bits, grey)
                    check_frame_size(*display.shape, self._name)
                    start = frame.time
                    for note in display.notes:
                        self.note(note)
                if (frame.height, frame.width) != display.stored_shape:
                    raise InputError(
                        f"{self._name} changes its picture size at frame {number}. "
                        "Export each part as a file of its own."
                    )
                if frame.interlaced_frame:
                    self.note("The video is interlaced, which adds false texture where it moves.")
                if start is not None and frame.time is not None:
                    seconds: float | None = frame.time - start
                else:
                    seconds = number / self.fps if self.fps else None
                yield Frame(np.ascontiguousarray(display.pixels(frame)), seconds)

    def _decode(self, container: InputContainer, stream: VideoStream) -> Iterator[av.VideoFrame]:
        count = last_tick = 0
        for packet in container.demux(stream):
            if packet.is_corrupt:
                if self._cut:  # Half a frame at the end of an AVI.
                    continue
                raise self._damaged(f"is incomplete or damaged near frame {count}")
            last_tick = max(last_tick, packet.dts or 0)
            for frame in packet.decode():
                if frame.is_corrupt:
                    raise self._damaged(f"is incomplete or damaged at frame {count}")
                count += 1
                yield frame
        if count == 0:
            raise self._damaged("holds no frame that can be decoded")
        # An AVI's count includes frames that the recorder dropped; their ticks pass all the same.
        if self._demuxer == "avi" and (self._cut or last_tick + count // 2 + 1 < stream.frames):
            self.note(
                f"{ENDS_EARLY}: {count} frames were read, and its header lists "
                f"{stream.frames}. Copy or export it again to get the rest."
            )

    def _file(self) -> BinaryIO:
        return self._source.open("rb") if isinstance(self._source, Path) else self._source()

    @contextmanager
    def _open(self) -> Iterator[tuple[InputContainer, VideoStream]]:
        try:
            with (
                self._file() as file,
                av.open(_QuietFile(file), "r", self._demuxer, OPTIONS, **ANY_METADATA) as container,
            ):
                yield container, self._first_stream(container)
        except av.FFmpegError as error:
            raise self._damaged(f"is incomplete or damaged ({error.strerror})") from error

    def _take_depth(self, stream: VideoStream) -> None:
        layout = stream.codec_context.format
        assert layout is not None  # `_first_stream` refuses such a stream
        self.bits = 8 if depth_of(layout) <= 8 else 16
        self.fills_range = self.bits == 8 or layout.name.startswith("yuv")

    def _first_stream(self, container: InputContainer) -> VideoStream:
        streams = [
            stream
            for stream in container.streams.video
            if not stream.disposition & Disposition.attached_pic
        ]
        if not streams:
            raise self._damaged("is incomplete or holds no video")
        if len(streams) > 1:
            self.note(f"The file holds {len(streams)} video streams; the first was read.")
        stream = streams[0]
        if stream.codec_context is None or stream.codec_context.format is None:
            raise self._damaged(
                f"is damaged, over the limit of {MAX_PIXELS:,} pixels a frame, "
                "or in a codec that cannot be decoded"
            )
        stream.codec_context.thread_count = 1
        is_gif = stream.codec_context.name == "gif"
        stream.codec_context.options = DECODER_OPTIONS | (GIF_OPTIONS if is_gif else {})
        return stream

    def _damaged(self, cause: str) -> InputError:
        return InputError(f"{self._name} {cause}. Copy or export it again.")
