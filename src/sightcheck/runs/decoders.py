"""Decoding in worker processes, so that a decoder that hangs or crashes costs one sample."""

import copy
import faulthandler
import os
import pickle
import signal
import subprocess
import sys
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from queue import Empty, SimpleQueue
from typing import IO, Any, cast

from sightcheck.errors import MediaError, SampleError, SightcheckError
from sightcheck.media import Sampling, Scene
from sightcheck.media.encoded import writable
from sightcheck.types import Sample

Decode = Callable[[Sample, Sampling], Scene]


class Decoders:
    """Starts one process for each thread that calls `decode` at once, and none before."""

    def __init__(self, decode: Decode, sampling: Sampling, timeout: float) -> None:
        self._setup, self._timeout = (decode, sampling, timeout), timeout
        self._idle: SimpleQueue[_Worker] = SimpleQueue()
        self._all: set[_Worker] = set()
        self._closed = False

    def decode(self, sample: Sample) -> Scene | SampleError:
        worker = self._take()
        started, deadline = time.monotonic(), threading.Timer(self._timeout, worker.kill)
        deadline.daemon = True
        deadline.start()
        try:
            scene: Scene | SampleError = worker.ask(sample)
        except (EOFError, OSError, ValueError, pickle.UnpicklingError):
            how = f"crashed ({_describe(self._retire(worker))})"
            if time.monotonic() - started >= self._timeout:
                how = f"took over {self._timeout:g} s"
            files = [str(m) for m in (*sample.sources, sample.candidate) if isinstance(m, os.PathLike)]
            return MediaError(writable(f"Decoding {' and '.join(files) or 'the embedded media'} {how}"))
        finally:
            deadline.cancel()
        self._idle.put(worker)
        return scene

    def close(self) -> None:
        self._closed = True
        for worker in list(self._all):
            self._retire(worker)

    def _take(self) -> "_Worker":
        with suppress(Empty):
            while (worker := self._idle.get_nowait()).poll() is not None:
                self._retire(worker)  # It died while idle, which is no sample's fault.
            return worker
        self._all.add(worker := _Worker())
        if self._closed:  # The run ended while this thread was on its way.
            worker.kill()
        try:
            worker.ask(self._setup)
        except (EOFError, OSError, ValueError) as error:
            raise SightcheckError(
                f"A decoder could not start ({_describe(self._retire(worker))})."
            ) from error
        return worker

    def _retire(self, worker: "_Worker") -> int:
        self._all.discard(worker)
        worker.kill()
        with suppress(OSError):  # Closing its pipes may flush to no reader.
            worker.__exit__(None, None, None)
        return worker.wait()


class _Worker(subprocess.Popen[bytes]):
    """A fresh interpreter. `multiprocessing` would run the user's script again, or fork its threads."""

    def __init__(self) -> None:
        super().__init__(
            [sys.executable, "-P", "-c", f"from {__name__} import _serve; _serve()"],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            env=os.environ | {"PYTHONPATH": os.pathsep.join(map(str, sys.path)), "OMP_NUM_THREADS": "1"},
            start_new_session=True,  # Ctrl-C is the parent's to handle.
        )

    def ask(self, message: object) -> Any:
        _send(message, cast(IO[bytes], self.stdin))
        return pickle.load(cast(IO[bytes], self.stdout))


def _describe(status: int) -> str:
    return f"exit status {status}" if status >= 0 else str(signal.strsignal(-status)).lower()


def _send(message: object, pipe: IO[bytes]) -> None:
    pickle.dump(message, pipe, pickle.HIGHEST_PROTOCOL)
    pipe.flush()


def attempt(decode: Decode, sample: Sample, sampling: Sampling) -> Scene | SampleError:
    try:
        return decode(sample, sampling)
    except SampleError as error:
        return error
    except Exception as error:  # Whatever a damaged file does to a library, it is one sample's trouble.
        return MediaError(f"Decoding failed with {type(error).__name__}: {error}")


def _try_sound(scene: Scene) -> None:
    """Experts read footage again in the main process. Decoding has been through every frame, but no sound."""
    for media in (*scene.sources, scene.candidate, *scene.references):
        if media.has_sound and media.footage:
            with suppress(Exception):  # Damaged sound is an error only if it is needed.
                copy.copy(media.footage).sound()  # A copy, or the track would travel back with the scene.


def _serve() -> None:
    replies = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)  # Nothing that a library prints may land among the replies.
    inbox: SimpleQueue[Any] = SimpleQueue()

    def listen() -> None:
        try:
            while True:
                inbox.put(pickle.load(sys.stdin.buffer))
        except (EOFError, pickle.UnpicklingError):
            os._exit(0)  # The parent is gone, however it went.
        except Exception as error:
            sys.excepthook(type(error), error, error.__traceback__)
            os._exit(1)

    threading.Thread(target=listen, daemon=True).start()
    decode, sampling, timeout = inbox.get()
    reply: object = "ready"
    while True:
        try:
            _send(reply, replies)
        except BrokenPipeError:
            os._exit(0)
        sample = inbox.get()
        # An orphan stuck in C with the interpreter's lock never hears the listener. This timer needs no lock.
        faulthandler.dump_traceback_later(timeout + 10, exit=True)
        reply = attempt(decode, sample, sampling)
        if isinstance(reply, Scene):
            _try_sound(reply)
        faulthandler.cancel_dump_traceback_later()
