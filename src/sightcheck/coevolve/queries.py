"""The cases that a judge loop asks about, and their labels."""

import shlex
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from statistics import fmean
from typing import Any

from sightcheck.align import Label
from sightcheck.coevolve.situations import Reply, Situation, as_row
from sightcheck.coevolve.state import write_rows
from sightcheck.errors import SightcheckError, UsageError
from sightcheck.judge import Judge
from sightcheck.rubrics.handbook import Criterion
from sightcheck.runs import Dataset
from sightcheck.types import Verdict

Labeller = Callable[[Mapping[str, Any]], Mapping[str, bool]]
"""From a row with its `response` and `action` to the right answer on each dimension."""


class NeedsLabels(SightcheckError):
    """The run has stopped cleanly, and goes on once a person has seen the queries."""

    def __init__(self, why: str, queries: Path, labels: Path) -> None:
        review = shlex.join(["sightcheck", "review", str(queries), "-o", str(labels)])
        super().__init__(f"{why} Run\n  {review}\nand then this command again.")
        self.queries, self.labels = queries, labels


def choose_queries(
    situations: Sequence[Situation], rollouts: Sequence[Sequence[tuple[Reply, Verdict]]], count: int
) -> list[dict[str, Any]]:
    """Result rows: the best and the worst rollout of some situations, which come in random order.

    Half are those that the judge doubts most. Half are left to chance, since it may be sure and wrong.
    """
    contrasts = []
    for situation, some in zip(situations, rollouts, strict=True):
        said = [(reply, verdict) for reply, verdict in some if reply.response and verdict.score is not None]
        ranked = sorted(said, key=lambda each: each[1].score or 0)
        contrasts += [(situation, dict([ranked[-1], ranked[0]]))] if ranked else []

    def doubt(n: int) -> float:
        return fmean(p * (1 - p) for verdict in contrasts[n][1].values() for p in verdict.categories.values())

    doubted = sorted(range(len(contrasts)), key=doubt, reverse=True)
    order = dict.fromkeys(n for pair in enumerate(doubted) for n in pair)
    rows = [
        situation.fields(reply)
        | {"id": f"{situation.row.id}/{k}", "verdict": verdict.model_dump(mode="json")}
        for situation, ends in map(contrasts.__getitem__, order)
        for k, (reply, verdict) in enumerate(ends.items())
    ]
    return rows[:count]


def disputed(judge: Judge, labels: Sequence[Label]) -> list[dict[str, Any]]:
    """Result rows: the labelled replies on which the judge says the opposite of the label."""
    rows = []
    for label, verdict in zip(labels, judge.score_batch([each.samples[0] for each in labels]), strict=True):
        pairs = [
            (label.rating, verdict.score),
            *((n, verdict.categories.get(k)) for k, n in label.ratings.items()),
        ]
        if any(given is not None and said is not None and abs(given - said) > 0.5 for given, said in pairs):
            rows.append(
                as_row(label.samples[0]) | {"group": label.group, "verdict": verdict.model_dump(mode="json")}
            )
    return rows


def dimension_criteria(judge: Judge) -> list[Criterion]:
    """Those that make up the dimensions, and so not the guards."""
    [task] = judge.folder.tasks
    formula, criteria = judge.folder.formula(task), judge.folder.handbook(task).criteria
    return [c for c in criteria if c.category in formula.dimensions and c.name not in formula.gates]


def label_queries(queries: Path, labels: Path, labeller: Labeller, judge: Judge) -> None:
    """Writes what the review page would: `ratings` by dimension, and the formula's total as the rating."""
    formula, rows = judge.folder.formula(judge.folder.tasks[0]), []
    for row in Dataset(queries):
        fields = {key: value for key, value in row.fields.items() if key != "verdict"}
        answers = labeller(fields)
        is_whole = isinstance(answers, Mapping) and set(answers) == set(formula.dimensions)
        if not is_whole or any(answer not in (True, False) for answer in answers.values()):
            raise UsageError(
                f"The labeller gave {answers!r:.200} for the row {row.id!r}. "
                f"It must give true or false for each of: {', '.join(formula.dimensions)}."
            )
        ratings = {name: float(answer) for name, answer in answers.items()}
        rows.append(
            fields | {"label_of": row.id, "rating": formula.sum_of_parts(ratings), "ratings": ratings}
        )
    write_rows(labels, rows)
