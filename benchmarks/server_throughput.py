"""Requests per second against a scripted server with a fixed latency, as a share of the most possible.

    python benchmarks/server_throughput.py

The server runs in a process of its own. Every sample is two distinct 512-pixel pictures.
"""

import multiprocessing
import sys
import time
from pathlib import Path

import numpy as np
from PIL import Image

from sightcheck.media import Media
from sightcheck.models import Ask, load_model

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))
from scripted_server import ScriptedServer

LATENCY = 0.1
RUNS = [(32, 1, 8), (16, 14, 8), (32, 14, 16)]
"""Samples, questions for each, concurrency."""


def serve(urls):
    with ScriptedServer(lambda call: float(call.text.split()[0]), latency=LATENCY) as server:
        urls.put(server.url)
        server.stopped.wait()


def picture(random):
    coarse = Image.fromarray(random.integers(0, 256, (32, 32, 3), np.uint8))
    return Media([np.array(coarse.resize((512, 512), Image.Resampling.BICUBIC))])


def measure(url, samples, questions, concurrency):
    random = np.random.default_rng(0)
    chances = random.uniform(0.01, 0.99, (samples, questions))
    asks = [Ask([picture(random), picture(random)], [str(p) for p in row]) for row in chances]
    model = load_model(base_url=url, concurrency=concurrency)
    assert not model.hard_answers  # The probe is paid once a run, so it stays outside the clock.

    started, cpu_started, size = time.perf_counter(), time.process_time(), model.batch_size
    answers = [row for start in range(0, samples, size) for row in model.ask(asks[start : start + size])]
    seconds, cpu = time.perf_counter() - started, time.process_time() - cpu_started

    np.testing.assert_allclose(answers, chances)
    share = chances.size * LATENCY / concurrency / seconds
    print(
        f"{samples} samples x {questions} questions, concurrency {concurrency}: {seconds:.2f} s, "
        f"{share:.0%} of the limit, {1000 * cpu / chances.size:.1f} ms of CPU a request"
    )


if __name__ == "__main__":
    urls = multiprocessing.Queue()
    multiprocessing.Process(target=serve, args=(urls,), daemon=True).start()
    url = urls.get()
    for run in RUNS:
        measure(url, *run)
