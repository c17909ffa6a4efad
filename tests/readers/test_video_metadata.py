import av
import numpy as np

import medfeat


def test_a_title_that_is_not_utf8_does_not_stop_the_reading(tmp_path):
    path = tmp_path / "clip.avi"
    with av.open(path, "w") as container:
        container.metadata["title"] = "Aufnahme_?"
        stream = container.add_stream("ffv1", 12, width=32, height=32, pix_fmt="gray")
        frame = av.VideoFrame.from_ndarray(np.full((32, 32), 90, np.uint8), "gray")
        container.mux([*stream.encode(frame), *stream.encode()])
    written = path.read_bytes()
    assert b"Aufnahme_?" in written
    path.write_bytes(written.replace(b"Aufnahme_?", b"Aufnahme_\xfc"))
    assert [frame.mean() for frame in medfeat.read(path)] == [90]
