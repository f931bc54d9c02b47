"""Why a judge disagreed with a label: a missing rubric, a wrong judgement, or aggregation."""

from collections.abc import Sequence
from typing import Literal, get_args

from sightcheck.metrics.measures import rated_rivals, top_pick
from sightcheck.metrics.rows import Outcome

Cause = Literal["missing_rubric", "wrong_judgement", "aggregation", "unattributed"]


def attribute(outcomes: Sequence[Outcome]) -> dict[Cause, list[str]]:
    """The ids of the rows that the judge got wrong, each under one cause."""
    causes: dict[str, Cause] = {}
    for rivals in rated_rivals(outcomes):
        best, pick = top_pick(rivals)
        if best.row.rating != pick.row.rating and not any(outcome.error for outcome in rivals):
            causes[pick.row.id] = _misordered(best.failed[0], pick.failed[0])
    for outcome in outcomes:
        row = outcome.row
        if outcome.error:
            continue
        if row.preference in ("a", "b"):
            better, worse = (0, 1) if row.preference == "a" else (1, 0)
            if outcome.scores[better] <= outcome.scores[worse]:
                causes[row.id] = _misordered(outcome.failed[better], outcome.failed[worse])
        elif len(outcome.scores) == 1 and row.usable is not None and row.usable != outcome.kept:
            causes[row.id] = _wrongly_kept(outcome) if outcome.kept else _wrongly_dropped(outcome)
    return {cause: sorted(id for id in causes if causes[id] == cause) for cause in get_args(Cause)}


def _wrongly_kept(outcome: Outcome) -> Cause:
    faults = [check for check in outcome.checks if not check.label]
    if any(check.answer == 1 for check in faults):
        return "wrong_judgement"
    if any(check.answer == 0 for check in faults):
        return "aggregation"
    if faults or (outcome.checks and not outcome.unlabelled):
        return "missing_rubric"
    # Without labels, a fault that no rubric asked about looks the same as one that a rubric missed.
    return "aggregation" if outcome.failed[0] - {c.question for c in outcome.checks} else "unattributed"


def _wrongly_dropped(outcome: Outcome) -> Cause:
    """A usable sample is taken to meet every rubric that is not labelled otherwise."""
    if outcome.failed[0] - {check.question for check in outcome.checks if not check.label}:
        return "wrong_judgement"
    return "missing_rubric" if outcome.unanswered and not outcome.failed[0] else "aggregation"


def _misordered(better: frozenset[str], worse: frozenset[str]) -> Cause:
    """From the questions that each candidate failed."""
    return "aggregation" if worse - better else "wrong_judgement" if better - worse else "unattributed"
