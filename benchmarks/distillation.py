"""How closely a student of the default judge follows it, and how much faster it is.

    python benchmarks/distillation.py agreement DATA [--sees-source] [--side N] [--imitate EXPERT]
    python benchmarks/distillation.py speed DATA STUDENT

`agreement`: each fifth of the groups is scored by a student that was distilled on the other four.

`speed`: teacher and student score the same rows from their files, each in a fresh process with an empty
cache, after one other row has loaded the weights. No two rows share a source.
"""

import json
import multiprocessing
import os
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import numpy as np
import typer
from rated import read_set, score_all, show, table

from sightcheck import Judge, metrics
from sightcheck.train import DistillSettings, distill

app = typer.Typer(add_completion=False)


@app.command()
def agreement(data: Path, side: int = 224, sees_source: bool = False, imitate: list[str] = ()):
    items, teacher = read_set(data.resolve()), Judge.load()
    groups, samples = [item.group for item in items], [item.sample for item in items]
    settings = DistillSettings(side=side, sees_source=sees_source, imitate=imitate or (), held_out=0)
    taught, own = score_all(teacher, samples), {}
    for train, held in metrics.folds(groups, 5):
        with tempfile.TemporaryDirectory() as folder:
            pool, output = Path(folder, "pool.jsonl"), Path(folder, "student")
            pool.write_text("".join(_row(items[n]) for n in train))
            distill(teacher, pool, output, settings)
            own |= zip(held, Judge.load(output).score_batch([samples[n] for n in held]), strict=True)
    for error in (verdict.error for verdict in own.values() if verdict.score is None):
        print(error)
    scored = [n for n in sorted(own) if own[n].score is not None]
    items, groups, taught, learnt = ([each[n] for n in scored] for each in (items, groups, taught, own))
    teachers, students = ([verdict.score for verdict in each] for each in (taught, learnt))
    alike = [a.decision == b.decision for a, b in zip(taught, learnt, strict=True)]
    ratings = [item.target for item in items]
    figures = {
        "Pearson with the teacher": (metrics.pearson, students, teachers),
        "Same decision": (np.average, alike),
        "Spearman with people": (metrics.spearman, students, ratings),
        "The teacher's": (metrics.spearman, teachers, ratings),
    }
    cells = [show(metrics.interval(measure, groups, *columns)) for measure, *columns in figures.values()]
    table(["Set", "Rows scored", *figures], [[data.name, f"{len(items)} of {len(own)}", *cells]])


@app.command()
def speed(data: Path, students: list[Path], rows: int = 20):
    distinct = {str(item.sample.sources or item.group): item.sample for item in read_set(data)}
    samples, costs = list(distinct.values())[: rows + 1], {}
    for judge in ("default", *students):
        with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as fresh:
            costs[judge] = fresh.submit(_cost, judge, samples).result()
    wall, cpu = costs["default"]
    table(
        ["Judge", "Seconds a sample", "Speed", "CPU seconds", "Speed"],
        [[j, f"{w:.3f}", f"{wall / w:.1f}x", f"{c:.3f}", f"{cpu / c:.1f}x"] for j, (w, c) in costs.items()],
    )


def _row(item):
    sample = item.sample
    fields = {"instruction": sample.instruction, "candidate": sample.candidate, "group": item.group}
    return json.dumps(fields | {"source": list(sample.sources)}, default=str) + "\n"


def _cost(name, samples):
    with tempfile.TemporaryDirectory() as os.environ["SIGHTCHECK_CACHE"]:
        judge = Judge.load(name)
        score_all(judge, samples[:1])
        start = np.array([time.perf_counter(), time.process_time()])
        score_all(judge, samples[1:])
        return ([time.perf_counter(), time.process_time()] - start) / len(samples[1:])


if __name__ == "__main__":
    app()
