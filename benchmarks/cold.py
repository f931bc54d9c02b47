"""Time a judge on samples that no cache has seen, with its models already loaded."""

import multiprocessing
import os
import tempfile
import time
from collections.abc import Callable, Sequence
from concurrent.futures import ProcessPoolExecutor

from sightcheck import Judge, Sample


def cold_seconds(make_judge: Callable[[], Judge], samples: Sequence[Sample]) -> list[float]:
    """Seconds for each sample but the first, which loads the models. A new process has no memory caches."""
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(_time, make_judge, samples).result()


def _time(make_judge: Callable[[], Judge], samples: Sequence[Sample]) -> list[float]:
    with tempfile.TemporaryDirectory() as os.environ["SIGHTCHECK_CACHE"]:
        judge, seconds = make_judge(), []
        for sample in samples:
            start = time.perf_counter()
            [verdict] = judge.score_batch([sample])
            seconds.append(time.perf_counter() - start)
            if verdict.score is None:
                raise RuntimeError(verdict.error)
    return seconds[1:]
