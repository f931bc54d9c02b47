"""Whether rivals come out in the labelled order.

Without ties, pairs labelled equal are left out, and the preferred candidate must score strictly higher.
With ties, every pair counts, and the judge calls a tie when the scores are within `margin`.
Nothing earns half credit.
"""

import numpy as np
from numpy.typing import ArrayLike

from sightcheck.metrics.agreement import Array, arrays, ratio

NO_PAIRS = "no scored pair, ties aside"
SIGNS = {"a": 1, "b": -1, "tie": 0}


def pair_accuracy(
    a: ArrayLike, b: ArrayLike, preferences: ArrayLike, *, ties: bool = False, margin: float = 0.0
) -> float:
    """`a` and `b` are scores; each preference is "a", "b" or "tie"."""
    return ratio(*pair_counts(a, b, preferences, ties=ties, margin=margin), NO_PAIRS)


def rival_accuracy(
    scores: ArrayLike, ratings: ArrayLike, rivals: ArrayLike, *, ties: bool = False, margin: float = 0.0
) -> float:
    """Pair accuracy over every two rated rows that have the same value in `rivals`."""
    return ratio(*rival_counts(scores, ratings, rivals, ties=ties, margin=margin), NO_PAIRS)


def pair_counts(
    a: ArrayLike, b: ArrayLike, preferences: ArrayLike, *, ties: bool = False, margin: float = 0.0
) -> tuple[Array, Array]:
    """For each pair, whether it is right and whether it counts."""
    first, second, wanted = arrays(a, b, [SIGNS[name] for name in np.asarray(preferences)])
    margin = margin if ties else 0.0
    said = (second < first - margin).astype(int) - (first < second - margin)
    counted = (wanted != 0) | ties
    return (said == wanted) & counted, counted


def rival_counts(
    scores: ArrayLike, ratings: ArrayLike, rivals: ArrayLike, *, ties: bool = False, margin: float = 0.0
) -> tuple[Array, Array]:
    """Pairs right and pairs counted, each credited to one of its two rows.

    Pairs are counted, never listed: a million rows may share one prompt.
    """
    score, rating, sets = arrays(scores, ratings, codes(rivals))
    size, level, sets = len(score), codes(rating), sets.astype(np.int64)
    ordered = np.sort(score)
    place = np.searchsorted(ordered, score)
    beats = np.searchsorted(ordered, score - (margin if ties else 0.0))
    right, counted = np.zeros(size), np.zeros(size)

    def below(cells: Array, among: Array, limit: Array | int) -> Array:
        """For each row, how many rows of its cell are in `among` and placed under its `limit`."""
        keys = np.sort((cells * size + place)[among])
        return np.asarray(np.searchsorted(keys, cells * size + limit) - np.searchsorted(keys, cells * size))

    # Two different rating levels share their leading bits and then part, at exactly one bit.
    for bit in range(int(level.max()).bit_length()):
        cells, higher = codes(sets * size + (level >> (bit + 1))), (level >> bit) & 1 == 1
        right += higher * below(cells, ~higher, beats)
        counted += higher * below(cells, ~higher, size)
    if ties:
        cells = codes(sets * size + level)
        tied = (np.bincount(cells)[cells] - 1) / 2
        right += tied - below(cells, np.ones(size, bool), beats)
        counted += tied
    return right, counted


def codes(values: ArrayLike) -> Array:
    """Each value's place among the distinct values, from 0."""
    return np.unique(np.asarray(values), return_inverse=True)[1]
