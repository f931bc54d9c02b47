"""The judge loop, from labels on: revise the text, then distil a student. A gate decides on each."""

import shutil
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from itertools import count
from pathlib import Path
from typing import Any, cast

from sightcheck.align import Attempt, Gate, Label, Proposal, Search, Version, read_labels
from sightcheck.align.proposers import Fits
from sightcheck.align.reviser import Reviser
from sightcheck.align.scoring import Scores, remembering
from sightcheck.align.survey import Survey
from sightcheck.cache import digest
from sightcheck.coevolve.queries import dimension_criteria
from sightcheck.coevolve.state import write_rows
from sightcheck.errors import UsageError
from sightcheck.judge import Judge, JudgeFolder
from sightcheck.models import Ask, Model
from sightcheck.runs import Dataset, Settings
from sightcheck.train.distillation import DistillSettings, distill

HELD_OUT = 5
"""One group in so many only ever validates."""
IN_PROCESS = Settings(workers=0)


@dataclass(frozen=True)
class Batches:
    """Files of labels, oldest first. A group is held out for good, since a student recalls what it learnt."""

    files: Sequence[Path]
    labels: Sequence[Sequence[Label]]

    @classmethod
    def read(cls, files: Sequence[Path]) -> "Batches":
        found = [read_labels([path]) for path in files]
        if failures := [failure for each in found for failure in each.failures]:
            raise UsageError(f"{len(failures)} labelled rows cannot be used. The first: {failures[0]}")
        return cls(files, [each.labels for each in found])

    @property
    def gate(self) -> Gate:
        held = [[label for label in batch if is_held(label)] for batch in self.labels]
        train = [label for batch in self.labels for label in batch if not is_held(label)]
        names = (f"{path.parent.name}/{path.name}" for path in self.files)
        return Gate(train, held[-1], dict(zip(names, held[:-1], strict=False)))

    def lessons(self, teacher: Judge, folder: Path) -> Iterator[dict[str, Any]]:
        """The rows that a student may learn, with each rated dimension as the label of its rubrics."""
        allowed, criteria = {label.origin: label for label in self.gate.train}, dimension_criteria(teacher)
        sizes = Counter(criterion.category for criterion in criteria)
        for path in self.files:
            for row in Dataset(path, {"id": ""}):
                if label := allowed.get(f"{path}, line {row.line}"):
                    met = {name: rating > 0.5 for name, rating in label.ratings.items() if rating != 0.5}
                    rubrics = [
                        {"question": c.question, "criterion": c.name, "label": met[c.category]}
                        for c in criteria
                        # Of a dimension's several criteria, a no does not say which failed.
                        if c.category in met and (met[c.category] or sizes[c.category] == 1)
                    ]
                    yield row.moved_to(folder) | {"id": None, "rubrics": rubrics or None}


class _Spared:
    """In the place of a teacher's model when a label would replace its every answer."""

    name = fingerprint = "labels alone"
    hard_answers = hears = is_remote = False
    batch_size = 64

    def ask(self, asks: Sequence[Ask]) -> list[list[float]]:
        return [[0.5] * len(ask.questions) for ask in asks]


def revise(
    judge: Judge, batches: Batches, reviser: Model | None, budget: int, tell: Callable[[Attempt], None]
) -> JudgeFolder | None:
    """At most `budget` proposals, the reviser's and then fits. None when none passed the gate."""
    scores = Scores(judge, IN_PROCESS)
    search = Search(Version(judge.folder, scores), batches.gate, tell)
    if reviser:
        search.run(Reviser(remembering(reviser, replies=True), judge), budget)
    if left := budget - len(search.attempts):
        search.run(Fits(Survey(scores, search.best.folder)), left)
    return search.best.folder if len(search.versions) > 1 else None


def teach_student(
    teacher: Judge,
    batches: Batches,
    unlabelled: Sequence[dict[str, Any]],
    settings: DistillSettings,
    output: Path,
    device: str | None = None,
) -> Judge:
    """The labels take the teacher's place where there are any. It labels the rest."""
    held = {label.group for batch in batches.labels for label in batch if is_held(label)}
    fresh = (row | {"id": None} for row in unlabelled if row["group"] not in held)
    rows = [*batches.lessons(teacher, output.parent), *fresh]
    write_rows(lessons := output.with_name("lessons.jsonl"), rows)
    asked = {criterion.name for criterion in dimension_criteria(teacher)}
    if all(asked <= {rubric["criterion"] for rubric in row.get("rubrics") or ()} for row in rows):
        teacher = Judge(teacher.folder, cast(Model, _Spared()))
    whole = settings.model_copy(update={"held_out": 0.0})  # the gate has its own
    distill(teacher, lessons, output, whole, device=device)
    return Judge.load(output)


def students(
    teacher: Judge,
    batches: Batches,
    unlabelled: Sequence[dict[str, Any]],
    settings: DistillSettings,
    folder: Path,
    device: str | None,
) -> Iterator[tuple[str, Judge]]:
    """One seed after another, each with its name inside the run's output."""
    for n in count(1):
        output, seeded = folder / f"student-{n}", settings.model_copy(update={"seed": settings.seed + n})
        shutil.rmtree(
            output, ignore_errors=True
        )  # from before a crash, and the labels may have changed since
        yield (
            f"{folder.name}/{output.name}",
            teach_student(teacher, batches, unlabelled, seeded, output, device),
        )


def replace_student(
    old: Judge, batches: Batches, rivals: Iterator[tuple[str, Judge]], tell: Callable[[Attempt], None]
) -> str | None:
    """The name of the first student that passes the gate. Each is made only when its turn comes."""
    scores = Scores(old, IN_PROCESS)

    def version(judge: Judge) -> Version:
        return Version(judge.folder, lambda _, labels: scores.by(judge, labels, "Scoring"))

    # A student is trained afresh, so on one small batch or another it is always a little worse by chance.
    gate = batches.gate
    held = [*gate.validation, *(label for batch in gate.earlier.values() for label in batch)]
    search = Search(version(old), Gate((), gate.validation, {"all held-out labels": held}), tell)
    for name, student in rivals:
        proposal = Proposal("student", name, version(student))
        if not search.run(lambda _, only=proposal: iter([only])).attempts[-1].refusal:  # type: ignore[misc]
            return name
    return None


def save_folder(folder: JudgeFolder, path: Path) -> None:
    shutil.rmtree(path, ignore_errors=True)  # half written, before a crash
    folder.write(path)


def is_held(label: Label) -> bool:
    return int(digest(label.group), 16) % HELD_OUT == 0
