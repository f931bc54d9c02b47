"""Rows a second and peak memory of a dataset run, at N/10 and N rows.

    python benchmarks/scale.py 1000000

The reader, hashing, journal, judge (the model alone, without experts) and output files are the real ones.
The model is scripted and decoding is left aside. Every row is a different image edit, so no answer is cached.
Each size runs in a fresh process with an empty cache, and needs about 5 kB of disk a row.
"""

import argparse
import base64
import cProfile
import json
import os
import random
import resource
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path

import numpy as np

from sightcheck.judge import Judge
from sightcheck.media import Media, Scene
from sightcheck.runs import OUTCOME_FILES, Dataset, Output, Run, Scorer, Settings

THINGS = ("cup", "hat", "door", "chair", "kite", "boat", "lamp", "shirt", "car", "vase")
COLOURS = ("red", "blue", "green", "yellow", "black", "white", "orange", "pink", "purple", "brown")
SOURCE = Media([np.zeros((8, 8, 3), np.uint8)])


class ScriptedModel:
    name = fingerprint = "scripted"
    hard_answers = hears = is_remote = False
    batch_size = 32

    def ask(self, asks):
        return [[random.random() ** 0.2 for _ in ask.questions] for ask in asks]


def no_decoding(sample, sampling):
    """Pixels made from the candidate's last bytes."""
    frame = np.frombuffer(sample.candidate[-12:].encode() * 16, np.uint8).reshape(8, 8, 3)
    return Scene(sample.instruction, "image-edit", Media([frame]), (SOURCE,))


def write_dataset(path, rows):
    with path.open("w") as file:
        for n in range(rows):
            media = "data:image/png;base64," + base64.b64encode(n.to_bytes(9)).decode()
            instruction = f"Make the {THINGS[n % 10]} {COLOURS[n // 10 % 10]}."
            print(
                json.dumps({"id": n, "instruction": instruction, "source": media, "candidate": media}),
                file=file,
            )


def measure(rows, where, profile):
    random.seed(0)
    with tempfile.TemporaryDirectory(dir=where) as name:
        folder = Path(name)
        os.environ["SIGHTCHECK_CACHE"] = str(folder / "cache")
        write_dataset(folder / "data.jsonl", rows)
        judge = Judge.load(model=ScriptedModel(), setting="single")
        profiler = cProfile.Profile()
        if profile:
            profiler.enable()
        wall, cpu = time.perf_counter(), time.process_time()
        dataset = Dataset(folder / "data.jsonl")
        with Output.files(dataset, folder / "out", list(OUTCOME_FILES.values())) as output:
            run = Run(dataset, Scorer(judge, Settings(workers=0, decode=no_decoding)), output)
            run.score()
            counts = run.write(OUTCOME_FILES)
        wall, cpu = time.perf_counter() - wall, time.process_time() - cpu
        if profile:
            profiler.dump_stats(profile)
    if run.scored != rows or counts.total() != rows:
        raise SystemExit(f"Only {run.scored:,} of {rows:,} rows were scored. {run.first_failure}")
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / (2**20 if sys.platform == "darwin" else 2**10)
    return f"| {rows:,} | {wall:.1f} | {rows / wall:,.0f} | {rows / cpu:,.0f} | {peak:.0f} |"


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("rows", type=int, nargs="?", default=1_000_000)
    parser.add_argument("--folder", help="Where to put the temporary files.")
    parser.add_argument("--profile", help="Save a cProfile of the larger run here.")
    options = parser.parse_args()
    print("| Rows | Seconds | Rows a second | Rows a CPU second | Peak memory (MiB) |\n|---|---|---|---|---|")
    for rows in options.rows // 10, options.rows:
        with ProcessPoolExecutor(1, get_context("spawn")) as fresh:
            print(fresh.submit(measure, rows, options.folder, options.profile).result(), flush=True)


if __name__ == "__main__":
    main()
