"""How one model's raw findings become probabilities that agree with people."""

import math
from collections.abc import Iterable, Sequence
from typing import Annotated

from pydantic import Field

from sightcheck.judge.formula import Thresholds
from sightcheck.types import Evidence, Omitted, Record, Task

MOST_LOG_ODDS = 12.0

Weight = Annotated[float, Field(ge=-1e6, le=1e6)]
"""Bounded, so that no sum of them overflows."""


class Pool(Record):
    """A rubric's log-odds: the bias, its criterion's offset, and the weighted log-odds of each probe."""

    bias: Weight = 0.0
    weights: dict[str, Weight] = Field(min_length=1)
    offsets: dict[str, Weight] = {}

    def probability(self, criterion: str, evidence: Sequence[Evidence]) -> float:
        found = sum(self.weights.get(each.source, 0) * logit(each.probability) for each in evidence)
        return sigmoid(self.bias + self.offsets.get(criterion, 0) + found)


class Scale(Record):
    """A correction to the model's side of a rubric about a response, in log-odds."""

    slope: float = Field(default=1.0, ge=0, le=1e6)
    bias: Weight = 0.0

    def probability(self, raw: float) -> float:
        return sigmoid(self.slope * logit(raw) + self.bias)


class TaskCalibration(Record):
    thresholds: Thresholds
    pools: dict[str, Pool] = {}
    """By route."""
    scales: Annotated[dict[str, Scale], Omitted] = {}
    """By criterion."""


class Calibration(Record):
    model: str
    """It is applied to this model and no other."""
    bit_strings: bool = False
    """Whether it was fitted on bit strings, whose scale is not that of isolated probabilities."""
    tasks: dict[Task, TaskCalibration] = {}


def all_hold(probabilities: Iterable[float]) -> float:
    """The weakest, times the root of the next, and so on: each one counts, yet length alone costs little."""
    return float(math.prod(p ** (0.5**n) for n, p in enumerate(sorted(probabilities)) if n < 64))


def sigmoid(log_odds: float) -> float:
    return 0.5 + 0.5 * math.tanh(log_odds / 2)


def logit(probability: float) -> float:
    edge = sigmoid(-MOST_LOG_ODDS)
    probability = min(max(probability, edge), 1 - edge)
    return math.log(probability / (1 - probability))
