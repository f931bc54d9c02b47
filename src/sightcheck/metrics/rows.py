"""A labelled row, and the little of it that evaluation keeps in memory."""

import sys
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from math import nan
from typing import Literal

from sightcheck.cache import digest
from sightcheck.errors import UsageError
from sightcheck.types import REASONING, Rubric, Verdict


@dataclass(frozen=True, slots=True)
class EvalRow:
    """What a judge said about one row, and what its labels say."""

    id: str
    verdicts: Sequence[Verdict]
    """One, or two for a preference row."""
    rating: float | None = None
    ratings: Mapping[str, float] = field(default_factory=dict)
    usable: bool | None = None
    preference: Literal["a", "b", "tie"] | None = None
    rubrics: Sequence[Rubric] = ()
    """Those with a `label` are matched to the verdict's by their question."""
    group: str | None = None
    """Rows that are resampled together. Rivals always are."""
    rivals: str | None = None
    """Equal for rows with the same instruction and source."""
    candidates: Sequence[str] = ()
    """A name for each candidate, to tell how many a set of preference rows ranks."""
    content: str = ""
    """Stands for the instruction and media in the data's hash."""


@dataclass(frozen=True, slots=True)
class Check:
    """A labelled rubric."""

    question: str
    criterion: str
    label: bool
    answer: float
    """1 or 0; NaN when the judge did not answer it."""


@dataclass(frozen=True, slots=True)
class Outcome:
    """An EvalRow whose verdicts, which can run to kilobytes each, are reduced to these fields."""

    row: EvalRow
    scores: tuple[float, ...]
    """NaN throughout if any verdict is an error."""
    error: str
    kept: bool
    failed: tuple[frozenset[str], ...]
    """For each verdict, the questions it answered no."""
    unlabelled: int
    """Rubrics answered that have no label."""
    unanswered: int
    checks: tuple[Check, ...]
    judges: frozenset[str]
    questions: str
    data: str
    dimensions: Mapping[str, float] = field(default_factory=dict)
    """A response's."""

    @property
    def rivals(self) -> str:
        return f"row {self.row.id}" if self.row.rivals is None else f"set {self.row.rivals}"


def outcomes(rows: Iterable[EvalRow]) -> list[Outcome]:
    """Sorted by id, so that the order of a file changes nothing."""
    found = sorted(map(_outcome, rows), key=lambda outcome: outcome.row.id)
    if len({outcome.row.id for outcome in found}) < len(found):
        raise UsageError("Two rows have the same id. Make ids unique.")
    if len(judges := sorted({judge for outcome in found for judge in outcome.judges})) > 1:
        raise UsageError(f"These results mix judges {judges[0]} and {judges[1]}. Evaluate each apart.")
    return found


def _outcome(row: EvalRow) -> Outcome:
    verdicts = row.verdicts
    if len(verdicts) not in (1, 2) or (row.preference and len(verdicts) == 1):
        raise UsageError(f"Row {row.id} needs one verdict, or two if it has a preference.")
    errors = [v.error or "no score" for v in verdicts if v.status != "ok" or v.score is None]
    # On a preference row, a rubric's label could mean either candidate.
    asked = {answer.question: answer for answer in verdicts[0].rubrics} if len(verdicts) == 1 else {}
    given = [*asked.values(), *row.rubrics] if len(verdicts) == 1 else []
    labelled = {rubric.question: rubric for rubric in given if rubric.label is not None}
    said = {q: float(a.probability >= 0.5) for q, a in asked.items() if a.probability is not None}
    rubric_labels = sorted((r.question, r.label) for r in row.rubrics if r.label is not None)
    labels = (row.rating, dict(row.ratings), row.usable, row.preference)
    return Outcome(
        row=EvalRow(row.id, (), *labels, group=row.group, rivals=row.rivals, candidates=row.candidates),
        scores=tuple(nan if errors or v.score is None else v.score for v in verdicts),
        error=errors[0] if errors else "",
        kept=verdicts[0].decision == "keep",
        failed=tuple(frozenset(sys.intern(answer.question) for answer in v.failed) for v in verdicts),
        unlabelled=len(said.keys() - labelled.keys()),
        unanswered=len(asked) - len(said),
        checks=tuple(
            Check(q, r.criterion, bool(r.label), said.get(q, nan)) for q, r in sorted(labelled.items())
        ),
        judges=frozenset(sys.intern(v.judge) for v in verdicts if v.judge),
        questions=digest([[answer.question for answer in v.rubrics] for v in verdicts]),
        data=digest(row.id, row.content, row.group, labels, rubric_labels),
        dimensions=verdicts[0].categories if verdicts[0].task in REASONING else {},
    )
