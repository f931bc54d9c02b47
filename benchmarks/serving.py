"""The reward server under load, and what rivals save.

    python benchmarks/serving.py load --seconds 300
    python benchmarks/serving.py rivals DATASET

`load`: 32 clients send groups of distinct edits to a server in a process of its own, on loopback. The model
is a script that sleeps for each batch and answers with a function of a serial number drawn in the
candidate, so every reply can be checked against its request. The baseline is `Judge.score_batch`.

`rivals`: sixteen unrelated edits from the dataset, against sixteen rivals of one edit. A rival is the row's
candidate under other noise; the unrelated ones get noise too. Edits differ in cost, so there are two figures:
for the edit with the median number of rubrics, and for the mean edit, whose sixteen rivals cost a first
sample and fifteen times a later one. Each set runs in a fresh process with an empty cache, after one other
row has loaded the weights.
"""

import itertools
import multiprocessing
import os
import re
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path

import numpy as np
import typer
import urllib3
from PIL import Image

from sightcheck import Judge, Sample
from sightcheck.cli.options import JudgeOptions, with_judge_options
from sightcheck.media import content_digest
from sightcheck.media import load as load_media
from sightcheck.rewards import Reward
from sightcheck.runs import Dataset
from sightcheck.serve.app import create_server, listen
from sightcheck.serve.settings import ServerSettings

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))
from scripted import ScriptedModel

CLIENTS, GROUP, SIDE = 32, 4, 512
BATCH, BATCH_SECONDS = 16, 0.3
RIVALS = 16

app = typer.Typer(add_completion=False)
spawn = multiprocessing.get_context("spawn")


def chance(serial):
    return 0.3 + 0.65 * (serial * 0.6180339887498949 % 1)


class SleepingModel(ScriptedModel):
    batch_size = BATCH

    def ask(self, asks):
        time.sleep(BATCH_SECONDS)
        candidates = (next(p for p in reversed(ask.prefix) if not isinstance(p, str)) for ask in asks)
        serials = (int.from_bytes(media.frames[0][0, :2].tobytes()) for media in candidates)
        return [[chance(serial)] * len(ask.questions) for ask, serial in zip(asks, serials, strict=True)]


def sleeping_judge():
    return Judge.load(model=SleepingModel(), setting="single")


def serve(ports):
    settings = ServerSettings(port=0)
    server, listener = create_server([sleeping_judge()], settings), listen(settings)
    ports.put(listener.getsockname()[1])
    server.run([listener])


def stamped(picture, serial):
    picture = picture.copy()
    picture[0, :2] = np.frombuffer(serial.to_bytes(6), np.uint8).reshape(2, 3)
    return picture


def is_right(verdict, serial):
    return verdict.status == "ok" and all(abs(a.probability - chance(serial)) < 1e-9 for a in verdict.rubrics)


@app.command()
def load(seconds: float = 300):
    coarse = Image.fromarray(np.random.default_rng(0).integers(0, 256, (32, 32, 3), np.uint8))
    picture, numbers = np.array(coarse.resize((SIDE, SIDE))), itertools.count(1)

    def group():
        source, serials = stamped(picture[::-1], next(numbers)), [next(numbers) for _ in range(GROUP)]
        return serials, [Sample("Make the cup red.", stamped(picture, n), [source]) for n in serials]

    judge, spent, scored = sleeping_judge(), 0.0, 0
    judge.score_batch(group()[1])
    while spent < min(seconds / 4, 30):
        serials, samples = zip(
            *(each for _ in range(BATCH // GROUP) for each in zip(*group(), strict=True)), strict=True
        )
        started = time.perf_counter()
        verdicts = judge.score_batch(samples)
        spent, scored = spent + time.perf_counter() - started, scored + len(samples)
        assert all(map(is_right, verdicts, serials))

    ports = spawn.Queue()
    server = spawn.Process(target=serve, args=(ports,), daemon=True)
    server.start()
    url = f"http://127.0.0.1:{ports.get(timeout=120)}"
    Reward(url)(group()[1])

    def client():
        reward, right, wrong, lost = Reward(url, retries=0, max_failure_rate=1), 0, 0, 0
        while time.perf_counter() < started + seconds:
            serials, samples = group()
            for outcome, serial in zip(reward(samples).outcomes, serials, strict=True):
                missing, correct = outcome.reward is None, is_right(outcome.verdict, serial)
                right, wrong, lost = right + correct, wrong + (not correct and not missing), lost + missing
        return right, wrong, lost

    def metric(name):
        return float(
            re.search(rf"^{name} (\S+)", urllib3.request("GET", f"{url}/metrics").data.decode(), re.M)[1]
        )

    started, memory = time.perf_counter(), []
    with ThreadPoolExecutor(CLIENTS) as pool:
        clients = [pool.submit(client) for _ in range(CLIENTS)]
        for _ in range(10):
            time.sleep(seconds / 10)
            memory.append(round(metric("process_resident_memory_bytes") / 2**20))
        right, wrong, lost = np.sum([each.result() for each in clients], axis=0)
    rate = right / (time.perf_counter() - started)
    batch = metric("sightcheck_batch_size_sum") / metric("sightcheck_batch_size_count")
    cpu = metric("process_cpu_seconds_total")
    server.terminate()
    server.join()

    print(f"{CLIENTS} clients, {seconds:g} s: {right} right, {wrong} wrong or swapped, {lost} lost")
    print(
        f"served {rate:.1f} samples/s in batches of {batch:.1f}, on {1000 * cpu / right:.1f} ms of CPU each"
    )
    print(f"in process {scored / spent:.1f} samples/s; the server has {rate * spent / scored:.0%} of that")
    print(f"the model alone allows {BATCH / BATCH_SECONDS:.1f} samples/s")
    print(f"server memory in MiB, at each tenth of the run: {memory}")
    raise typer.Exit(1 if wrong or lost else 0)


def noisy(sample, seed):
    frame = load_media(sample.candidate).frames[0]
    noise = np.random.default_rng(seed).integers(-3, 4, frame.shape)
    return replace(sample, candidate=(frame + noise).clip(0, 255).astype(np.uint8))


def costs(options, warm_up, *sets):
    """Seconds on the clock and of CPU, for each set in turn."""
    with tempfile.TemporaryDirectory() as os.environ["SIGHTCHECK_CACHE"]:
        reward, spent = Reward(options.load()), []
        reward([warm_up]).strict()
        for samples in sets:
            started, cpu_started = time.perf_counter(), time.process_time()
            reward(samples).strict()
            spent.append((time.perf_counter() - started, time.process_time() - cpu_started))
        return np.array(spent)


@app.command()
@with_judge_options
def rivals(options: JudgeOptions, data: Path):
    edits = (row.samples()[0] for row in Dataset(data))
    distinct = {content_digest(edit.sources[0]): edit for edit in edits if edit.sources}
    if len(distinct) <= RIVALS:
        raise typer.BadParameter(f"It takes image edits of {RIVALS + 1} different sources.")
    warm_up, *unrelated = list(distinct.values())[: RIVALS + 1]
    judge = options.load()
    typical = sorted(unrelated, key=lambda edit: len(judge.write_rubrics(judge.brief(edit))))[RIVALS // 2]

    def afresh(*sets):
        seeds = itertools.count()
        with ProcessPoolExecutor(1, spawn) as fresh:
            sets = [[noisy(sample, next(seeds)) for sample in samples] for samples in sets]
            return fresh.submit(costs, options, warm_up, *sets).result()

    (first, later), [median] = afresh(unrelated, unrelated), afresh([typical] * RIVALS)
    mean = (first + (RIVALS - 1) * later) / RIVALS
    print(f"{RIVALS} unrelated edits: {first[0]:.1f} s, {first[1]:.1f} s of CPU")
    for name, (wall, cpu) in (("median", median), ("mean", mean)):
        shares = f"{wall / first[0]:.0%} of the time and {cpu / first[1]:.0%} of the CPU"
        print(f"{RIVALS} rivals of the {name} edit: {wall:.1f} s, {cpu:.1f} s of CPU; {shares}")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as os.environ["SIGHTCHECK_CACHE"]:
        app()
