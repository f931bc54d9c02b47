"""The one training loop. Any number of processes make the update that one does, and it resumes exactly."""

import math
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any, Generic, TypeVar

import numpy as np
from pydantic import Field

from sightcheck.errors import UsageError
from sightcheck.train.records import Fitted, Log, State
from sightcheck.train.workspace import Workspace, require_extra
from sightcheck.types import Record

Example = TypeVar("Example")
Tensor = Any

CHECKPOINT_SECONDS = 60.0


class Schedule(Record):
    """AdamW, with a rate that rises for `warmup` of the steps and then falls to nothing."""

    epochs: int = Field(default=1, ge=1)
    batch_size: int = Field(default=8, ge=1)
    """Examples in one update, over all processes."""
    learning_rate: float = Field(default=1e-3, gt=0)
    weight_decay: float = Field(default=0, ge=0)
    warmup: float = Field(default=0.1, ge=0, lt=1)
    max_gradient_norm: float = Field(default=1, gt=0)
    updates: int = Field(default=1, ge=1)
    """On each batch."""
    seed: int = Field(default=0, ge=0, lt=2**32)


@dataclass
class Batch(Generic[Example]):
    """The part of a batch that goes through the module at once."""

    examples: list[Example]
    seeds: list[int]
    """One for each example, new each epoch, and the same however the batch is divided."""
    memo: dict[str, Any] = field(default_factory=dict)
    """For the loss to keep things in, such as rollouts, from one update on this batch to the next."""
    figures: dict[str, float] = field(default_factory=dict)
    """Means over the examples that the loss wants logged."""


def processes(cpu: bool) -> Any:
    """Accelerate's view of the launch: `device`, `process_index`, `num_processes`, `wait_for_everyone()`."""
    require_extra()
    from accelerate import PartialState

    return PartialState(cpu=cpu)


@contextmanager
def seeded(seed: int) -> Iterator[None]:
    """For making a module's first weights. The caller's random state on the CPU is put back."""
    import torch

    with torch.random.fork_rng(devices=[]):
        torch.manual_seed(seed)
        yield


def fit(
    module: Any,
    examples: Sequence[Example],
    loss: Callable[[Batch[Example]], Tensor],
    schedule: Schedule,
    workspace: Workspace,
    *,
    validate: Callable[[], float] | None = None,
    at_once: int | None = None,
    progress: Callable[[int, int], None] | None = None,
) -> Fitted:
    """Train a module's unfrozen parameters where they lie, going on from the workspace's checkpoint.

    `loss` gives the mean over a batch's examples, of which it gets at most `at_once`. `validate` is called
    by every process after each epoch; higher is better, and the module ends in its best state, in eval mode.
    Dropout and batch statistics resume exactly, but depend on how batches are divided.
    """
    import torch
    from accelerate.utils import broadcast

    if not examples:
        raise UsageError("There are no examples to train on.")
    weights = [weight for weight in module.parameters() if weight.requires_grad]
    team = processes(cpu=weights[0].device.type == "cpu")
    optimizer = torch.optim.AdamW(weights, weight_decay=schedule.weight_decay, fused=True)
    state = State(module, optimizer, workspace, {"examples": len(examples), **schedule.model_dump()})
    state.restore()
    broadcast(list(state.live.values()))
    fitted, size = state.fitted, schedule.batch_size
    per_epoch = math.ceil(len(examples) / size)
    total, saved = per_epoch * schedule.epochs, time.monotonic()

    with seeded(schedule.seed), Log(workspace, team, fitted.steps, total) as log:
        for epoch in range(fitted.steps // per_epoch, schedule.epochs):
            random = np.random.default_rng([schedule.seed, epoch])
            order, seeds = random.permutation(len(examples)), random.integers(2**62, size=len(examples))
            module.train()
            for start in range(fitted.steps % per_epoch * size, len(examples), size):
                chosen = order[start : start + size]
                own = chosen[team.process_index :: team.num_processes].tolist()
                parts = [own[n : n + (at_once or size)] for n in range(0, len(own), at_once or size)]
                batches = [Batch([examples[n] for n in part], seeds[part].tolist()) for part in parts]
                _seed(team.device, int(seeds[chosen[0]]) + team.process_index)
                optimizer.param_groups[0]["lr"] = _rate(schedule, fitted.steps, total)
                for _ in range(schedule.updates):
                    log.add(_update(optimizer, loss, batches, len(chosen), schedule, team))
                fitted.steps += 1
                log.write(fitted.steps)
                if validate and fitted.steps % per_epoch == 0:
                    module.eval()
                    with torch.no_grad():
                        score = float(validate())
                    log.scalar("validation", score, fitted.steps)
                    state.keep_if_best(epoch + 1, score)
                due = fitted.steps == total or time.monotonic() - saved >= CHECKPOINT_SECONDS
                if due and team.is_main_process:
                    state.save()
                    saved = time.monotonic()
                if progress:
                    progress(fitted.steps, total)
    for name, value in state.best.items():
        state.live[name].copy_(value)
    module.eval()
    return fitted


def _rate(schedule: Schedule, step: int, total: int) -> float:
    rising = math.ceil(schedule.warmup * total)
    return schedule.learning_rate * min((step + 1) / (rising + 1), (total - step) / max(total - rising, 1))


def _seed(device: Any, seed: int) -> None:
    """A step's randomness follows from its number, so a checkpoint needs no random state."""
    import torch

    (torch.default_generator.manual_seed if device.type == "cpu" else torch.manual_seed)(seed)


def _update(
    optimizer: Any, loss: Any, batches: Sequence[Batch[Any]], count: int, schedule: Schedule, team: Any
) -> dict[str, float]:
    import torch

    weights, figures = optimizer.param_groups[0]["params"], dict[str, float]()
    own = sum(len(batch.examples) for batch in batches)
    for batch in batches:
        value = loss(batch)
        (value * (len(batch.examples) / count)).backward()
        for name, figure in {"loss": value.item(), **batch.figures}.items():
            figures[name] = figures.get(name, 0) + figure * len(batch.examples) / own
    if team.num_processes > 1:
        _sum_gradients(weights)
    norm = torch.nn.utils.clip_grad_norm_(weights, schedule.max_gradient_norm).item()
    if not math.isfinite(norm):
        raise UsageError("Training diverged: a gradient is not a number. Lower the learning rate.")
    optimizer.step()
    optimizer.zero_grad()
    return figures | {"gradient_norm": norm}


def _sum_gradients(weights: Sequence[Tensor]) -> None:
    """Not DistributedDataParallel, which wants each process to call the module once, and to have examples."""
    import torch
    from accelerate.utils import reduce

    used = weights[0].new_tensor([weight.grad is not None for weight in weights])
    flat = [(torch.zeros_like(w) if w.grad is None else w.grad).flatten() for w in weights]
    used, *sums = reduce(torch.cat([used, *flat]), "sum").split([len(weights), *map(len, flat)])
    for weight, users, gradient in zip(weights, used.tolist(), sums, strict=True):
        weight.grad = torch.empty_like(weight).copy_(gradient.view(weight.shape)) if users else None
