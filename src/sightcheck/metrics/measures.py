"""Which metrics a set of labels allows, each with the columns it is computed from."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np

from sightcheck.metrics import agreement
from sightcheck.metrics.agreement import Array, ratio
from sightcheck.metrics.pairs import NO_PAIRS, codes, pair_counts, rival_counts
from sightcheck.metrics.resampling import Statistic
from sightcheck.metrics.rows import Outcome

LARGEST_K = 5
"""Larger sets of rivals are reported together."""


@dataclass(frozen=True)
class Measure:
    """One entry per labelled unit: a row, a rubric or a set of rivals."""

    statistic: Statistic
    groups: Array
    columns: tuple[Array, Array]
    """NaN where the judge gave no answer."""
    unit: str = "rows"

    @property
    def answered(self) -> Array:
        return np.asarray(~np.isnan(self.columns[0]))


Named = Iterator[tuple[str, Measure]]


def measures(outcomes: Sequence[Outcome], margin: float) -> dict[str, Measure]:
    """Names and lengths depend on the labels alone, so two judges' measures line up."""
    first: dict[str, str] = {}
    for outcome in outcomes:
        first.setdefault(outcome.rivals, outcome.row.group or outcome.rivals)
    group = dict(zip(first, codes(list(first.values())), strict=True))

    def groups(some: Sequence[Outcome]) -> Array:
        return np.array([group[outcome.rivals] for outcome in some])

    singles = [outcome for outcome in outcomes if len(outcome.scores) == 1]
    found = (
        *_decisions([o for o in singles if o.row.usable is not None], groups),
        *_ratings(singles, groups),
        *_orders("pair", [o for o in outcomes if o.row.preference], groups, margin),
        *_orders("rival", [o for rivals in rated_rivals(singles) for o in rivals], groups, margin),
        *_best(rated_rivals(singles), groups),
        *_rubrics(singles, groups),
    )
    return {name: measure for name, measure in found if len(measure.groups)}


def rated_rivals(outcomes: Sequence[Outcome]) -> list[list[Outcome]]:
    sets = _sets([o for o in outcomes if len(o.scores) == 1 and o.row.rating is not None])
    return [rivals for rivals in sets if len(rivals) > 1]


def _sets(outcomes: Sequence[Outcome]) -> list[list[Outcome]]:
    sets = defaultdict(list)
    for outcome in outcomes:
        sets[outcome.rivals].append(outcome)
    return list(sets.values())


Groups = Callable[[Sequence[Outcome]], Array]


def _scores(outcomes: Sequence[Outcome], index: int = 0) -> Array:
    return np.array([outcome.scores[index] for outcome in outcomes])


def _decisions(rows: Sequence[Outcome], groups: Groups) -> Named:
    group, scores, usable = groups(rows), _scores(rows), np.array([o.row.usable for o in rows], float)
    kept = np.where(np.isnan(scores), np.nan, [o.kept for o in rows])
    for statistic in (agreement.precision, agreement.recall, agreement.f1, agreement.accuracy):
        yield statistic.__name__, Measure(statistic, group, (kept, usable))
    for of_scores in (agreement.auc, agreement.brier, agreement.calibration_error):
        yield of_scores.__name__, Measure(of_scores, group, (scores, usable))


def _ratings(singles: Sequence[Outcome], groups: Groups) -> Named:
    rows = [o for o in singles if o.row.rating is not None]
    group, columns = groups(rows), (_scores(rows), np.array([o.row.rating for o in rows]))
    for statistic in (agreement.spearman, agreement.pearson, agreement.mae):
        yield statistic.__name__, Measure(statistic, group, columns)
    named = defaultdict(list)
    for outcome in singles:
        for name in outcome.row.ratings:
            named[name].append(outcome)
    for name, rows in sorted(named.items()):
        said = np.array([o.dimensions.get(name, o.scores[0]) for o in rows])
        columns = said, np.array([o.row.ratings[name] for o in rows])
        yield f"spearman/{name}", Measure(agreement.spearman, groups(rows), columns)


def _counts(kind: str, rows: Sequence[Outcome], ties: bool, margin: float) -> tuple[Array, Array, Array]:
    """For each set of rivals: pairs right, pairs counted, and pairs that errors kept from being counted."""
    sets, scored = codes([o.rivals for o in rows]), ~np.isnan(_scores(rows))

    def count(among: Array) -> list[Array]:
        some = [row for row, chosen in zip(rows, among, strict=True) if chosen]
        if not some:
            return [np.zeros(sets.max() + 1)] * 2
        a = np.nan_to_num(_scores(some))
        if kind == "pair":
            b, preferences = np.nan_to_num(_scores(some, 1)), np.array([o.row.preference for o in some])
            counts = pair_counts(a, b, preferences, ties=ties, margin=margin)
        else:
            counts = rival_counts(
                a, np.array([o.row.rating for o in some]), sets[among], ties=ties, margin=margin
            )
        return [np.bincount(sets[among], column, sets.max() + 1) for column in counts]

    right, counted = count(scored)
    # Only the labels decide which pairs count, so the zeros that stand in for errors are never compared.
    labelled = counted if scored.all() else count(np.ones(len(rows), bool))[1]
    return right, counted, labelled - counted


@dataclass(frozen=True)
class PairMeasure(Measure):
    """Each entry is a set of rivals, and the columns are its pairs right and counted."""

    lost: int = 0


def _orders(kind: str, rows: Sequence[Outcome], groups: Groups, margin: float) -> Named:
    if not rows:
        return
    sets = sorted(_sets(rows), key=lambda rivals: rivals[0].rivals)
    group = groups([rivals[0] for rivals in sets])
    sizes = np.array([len(rivals) if kind == "rival" else _candidates(rivals) for rivals in sets])
    for suffix, ties in (("", False), ("_with_ties", True)):
        right, counted, lost = _counts(kind, rows, ties, margin)
        labelled = counted + lost > 0
        columns = np.where(counted > 0, right, np.nan), counted
        share = partial(ratio, otherwise=NO_PAIRS)
        yield f"{kind}_accuracy{suffix}", PairMeasure(share, group, columns, "pairs", int(lost.sum()))
        # A set that lost a candidate would be easier than the one that was labelled.
        whole = np.where(lost > 0, np.nan, right == counted)
        for k in np.unique(np.minimum(sizes, LARGEST_K)) if sizes.max() > 2 else ():
            chosen = labelled & (np.minimum(sizes, LARGEST_K) == k)
            name = f"{kind}_set_accuracy{suffix}/K={k}{'+' if k == LARGEST_K else ''}"
            yield (
                name,
                Measure(agreement.accuracy, group[chosen], (whole[chosen], np.ones(chosen.sum())), "sets"),
            )


def _candidates(pairs: Sequence[Outcome]) -> int:
    return max(len({name for outcome in pairs for name in outcome.row.candidates}), 2)


def top_pick(rivals: Sequence[Outcome]) -> tuple[Outcome, Outcome]:
    """The best rated, and the judge's pick. Among equal top scores it picks the worst rated."""
    best = max(rivals, key=lambda o: (o.row.rating, o.scores[0]))
    return best, max(rivals, key=lambda o: (o.scores[0], -(o.row.rating or 0)))


def _best(sets: Sequence[Sequence[Outcome]], groups: Groups) -> Named:
    sets = [rivals for rivals in sets if len({o.row.rating for o in rivals}) > 1]
    right = [
        np.nan if any(o.error for o in rivals) else len({o.row.rating for o in top_pick(rivals)}) == 1
        for rivals in sets
    ]
    columns = np.array(right, float), np.ones(len(sets))
    yield "best_of_k_accuracy", Measure(agreement.accuracy, groups([s[0] for s in sets]), columns, "sets")


def _rubrics(rows: Sequence[Outcome], groups: Groups) -> Named:
    named = defaultdict(list)
    for outcome in rows:
        for check in outcome.checks:
            entry = outcome, np.nan if outcome.error else check.answer, check.label
            named["rubric_accuracy"].append(entry)
            named[f"rubric_accuracy/{check.criterion}"].append(entry)
    for name in sorted(named) if len(named) > 2 else list(named)[:1]:
        owners, answers, labels = zip(*named[name], strict=True)
        columns = np.array(answers), np.array(labels, float)
        yield name, Measure(agreement.accuracy, groups(owners), columns, "rubrics")
