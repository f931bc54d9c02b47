"""One number for how well a judge agrees with labels of every kind, and how sure a gain in it is."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from math import nan
from typing import Self

import numpy as np

from sightcheck.align.labels import Label
from sightcheck.metrics import Estimate, UndefinedError, auc, interval, pair_accuracy, spearman
from sightcheck.metrics.agreement import Array
from sightcheck.types import Record, Verdict

Said = Sequence[Sequence[Verdict]]
"""For each label, the verdict on each of its samples."""

KEPT = {"keep": 1.0, "review": 0.5, "reject": 0.0, None: nan}
COLUMNS = ("a", "b", "kept", "rating", "usable", "preferred", "met", "passed", "unmet", "failed")
AGREEMENT = "agreement"


def is_scored(verdicts: Sequence[Verdict]) -> bool:
    return all(verdict.score is not None for verdict in verdicts)


def tabulate(labels: Sequence[Label], said: Said) -> Array:
    """A row of COLUMNS for each label. NaN marks what is not labelled, or not scored."""
    rows = []
    for label, verdicts in zip(labels, said, strict=True):
        scores = [verdict.score if is_scored(verdicts) else nan for verdict in verdicts]
        # A rubric that the judge does not ask is one that it does not fail.
        failed = {answer.question for answer in verdicts[0].failed} if label.rubrics else set()
        met = {question for question, answer in label.rubrics.items() if answer}
        unmet = label.rubrics.keys() - met
        preferred = {"a": 1, "b": 0}.get(label.preference or "")
        counts = np.array([len(met), len(met - failed), len(unmet), len(unmet & failed)], float)
        for name, rating in label.ratings.items():
            if (found := verdicts[0].categories.get(name)) is not None:
                counts += rating, rating * (found >= 0.5), 1 - rating, (1 - rating) * (found < 0.5)
        kept = KEPT[verdicts[0].decision]
        rows.append((scores[0], scores[-1], kept, label.rating, label.usable, preferred, *counts))
    return np.array(rows, float).reshape(-1, len(COLUMNS))


def measure(table: Array) -> dict[str, float]:
    """Each metric that the labels allow, and their `agreement`: 0 is chance and 1 is perfect."""
    a, b, kept, rating, usable, preferred, met, passed, unmet, failed = table.T
    found: dict[str, tuple[float, float]] = {}
    if (rows := ~np.isnan(rating)).sum() >= 3 and np.ptp(rating[rows]):
        found["spearman"] = spearman(a[rows], rating[rows]) if np.ptp(a[rows]) else 0.0, rows.sum()
    with suppress(UndefinedError):
        rows = ~np.isnan(usable)
        found["auc"] = auc(a[rows], usable[rows]), rows.sum() / 2
        balanced = (kept[usable == 1].mean() + 1 - kept[usable == 0].mean()) / 2
        found["decision_accuracy"] = balanced, rows.sum() / 2
    if (rows := ~np.isnan(preferred)).any():
        found["pair_accuracy"] = (
            pair_accuracy(a[rows], b[rows], np.where(preferred[rows], "a", "b")),
            rows.sum(),
        )
    if shares := [right.sum() / all_.sum() for right, all_ in ((passed, met), (failed, unmet)) if all_.any()]:
        found["rubric_accuracy"] = sum(shares) / len(shares), int(np.count_nonzero(met + unmet))
    if not found:
        return {}
    above_chance = [value if name == "spearman" else 2 * value - 1 for name, (value, _) in found.items()]
    whole = np.average(above_chance, weights=[count for _, count in found.values()])
    return {AGREEMENT: float(whole)} | {name: float(value) for name, (value, _) in found.items()}


def both_scored(before: Array, after: Array) -> Array:
    return np.asarray(~np.isnan(before[:, 0] + after[:, 0]))


def agreements(before: Array, after: Array) -> tuple[float, float] | None:
    """Two judges on the labels that both scored. None when those cannot tell judges apart."""
    rows = both_scored(before, after)
    old, new = measure(before[rows]), measure(after[rows])
    return (old[AGREEMENT], new[AGREEMENT]) if old else None


class Change(Record):
    before: float
    after: float
    gain: Estimate
    """With a 95% interval over groups."""


class Gain(Record):
    """What labels that chose nothing say of the new judge."""

    method: str
    labels: int
    metrics: dict[str, Change]
    doubt: str = ""
    """Why the gain is not believed. Empty when it is."""

    @classmethod
    def between(cls, before: Array, after: Array, groups: Sequence[str], method: str) -> Self:
        rows = both_scored(before, after)
        paired = _Paired(before[rows], after[rows], np.asarray(groups)[rows])
        old, new = measure(paired.before), measure(paired.after)
        metrics = {n: Change(before=old[n], after=new[n], gain=paired.estimate(n, 0.95)) for n in old}
        return cls(method=method, labels=rows.sum(), metrics=metrics, doubt=paired.doubt())


@dataclass
class _Paired:
    before: Array
    after: Array
    groups: Array

    def __post_init__(self) -> None:
        self._drawn: dict[bytes, tuple[dict[str, float], dict[str, float]]] = {}

    def doubt(self) -> str:
        """A gain is believed at odds of four to one, and only from a judge that beats chance at 99 to one."""
        gain = self.estimate(AGREEMENT, 0.6)
        if gain.low is None:
            return f"the held-out labels cannot measure it ({gain.reason})"
        if gain.low <= 0:
            return "the held-out labels show no clear gain"
        for name in measure(self.before):
            if (self.estimate(name, 0.95).high or 0) < 0:
                return f"on held-out labels its {name} is clearly worse"
        if (self.estimate(AGREEMENT, 0.98, gain=False).low or 0) <= 0:
            return "on held-out labels the new judge is not clearly better than chance"
        return ""

    def estimate(self, name: str, level: float, gain: bool = True) -> Estimate:
        def statistic(rows: Array) -> float:
            # Every interval is over the same draws, so each draw is measured once.
            if (key := rows.tobytes()) not in self._drawn:
                self._drawn[key] = measure(self.before[rows]), measure(self.after[rows])
            old, new = self._drawn[key]
            if name not in old:
                raise UndefinedError("the labels are all alike")
            return new[name] - gain * old[name]

        return interval(statistic, self.groups, np.arange(len(self.groups)), level=level, draws=500)
