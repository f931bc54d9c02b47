"""Fit the scale of each rubric about a response, to its dimension's ratings and to the totals."""

import math
from collections.abc import Sequence

import numpy as np
from scipy.optimize import minimize
from scipy.special import expit

from sightcheck.align.fit import Floats
from sightcheck.align.labels import Label
from sightcheck.judge import JudgeFolder
from sightcheck.judge.calibration import Scale, all_hold, logit
from sightcheck.judge.case import find_route
from sightcheck.types import Verdict

STIFFNESS = 0.5
"""Holds a scale near no change, against few labels."""
SPREAD = 0.2
"""How far a total is expected to lie from a person's rating."""


def fit_scales(
    folder: JudgeFolder,
    verdicts: Sequence[Verdict],
    labels: Sequence[Label],
    totals: Floats,
    importance: Floats,
) -> dict[str, Scale]:
    """By criterion. `totals` count only where a label speaks of the whole response."""
    assert folder.task is not None
    formula = folder.formula(folder.task)
    categories = {answer.criterion: answer.category for verdict in verdicts for answer in verdict.rubrics}
    names = sorted(categories)
    # Each probability is `fixed`, times the model's side where there is one that a scale can move.
    fixed, odds = np.ones((len(verdicts), len(names))), np.full((len(verdicts), len(names)), np.nan)
    for row, verdict in enumerate(verdicts):
        for answer in verdict.rubrics:
            _, route = find_route(folder.routes, answer, folder.task)
            measured = [each.probability for each in answer.evidence if each.source in route.experts]
            said = all_hold(each.probability for each in answer.evidence if each.source not in route.experts)
            at = row, names.index(answer.criterion)
            if 0 < said < 1 and (route.model == "also" or not measured):
                fixed[at], odds[at] = math.prod(measured), logit(said)
            else:
                fixed[at] = answer.probability or 0.0

    members = {d: [categories[name] == d for name in names] for d in formula.dimensions}
    rated = np.array([[label.ratings.get(d, np.nan) for d in members] for label in labels])
    is_whole = np.array([label.rating is not None or label.usable is not None for label in labels])

    def loss(theta: Floats) -> float:
        slopes, biases = theta.reshape(2, -1)
        odds_now = np.where(np.isnan(odds), np.inf, np.exp(slopes) * np.nan_to_num(odds) + biases)
        each = fixed * expit(odds_now)
        found = np.column_stack([each[:, columns].prod(axis=1) for columns in members.values()])
        near = np.clip(found, 1e-4, 1 - 1e-4)
        surprise = -np.nansum(rated * np.log(near) + (1 - rated) * np.log(1 - near), axis=1)
        sums = [formula.sum_of_parts(dict(zip(members, row, strict=True))) or 0.0 for row in found.tolist()]
        missed = is_whole * ((np.array(sums) - totals) / SPREAD) ** 2 / 2
        return float(importance @ (surprise + missed) + STIFFNESS * theta @ theta)

    theta = minimize(loss, np.zeros(2 * len(names)), method="L-BFGS-B", options={"ftol": 1e-5}).x
    return {
        name: Scale(slope=round(math.exp(slope), 3), bias=round(bias, 3))
        for name, slope, bias, column in zip(names, *theta.reshape(2, -1).tolist(), odds.T, strict=True)
        if not np.isnan(column).all()
    }
