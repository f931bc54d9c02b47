"""Agreement between arrays: the judge's first, the labels second."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from sightcheck.errors import UsageError

Array = NDArray[Any]
BINS = 10


class UndefinedError(UsageError):
    """A metric has no value on these rows. The message says why."""


def arrays(*columns: ArrayLike) -> list[Array]:
    """Equally long and finite, so that a failed row can never pass for a score."""
    values = [np.asarray(column, float) for column in columns]
    if any(value.ndim != 1 or value.shape != values[0].shape for value in values):
        raise UsageError(f"Expected flat arrays of one length, not shapes {[v.shape for v in values]}.")
    if not all(np.isfinite(value).all() for value in values):
        raise UsageError("A score or label is None, NaN or infinite. Leave failed rows out, and count them.")
    if not len(values[0]):
        raise UndefinedError("no scored rows")
    return values


def ratio(part: Array, whole: Array, otherwise: str) -> float:
    if not whole.any():
        raise UndefinedError(otherwise)
    return float(part.sum() / whole.sum())


def pearson(scores: ArrayLike, ratings: ArrayLike) -> float:
    x, y = arrays(scores, ratings)
    if len(x) < 3:
        raise UndefinedError("fewer than 3 rows")
    for name, values in (("rating", y), ("score", x)):
        if values.min() == values.max():
            raise UndefinedError(f"every {name} is the same")
    return float(np.corrcoef(x, y)[0, 1])


def spearman(scores: ArrayLike, ratings: ArrayLike) -> float:
    x, y = arrays(scores, ratings)
    return pearson(_ranks(x), _ranks(y))


def _ranks(values: Array) -> Array:
    """From 1; equal values share their mean rank. A bootstrap is several times slower on SciPy's."""
    _, places, counts = np.unique(values, return_inverse=True, return_counts=True)
    return np.asarray((counts.cumsum() - (counts - 1) / 2)[places])


def mae(scores: ArrayLike, ratings: ArrayLike) -> float:
    x, y = arrays(scores, ratings)
    if y.min() < 0 or y.max() > 1:
        raise UndefinedError("ratings are not on the scores' scale, 0 to 1")
    return float(np.abs(x - y).mean())


def precision(kept: ArrayLike, usable: ArrayLike) -> float:
    x, y = arrays(kept, usable)
    return ratio(x * y, x, "no row was kept")


def recall(kept: ArrayLike, usable: ArrayLike) -> float:
    x, y = arrays(kept, usable)
    return ratio(x * y, y, "no row is usable")


def f1(kept: ArrayLike, usable: ArrayLike) -> float:
    x, y = arrays(kept, usable)
    return ratio(2 * x * y, x + y, "no row was kept or is usable")


def accuracy(answers: ArrayLike, labels: ArrayLike) -> float:
    x, y = arrays(answers, labels)
    return float((x == y).mean())


def auc(scores: ArrayLike, usable: ArrayLike) -> float:
    """Area under the ROC curve."""
    x, y = arrays(scores, usable)
    good = y.sum()
    if good in (0, len(y)):
        raise UndefinedError("every label is the same")
    return float((_ranks(x) @ y - good * (good + 1) / 2) / (good * (len(y) - good)))


def brier(scores: ArrayLike, usable: ArrayLike) -> float:
    x, y = arrays(scores, usable)
    return float(np.square(x - y).mean())


def calibration_error(scores: ArrayLike, usable: ArrayLike) -> float:
    """The gap between mean score and usable share in ten equal bins, weighted by the rows in each."""
    x, y = arrays(scores, usable)
    bins = np.clip(x * BINS, 0, BINS - 1).astype(int)
    return float(np.abs(np.bincount(bins, x - y)).sum() / len(x))
