"""Fit pools, category weights and thresholds to labels, on evidence that is already gathered."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray
from scipy.optimize import minimize
from scipy.special import expit, log_expit

from sightcheck.judge import JudgeFolder
from sightcheck.judge.calibration import Pool, logit
from sightcheck.judge.case import find_route
from sightcheck.judge.formula import FLOOR, Thresholds
from sightcheck.types import Task, Verdict

Floats = NDArray[np.float64]

STIFFNESS = 6.0
"""How many labels it takes to move a weight as far as the labels alone would. Few labels are noisy."""
SPARSITY = 0.3
"""A probe that does not earn its time gets weight 0, and is no longer asked."""
LABEL_WEIGHT = 0.5
"""Of a rubric's own label, beside its sample's. It keeps each probability meaning what its question says."""


@dataclass
class _Table:
    """The answers of one route: a row for each, a column for each probe."""

    probes: list[str]
    floor: float
    samples: list[int] = field(default_factory=list)
    exponents: list[float] = field(default_factory=list)
    labels: list[bool | None] = field(default_factory=list)
    criteria: list[str] = field(default_factory=list)
    log_odds: list[list[float]] = field(default_factory=list)


def fit_pools(
    folder: JudgeFolder,
    task: Task,
    verdicts: Sequence[Verdict],
    targets: Sequence[float],
    routes: dict[str, Sequence[str]],
    importance: Sequence[float] | None = None,
) -> dict[str, Pool]:
    """Pools for these routes, over these probes, that bring the totals close to targets in 0..1.

    No weight is negative, so more evidence for a rubric never lowers the score.
    """
    fixed, tables = _tabulate(folder, task, verdicts, routes)
    if not tables:
        return {}
    wanted, counts = np.asarray(targets, float), np.asarray(importance or np.ones(len(targets)), float)
    blocks = [_Block(table) for table in tables.values()]
    edges = np.cumsum([block.columns.shape[1] for block in blocks])[:-1]
    stiff, sparse = (np.concatenate([getattr(b, name) for b in blocks]) for name in ("stiff", "sparse"))
    # Measured against the labels' own spread, so that the penalties mean the same on any scale.
    spread = max(float(np.cov(wanted, aweights=counts)), 1e-3)

    def loss(theta: Floats) -> tuple[float, Floats]:
        odds = [block.columns @ part for block, part in zip(blocks, np.split(theta, edges), strict=True)]
        logs = fixed + sum(
            np.bincount(b.samples, b.exponents * np.log(b.probability(z)), len(fixed))
            for b, z in zip(blocks, odds, strict=True)
        )
        totals = np.exp(logs)
        pull = counts * (totals - wanted) * totals / spread
        value = counts @ (totals - wanted) ** 2 / spread / 2 + stiff @ theta**2 / 2 + sparse @ theta
        slopes = []
        for block, z in zip(blocks, odds, strict=True):
            told = LABEL_WEIGHT * counts[block.samples] * block.labelled
            value -= told @ log_expit(np.where(block.labels, z, -z))
            through_total = pull[block.samples] * block.exponents * block.slope(z)
            slopes.append(block.columns.T @ (through_total + told * (expit(z) - block.labels)))
        return float(value), np.concatenate(slopes) + stiff * theta + sparse

    bounds = [(0 if is_probe else None, None) for block in blocks for is_probe in block.is_probe]
    theta = minimize(loss, np.zeros(len(sparse)), jac=True, method="L-BFGS-B", bounds=bounds).x
    return {name: b.pool(part) for name, b, part in zip(tables, blocks, np.split(theta, edges), strict=True)}


def fit_thresholds(scores: Sequence[float], usable: Sequence[bool]) -> Thresholds:
    """Keep where a sample is likelier usable than not, by a margin; reject where it is likelier not."""
    x, y = np.asarray(scores, float), np.asarray(usable, float)

    def loss(theta: Floats) -> float:
        z = theta[0] * (x - theta[1])
        return float(-(y * log_expit(z) + (1 - y) * log_expit(-z)).sum() + 1e-3 * theta[0] ** 2)

    slope, even = minimize(loss, [5.0, float(x.mean())], bounds=[(1, None), (0, 1)]).x
    return Thresholds(keep=round(min(even + logit(2 / 3) / slope, 1), 3), reject=round(even, 3))


class _Block:
    """A route's parameters: a bias, each criterion's offset, and each standardised probe's weight."""

    def __init__(self, table: _Table) -> None:
        found = np.array(table.log_odds)
        self.probes, self.floor, self.criteria = table.probes, table.floor, sorted(set(table.criteria))
        self.samples, self.exponents = np.array(table.samples), np.array(table.exponents)
        self.labels = np.array([bool(label) for label in table.labels])
        self.labelled = np.array([label is not None for label in table.labels])
        self.centre, self.scale = found.mean(axis=0), np.maximum(found.std(axis=0), 0.05)
        kinds = np.equal.outer(np.array(table.criteria), np.array(self.criteria))
        self.columns = np.column_stack([np.ones(len(found)), kinds, (found - self.centre) / self.scale])
        self.is_probe = np.arange(self.columns.shape[1]) > len(self.criteria)
        # Penalties follow a weight's effect on the total, or a minor category could never earn one.
        reach = 2 * self.exponents.sum() / len(set(table.samples))
        self.stiff = (
            reach**2 * STIFFNESS * np.array([0.01, *[0.5] * len(self.criteria), *[1] * len(self.probes)])
        )
        self.sparse = reach * SPARSITY * self.is_probe

    def probability(self, log_odds: Floats) -> Floats:
        return np.asarray(self.floor + (1 - self.floor) * expit(log_odds) + 1e-12)

    def slope(self, log_odds: Floats) -> Floats:
        """Of the probability's logarithm."""
        return np.asarray((1 - self.floor) * expit(log_odds) * expit(-log_odds) / self.probability(log_odds))

    def pool(self, theta: Floats) -> Pool:
        weights = np.round(theta[self.is_probe] / self.scale, 3)
        kept = {probe: float(weight) for probe, weight in zip(self.probes, weights, strict=True) if weight}
        offsets = zip(self.criteria, np.round(theta[~self.is_probe][1:], 3).tolist(), strict=True)
        return Pool(
            bias=round(float(theta[0] - weights @ self.centre), 3),
            weights=kept or {self.probes[0]: 0.0},
            offsets={criterion: offset for criterion, offset in offsets if offset},
        )


def _tabulate(
    folder: JudgeFolder, task: Task, verdicts: Sequence[Verdict], routes: dict[str, Sequence[str]]
) -> tuple[Floats, dict[str, _Table]]:
    """The part of each log total that no pool can move, and the evidence for the rest."""
    fixed, tables = np.zeros(len(verdicts)), dict[str, _Table]()
    for n, verdict in enumerate(verdicts):
        for answer, exponent in zip(
            verdict.rubrics, folder.formula(task).exponents(verdict.rubrics), strict=True
        ):
            name, route = find_route(folder.routes, answer, task)
            found = {evidence.source: evidence.probability for evidence in answer.evidence}
            rest = answer.probability or 0.0
            if name in routes and found.keys() >= set(routes[name]):
                table = tables.setdefault(name, _Table(list(routes[name]), route.floor))
                table.samples.append(n)
                table.exponents.append(exponent)
                table.labels.append(answer.label)
                table.criteria.append(answer.criterion)
                table.log_odds.append([logit(found[probe]) for probe in table.probes])
                rest = float(np.prod([found.get(expert, 1.0) for expert in route.experts]))
            fixed[n] += exponent * np.log(max(rest, FLOOR))
    return fixed, tables
