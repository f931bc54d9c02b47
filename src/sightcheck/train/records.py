"""What the loop keeps on disk: its checkpoint, and its figures for TensorBoard."""

import json
import math
from collections import Counter
from dataclasses import asdict, dataclass
from typing import Any

from sightcheck.errors import UsageError
from sightcheck.train.workspace import Workspace

Tensor = Any

LOGGED_POINTS = 500


@dataclass
class Fitted:
    steps: int = 0
    best_epoch: int | None = None
    """Counted from 1. None without validation."""
    best_score: float | None = None


class State:
    """All that a run has learnt, as one safetensors file that is replaced whole."""

    def __init__(self, module: Any, optimizer: Any, workspace: Workspace, plan: dict[str, Any]) -> None:
        frozen = {n for n, w in module.named_parameters(remove_duplicate=False) if not w.requires_grad}
        self.live = {name: value for name, value in module.state_dict().items() if name not in frozen}
        self.best: dict[str, Tensor] = {}
        self.fitted = Fitted()
        self._optimizer, self._path = optimizer, workspace.checkpoint
        self._plan = plan | {"weights": {name: list(value.shape) for name, value in self.live.items()}}

    def keep_if_best(self, epoch: int, score: float) -> None:
        if math.isfinite(score) and (self.fitted.best_score is None or score > self.fitted.best_score):
            self.fitted.best_epoch, self.fitted.best_score = epoch, score
            self.best = {name: value.clone() for name, value in self.live.items()}

    def save(self) -> None:
        from safetensors.torch import save_file

        groups = {"live": self.live, "best": self.best, **self._optimizer.state_dict()["state"]}
        tensors = {
            f"{g}/{k}": v.contiguous().clone() for g, group in groups.items() for k, v in group.items()
        }
        draft = self._path.with_suffix(".part")
        save_file(tensors, draft, {"run": json.dumps([self._plan, asdict(self.fitted)])})
        draft.replace(self._path)

    def restore(self) -> None:
        from safetensors import SafetensorError, safe_open

        if not self._path.exists():
            return
        groups: dict[str, dict[str, Tensor]] = {}
        try:
            with safe_open(self._path, "pt") as file:
                plan, fitted = json.loads(file.metadata()["run"])
                for key in file.keys():  # noqa: SIM118
                    group, _, name = key.partition("/")
                    groups.setdefault(group, {})[name] = file.get_tensor(key).clone()
        except (SafetensorError, KeyError, TypeError, ValueError) as error:
            raise UsageError(f"{self._path} is damaged ({error}). Delete it to start again.") from None
        if changed := [name for name, value in self._plan.items() if plan.get(name) != value]:
            raise UsageError(
                f"{self._path} is from a run that differs in: {', '.join(changed)}. Delete it to start again."
            )
        for name, value in groups.pop("live").items():
            self.live[name].copy_(value)
        self.best, self.fitted = groups.pop("best", {}), Fitted(**fitted)
        moments = {int(number): group for number, group in groups.items()}
        self._optimizer.load_state_dict(self._optimizer.state_dict() | {"state": moments})


class Log:
    """The main process's figures, averaged so that a long run of short steps is not slowed."""

    def __init__(self, workspace: Workspace, team: Any, done: int, total: int) -> None:
        from torch.utils.tensorboard import SummaryWriter

        self._writer = SummaryWriter(workspace.logs, purge_step=done + 1) if team.is_main_process else None
        self._every, self._sums, self._count = math.ceil(total / LOGGED_POINTS), Counter[str](), 0

    def __enter__(self) -> "Log":
        return self

    def __exit__(self, *_: object) -> None:
        if self._writer:
            self._writer.close()

    def add(self, figures: dict[str, float]) -> None:
        self._sums.update(figures)
        self._count += 1

    def write(self, step: int) -> None:
        if step % self._every == 0:
            for name, value in self._sums.items():
                self.scalar(name, value / self._count, step)
            self._sums, self._count = Counter(), 0

    def scalar(self, name: str, value: float, step: int) -> None:
        if self._writer:
            self._writer.add_scalar(name, value, step)
