"""Requests per second against a scripted server with a fixed latency, as a share of the most possible.

    python benchmarks/server_throughput.py

The server runs in a process of its own. First the client alone, on samples of two distinct 512-pixel
pictures. Then a dataset run through the default judge with an empty cache: files, decoding, rubrics,
experts and the journal. One sample goes before the clock starts, to pay for the probe and for loading.
"""

import json
import multiprocessing
import os
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
from PIL import Image

from sightcheck import Judge
from sightcheck.media import Media
from sightcheck.models import Ask, load_model
from sightcheck.runs import Dataset, Output, Run, Scorer

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))
from scripted_server import ScriptedServer

LATENCY = 0.1
CLIENT_RUNS = [(32, 1, 8), (16, 14, 8), (32, 14, 16)]
"""Samples, questions for each, concurrency."""
DATASET_RUN = (64, 4, 2)
"""Samples, colours asked for in each, concurrency: low, so that the server is slower than the experts."""


def script(call):
    """The question "0.3" gets 0.3, so that every answer of the client runs can be checked."""
    return float(call.text.split()[0]) if call.text[0].isdigit() else 0.9


def serve(urls):
    with ScriptedServer(script, latency=LATENCY) as server:
        urls.put(server.url)
        server.stopped.wait()


def picture(random):
    coarse = Image.fromarray(random.integers(0, 256, (32, 32, 3), np.uint8))
    return np.array(coarse.resize((512, 512), Image.Resampling.BICUBIC))


def measure(name, model, concurrency, work):
    before, started, cpu_started = model.usage.requests, time.perf_counter(), time.process_time()
    result = work()
    seconds, cpu = time.perf_counter() - started, time.process_time() - cpu_started
    requests = model.usage.requests - before
    print(
        f"{name}, concurrency {concurrency}: {requests} requests in {seconds:.2f} s, "
        f"{requests * LATENCY / concurrency / seconds:.0%} of the limit, "
        f"{1000 * cpu / requests:.1f} ms of CPU a request"
    )
    return result


def client_alone(url, samples, questions, concurrency):
    random = np.random.default_rng(0)
    chances = random.uniform(0.01, 0.99, (samples, questions))
    asks = [Ask([Media([picture(random)]) for _ in range(2)], [str(p) for p in row]) for row in chances]
    model = load_model(base_url=url, concurrency=concurrency)
    model.ask([Ask([Media([picture(random)])], ["0.5"])])
    answers = measure(
        f"{samples} samples x {questions} questions", model, concurrency, lambda: model.ask(asks)
    )
    np.testing.assert_allclose(answers, chances)


def dataset_run(url, folder, samples, colours, concurrency):
    random = np.random.default_rng(1)
    wishes = ["Make the cup red.", "Make the hat blue.", "Make the car green.", "Make the door white."]
    instruction, rows = " ".join(wishes[:colours]), []
    for n in range(samples + 1):
        frame = picture(random)
        Image.fromarray(frame).save(source := f"{folder}/{n}-source.png", compress_level=1)
        frame[200:300, 200:300] = (200, 30, 30)
        Image.fromarray(frame).save(candidate := f"{folder}/{n}.png", compress_level=1)
        rows.append({"instruction": instruction, "source": source, "candidate": candidate})
    judge = Judge.load(base_url=url, concurrency=concurrency)
    judge.score(**rows.pop())
    (folder / "data.jsonl").write_text("\n".join(map(json.dumps, rows)))
    dataset = Dataset(folder / "data.jsonl")
    with Output.file(dataset, folder / "results.jsonl") as output:
        run = Run(dataset, Scorer(judge), output)
        measure(f"a dataset of {samples} edits", judge.model, concurrency, run.score)
    assert run.scored == samples


if __name__ == "__main__":
    urls = multiprocessing.Queue()
    multiprocessing.Process(target=serve, args=(urls,), daemon=True).start()
    url = urls.get()
    for run in CLIENT_RUNS:
        client_alone(url, *run)
    with tempfile.TemporaryDirectory() as os.environ["SIGHTCHECK_CACHE"]:
        dataset_run(url, Path(os.environ["SIGHTCHECK_CACHE"]), *DATASET_RUN)
