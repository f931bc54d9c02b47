"""Fit a student's weights to its lessons."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from torch.nn.functional import binary_cross_entropy_with_logits

from sightcheck.runs.scorer import batched
from sightcheck.student.glance import EMBEDDING
from sightcheck.student.network import Network, Quiz
from sightcheck.train.loop import Batch, Schedule, fit
from sightcheck.train.workspace import Workspace

Tensor = Any

RIDGE = 1.0
EMBEDDING_SCALE = 1.5
"""Against 1 for a standardised measure. The embedding is a unit vector, so its weights are held tightly."""
MOST_ROWS = 50_000
"""For one linear head, which more would not move."""


@dataclass(frozen=True)
class Lesson:
    quiz: Quiz
    probabilities: list[float]
    weights: list[float]


def fit_linear_heads(network: Network, lessons: Sequence[Lesson]) -> None:
    """Ridge logistic regression for each head, with an offset for each criterion."""
    heads, criteria = (
        np.concatenate([getattr(each.quiz, n) for each in lessons]) for n in ("heads", "offsets")
    )
    owners = np.repeat(np.arange(len(lessons)), [len(lesson.weights) for lesson in lessons])
    for head in np.unique(heads).tolist():
        rows = np.flatnonzero(heads == head)
        chosen = np.unique(owners[rows[:: -(-len(rows) // MOST_ROWS)]])
        wanted = heads[np.isin(owners, chosen)] == head
        features, probabilities, weights = [], [], []
        for part in batched((lessons[n] for n in chosen), 256):
            own = torch.tensor([n == head for lesson in part for n in lesson.quiz.heads])
            features.append(network.features([lesson.quiz for lesson in part])[own])
            probabilities.append(_joined(part, "probabilities")[own])
            weights.append(_joined(part, "weights")[own])
        kinds = torch.as_tensor(criteria[np.isin(owners, chosen)][wanted])
        _fit_head(network, head, kinds, *map(torch.cat, (features, probabilities, weights)))


def _fit_head(
    network: Network, head: int, criteria: Tensor, features: Tensor, probabilities: Tensor, weights: Tensor
) -> None:
    centre, spread = features.mean(0), features[:, :-EMBEDDING].std(0, correction=0)
    spread = spread.where(spread > 1e-5, 1)
    scale = torch.cat([1 / spread, torch.full([EMBEDDING], EMBEDDING_SCALE)])
    inputs = (features - centre) * scale
    slopes, offsets, bias = (
        torch.zeros(n, requires_grad=True) for n in (len(scale), len(network.offsets), 1)
    )
    search = torch.optim.LBFGS([slopes, offsets, bias], max_iter=200, line_search_fn="strong_wolfe")

    def loss() -> Tensor:
        search.zero_grad()
        said = inputs @ slopes + offsets[criteria] + bias
        missed = binary_cross_entropy_with_logits(said, probabilities, weights, reduction="sum")
        size = slopes.square().sum() + offsets.square().sum() + 0.01 * bias.square().sum()
        (value := (missed + RIDGE / 2 * size) / weights.sum()).backward()
        return value

    search.step(loss)
    network.centres[head], network.spreads[head] = centre, spread
    network.slopes[head], network.biases[head] = slopes.detach() * scale, bias.item()
    network.offsets += offsets.detach()


def fit_network(
    network: Network,
    lessons: Sequence[Lesson],
    validation: Sequence[Lesson],
    schedule: Schedule,
    workspace: Workspace,
    progress: Callable[[int, int], None],
) -> int | None:
    """Learn what the linear heads missed. It ends as in its best epoch, perhaps 0, and returns that."""

    def missed(part: Sequence[Lesson]) -> Tensor:
        said = network([lesson.quiz for lesson in part])
        wanted = (_joined(part, name).to(said.device) for name in ("probabilities", "weights"))
        return binary_cross_entropy_with_logits(said, *wanted, reduction="sum")

    def loss(batch: Batch[Lesson]) -> Tensor:
        return missed(batch.examples) / len(batch.examples)

    def validate() -> float:
        return -sum(float(missed(part)) for part in batched(validation, 256)) / len(validation)

    with torch.no_grad():
        # The linear heads have seen these lessons, so the network must be clearly better to stay.
        at_first = validate() if validation else None
    fitted = fit(
        network,
        lessons,
        loss,
        schedule,
        workspace,
        validate=validate if validation else None,
        progress=progress,
    )
    if at_first is not None and at_first >= (fitted.best_score or 0):
        network.heads.data.zero_()
        return 0
    return fitted.best_epoch


def _joined(lessons: Sequence[Lesson], name: str) -> Tensor:
    return torch.tensor([value for lesson in lessons for value in getattr(lesson, name)])
