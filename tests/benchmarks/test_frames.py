"""The preset `frames` on one core, against the clock."""

import medfeat
from medfeat.simulation.recordings import write_recordings
from tests.benchmarks.timing import cpu_seconds

FRAMES = 300


def test_576_pixel_video_is_scored_at_30_frames_a_second(tmp_path, recordings):
    model = medfeat.train("frames", recordings, jobs=1)
    write_recordings(tmp_path, patients=1, sequences=1, frames=FRAMES)
    seconds = cpu_seconds(lambda: model.predict(tmp_path / "P01_S1.mp4", jobs=1), repeats=2)
    print(f"\n| frames, 576 x 576, from the file to scores | {FRAMES / seconds:.0f} frames/s |")
    assert FRAMES / seconds >= 30
