"""What a student learns from: a pool, checked and then labelled by its teacher."""

import math
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass

from filelock import FileLock

from sightcheck.cache import cache_folder, digest
from sightcheck.errors import SampleError, UsageError
from sightcheck.judge import Judge, JudgeFolder
from sightcheck.judge.case import find_route
from sightcheck.media import sample_digest
from sightcheck.metrics import split
from sightcheck.runs import Dataset, Output, Run, Scorer
from sightcheck.types import Answer, Decision, Rubric, Sample, Task

Progress = Callable[[int, str], AbstractContextManager[Callable[[int], None]]]
"""Given a total and a verb, yields `advance(count)`."""

LABEL_WEIGHT = 4.0
"""A label that came with a row counts as this many of the teacher's."""

_ASKED = set(Rubric.model_fields) - {"label"}


@dataclass(frozen=True)
class Entry:
    """One sample of the pool."""

    name: str
    sample: Sample
    content: str
    group: str
    rating: float | None


@dataclass(frozen=True)
class Target:
    rubric: Rubric
    probability: float
    weight: float
    given: bool = False
    """Whether it came with the row, and not from the teacher."""


@dataclass(frozen=True)
class Labelled:
    entry: Entry
    task: Task
    score: float
    decision: Decision | None
    rubrics: list[Rubric]
    targets: list[Target]


def read_pool(dataset: Dataset) -> list[Entry]:
    """Every row, or a UsageError that names the bad ones. No model loads."""
    entries, faults = [], []
    for row in dataset:
        try:
            for sample in row.samples():
                rating = None if row.is_pair else row.rating
                entries.append(Entry(row.id, sample, sample_digest(sample), row.group_of(sample), rating))
        except SampleError as error:
            faults.append(f"row {row.id}: {error}")
    if faults:
        raise UsageError(f"{len(faults):,} rows of {dataset.path} cannot be used. " + " ".join(faults[:3]))
    return entries


def label(
    teacher: Judge, student: JudgeFolder, dataset: Dataset, entries: Sequence[Entry], progress: Progress
) -> tuple[list[Labelled], list[str]]:
    """What the teacher scored, and why it failed on the rest. Verdicts are journalled, so a rerun goes on."""
    labelled, failures = [], []
    # Under a launcher the first process labels, and the others then find it done.
    lock = FileLock(cache_folder() / "locks" / f"{digest('label', str(dataset.path.resolve()))}.lock")
    with lock, Output.stream(dataset, teacher.evidence_fingerprint) as output:
        run = Run(dataset, Scorer(teacher), output)
        with progress(len(entries), "Labelling") as advance:
            run.score(advance)
        verdicts = (verdict for result in run.results() for verdict in result.verdicts)
        for entry, verdict in zip(entries, verdicts, strict=True):
            if verdict.score is None or verdict.task is None:
                failures.append(f"row {entry.name}: {verdict.error}")
                continue
            rubrics = [Rubric(**answer.model_dump(include=_ASKED)) for answer in verdict.rubrics]
            found = (
                _target(student, verdict.task, *pair) for pair in zip(rubrics, verdict.rubrics, strict=True)
            )
            targets = list(filter(None, found))
            labelled.append(Labelled(entry, verdict.task, verdict.score, verdict.decision, rubrics, targets))
    return labelled, failures


def hold_out(rows: Sequence[Labelled], share: float, seed: int) -> tuple[list[Labelled], list[Labelled]]:
    if not share:
        return list(rows), []
    kept, apart = split([row.entry.group for row in rows], 1 - share, seed)
    return [rows[n] for n in kept], [rows[n] for n in apart]


def _target(student: JudgeFolder, task: Task, rubric: Rubric, answer: Answer) -> Target | None:
    """What the student must say for its judge to reach this answer. None where it would not be asked."""
    _, route = find_route(student.routes, rubric, task)
    if answer.label is not None and route.model == "fallback" and not route.pre_check:
        # Experts may have answered every row of the pool, and the student must answer where they abstain.
        return Target(rubric, float(answer.label), LABEL_WEIGHT, given=True)
    measured = [found.probability for found in answer.evidence if found.source in route.experts]
    # The judge multiplies the student's answer by the experts', so where they say no it hardly matters.
    share = math.prod(measured)
    if route.model == "if-it-hears" or (measured and route.model != "also") or not share:
        return None
    if answer.label is not None:
        return Target(rubric, float(answer.label), LABEL_WEIGHT * share, given=True)
    if answer.probability is None or not answer.evidence:  # Without evidence, a failed guard set it to 0.
        return None
    return Target(rubric, min(answer.probability / share, 1), share)
