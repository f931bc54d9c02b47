"""The one loop: propose a judge folder, evaluate it, and let the gate decide."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import islice
from typing import Self

import numpy as np

from sightcheck.align.agreement import Said, agreements, both_scored, tabulate
from sightcheck.align.labels import Label
from sightcheck.judge import JudgeFolder
from sightcheck.metrics import split
from sightcheck.metrics.agreement import Array
from sightcheck.types import Record

TRAIN_SHARE = 0.7
SUCCESS_FLOOR = 0.95
"""The share of scored samples that a new version must still write rubrics for, and score."""

Score = Callable[[JudgeFolder, Sequence[Label]], Said]


@dataclass(frozen=True)
class Version:
    """A judge folder, and the way to its verdicts."""

    folder: JudgeFolder
    score: Score
    refit: Callable[[Sequence[Label]], JudgeFolder] | None = None
    """Fits the same kind of change to other labels."""

    def said(self, labels: Sequence[Label]) -> Said:
        return self.score(self.folder, labels)

    def table(self, labels: Sequence[Label]) -> Array:
        return tabulate(labels, self.said(labels))


@dataclass(frozen=True)
class Proposal:
    by: str
    what: str
    version: Version | None = None
    refusal: str = ""
    """Why there is no version: the proposal was malformed, or out of scope."""


class Attempt(Record):
    """A proposal, and what became of it."""

    by: str
    what: str
    refusal: str = ""
    validation: tuple[float, float] | None = None
    """Agreement before and after."""


@dataclass(frozen=True)
class Gate:
    """Strictly better on validation, and no earlier batch worse. Proposers see only `train`."""

    train: Sequence[Label]
    validation: Sequence[Label]
    earlier: dict[str, list[Label]] = field(default_factory=dict)

    @classmethod
    def of(cls, labels: Sequence[Label], earlier: dict[str, list[Label]], seed: int = 0) -> Self:
        """Validation is 30% of the labels that the judge has not seen, by group."""
        new = [label for label in labels if not label.seen]
        _, held = split([label.group for label in new], TRAIN_SHARE, seed)
        groups = {new[n].group for n in held}
        return cls([label for label in labels if label.group not in groups], [new[n] for n in held], earlier)

    def weigh(self, old: Version, new: Version) -> tuple[str, tuple[float, float] | None]:
        """Why the new version is refused, if it is, and the agreement of both on validation."""
        before, after = old.table(self.validation), new.table(self.validation)
        if refusal := _lost(before, after):
            return refusal, None
        if (figures := agreements(before, after)) is None:
            return "the validation labels are all alike", None
        if figures[1] <= figures[0]:
            return "not better on validation", figures
        return self.harm(old, new), figures

    def harm(self, old: Version, new: Version) -> str:
        if refusal := _lost(old.table(self.train), new.table(self.train)):
            return refusal
        for name, batch in self.earlier.items():
            figures = agreements(old.table(batch), new.table(batch))
            if figures and figures[1] < figures[0]:
                return f"worse on the earlier batch {name!r} ({figures[0]:.3f} to {figures[1]:.3f})"
        return ""


def earlier_batches(labels: Sequence[Label], latest: str) -> dict[str, list[Label]]:
    batches = defaultdict(list)
    for label in labels:
        if label.seen or label.batch != latest:
            batches[label.batch].append(label)
    return dict(batches)


def _lost(before: Array, after: Array) -> str:
    had, has = np.count_nonzero(~np.isnan(before[:, 0])), both_scored(before, after).sum()
    return f"it scores only {has} of {had} samples" if has < SUCCESS_FLOOR * had else ""


Proposer = Callable[["Search"], Iterator[Proposal]]
"""It reads the search afresh before each proposal, so it knows what became of the last."""


class Search:
    def __init__(self, start: Version, gate: Gate, tell: Callable[[Attempt], None] | None = None) -> None:
        self.gate, self._tell = gate, tell
        self.versions = [start]
        """The start, then each that passed the gate."""
        self.attempts: list[Attempt] = []

    @property
    def best(self) -> Version:
        return self.versions[-1]

    def run(self, proposer: Proposer, budget: int | None = None) -> Self:
        """Put at most `budget` of the proposer's proposals to the gate."""
        for proposal in islice(proposer(self), budget):
            refusal, figures = proposal.refusal, None
            if proposal.version:
                refusal, figures = self.gate.weigh(self.best, proposal.version)
                if not refusal:
                    self.versions.append(proposal.version)
            attempt = Attempt(by=proposal.by, what=proposal.what, refusal=refusal, validation=figures)
            self.attempts.append(attempt)
            if self._tell:
                self._tell(attempt)
        return self

    def finish(self, labels: Sequence[Label]) -> Version:
        """The best version. A fit is made again on all the labels, unless that harms an earlier batch."""
        if self.best.refit is None:
            return self.best
        refitted = Version(self.best.refit(labels), self.best.score)
        return self.best if self.gate.harm(self.versions[0], refitted) else refitted
