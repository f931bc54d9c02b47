"""A local model's settings. Nothing here imports torch, so a fully cached run starts at once."""

import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import cached_property
from typing import TYPE_CHECKING, get_args

from sightcheck.cache import digest
from sightcheck.errors import SampleError, UsageError
from sightcheck.models.model import Ask, Layout, Part
from sightcheck.models.prompts import isolated_prompt, joint_prompt
from sightcheck.models.weights import gpu_memory, model_revision, pick_device, pick_precision

if TYPE_CHECKING:
    from sightcheck.models.local.engine import Engine

ENGINE_VERSION = 1
"""Raise it with any change that moves an answer, so that cached answers are dropped."""

GPU_TOKEN_BUDGET = 16_384


def default_model_name(device: str) -> str:
    if not device.startswith("cuda"):
        return "HuggingFaceTB/SmolVLM2-500M-Video-Instruct"
    # The larger model's weights take 18 GiB. Total memory decides, not free, so the choice is repeatable.
    return "Qwen/Qwen3.5-9B" if gpu_memory(device) >= 22 * 2**30 else "Qwen/Qwen3.5-4B"


class LocalModel:
    """A Hugging Face model, by name or folder. Threads may share one; they take turns.

    `token_budget` is the size of one pass, which several asks may fill. It is set by default on a GPU.
    Without it each ask runs alone, so that its answers do not depend on its neighbours even by rounding.
    `tuned` chooses the engine that is built for speed on a GPU.
    """

    hard_answers = False
    hears = False
    is_remote = False

    def __init__(
        self,
        name: str | None = None,
        *,
        device: str | None = None,
        precision: str | None = None,
        layout: Layout = "isolated",
        token_budget: int | None = None,
        tuned: bool = False,
    ) -> None:
        if layout not in get_args(Layout):
            raise UsageError(f"Unknown layout {layout!r}. Use isolated or joint.")
        if token_budget is not None and token_budget < 1:
            raise UsageError(f"The token budget must be positive, not {token_budget}.")
        self.device = pick_device(device)
        self.precision = pick_precision(self.device, precision)
        if tuned and self.precision == "int8":
            raise UsageError("The tuned engine does not run in int8. Choose one of the two.")
        self.name = name or default_model_name(self.device)
        self.layout = layout
        self.tuned = tuned
        self.token_budget = token_budget or (GPU_TOKEN_BUDGET if self.device.startswith("cuda") else None)
        self.batch_size = (32 if tuned else 16) if self.token_budget else 1
        self._lock = threading.Lock()

    @cached_property
    def fingerprint(self) -> str:
        prompts = isolated_prompt("?"), joint_prompt(["?", "?"])
        settings = self.precision, self.layout, prompts, *(["tuned"] if self.tuned else [])
        return digest("local", ENGINE_VERSION, model_revision(self.name), *settings)

    @cached_property
    def engine(self) -> "Engine":
        """The loaded model."""
        from sightcheck.models.local.engine import Engine

        kind = Engine
        if self.tuned:
            from sightcheck.models.local.tuned import TunedEngine

            kind = TunedEngine
        return kind.load(self.name, self.device, self.precision, self.layout, self.token_budget)

    def ask(self, asks: Sequence[Ask]) -> list[list[float] | SampleError]:
        if not any(ask.questions for ask in asks):
            return [[] for _ in asks]
        with self._turn() as engine:
            finish = engine.start(asks)
        # Another thread may prepare its asks while this one waits for the GPU.
        return finish()

    def ask_plainly(self, ask: Ask) -> list[float]:
        """The reference for `ask`: one stock forward pass per question, with nothing shared."""
        with self._turn() as engine:
            return engine.ask_plainly(ask)

    def generate(self, prompt: Sequence[Part], *, system: str = "", max_tokens: int = 1024) -> str:
        with self._turn() as engine:
            return engine.generate(prompt, system, max_tokens)

    @contextmanager
    def _turn(self) -> Iterator["Engine"]:
        import torch

        # A trainer that calls for a reward may have autocast on, which would change the precision.
        with self._lock, torch.no_grad(), torch.autocast(torch.device(self.device).type, enabled=False):
            engine = self.engine
            try:
                yield engine
            except torch.OutOfMemoryError as error:
                raise engine.out_of_memory() from error
