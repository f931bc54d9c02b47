"""Search for a better judge, and measure the gain on labels that chose nothing."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple

import numpy as np

from sightcheck.align.agreement import Gain, is_scored, measure, tabulate
from sightcheck.align.labels import Label, with_rivals_together
from sightcheck.align.loop import Attempt, Gate, Search, Version, earlier_batches
from sightcheck.align.proposers import FITS, Experts, Fits
from sightcheck.align.reviser import Reviser
from sightcheck.align.scoring import Progress, Scores, quietly, remembering
from sightcheck.align.survey import Survey
from sightcheck.errors import UsageError
from sightcheck.judge import Judge, JudgeFolder
from sightcheck.metrics import folds, split
from sightcheck.metrics.agreement import Array
from sightcheck.metrics.resampling import MIN_GROUPS
from sightcheck.models import Model
from sightcheck.runs import Settings
from sightcheck.types import Verdict

FEWEST_LABELS = 10
FOLDS = 5
TEST_SHARE = 0.3
CACHED = ("experts", *FITS)


@dataclass(frozen=True)
class Outcome:
    folder: JudgeFolder
    """The new judge, or the old one when `refusal` says why."""
    refusal: str
    gain: Gain
    attempts: Sequence[Attempt]
    labels: Sequence[Label]
    """Those that were used."""
    failures: Sequence[str] = field(default_factory=list)
    """Why each of the others could not be scored."""


class _Found(NamedTuple):
    search: Search
    best: Version


class Aligner:
    """Teaches one judge. It keeps its answers, so another call asks only about new samples."""

    def __init__(
        self,
        judge: Judge,
        reviser: Model | None = None,
        *,
        settings: Settings | None = None,
        progress: Progress = quietly,
        tell: Callable[[Attempt], None] = lambda attempt: None,
    ) -> None:
        self.folder, self.scores = judge.folder, Scores(judge, settings, progress)
        self._reviser = reviser and Reviser(remembering(reviser, replies=True), judge)
        self._progress, self._tell = progress, tell
        self.survey = Survey(self.scores, judge.folder)

    def align(
        self, labels: Sequence[Label], *, budget: int = 20, proposers: Sequence[str] = CACHED, seed: int = 0
    ) -> Outcome:
        """`budget` is the most proposals by the reviser. `proposers` chooses among those that need none."""
        revises = self._reviser is not None and budget > 0
        tested = needs_test_split(self.folder, revises)
        check_labels(labels, tested)
        _check_dimensions(labels, self.folder)
        start = Version(self.folder, self.scores if tested else self.survey)
        labels, failures = _scorable(with_rivals_together(labels), start)
        try:
            check_labels(labels, tested)
        except UsageError as error:
            raise UsageError(
                f"{len(failures)} rows cannot be scored. The first: {failures[0]}\n{error}"
            ) from None
        new = [label for label in labels if not label.seen and label.is_measurable]

        def search(held: Sequence[Label], tell: Callable[[Attempt], None] | None = None) -> _Found:
            groups = {label.group for label in held}
            some = [label for label in labels if label.group not in groups]
            found = Search(start, Gate.of(some, earlier_batches(some, new[-1].batch), seed), tell)
            if self._reviser and revises:
                found.run(self._reviser, budget)
            return _Found(found, self._fit(found, proposers).finish(some))

        if tested:
            held = [new[n] for n in _test_rows([label.group for label in new], seed)]
            found, best = search(held, self._tell)
            gain = Gain.between(start.table(held), best.table(held), [e.group for e in held], "a test split")
        else:
            found, best = search((), self._tell)
            gain, passed = self._cross_validate(start, new, search, seed)
            if best is start and passed and not gain.doubt:
                # One validation set can be unlucky. What passed the gate in a fold is what was measured.
                found, best = passed[0], passed[0].finish(labels)
                for attempt in found.attempts:
                    self._tell(attempt.model_copy(update={"by": f"{attempt.by}, on another split"}))

        harm = Gate(labels, (), earlier_batches(labels, new[-1].batch)).harm
        refusal = "no proposal passed the gate" if best is start else gain.doubt or harm(start, best)
        return Outcome(
            self.folder if refusal else best.folder, refusal, gain, found.attempts, labels, failures
        )

    def _fit(self, search: Search, proposers: Sequence[str]) -> Search:
        if not proposers:
            return search
        root = search.best.folder
        survey = self.survey if root == self.folder else Survey(self.scores, root)
        if "experts" in proposers and not root.task:
            search.run(Experts(survey))
        return search.run(Fits(survey, [name for name in FITS if name in proposers]))

    def _cross_validate(
        self, start: Version, labels: Sequence[Label], search: Callable[[Sequence[Label]], _Found], seed: int
    ) -> tuple[Gain, list[Search]]:
        """Runs the whole search again without each fold. Also gives the searches that found something."""
        groups = [label.group for label in labels]
        before = start.table(labels)
        after, passed = before.copy(), []
        with self._progress(FOLDS, "Cross-validating") as advance:
            for _, held in folds(groups, FOLDS, seed):
                found, best = search([labels[n] for n in held])
                after[held] = _as_ranks(best.table(labels))[held]
                passed += [found] * (best is not start)
                advance(1)
        return Gain.between(
            before, after, groups, f"{FOLDS}-fold cross-validation of the whole search"
        ), passed


def needs_test_split(folder: JudgeFolder, revises: bool) -> bool:
    """A search that calls a model is too dear to repeat for each fold."""
    return revises or folder.setting == "v4"


def check_labels(labels: Sequence[Label], tested: bool = False) -> None:
    """Raises UsageError unless there are enough new labels to choose by and to measure on. Needs no model."""
    new = [label for label in with_rivals_together(labels) if not label.seen and label.is_measurable]
    groups, fewest = len({label.group for label in new}), MIN_GROUPS * (2 if tested else 1)
    if len(new) < FEWEST_LABELS or groups < fewest:
        raise UsageError(
            f"There are {len(new)} new labels in {groups} groups, and it takes {FEWEST_LABELS} in {fewest}. "
            "A label is a `rating`, `usable`, `preference` or labelled `rubrics`; name yours as in "
            "--column rating=YOUR_COLUMN, or --column rating=ratings.NAME."
        )
    rated = {name: 0.5 for label in new for name in label.ratings}
    blank = Verdict(status="ok", score=0.5, decision="review", categories=rated)
    if not measure(tabulate(new, [[blank]] * len(new))):
        raise UsageError("The labels all say the same. A judge needs good and bad cases to learn from.")


def _check_dimensions(labels: Sequence[Label], folder: JudgeFolder) -> None:
    """Other `ratings` may stand beside labels that count, but cannot be all that there is."""
    dimensions = folder.formula(folder.task).dimensions if folder.task else []
    rated = {name for label in labels for name in label.ratings}
    says_more = any(replace(label, ratings={}).is_measurable for label in labels)
    if dimensions and not says_more and rated.isdisjoint(dimensions):
        raise UsageError(
            f"The `ratings` are of {', '.join(sorted(rated))}, and this judge's dimensions are "
            f"{', '.join(dimensions)}. Rename them, or use --column rating=ratings.NAME."
        )


def _scorable(labels: Sequence[Label], start: Version) -> tuple[list[Label], list[str]]:
    said = dict(zip(labels, start.said(labels), strict=True))
    failed = {
        label: next(v.error for v in said[label] if v.error) for label in labels if not is_scored(said[label])
    }
    return [e for e in labels if e not in failed], [f"{label.origin}: {why}" for label, why in failed.items()]


def _test_rows(groups: Sequence[str], seed: int) -> Array:
    """About TEST_SHARE of the labels, and more where an interval needs more groups."""
    for share in np.arange(TEST_SHARE, 0.8, 0.05):
        _, rows = split(groups, 1 - share, seed)
        if len({groups[n] for n in rows}) >= MIN_GROUPS:
            break
    return rows


def _as_ranks(table: Array) -> Array:
    """Each fold's judge has its own scale. A score's place among that judge's scores uses no label."""
    scores = table[:, :2]
    ordered = np.sort(scores[~np.isnan(scores)])
    places = (np.searchsorted(ordered, scores) + np.searchsorted(ordered, scores, side="right")) / 2
    return np.column_stack([np.where(np.isnan(scores), np.nan, places / max(len(ordered), 1)), table[:, 2:]])
