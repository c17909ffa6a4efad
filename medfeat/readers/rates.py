"""Frame rates as headers state them."""


def frame_rate(frames: object, seconds: object = 1) -> float | None:
    """None for what no camera does, such as zero, NaN or a word."""
    if not (isinstance(frames, int | float) and isinstance(seconds, int | float) and seconds):
        return None
    return frames / seconds if 1e-9 < frames / seconds < 1e9 else None
