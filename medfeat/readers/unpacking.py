"""Reading a known number of bytes from a file that may be compressed."""

import bz2
import gzip
import io
import zlib
from typing import BinaryIO

import numpy as np

GZIP = b"\x1f\x8b"
UNPACKING_FAULTS = (EOFError, OSError, zlib.error, RuntimeError)
_BEST_GZIP_RATIO = 1032
_SPARE = 2**20


def unpack(file: BinaryIO, packing: str, size: int) -> np.ndarray:
    """At least `size` bytes of content, which is "raw", "gzip" or "bzip2" from here on.

    A header cannot claim more memory than the file could fill, nor a file much more than its header
    states. Raises one of UNPACKING_FAULTS for those, and for a wrong checksum.
    """
    start = file.tell()
    stored = file.seek(0, io.SEEK_END) - start
    file.seek(max(start, start + stored - 4))
    stated = int.from_bytes(file.read(4), "little")
    file.seek(start)
    if packing == "raw" and stored >= size:
        return np.fromfile(file, np.uint8, size)
    if packing == "raw" or (packing == "gzip" and stored * _BEST_GZIP_RATIO < size):
        raise EOFError
    if packing == "gzip" and stated == size % 2**32:
        # libdeflate is twice as fast as zlib, but takes only one member whose size is known.
        from imagecodecs import gzip_decode

        room = np.empty(size, np.uint8).data
        content = np.frombuffer(gzip_decode(file.read(), out=room), np.uint8)
    else:
        content = np.frombuffer(_streamed(file, packing, size + _SPARE), np.uint8)
    if len(content) < size:
        raise EOFError
    return content


def _streamed(file: BinaryIO, packing: str, most: int) -> bytearray:
    content = bytearray()
    with gzip.open(file) if packing == "gzip" else bz2.open(file) as stream:
        try:
            while piece := stream.read1(2**20):
                content += piece
                if len(content) > most:
                    raise EOFError
        except gzip.BadGzipFile as error:
            if not str(error).startswith(
                "Not a gzipped"
            ):  # Stray bytes may follow the last member.
                raise
    return content
