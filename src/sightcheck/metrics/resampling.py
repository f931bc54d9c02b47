"""Intervals and splits. Rows of one group resemble each other, so they always move together."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import Annotated

import numpy as np
from numpy.typing import ArrayLike

from sightcheck.errors import UsageError
from sightcheck.metrics.agreement import Array, UndefinedError
from sightcheck.metrics.pairs import codes
from sightcheck.types import Omitted, Record

Statistic = Callable[..., float]
MIN_GROUPS = 5
MIN_DEFINED = 0.9
"""The share of resamples on which a statistic must have a value, for its interval to mean anything."""


class Estimate(Record):
    value: float | None = None
    low: float | None = None
    high: float | None = None
    reason: Annotated[str, Omitted] = ""
    """Why the value, or only its interval, is None."""


def interval(
    statistic: Statistic,
    groups: ArrayLike,
    *columns: ArrayLike,
    level: float = 0.95,
    draws: int = 1000,
    seed: int = 0,
) -> Estimate:
    """`statistic(*columns)`, with a percentile bootstrap over whole groups.

    interval(spearman, groups, scores, ratings)
    """
    group, values = codes(groups), [np.asarray(column) for column in columns]
    if any(len(column) != len(group) for column in values):
        raise UsageError(f"Got {len(group)} groups for columns of {[len(v) for v in values]} rows.")
    try:
        value = statistic(*values)
    except UndefinedError as error:
        return Estimate(reason=str(error))
    count = int(group.max(initial=0)) + 1
    if count < MIN_GROUPS:
        return Estimate(value=value, reason=f"an interval needs {MIN_GROUPS} groups")

    random, rows, found = np.random.default_rng(seed), np.arange(len(group)), []
    for _ in range(draws):
        copies = np.bincount(random.integers(count, size=count), minlength=count)
        drawn = np.repeat(rows, copies[group])
        with suppress(UndefinedError):
            found.append(statistic(*(column[drawn] for column in values)))
    if len(found) < MIN_DEFINED * draws:
        return Estimate(value=value, reason="it rests on too few groups for an interval")
    low, high = np.quantile(found, [(1 - level) / 2, (1 + level) / 2])
    return Estimate(value=value, low=low, high=high)


def paired_difference(
    statistic: Statistic,
    groups: ArrayLike,
    first: Sequence[ArrayLike],
    second: Sequence[ArrayLike],
    *,
    level: float = 0.95,
    draws: int = 1000,
    seed: int = 0,
) -> Estimate:
    """`statistic(*first) - statistic(*second)`, both on the same resamples.

    paired_difference(spearman, groups, (new_scores, ratings), (old_scores, ratings))
    """

    def difference(*columns: Array) -> float:
        return statistic(*columns[: len(first)]) - statistic(*columns[len(first) :])

    return interval(difference, groups, *first, *second, level=level, draws=draws, seed=seed)


def folds(groups: ArrayLike, k: int = 5, seed: int = 0) -> list[tuple[Array, Array]]:
    """`k` pairs of row numbers: (train, held out). Each row is held out once."""
    place = _shuffled(groups, seed)
    count = int(place.max(initial=-1)) + 1
    if not 2 <= k <= count:
        raise UsageError(f"Cannot make {k} folds from {count} groups; it takes at least 2, and a group each.")
    return [(np.flatnonzero(place % k != n), np.flatnonzero(place % k == n)) for n in range(k)]


def split(groups: ArrayLike, share: float = 0.7, seed: int = 0) -> tuple[Array, Array]:
    """Row numbers of two parts, neither empty. The first is as near `share` of the rows as groups allow."""
    place = _shuffled(groups, seed)
    ends = np.bincount(place).cumsum()
    if len(ends) < 2 or not 0 < share < 1:
        raise UsageError(
            f"Cannot take {share} of {len(ends)} groups; it takes 2, and a share between 0 and 1."
        )
    last = np.abs(ends[:-1] - share * len(place)).argmin()
    return np.flatnonzero(place <= last), np.flatnonzero(place > last)


def _shuffled(groups: ArrayLike, seed: int) -> Array:
    """Each row's group as a place in a random order, which the order of the rows does not change."""
    group = codes(groups)
    return np.random.default_rng(seed).permutation(int(group.max(initial=-1)) + 1)[group]
