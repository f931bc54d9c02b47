"""What the accuracy benchmarks share: rated sets, the fixed-prompt baseline and out-of-fold calibration."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from sightcheck import Judge, Rubric, Sample, Verdict
from sightcheck.align.calibrate import Labelled, calibrate, with_bank
from sightcheck.cli.dataset import progress
from sightcheck.metrics import Estimate, folds
from sightcheck.runs import Dataset
from sightcheck.types import Task

FOLDS = 5


@dataclass(frozen=True)
class Item:
    sample: Sample
    group: str
    target: float
    kind: str
    """How the row was made. A row that people rated is "rated"."""
    importance: float = 1.0


def read_set(folder: Path) -> list[Item]:
    return [
        Item(
            row.samples()[0],
            row.group or row.id,
            float(bool(row.usable)) if row.rating is None else row.rating,
            row.fields.get("kind", "rated"),
        )
        for row in Dataset(folder / "data.jsonl")
    ]


def with_wrong_instructions(items: Sequence[Item]) -> list[Item]:
    """Rated edits are nearly all fair attempts, so they alone would never teach a judge to say no."""
    wrong = []
    for n in range(0, len(items), 4):
        sample = replace(
            items[n].sample, instruction=items[(n + len(items) // 3) % len(items)].sample.instruction
        )
        wrong.append(Item(sample, items[n].group, 0.1, "wrong-instruction", importance=0.5))
    return [*items, *wrong]


def unseen(items: Sequence[Item]) -> np.ndarray:
    """Every second group. Probes and experts' thresholds were chosen without looking at these."""
    held = set(sorted({item.group for item in items})[1::2])
    return np.array([item.group in held for item in items])


def score_all(judge: Judge, samples: Sequence[Sample]) -> list[Verdict]:
    verdicts = []
    with progress(len(samples)) as advance:
        for sample in samples:
            [verdict] = judge.score_batch([sample])
            if verdict.score is None:
                raise SystemExit(f"{sample.candidate}: {verdict.error}")
            verdicts.append(verdict)
            advance(1)
    return verdicts


def prompt_verdicts(samples: Sequence[Sample], *templates: str) -> list[Verdict]:
    """The default model alone, shown source and candidate together, on these fixed questions."""

    def asked(sample: Sample) -> Sample:
        questions = (template.replace("{}", sample.instruction) for template in templates)
        return replace(sample, rubrics=[Rubric(question=question, view="both") for question in questions])

    return score_all(Judge.load(setting="single"), [asked(sample) for sample in samples])


def fixed_prompt(sample: Sample) -> str:
    if sample.sources:
        return 'Is the result a good edit of the source for the instruction "{}"?'
    return 'Does the result show "{}"?'


def fixed_prompt_scores(samples: Sequence[Sample]) -> list[float]:
    return [verdict.score for verdict in prompt_verdicts(samples, fixed_prompt(samples[0]))]


def answer_bank(judge: Judge, task: Task, items: Sequence[Item]) -> list[Labelled]:
    verdicts = score_all(with_bank(judge, task), [item.sample for item in items])
    return [Labelled(v, item.target, item.importance) for v, item in zip(verdicts, items, strict=True)]


def fold_judges(
    judge: Judge, task: Task, items: Sequence[Item], labelled: Sequence[Labelled], fixed: Collection[str] = ()
) -> list[Judge]:
    """For each item, a judge that was calibrated without its group."""
    judges = [judge] * len(items)
    for train, held in folds([item.group for item in items], FOLDS):
        fitted = calibrate(judge, task, [labelled[n] for n in train], fixed)
        for n in held:
            judges[n] = fitted
    return judges


def show(estimate: Estimate) -> str:
    return f"{estimate.value:.2f}" + (
        f" ({estimate.low:.2f} to {estimate.high:.2f})" if estimate.low is not None else ""
    )


def table(header: Sequence[str], rows: Sequence[Sequence[object]]) -> None:
    lines = [header, ["---"] * len(header), *rows]
    print("\n".join("| " + " | ".join(map(str, line)) + " |" for line in lines), end="\n\n", flush=True)
