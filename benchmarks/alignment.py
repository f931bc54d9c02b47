"""What does `sightcheck align` gain on rated data, with the default model?

    python benchmarks/alignment.py DATA_DIR [image-edits] [realism] [controls] [experts]

The bank is answered once for each set, and every split reuses those answers.
"""

import argparse
import tempfile
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
from rated import fixed_prompt_scores, table, unseen
from scipy.stats import rankdata

from sightcheck import Judge
from sightcheck.align import Aligner, Label, read_labels
from sightcheck.align.history import difference
from sightcheck.cli.dataset import progress
from sightcheck.judge import JudgeFolder
from sightcheck.judge.calibration import logit
from sightcheck.metrics import spearman, split

LABELS = 100
SPLITS = 5
RUNS = 10
FIRST_SEED = 100
"""Lower seeds were used to set how sure a gain must be."""
PLANTED = "Good Lighting"
PLANTED_CORRELATION = 0.7
PARTS = ("image-edits", "realism", "controls", "experts")


def read(folder: Path, **columns: str) -> list[Label]:
    found = read_labels([folder / "data.jsonl"], columns)
    if found.failures:
        raise SystemExit(found.failures[0])
    return found.labels


def parts(labels: Sequence[Label], share: float, seed: int) -> list[list[Label]]:
    return [[labels[n] for n in rows] for rows in split([label.group for label in labels], share, seed)]


def agreement(aligner: Aligner, folder: JudgeFolder, labels: Sequence[Label]) -> float:
    return spearman([v.score for [v] in aligner.survey(folder, labels)], [label.rating for label in labels])


def with_mean(header: Sequence[str], rows: Sequence[Sequence[float]], notes: Sequence[str]) -> None:
    figures = [[f"{value:.2f}" for value in row] for row in (*rows, np.mean(rows, axis=0))]
    names = [*range(1, len(rows) + 1), "Mean"]
    lines = [[name, *row, note] for name, row, note in zip(names, figures, [*notes, ""], strict=True)]
    table(["Split", *header, "Outcome"], lines)


def told(outcome) -> str:
    return outcome.refusal or ", ".join(each.by for each in outcome.attempts if not each.refusal)


def image_edits(aligner: Aligner, labels: Sequence[Label]) -> None:
    print(f"## Image edits: Spearman on all rows but the {LABELS} that taught it\n")
    fixed = dict(zip(labels, fixed_prompt_scores([label.samples[0] for label in labels]), strict=True))
    apart = {label for label, is_unseen in zip(labels, unseen(labels), strict=True) if is_unseen}
    rows, notes = [], []
    for seed in range(SPLITS):
        taught, held = parts(labels, LABELS / len(labels), seed)
        outcome = aligner.align(taught, seed=seed)
        notes.append(told(outcome))
        rows.append([])
        for some in (held, [label for label in held if label in apart]):
            rows[-1].append(spearman([fixed[label] for label in some], [label.rating for label in some]))
            rows[-1] += [agreement(aligner, folder, some) for folder in (aligner.folder, outcome.folder)]
    names = ("One fixed prompt", "Before", "After")
    with_mean([*names, *(f"{name}, unseen groups" for name in names)], rows, notes)


def realism(aligner: Aligner, labels: Sequence[Label]) -> None:
    print("## Text to image, taught realism: Spearman on the 30% held out\n")
    rows, notes = [], []
    for seed in range(SPLITS):
        taught, held = parts(labels, 0.7, seed)
        weighed, whole = (
            aligner.align(taught, seed=seed, proposers=["weights"]),
            aligner.align(taught, seed=seed),
        )
        rows.append([agreement(aligner, f, held) for f in (aligner.folder, weighed.folder, whole.folder)])
        notes.append(told(whole))
    with_mean(["Before", "Weights alone", "After"], rows, notes)
    with tempfile.TemporaryDirectory() as scratch:
        aligner.folder.write(old := Path(scratch, "old"))
        aligner.align(labels).folder.write(new := Path(scratch, "new"))
        print(f"Taught on every row:\n\n```diff\n{difference(old, new)}```\n")


def controls(aligner: Aligner, labels: Sequence[Label]) -> None:
    """The planted labels follow one standard of the bank, as the model answers it, plus noise."""
    print(f"## Controls on {LABELS} image edits: runs of {RUNS} that replace the judge\n")
    shuffled = planted = 0
    for seed in range(FIRST_SEED, FIRST_SEED + RUNS):
        taught, _ = parts(labels, LABELS / len(labels), seed)
        random = np.random.default_rng(seed)
        others = [taught[n] for n in random.permutation(len(taught))]
        mixed = [replace(a, rating=b.rating, usable=b.usable) for a, b in zip(taught, others, strict=True)]
        shuffled += not aligner.align(mixed, seed=seed).refusal

        answers = [next(a for a in v.rubrics if a.criterion == PLANTED) for [v] in aligner.survey.raw(taught)]
        signal = np.array([sum(logit(found.probability) for found in a.evidence) for a in answers])
        noise = random.normal(0, signal.std() * np.sqrt(PLANTED_CORRELATION**-2 - 1), len(signal))
        ratings = (rankdata(signal + noise) / len(signal)).tolist()
        made = [replace(label, rating=r, usable=None) for label, r in zip(taught, ratings, strict=True)]
        planted += not aligner.align(made, seed=seed).refusal
    table(["Shuffled labels", "Planted gain"], [[shuffled, planted]])


def experts(judge: Judge, labels: Sequence[Label]) -> None:
    print("## Talking heads, from a judge with no audio route\n")
    routes = {name: route for name, route in judge.folder.routes.items() if "audio" not in route.experts}
    deaf = judge.with_folder(judge.folder.model_copy(update={"routes": routes}))
    outcome = Aligner(deaf, progress=progress).align(labels)
    table(["Proposal", "Gate"], [[each.what, each.refusal or "passed"] for each in outcome.attempts])
    found = [e for name, route in outcome.folder.routes.items() if name not in routes for e in route.experts]
    print(f"Experts adopted: {', '.join(found) or 'none'}. {outcome.refusal}\n")
    changes = outcome.gain.metrics.items()
    table(["Held out", "Before", "After"], [[n, f"{c.before:.2f}", f"{c.after:.2f}"] for n, c in changes])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("data", type=Path)
    parser.add_argument("parts", nargs="*", help=f"any of {', '.join(PARTS)}; all by default")
    arguments = parser.parse_args()
    data, chosen, judge = arguments.data, set(arguments.parts or PARTS), Judge.load()
    if unknown := chosen - set(PARTS):
        parser.error(f"there is no part {unknown.pop()}")

    if chosen & {"image-edits", "controls"}:
        # The shipped calibration was fitted on these rows.
        unfitted = judge.with_folder(judge.folder.model_copy(update={"calibration": None}))
        aligner, labels = Aligner(unfitted, progress=progress), read(data / "image-edits")
        for name, part in (("image-edits", image_edits), ("controls", controls)):
            if name in chosen:
                part(aligner, labels)
    if "realism" in chosen:
        realism(Aligner(judge, progress=progress), read(data / "text-to-image", rating="ratings.realism"))
    if "experts" in chosen:
        experts(judge, read(data / "talking-heads"))


if __name__ == "__main__":
    main()
