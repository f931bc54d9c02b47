"""Every metric that a set of labels allows, for one judge or for two."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from math import nan
from typing import Any

from sightcheck.cache import digest
from sightcheck.errors import UsageError
from sightcheck.metrics.agreement import Array, UndefinedError
from sightcheck.metrics.attribution import Cause, attribute
from sightcheck.metrics.measures import Measure, PairMeasure, measures
from sightcheck.metrics.resampling import Estimate, interval, paired_difference
from sightcheck.metrics.rows import EvalRow, Outcome, outcomes
from sightcheck.types import Record

MANY = 10_000
"""Past this many units an interval is narrow, and fewer resamples place it well enough."""
DRAWS, DRAWS_FOR_MANY = 1000, 200


class Metric(Estimate):
    unit: str
    n: int
    """The units it was computed on."""
    missing: int
    """Labelled units that the judge gave no answer for."""


class Coverage(Record):
    rows: int
    scored: int
    errors: dict[str, str]
    """By id."""


class Evaluation(Record):
    judge: str
    """The judge's fingerprint."""
    rubrics: str
    """A hash of the questions asked."""
    data: str
    """A hash of the rows and their labels."""
    tie_margin: float
    seed: int
    coverage: Coverage
    metrics: dict[str, Metric]
    failures: dict[Cause, list[str]]
    """Ids of the rows where the judge and the label disagree."""


class Difference(Metric):
    """`value` is `first` minus `second`, on what both judges answered."""

    first: float | None
    second: float | None


class Comparison(Record):
    first: Evaluation
    second: Evaluation
    scored_by_both: int
    differences: dict[str, Difference]
    fixed: list[str]
    """Ids of the rows whose decision agrees with `usable` under the first judge only."""
    broken: list[str]
    """The same, under the second judge only."""


def evaluate(rows: Iterable[EvalRow], *, tie_margin: float = 0.0, seed: int = 0) -> Evaluation:
    return _evaluate(outcomes(rows), tie_margin, seed)


def compare(
    first: Iterable[EvalRow], second: Iterable[EvalRow], *, tie_margin: float = 0.0, seed: int = 0
) -> Comparison:
    """Two judges' results for the same rows and labels, matched by id."""
    ours, theirs = outcomes(first), outcomes(second)
    if differing := {(o.row.id, o.data) for o in ours} ^ {(o.row.id, o.data) for o in theirs}:
        raise UsageError(
            f"The two results are not of the same data: row {min(differing)[0]!r} is missing from one, "
            "or has another instruction, file or label. Score one dataset with both judges."
        )
    pairs = [
        (_unscored(a), _unscored(b)) if a.error or b.error else (a, b)
        for a, b in zip(ours, theirs, strict=True)
    ]
    left = measures([a for a, _ in pairs], tie_margin)
    right = measures([replace(b, row=a.row) for a, b in pairs], tie_margin)
    changed = [a for a, b in pairs if not a.error and a.row.usable is not None and a.kept != b.kept]
    return Comparison(
        first=_evaluate(ours, tie_margin, seed),
        second=_evaluate(theirs, tie_margin, seed),
        scored_by_both=sum(not a.error for a, _ in pairs),
        differences={name: _difference(left[name], right[name], seed) for name in left if name in right},
        fixed=[a.row.id for a in changed if a.kept == a.row.usable],
        broken=[a.row.id for a in changed if a.kept != a.row.usable],
    )


def _unscored(outcome: Outcome) -> Outcome:
    return replace(outcome, scores=(nan,) * len(outcome.scores), error="one judge failed")


def _evaluate(found: Sequence[Outcome], tie_margin: float, seed: int) -> Evaluation:
    if not 0 <= tie_margin <= 1:
        raise UsageError(f"The tie margin is a gap between scores, from 0 to 1, not {tie_margin}.")
    errors = {outcome.row.id: outcome.error for outcome in found if outcome.error}
    return Evaluation(
        judge=next((judge for outcome in found for judge in outcome.judges), ""),
        rubrics=digest([outcome.questions for outcome in found]),
        data=digest([outcome.data for outcome in found]),
        tie_margin=tie_margin,
        seed=seed,
        coverage=Coverage(rows=len(found), scored=len(found) - len(errors), errors=errors),
        metrics={name: _metric(measure, seed) for name, measure in measures(found, tie_margin).items()},
        failures=attribute(found),
    )


def _metric(measure: Measure, seed: int) -> Metric:
    used = measure.answered
    columns = [column[used] for column in measure.columns]
    estimate = interval(measure.statistic, measure.groups[used], *columns, draws=_draws(used), seed=seed)
    if estimate.low is not None and estimate.low == estimate.high:
        # Ten right out of ten does not make a judge certain to be perfect.
        estimate = Estimate(value=estimate.value, reason="no interval: every resample gives this value")
    return Metric(**dict(estimate), **_counts(measure, used))


def _difference(first: Measure, second: Measure, seed: int) -> Difference:
    used = first.answered & second.answered
    sides = [[column[used] for column in measure.columns] for measure in (first, second)]
    groups = first.groups[used]
    estimate = paired_difference(first.statistic, groups, *sides, draws=_draws(used), seed=seed)
    a, b = (_value(first, side) for side in sides)
    return Difference(**dict(estimate), **_counts(first, used), first=a, second=b)


def _value(measure: Measure, columns: Sequence[Array]) -> float | None:
    try:
        return measure.statistic(*columns)
    except UndefinedError:
        return None


def _draws(used: Array) -> int:
    return DRAWS if used.sum() <= MANY else DRAWS_FOR_MANY


def _counts(measure: Measure, used: Array) -> dict[str, Any]:
    if isinstance(measure, PairMeasure):
        return {"unit": measure.unit, "n": int(measure.columns[1].sum()), "missing": measure.lost}
    return {"unit": measure.unit, "n": int(used.sum()), "missing": int((~used).sum())}
