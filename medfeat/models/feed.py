"""Reading a source in a thread of its own, to know when scoring falls behind it."""

import threading
import time
from collections import deque
from collections.abc import Iterator

from medfeat.data.video import Frame, Video

MOST_QUEUED_BYTES, MOST_QUEUED_FRAMES = 2**26, 256
JUDGED_OVER_SECONDS = 0.5


class Feed(Video):
    """The frames of another video, once. None is lost here: a full queue makes the source wait."""

    def __init__(self, source: Video, live: bool | None) -> None:
        super().__init__(fps=source.fps, bits=source.bits, still=source.still)
        self.fills_range, self.notes = source.fills_range, source.notes
        self._source, self._judges = source, live is None
        self.live = bool(live)
        self.arrived = 0
        self._queue: deque[Frame | BaseException | None] = deque()
        self._change = threading.Condition()
        self._closed = False

    def frames(self, *, grey: bool = False) -> Iterator[Frame]:
        threading.Thread(target=self._read, args=(grey,), daemon=True).start()
        try:
            while True:
                with self._change:
                    self._change.wait_for(lambda: self._queue)
                    item = self._queue.popleft()
                    self._change.notify()
                if item is None:
                    return
                if isinstance(item, BaseException):
                    raise item
                yield item
        finally:
            self.close()

    def close(self) -> None:
        with self._change:
            self._closed = True
            self._change.notify()

    def _read(self, grey: bool) -> None:
        try:
            for frame in self._timed(self._source.frames(grey=grey)):
                self.arrived += 1
                room = max(16, MOST_QUEUED_BYTES // frame.pixels.nbytes)
                self._put(frame, min(room, MOST_QUEUED_FRAMES))
                if self._closed:
                    return
            self._put(None)
        except BaseException as error:
            self._put(error)

    def _put(self, item: Frame | BaseException | None, most: int = 2**62) -> None:
        with self._change:
            self._queue.append(item)
            self._change.notify()
            self._change.wait_for(lambda: self._closed or len(self._queue) < most)

    def _timed(self, frames: Iterator[Frame]) -> Iterator[Frame]:
        """A source is live while waiting for its frames takes about as long as they last.

        Decoding is not waiting, so that a file is not taken for live on a slow machine.
        """
        since, waited, worked = None, 0.0, 0.0
        while True:
            clock, processor = time.perf_counter(), time.thread_time()
            if (frame := next(frames, None)) is None:
                return
            if self._judges and frame.seconds is not None:
                waited += time.perf_counter() - clock
                worked += time.thread_time() - processor
                if since is not None and (lasted := frame.seconds - since) >= JUDGED_OVER_SECONDS:
                    self.live = waited > 0.75 * lasted and worked < 0.25 * waited
                    since = None
                if since is None or frame.seconds < since:
                    since, waited, worked = frame.seconds, 0.0, 0.0
            yield frame
