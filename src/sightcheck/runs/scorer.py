"""Samples to verdicts: the one path under a run, on this machine or in a Ray actor."""

import os
from collections import Counter, deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import asdict, dataclass
from itertools import islice
from typing import TYPE_CHECKING, TypeVar

from sightcheck import media
from sightcheck.errors import SampleError
from sightcheck.runs.decoders import Decode, Decoders, attempt
from sightcheck.runs.faults import score_apart
from sightcheck.types import Sample, Verdict

if TYPE_CHECKING:
    from sightcheck.judge import Judge

T = TypeVar("T")
U = TypeVar("U")

Job = tuple[int, Sample]
"""A sample, and its position in the run."""
Scored = list[tuple[int, Verdict]]


@dataclass(frozen=True)
class Settings:
    stop_early: bool = False
    """Ask nothing more about a sample that fails a pre-check."""
    workers: int = min(8, max(1, (os.cpu_count() or 1) // 2))
    """Decoding processes. With 0, decoding shares this process, unprotected."""
    timeout: float = 300.0
    """Seconds allowed for decoding one sample."""
    decode: Decode = media.decode


class Scorer:
    def __init__(self, judge: "Judge", settings: Settings | None = None) -> None:
        self.judge, self.settings = judge, settings or Settings()
        self._decoders = Decoders(self.settings.decode, judge.sampling, self.settings.timeout)

    def score(self, jobs: Iterable[Job]) -> Iterator[Scored]:
        """A batch at a time. The next batch is decoded while the model reads this one."""
        batches, threads = batched(self.decode(jobs), self.judge.batch_size), self.judge.batches_at_once
        yield from (
            ahead(self._score, batches, threads, threads - 1) if threads > 1 else map(self._score, batches)
        )

    def decode(self, jobs: Iterable[Job]) -> Iterator[tuple[int, media.Scene | SampleError]]:
        size, workers = self.judge.batch_size, self.settings.workers
        return ahead(self._decode, jobs, workers, size + workers) if workers else map(self._decode, jobs)

    @property
    def usage(self) -> Counter[str]:
        return server_usage(self.judge)

    def close(self) -> None:
        self._decoders.close()

    def _score(self, batch: list[tuple[int, media.Scene | SampleError]]) -> Scored:
        positions, scenes = zip(*batch, strict=True)
        verdicts = score_apart(self.judge, scenes, self.settings.stop_early)
        return list(zip(positions, verdicts, strict=True))

    def _decode(self, job: Job) -> tuple[int, media.Scene | SampleError]:
        position, sample = job
        if self.settings.workers:
            return position, self._decoders.decode(sample)
        return position, attempt(self.settings.decode, sample, self.judge.sampling)


def server_usage(judge: "Judge") -> Counter[str]:
    """Requests and tokens so far, the writer's included. Empty for local models."""
    total: Counter[str] = Counter()
    for model in {id(each): each for each in (judge.model, judge.writer_model)}.values():
        if usage := getattr(model, "usage", None):
            total.update(asdict(usage))
    return total


def batched(items: Iterable[T], size: int) -> Iterator[list[T]]:
    iterator = iter(items)
    return iter(lambda: list(islice(iterator, size)), [])


def ahead(function: Callable[[T], U], items: Iterable[T], threads: int, depth: int) -> Iterator[U]:
    """`map` in threads, in order, at most `depth` items ahead of whoever takes the results."""
    pool = ThreadPoolExecutor(threads)
    waiting: deque[Future[U]] = deque()
    try:
        for item in items:
            waiting.append(pool.submit(function, item))
            if len(waiting) > depth:
                yield waiting.popleft().result()
        while waiting:
            yield waiting.popleft().result()
    finally:
        pool.shutdown(wait=False, cancel_futures=True)
