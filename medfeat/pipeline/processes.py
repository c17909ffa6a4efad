"""Worker processes, each with a pipe of its own.

In a pool with shared queues, one death breaks every running task, and workers outlive a killed
parent. Here a death spoils one task, and a worker ends when its pipe does. Nor would a pool
of one do: neither loky nor multiprocessing can start one inside a Dask worker, which is a daemon.
"""

import atexit
import os
import pickle
import queue
import signal
import subprocess
import sys
import threading
from concurrent.futures import Future, InvalidStateError
from contextlib import suppress
from typing import IO, Any, NamedTuple, NoReturn

from medfeat.cores import ONE_THREAD
from medfeat.pipeline.guard import die_with_parent

_IDLE_SECONDS = 120
_READY = b"medfeat worker\n"
_START = f"import sys; sys.path[:] = sys.argv[1:]; import {__name__} as worker; worker.serve()"


class Request(NamedTuple):
    identity: str
    """A worker is used again only for the same."""
    setup: bytes
    function: bytes
    task: bytes


_lock = threading.Lock()
_idle: list["_Worker"] = []


def submit(request: Request) -> Future[bytes | None]:
    """Starts at once. The result is None if the worker dies; cancelling kills it."""
    with _lock:
        alike = [worker for worker in _idle if worker.identity == request.identity]
        if alike:
            _idle.remove(worker := alike[-1])
        else:
            if _idle:
                _idle.pop(0).jobs.put(None)
            worker = _Worker(request.identity)
    future: Future[bytes | None] = Future()
    future.add_done_callback(lambda done: worker.kill() if done.cancelled() else None)
    worker.jobs.put((request, future))
    return future


class _Worker:
    """A process, and the thread that talks to it."""

    def __init__(self, identity: str) -> None:
        self.identity = identity
        self.jobs: queue.SimpleQueue[tuple[Request, Future[Any]] | None] = queue.SimpleQueue()
        self._process: subprocess.Popen[bytes] | None = None
        self.thread = threading.Thread(target=self._talk, name="medfeat-worker", daemon=True)
        self.thread.start()

    def kill(self) -> None:
        if process := self._process:
            process.kill()
            process.wait()

    def _talk(self) -> None:
        if sys.platform != "win32":  # Inherited: Ctrl-C is the parent's to handle.
            signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGINT])
        while job := self._next_job():
            request, future = job
            with suppress(InvalidStateError):  # It was cancelled.
                try:
                    reply = self._ask(request, future)
                except Exception as error:
                    future.set_exception(error)
                    break
                with _lock:
                    _idle.append(self)
                future.set_result(reply)
            del job, request, future
        self._end()

    def _next_job(self) -> tuple[Request, Future[Any]] | None:
        with suppress(queue.Empty):
            return self.jobs.get(timeout=_IDLE_SECONDS)
        with _lock:
            if self in _idle:
                _idle.remove(self)
                return None
        return self.jobs.get()

    def _ask(self, request: Request, future: Future[Any]) -> bytes | None:
        fresh = self._process is None or self._process.poll() is not None
        if fresh:
            self._end()
            self._process = subprocess.Popen(
                [sys.executable, "-c", _START, *map(os.path.abspath, sys.path)],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                env=os.environ | ONE_THREAD,
                creationflags=getattr(subprocess, "CREATE_NEW_PROCESS_GROUP", 0),
            )
        assert self._process and self._process.stdin and self._process.stdout
        with suppress(OSError, EOFError, pickle.UnpicklingError):
            # Python's start may print, as through sitecustomize.
            ready = not fresh or any(line.endswith(_READY) for line in self._process.stdout)
            if ready and not future.cancelled():
                _send(tuple(request), self._process.stdin)
                return pickle.load(self._process.stdout)
        self._end()
        return None

    def _end(self) -> None:
        self.kill()
        if self._process:
            with suppress(OSError), self._process:  # closes the pipes
                self._process = None


@atexit.register
def _end_idle() -> None:
    for worker in list(_idle):
        worker.kill()


def _disown() -> None:
    global _lock
    _lock = threading.Lock()
    _idle.clear()


if sys.platform != "win32":
    os.register_at_fork(after_in_child=_disown)


def _send(message: object, pipe: IO[bytes]) -> None:
    pickle.dump(message, pipe)
    pipe.flush()


def serve() -> NoReturn:
    """The life of a worker."""
    die_with_parent()
    incoming, outgoing = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "wb")
    # What a plugin reads or prints must not touch the pipes.
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.dup2(2 if sys.stderr else os.open(os.devnull, os.O_WRONLY), 1)
    requests: queue.SimpleQueue[Request] = queue.SimpleQueue()

    def listen() -> None:
        try:
            while True:
                requests.put(Request(*pickle.load(incoming)))
        finally:
            os._exit(0)

    threading.Thread(target=listen, daemon=True).start()
    with suppress(BrokenPipeError):
        outgoing.write(_READY)
        outgoing.flush()
        from medfeat.pipeline.serving import answer

        while True:
            reply = answer(requests.get())
            sys.stdout.flush()
            _send(reply, outgoing)
    os._exit(0)
