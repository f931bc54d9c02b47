"""Time a judge on samples that no cache has seen, with its models already loaded.

    python benchmarks/cold.py [--data DATA] [--model NAME] [--device DEVICE] [--precision float32]

Without DATA, which holds the sets named in docs/accuracy.md, it times variations of the bundled examples.
"""

import argparse
import multiprocessing
import os
import statistics
import tempfile
import time
from collections.abc import Callable, Sequence
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from pathlib import Path

import numpy as np
from rated import read_set, table
from workloads import edit

from sightcheck import Judge, Sample
from sightcheck.examples import FOLDER
from sightcheck.media import Media, load, save_clip
from sightcheck.models import Ask
from sightcheck.models.local import LocalModel

SAMPLES = 11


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


def plain_seconds(model: LocalModel) -> float:
    """One stock pass, with one question on one picture."""
    seconds = []
    for number in range(8):
        ask, start = Ask([Media(edit(number)[1:])], ["Is the cup red?"]), time.perf_counter()
        model.ask_plainly(ask)
        seconds.append(time.perf_counter() - start)
    return statistics.median(seconds[1:])


def image_edits(data: Path | None) -> list[Sample]:
    if data:
        return [item.sample for item in read_set(data / "image-edits")][::25][:SAMPLES]
    source, candidate = (load(FOLDER / name).frames[0] for name in ("cup.png", "cup-red.png"))
    return [
        Sample("Make the cup red.", np.roll(candidate, n, 1), [np.roll(source, n, 1)]) for n in range(SAMPLES)
    ]


def video_edits(data: Path | None, folder: Path) -> list[Sample]:
    """Each is stretched to 5 s at 24 frames a second."""
    edits = [Sample("Make the ball red.", FOLDER / "ball-red.mp4", [FOLDER / "ball.mp4"])] * SAMPLES
    if data:
        edits = [item.sample for item in read_set(data / "video-edits") if item.kind == "real"][::4][:SAMPLES]

    def stretched(clip: Path, shift: int) -> Path:
        frames = [np.roll(frame, shift, axis=1) for _, frame in load(clip).footage.scan()]
        path = folder / f"{shift}-{clip.name}"
        save_clip(path, [frames[n * len(frames) // 120] for n in range(120)], fps=24)
        return path

    return [
        Sample(e.instruction, stretched(e.candidate, n), [stretched(e.sources[0], n)])
        for n, e in enumerate(edits)
    ]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--data", type=Path)
    for name in ("--model", "--device", "--precision"):
        parser.add_argument(name)
    options = parser.parse_args()
    runtime = {"device": options.device, "precision": options.precision}

    plain = plain_seconds(LocalModel(options.model, **runtime))
    rows = [["One plain single-image pass", f"{plain:.2f}", "1"]]
    with tempfile.TemporaryDirectory() as folder:
        jobs = {
            "Image edit": image_edits(options.data),
            "5 s video edit": video_edits(options.data, Path(folder)),
        }
        for name, samples in jobs.items():
            seconds = statistics.median(
                cold_seconds(partial(Judge.load, model=options.model, **runtime), samples)
            )
            rows.append([name, f"{seconds:.2f}", f"{seconds / plain:.1f}"])
    table(["Whole judge, nothing cached", "Seconds", "Plain passes"], rows)


if __name__ == "__main__":
    main()
