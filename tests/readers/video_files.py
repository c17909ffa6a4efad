"""Writing small video files for tests."""

from fractions import Fraction

import av
import numpy as np


def clip(count=12, rows=48, columns=64, seed=0):
    """Grey frames of random 8 x 8 blocks, which survive compression."""
    blocks = np.random.default_rng(seed).integers(0, 256, (count, rows // 8 + 1, columns // 8 + 1))
    return blocks.repeat(8, 1).repeat(8, 2)[:, :rows, :columns].astype(np.uint8)


def write_video(
    path, frames, codec="libx264", *, layout="yuv420p", muxer=None, muxer_options=None,
    options=None, ticks=None, prepare=None,
):  # fmt: skip
    """`frames` are grey or RGB arrays, or av's own frames. `ticks` are in 25ths of a second."""
    with av.open(str(path), "w", muxer, muxer_options) as container:
        stream = container.add_stream(codec, 25, options)
        stream.codec_context.pix_fmt, stream.codec_context.thread_count = layout, 1
        if prepare:
            prepare(stream)
        for number, frame in enumerate(frames):
            if isinstance(frame, np.ndarray):
                rgb = frame if frame.ndim == 3 else np.dstack([frame] * 3)
                frame = av.VideoFrame.from_ndarray(rgb, "rgb24")
            if number == 0:
                stream.codec_context.width, stream.codec_context.height = frame.width, frame.height
            frame.pts, frame.time_base = ticks[number] if ticks else number, Fraction(1, 25)
            container.mux(stream.encode(frame))
        container.mux(stream.encode())
    return path


def greys(video):
    return np.stack([frame.pixels for frame in video.frames(grey=True)])
