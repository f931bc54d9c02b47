"""The engine against a pass per rubric, and the whole judge in plain single-image passes, in one run.

python benchmarks/speed.py [--data DATA] [--model NAME] [--device DEVICE] [--precision float32]

Without DATA, which holds the sets named in docs/accuracy.md, it times variations of the bundled examples.
"""

import argparse
import statistics
import tempfile
import time
from functools import partial
from pathlib import Path

import numpy as np
from cold import cold_seconds
from rated import read_set, table

from sightcheck import Judge, Sample
from sightcheck.examples import FOLDER
from sightcheck.media import Media, load, save_clip
from sightcheck.models import Ask
from sightcheck.models.local import LocalModel

QUESTIONS = [
    "Is the cup red?",
    "Does the sign read HELLO?",
    "Is the handle of the cup intact?",
    "Are the wall and the table free of stains?",
    "Does the cup stand on the table?",
    "Is there coffee in the cup?",
    "Does the shadow match the cup?",
    "Is the picture free of blur?",
    "Has the sign kept its wooden frame?",
    "Do the colours look natural?",
    "Is there exactly one cup?",
    "Can every letter be read clearly?",
    "Are the edges of the cup clean?",
    "Is the picture free of visible seams?",
]
REPEATS = 3
SAMPLES = 11


def engine_seconds(model: LocalModel) -> tuple[float, float, float]:
    """One plain pass, a pass per rubric, and the shared prefix, each on a picture not seen before."""
    cup = load(FOLDER / "cup-red.png").frames[0]
    pictures = (Media([np.roll(cup, shift, axis=1)]) for shift in range(1000))

    def seconds(run, questions, repeats) -> float:
        times = []
        for ask in [Ask([next(pictures)], questions) for _ in range(repeats)]:
            start = time.perf_counter()
            run(ask)
            times.append(time.perf_counter() - start)
        return statistics.median(times)

    def shared(ask: Ask) -> None:
        model.ask([ask])

    seconds(shared, QUESTIONS, 1)
    return (
        seconds(model.ask_plainly, QUESTIONS[:1], 2 * REPEATS + 1),
        seconds(model.ask_plainly, QUESTIONS, REPEATS),
        seconds(shared, QUESTIONS, 2 * REPEATS + 1),
    )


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

    model = LocalModel(options.model, **runtime)
    plain, separate, shared = engine_seconds(model)
    print(f"{model.name} on {model.device} in {model.precision}\n")
    table(
        ["14 rubrics on one picture", "Seconds", "Speed"],
        [
            ["A pass per rubric", f"{separate:.2f}", "1x"],
            ["Shared prefix", f"{shared:.2f}", f"{separate / shared:.1f}x"],
        ],
    )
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
