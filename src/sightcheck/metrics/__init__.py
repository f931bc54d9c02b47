"""Agreement with labels. A metric that has no value raises UndefinedError, or is None with a reason."""

from sightcheck.metrics.agreement import (
    UndefinedError,
    accuracy,
    auc,
    brier,
    calibration_error,
    f1,
    mae,
    pearson,
    precision,
    recall,
    spearman,
)
from sightcheck.metrics.evaluation import Comparison, Evaluation, Metric, compare, evaluate
from sightcheck.metrics.pairs import pair_accuracy, rival_accuracy
from sightcheck.metrics.resampling import Estimate, folds, interval, paired_difference, split
from sightcheck.metrics.rows import EvalRow

__all__ = [
    "Comparison",
    "Estimate",
    "EvalRow",
    "Evaluation",
    "Metric",
    "UndefinedError",
    "accuracy",
    "auc",
    "brier",
    "calibration_error",
    "compare",
    "evaluate",
    "f1",
    "folds",
    "interval",
    "mae",
    "pair_accuracy",
    "paired_difference",
    "pearson",
    "precision",
    "recall",
    "rival_accuracy",
    "spearman",
    "split",
]
