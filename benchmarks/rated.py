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

FOLDS = 10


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
    """Rated results are nearly all fair attempts, so they alone would never teach a judge to say no."""
    wrong = []
    for n, item in list(enumerate(items))[::4]:
        others = (items[(n + len(items) // 3 + step) % len(items)] for step in range(len(items)))
        instruction = next(other for other in others if other.group != item.group).sample.instruction
        wrong.append(Item(replace(item.sample, instruction=instruction), item.group, 0.1, "wrong", 0.5))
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


def asked(sample: Sample, *templates: str) -> Sample:
    """The sample with these fixed questions, each about source and candidate together."""
    questions = (template.replace("{}", sample.instruction) for template in templates)
    return replace(sample, rubrics=[Rubric(question=question, view="both") for question in questions])


def fixed_prompt(sample: Sample) -> str:
    if sample.sources:
        return 'Is the result a good edit of the source for the instruction "{}"?'
    return 'Does the result show "{}"?'


def fixed_prompt_scores(samples: Sequence[Sample]) -> list[float]:
    prompted = [asked(sample, fixed_prompt(sample)) for sample in samples]
    return [verdict.score for verdict in score_all(Judge.load(setting="single"), prompted)]


def answer_bank(judge: Judge, task: Task, items: Sequence[Item]) -> list[Labelled]:
    verdicts = score_all(with_bank(judge, task), [item.sample for item in items])
    return [
        Labelled(_with_labels(v, item), item.target, item.importance)
        for v, item in zip(verdicts, items, strict=True)
    ]


def _with_labels(verdict: Verdict, item: Item) -> Verdict:
    """Whether the request itself was met, where the row leaves no doubt."""
    met = item.target >= 0.8 or item.kind == "glitch"
    if item.kind == "rated" and not met:
        return verdict
    asked = [a.criterion == "Whole Prompt" or a.category == "Visual Editing" for a in verdict.rubrics]
    rubrics = (
        a.model_copy(update={"label": met}) if ours else a
        for a, ours in zip(verdict.rubrics, asked, strict=True)
    )
    return verdict.model_copy(update={"rubrics": tuple(rubrics)})


def out_of_fold(
    judge: Judge, task: Task, items: Sequence[Item], labelled: Sequence[Labelled], fixed: Collection[str] = ()
) -> tuple[list[Judge], list[Verdict]]:
    """For each item, a judge that was calibrated without its group, and that judge's verdict."""
    judges = [judge] * len(items)
    for train, held in folds([item.group for item in items], FOLDS):
        fitted = calibrate(judge, task, [labelled[n] for n in train], fixed)
        for n in held:
            judges[n] = fitted
    return judges, [each.recalibrate(row.verdict) for each, row in zip(judges, labelled, strict=True)]


def show(estimate: Estimate) -> str:
    return f"{estimate.value:.2f}" + (
        f" ({estimate.low:.2f} to {estimate.high:.2f})" if estimate.low is not None else ""
    )


def table(header: Sequence[str], rows: Sequence[Sequence[object]]) -> None:
    lines = [header, ["---"] * len(header), *rows]
    print("\n".join("| " + " | ".join(map(str, line)) + " |" for line in lines), end="\n\n", flush=True)
