"""The readers of recordings and pictures."""

from dataclasses import dataclass
from pathlib import Path

from medfeat.data.source import Source
from medfeat.data.video import Video
from medfeat.readers.frame_folder import FrameFolder, frame_files
from medfeat.readers.mkt import CHUNK_START, MktVideo
from medfeat.readers.pictures import open_picture
from medfeat.readers.signatures import picture_format, video_format


@dataclass(frozen=True)
class VideoReader:
    """Video files: MP4, MOV, AVI, MKV, WebM, MPEG, WMV and GIF."""

    fallback = True

    def claims(self, source: Source) -> bool:
        return picture_format(source.head) is None and video_format(source.head) is not None

    def read(self, source: Source) -> Video:
        from medfeat.readers.container import ContainerVideo

        return ContainerVideo(source.path, str(source.path))


@dataclass(frozen=True)
class PictureReader:
    """Pictures (PNG, JPEG, TIFF, BMP, WebP, PGM, PPM), TIFF stacks and folders of frames."""

    fallback = True

    def claims(self, source: Source) -> bool:
        if source.head:
            return picture_format(source.head) is not None
        return source.path.is_dir() and bool(frame_files(source.path))

    def read(self, source: Source) -> Video:
        return open_picture(source.path, source.head) if source.head else FrameFolder(source.path)

    def files(self, source: Source) -> list[Path]:
        return [source.path] if source.head else frame_files(source.path)


@dataclass(frozen=True)
class CellvizioReader:
    """Uncompressed Cellvizio .mkt recordings."""

    def claims(self, source: Source) -> bool:
        return source.head.startswith(CHUNK_START)

    def read(self, source: Source) -> Video:
        return MktVideo(source.path)
