"""One queue for all requests: samples are decoded ahead, and each judge takes a batch when it is free."""

import logging
import threading
import time
from collections.abc import Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from queue import Empty, Queue

from sightcheck.errors import SampleError, SightcheckError, UsageError
from sightcheck.judge import Judge
from sightcheck.rollouts.log import RolloutLog
from sightcheck.rollouts.outcome import Outcome
from sightcheck.rollouts.scoring import Decoded, decode_rollout, needs_codec, score
from sightcheck.runs import Settings
from sightcheck.runs.decoders import Decoders, attempt
from sightcheck.serve.meters import Meters
from sightcheck.types import Sample

LINGER = 0.05
"""Seconds that a part-filled batch waits, and only for samples that have already arrived."""

Job = tuple[Decoded, Future[Outcome]]

logger = logging.getLogger(__name__)


class BusyError(SightcheckError):
    """The queue is full."""


class Batcher:
    def __init__(
        self, judges: Sequence[Judge], capacity: int, decoding: Settings, log: RolloutLog | None = None
    ) -> None:
        if len({judge.fingerprint for judge in judges}) != 1:
            raise UsageError("The devices would give different scores. Name one --model and one --precision.")
        self.judge, self.capacity, self.meters = judges[0], capacity, Meters()
        self.waiting = 0
        """Samples taken and not yet answered."""
        self._undecoded, self._log, self._lock = 0, log, threading.Lock()
        self._decoders = Decoders(decode_rollout, self.judge.sampling, decoding.timeout)
        self._decoding = ThreadPoolExecutor(decoding.workers, "decode")
        # Bounded, because decoded media can be far larger than the request that held them.
        self._ready: Queue[Job | None] = Queue(sum(judge.batch_size for judge in judges) + decoding.workers)
        workers = [judge for judge in judges for _ in range(judge.batches_at_once)]
        self._threads = [threading.Thread(target=self._work, args=(j,), daemon=True) for j in workers]
        self.meters.waiting.set_function(lambda: self.waiting)
        for thread in self._threads:
            thread.start()

    def submit(self, samples: Sequence[Sample]) -> list[Future[Outcome]]:
        """All are queued, side by side, or none is. A cancelled future's sample is dropped."""
        futures: list[Future[Outcome]] = [Future() for _ in samples]
        with self._lock:
            if self.waiting and self.waiting + len(samples) > self.capacity:
                raise BusyError(f"The queue is full, with {self.waiting} samples. Try again shortly.")
            self.waiting += len(samples)
            self._undecoded += len(samples)
            for sample, future in zip(samples, futures, strict=True):
                self._decoding.submit(self._decode, sample, future)
        return futures

    def close(self) -> None:
        """Answers all that was taken, then stops."""
        self._decoding.shutdown()
        self._decoders.close()
        self._ready.put(None)
        for thread in self._threads:
            thread.join()

    def _decode(self, sample: Sample, future: Future[Outcome]) -> None:
        try:
            if future.cancelled():
                decoded = Decoded(SampleError("cancelled"), "")
            elif needs_codec(sample):
                decoded = Decoded.of(self._decoders.decode(sample))
            else:
                decoded = Decoded.of(attempt(decode_rollout, sample, self.judge.sampling))
        except Exception as error:  # Whatever happens, the request must get its answer.
            logger.exception("Decoding failed")
            decoded = Decoded(SampleError(f"Decoding failed with {type(error).__name__}: {error}"), "")
        with self._lock:
            self._undecoded -= 1
        self._ready.put((decoded, future))

    def _work(self, judge: Judge) -> None:
        while batch := self._take(judge.batch_size):
            wanted = [job for job in batch if job[1].set_running_or_notify_cancel()]
            results = self._score(judge, [decoded for decoded, _ in wanted]) if wanted else []
            with self._lock:
                self.waiting -= len(batch)
            for (_, future), result in zip(wanted, results, strict=True):
                if isinstance(result, Outcome):
                    self.meters.count(result)
                    future.set_result(result)
                else:
                    future.set_exception(result)

    def _take(self, size: int) -> list[Job]:
        """Empty once the batcher is closed."""
        batch: list[Job] = []
        job, deadline = self._ready.get(), time.monotonic() + LINGER
        with suppress(Empty):
            while job is not None:
                batch.append(job)
                if len(batch) == size:
                    return batch
                job = self._ready.get(bool(self._undecoded), max(deadline - time.monotonic(), 0))
            self._ready.put(None)  # for the next to look
        return batch

    def _score(self, judge: Judge, batch: Sequence[Decoded]) -> Sequence[Outcome | SightcheckError]:
        self.meters.batch_size.observe(len(batch))
        try:
            with self.meters.batch_seconds.time():
                return score(judge, batch, self._log)
        except Exception as error:
            if isinstance(error, SightcheckError) and not isinstance(error, SampleError):
                return [error] * len(batch)  # The model is away, for every sample alike.
            if len(batch) > 1:  # One client's sample must not fail another's.
                return [result for each in batch for result in self._score(judge, [each])]
            logger.exception("Scoring failed")
            failed = SampleError(f"Scoring failed with {type(error).__name__}: {error}")
            return score(judge, [Decoded(failed, batch[0].forfeit)])
