"""Fit the scale of each rubric about a response, to labels on its dimensions and on the whole."""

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
from sightcheck.types import Task, Verdict

STIFFNESS = 0.5
"""Holds a scale near no change, against few labels."""
SPREAD = 0.2
"""How far a total is expected to lie from a person's rating."""


def fit_scales(
    folder: JudgeFolder, task: Task, verdicts: Sequence[Verdict], labels: Sequence[Label], importance: Floats
) -> dict[str, Scale]:
    """By criterion. A `rating` is held to the total, and `usable` says whether every dimension is met."""
    formula = folder.formula(task)
    categories = {answer.criterion: answer.category for verdict in verdicts for answer in verdict.rubrics}
    names = sorted(name for name, category in categories.items() if category in formula.dimensions)
    members = {d: [categories[name] == d for name in names] for d in formula.dimensions}
    fixed, odds = _factors(folder, task, verdicts, names)
    rated = np.array([[label.ratings.get(d) for d in members] for label in labels], float)
    ratings, usable = np.array([(label.rating, label.usable) for label in labels], float).T

    def loss(theta: Floats) -> float:
        slopes, biases = theta.reshape(2, -1)
        each = fixed * np.nan_to_num(expit(np.exp(slopes) * odds + biases), nan=1.0)
        found = np.column_stack([each[:, columns].prod(axis=1) for columns in members.values()])
        totals = [formula.sum_of_parts(dict(zip(members, row, strict=True))) or 0.0 for row in found.tolist()]
        missed = np.nan_to_num((totals - ratings) / SPREAD) ** 2 / 2
        surprise = _surprise(rated, found).sum(axis=1) + _surprise(usable, found.prod(axis=1))
        return float(importance @ (surprise + missed) + STIFFNESS * theta @ theta)

    theta = minimize(loss, np.zeros(2 * len(names)), method="L-BFGS-B", options={"ftol": 1e-5}).x
    return {
        name: Scale(slope=round(math.exp(slope), 3), bias=round(bias, 3))
        for name, slope, bias, column in zip(names, *theta.reshape(2, -1).tolist(), odds.T, strict=True)
        if not np.isnan(column).all()
    }


def _factors(
    folder: JudgeFolder, task: Task, verdicts: Sequence[Verdict], names: Sequence[str]
) -> tuple[Floats, Floats]:
    """By verdict and criterion: the factor that no scale moves, and the log-odds of any that one does."""
    fixed, odds = np.ones((len(verdicts), len(names))), np.full((len(verdicts), len(names)), np.nan)
    for row, verdict in enumerate(verdicts):
        for answer in (each for each in verdict.rubrics if each.criterion in names):
            _, route = find_route(folder.routes, answer, task)
            measured = [each.probability for each in answer.evidence if each.source in route.experts]
            said = all_hold(each.probability for each in answer.evidence if each.source not in route.experts)
            at = row, names.index(answer.criterion)
            if 0 < said < 1 and (route.model == "also" or not measured):
                fixed[at], odds[at] = math.prod(measured), logit(said)
            else:
                fixed[at] = answer.probability or 0.0
    return fixed, odds


def _surprise(labels: Floats, probabilities: Floats) -> Floats:
    """Cross-entropy, and 0 where there is no label."""
    near = np.clip(probabilities, 1e-4, 1 - 1e-4)
    return np.nan_to_num(-labels * np.log(near) - (1 - labels) * np.log(1 - near))
