"""One stretch of training, by TRL: GRPO on the judge's score, or SFT on the replies that it kept."""

import math
from collections.abc import Callable, Mapping, Sequence
from functools import lru_cache
from pathlib import Path
from typing import Any, Literal

from pydantic import Field

from sightcheck.coevolve.policy import Policy
from sightcheck.coevolve.situations import Reply, Situation
from sightcheck.errors import UsageError
from sightcheck.judge import Judge
from sightcheck.rewards import Reward
from sightcheck.rewards.trl import TRLReward
from sightcheck.train.loop import seeded
from sightcheck.types import Record, Sample


class Update(Record):
    method: Literal["grpo", "sft"] = "grpo"
    steps: int = Field(default=2700, ge=1)
    """The whole run's budget."""
    prompts: int = Field(default=32, ge=1)
    """In one step."""
    rollouts: int = Field(default=16, ge=2)
    """For each prompt, in GRPO."""
    learning_rate: float = Field(default=1e-5, gt=0)
    decay: bool = False
    """Whether the rate falls in a straight line over the budget, a stretch at a time."""
    kl: float = Field(default=0.02, ge=0)
    scale_rewards: Literal["group", "batch", "none"] = "group"
    """`group` makes as much of a judge's noise between equal rollouts as of a real difference."""
    lora_rank: int = Field(default=0, ge=0)
    """0 trains every weight."""
    max_tokens: int = Field(default=128, ge=1)
    at_once: int = Field(default=16, ge=1)
    """The most sequences that go through the policy together."""


class Learner:
    """A policy and its optimizer, which lasts from one stretch to the next. KL is always to the start."""

    def __init__(self, policy: Policy, settings: Update, folder: Path, seed: int) -> None:
        import torch

        self.policy: Policy = policy
        self.settings, self._folder = settings, folder
        if rank := settings.lora_rank:
            from peft import LoraConfig, get_peft_model

            lora = LoraConfig(r=rank, lora_alpha=2 * rank, target_modules="all-linear")
            with seeded(seed):
                policy.model = get_peft_model(policy.model, lora)
        self._weights = {name: w for name, w in policy.model.named_parameters() if w.requires_grad}
        self._optimizer = torch.optim.AdamW(
            self._weights.values(), settings.learning_rate, weight_decay=0, fused=True
        )

    def save(self, path: Path) -> None:
        import torch

        torch.save({"weights": self._weights, "optimizer": self._optimizer.state_dict()}, path)

    def restore(self, path: Path) -> None:
        import torch

        saved = torch.load(path, map_location="cpu", weights_only=True)
        self.policy.model.load_state_dict(saved["weights"], strict=False)
        self._optimizer.load_state_dict(saved["optimizer"])

    def train(self, lessons: Sequence[tuple[Situation, Reply]], judge: Judge, step: int, seed: int) -> None:
        """One pass over the lessons, `prompts` to a step, after `step` earlier ones."""
        from transformers import PrinterCallback

        rate = self.settings.learning_rate * (1 - self.settings.decay * step / self.settings.steps)
        self._optimizer.param_groups[0].update(lr=rate, initial_lr=rate)
        trainer = (self._grpo if self.settings.method == "grpo" else self._sft)(lessons, judge, seed)
        trainer.remove_callback(PrinterCallback)
        trainer.train()
        self.policy.model = trainer.accelerator.unwrap_model(trainer.model, keep_fp32_wrapper=False)
        if not all(weight.isfinite().all() for weight in self._weights.values()):
            raise UsageError("Training diverged: a weight is not a number. Lower update.learning_rate.")

    def _grpo(self, lessons: Sequence[tuple[Situation, Reply]], judge: Judge, seed: int) -> Any:
        from trl import GRPOConfig, GRPOTrainer

        def columns(n: int) -> dict[str, Any]:
            sample = lessons[n][0].sample
            return self.policy.inputs(sample) | {"n": n, "instruction": sample.instruction}

        def render(completion: str, row: Mapping[str, Any]) -> Sample:
            return lessons[int(row["n"])][0].answered(self.policy.read(completion))

        settings = self.settings
        arguments = self._arguments(len(lessons), settings.prompts * settings.rollouts, seed)
        config = GRPOConfig(
            **arguments,
            # TRL would write a whole step's rollouts at once, whatever the memory.
            generation_batch_size=math.lcm(arguments["per_device_train_batch_size"], settings.rollouts),
            num_generations=settings.rollouts,
            max_completion_length=settings.max_tokens,
            beta=settings.kl,
            scale_rewards=settings.scale_rewards,
        )
        config._n_gpu = min(config.n_gpu, 1)  # TRL refuses a process that sees several GPUs
        reward = TRLReward(_reward(judge), render)
        trainer = _private(GRPOTrainer)(
            reward_funcs=reward, args=config, **self._parts(len(lessons), columns)
        )
        if "ref" in getattr(trainer.model, "peft_config", ()):
            trainer.model.delete_adapter("ref")  # TRL's copy of the adapter so far; without it, the start
        return trainer

    def _sft(self, lessons: Sequence[tuple[Situation, Reply]], judge: Judge, seed: int) -> Any:
        from trl import SFTConfig, SFTTrainer

        def columns(n: int) -> dict[str, Any]:
            situation, target = lessons[n]
            completion = [{"role": "assistant", "content": [{"type": "text", "text": target.completion}]}]
            return self.policy.inputs(situation.sample) | {"completion": completion}

        config = SFTConfig(**self._arguments(len(lessons), self.settings.prompts, seed), max_length=None)
        config._n_gpu = min(config.n_gpu, 1)
        return _private(SFTTrainer)(args=config, **self._parts(len(lessons), columns))

    def _arguments(self, lessons: int, sequences: int, seed: int) -> dict[str, Any]:
        together = max(n for n in range(1, min(sequences, self.settings.at_once) + 1) if sequences % n == 0)
        on_gpu = self.policy.device.startswith("cuda")
        return {
            "output_dir": str(self._folder),
            "max_steps": math.ceil(lessons / self.settings.prompts),
            "per_device_train_batch_size": together,
            "gradient_accumulation_steps": sequences // together,
            "lr_scheduler_type": "constant",
            "use_cpu": self.policy.device == "cpu",
            "bf16": on_gpu,
            "activation_checkpointing": on_gpu,
            "seed": seed,
            "remove_unused_columns": False,
            "save_strategy": "no",
            "report_to": "none",
            "disable_tqdm": True,
        }

    def _parts(self, lessons: int, columns: Callable[[int], dict[str, Any]]) -> dict[str, Any]:
        from datasets import Dataset

        dataset = Dataset.from_dict({"n": list(range(lessons))}).with_transform(_Lazily(columns))
        return {
            "model": self.policy.model,
            "processing_class": self.policy.processor,
            "train_dataset": dataset,
            "optimizers": (self._optimizer, None),
        }


class _Lazily:
    """Decodes frames when their step comes, so that memory does not grow with the curriculum."""

    def __init__(self, columns: Callable[[int], dict[str, Any]]) -> None:
        self._columns = columns

    def __call__(self, batch: Mapping[str, list[int]]) -> dict[str, list[Any]]:
        rows = list(map(self._columns, batch["n"]))
        return {name: [row[name] for row in rows] for name in rows[0]}

    def __reduce__(self) -> tuple[Any, ...]:
        return object, ()  # `datasets` pickles a transform only to hash it, and would take the policy along


@lru_cache(maxsize=1)
def _reward(judge: Judge) -> Reward:
    """One for each judge, so that its failure rate is kept from one stretch to the next."""
    return Reward(judge)


def _private(trainer: type) -> type:
    """TRL reports to its makers each time that a trainer is made. Sightcheck reports nothing."""
    return type(trainer.__name__, (trainer,), {"_send_telemetry": lambda self: None})
