"""Rows that a policy replies to, and its replies as the judge sees them."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple, Self

from sightcheck.errors import SampleError, UsageError
from sightcheck.judge import Judge
from sightcheck.media import content_digest
from sightcheck.metrics.resampling import MIN_GROUPS
from sightcheck.runs import Dataset, Row, cells
from sightcheck.types import Sample, Task, Verdict

ACTION = "Action:"
MAX_FAILURE_RATE = 0.25


class Reply(NamedTuple):
    response: str
    action: Any = None

    @classmethod
    def of(cls, completion: str) -> Self:
        """What follows the last `Action:` is the action taken."""
        response, found, action = completion.rpartition(ACTION)
        return cls(response.strip(), action.strip() or None) if found else cls(completion.strip())

    @property
    def completion(self) -> str:
        return f"{self.response} {ACTION} {self.action}" if isinstance(self.action, str) else self.response


@dataclass(frozen=True, eq=False)
class Situation:
    row: Row
    sample: Sample
    frames: tuple[str, ...]
    """A hash of each source."""

    @cached_property
    def scenario(self) -> str:
        return cells.name(self.row.fields.get("scenario")) or "all"

    @property
    def group(self) -> str:
        return self.row.group or " ".join(self.frames)

    @property
    def own(self) -> Reply | None:
        """The reply that came with the row."""
        return Reply(self.sample.response, self.sample.action) if self.sample.response else None

    def answered(self, reply: Reply) -> Sample:
        return replace(self.sample, response=reply.response, action=reply.action)

    def fields(self, reply: Reply) -> dict[str, Any]:
        """The row with this reply and absolute paths. Any label that it had was for another reply."""
        dropped = {"verdict", "rating", "ratings", "usable", "note", "rubrics", "candidate"}
        named = set(self.row.names.values())
        kept = {k: v for k, v in self.row.fields.items() if k not in dropped | named}
        return kept | {"id": self.row.id, "group": self.group} | as_row(self.answered(reply))


def as_row(sample: Sample) -> dict[str, Any]:
    sources = [str(each.absolute()) if isinstance(each, Path) else each for each in sample.sources]
    said = {name: getattr(sample, name) for name in ("task", "instruction", "response", "action")}
    return said | {"source": sources[0] if len(sources) == 1 else sources}


def read_situations(path: Path, task: Task | None = None) -> list[Situation]:
    """Every row, or a UsageError for the first that cannot be used: better now than hours into training."""
    found = []
    for row in Dataset(path, need_candidate=False):
        try:
            sample = row.samples()[0]
            frames = tuple(map(content_digest, sample.sources))
        except SampleError as error:
            raise UsageError(f"{path}, row {row.id!r}: {error}") from error
        if not frames or sample.candidate is not None:
            raise UsageError(
                f"{path}, line {row.line}: a row needs frames as its `source`, and no candidate."
            )
        if task and sample.task not in (None, task):
            raise UsageError(
                f"{path}, line {row.line}: the task is {sample.task}, and the judge's is {task}."
            )
        found.append(Situation(row, replace(sample, rubrics=None), frames))
    return found


def judged(
    judge: Judge, situations: Sequence[Situation], replies: Sequence[Sequence[Reply]]
) -> list[list[tuple[Reply, Verdict]]]:
    """Each situation's replies with their verdicts. A reply that comes twice is judged once."""
    pairs = [(s, reply) for s, some in zip(situations, replies, strict=True) for reply in some]
    samples = {(s, repr(reply)): s.answered(reply) for s, reply in pairs}
    verdicts = dict(zip(samples, judge.score_batch(list(samples.values())), strict=True))
    errors = [verdict.error for verdict in verdicts.values() if verdict.score is None]
    if len(errors) > MAX_FAILURE_RATE * len(verdicts):
        raise UsageError(f"The judge cannot score {len(errors)} of {len(verdicts)} replies: {errors[0]}")
    return [[(r, verdicts[s, repr(r)]) for r in some] for s, some in zip(situations, replies, strict=True)]


def check_anchors(anchors: Sequence[Situation], pool: Sequence[Situation], need_reference: bool) -> int:
    """How many are also in the pool. A simulator may well draw one frame twice."""
    if len({anchor.group for anchor in anchors}) < MIN_GROUPS:
        raise UsageError(f"The boundary check needs anchors in {MIN_GROUPS} groups or more.")
    in_pool = {situation.row.group for situation in pool} - {None}
    for anchor in anchors:
        reference = anchor.row.fields.get("reference")
        if need_reference and not (isinstance(reference, str) and reference.strip()):
            raise UsageError(f"The anchor {anchor.row.id!r} has no `reference`, the response to agree with.")
        if anchor.row.group in in_pool:
            raise UsageError(
                f"The group {anchor.group!r} is in both the anchors and the pool. Keep them apart."
            )
    seen = {(situation.frames, situation.sample.instruction) for situation in pool}
    if (shared := sum((a.frames, a.sample.instruction) in seen for a in anchors)) == len(anchors):
        raise UsageError("Every anchor is also in the pool, so it would be trained on. Keep them apart.")
    return shared
