"""Choose a threshold from labels, with a promise about precision that survives the choosing."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

START_RATIO = 1.5


@dataclass(frozen=True)
class Threshold:
    value: float
    """Keep a score of at least this."""
    promised: bool
    """Whether precision meets the target, at the stated confidence."""
    bound: float
    """Precision on rows like the labelled ones is at least this, at the stated confidence."""
    kept: int
    usable: int
    """How many labelled rows the threshold keeps, and how many of those are usable."""
    needed: int
    """The fewest kept labels that could promise the target, if all were usable."""


def choose_threshold(
    scores: Sequence[float], usable: Sequence[bool], precision: float, confidence: float = 0.95
) -> Threshold:
    """The lowest threshold that the labels, a random sample of the rows, show to reach `precision`.

    Given the score of rank k + 1, the labels above it are a binomial sample of what a threshold there
    keeps, so each k has an exact test. They run from strict to lenient, and a test that passes hands its
    error budget to the next (the fallback procedure). The budget starts out shared among a few ranks fixed
    in advance, so one early mistake does not end the search. So long as a stricter threshold is no less
    precise, the chance of a false promise is at most 1 - confidence.

    When no test passes, the result is the threshold with the best simultaneous bound, and is not `promised`.
    """
    from scipy.special import betainc, betaincinv

    if not (len(scores) == len(usable) > 0 and 0 < precision < 1 and 0 < confidence < 1):
        raise ValueError("Give one label for each score, and a precision and confidence between 0 and 1.")
    order = np.argsort(scores)[::-1]
    ranked, count, risk = np.asarray(scores, float)[order], len(scores), 1 - confidence
    # Cut k keeps what lies strictly above the next score down: k rows, or fewer when there are ties.
    values = np.append(np.nextafter(ranked[1:], np.inf), 0.0)
    kept = np.searchsorted(-ranked, -values, side="right")
    good = np.append(0, np.cumsum(np.asarray(usable, bool)[order]))[kept]
    shape = np.maximum(good, 1), kept - good + 1
    p_values = np.where(good > 0, betainc(*shape, precision), 1.0)

    starts = _starts(count, precision, risk)
    share, budget, best = risk / len(starts), 0.0, None
    for cut, p_value in enumerate(p_values):
        budget += share * (cut + 1 in starts)
        if budget and p_value <= budget:
            best = cut
        else:
            budget = 0.0

    promised, bound = best is not None, precision
    if best is None:
        bounds = np.where(good > 0, betaincinv(*shape, risk / count), 0.0)
        # Among cuts that meet the target on the labels themselves, if any does. An empty cut comes last.
        best = int(np.argmax(bounds + (good >= precision * kept) - 2 * (kept == 0)))
        bound = min(float(bounds[best]), precision)
        # Few labels leave wide gaps, and nothing speaks for the scores below the last one kept.
        values[best] = ranked[kept[best] - 1]
    return Threshold(float(values[best]), promised, bound, int(kept[best]), int(good[best]), min(starts))


def _starts(count: int, precision: float, risk: float) -> set[int]:
    """Ranks in a geometric series, from the first at which a share of the risk lets a test pass."""
    shares = 1
    while True:
        first = math.ceil(math.log(risk / shares) / math.log(precision))
        if first * START_RATIO**shares > count:
            return {max(first, min(count, round(first * START_RATIO**step))) for step in range(shares)}
        shares += 1
