"""A saved student's agreement with its teacher and with ratings, on groups that it never saw."""

from collections.abc import Sequence
from contextlib import closing

import numpy as np

from sightcheck.judge import Judge
from sightcheck.metrics import Estimate, interval, mae, pearson, spearman
from sightcheck.runs import Scorer
from sightcheck.train.distillation.pool import Labelled, Progress
from sightcheck.types import Verdict


def examine(student: Judge, rows: Sequence[Labelled], progress: Progress) -> dict[str, Estimate]:
    verdicts: list[Verdict] = []
    with closing(Scorer(student)) as scorer, progress(len(rows), "Examining") as advance:
        for batch in scorer.score(enumerate(row.entry.sample for row in rows)):
            verdicts += [verdict for _, verdict in batch]
            advance(len(batch))
    pairs = [(row, verdict) for row, verdict in zip(rows, verdicts, strict=True) if verdict.score is not None]
    if not pairs:
        return {}
    groups = np.array([row.entry.group for row, _ in pairs])
    own, taught, ratings = np.array([(v.score, row.score, row.entry.rating) for row, v in pairs], float).T
    alike = [row.decision == verdict.decision for row, verdict in pairs]
    figures = {
        "Pearson with the teacher": interval(pearson, groups, own, taught),
        "Mean distance from the teacher": interval(mae, groups, own, taught),
        "Same decision as the teacher": interval(np.average, groups, alike),
    }
    if (rated := ~np.isnan(ratings)).any():
        for name, scores in (("Spearman with ratings", own), ("The teacher's Spearman with ratings", taught)):
            figures[name] = interval(spearman, groups[rated], scores[rated], ratings[rated])
    if len(pairs) < len(rows):
        figures["Share that it could not score"] = Estimate(value=1 - len(pairs) / len(rows))
    return figures
