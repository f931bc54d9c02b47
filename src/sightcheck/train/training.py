"""The settings of `sightcheck train`."""

from typing import Literal

from pydantic import Field, JsonValue

from sightcheck.models import Layout
from sightcheck.train.loop import Schedule

GRPO_ONLY = ("rollouts", "clip_low", "clip_high", "rescue", "brier", "confidence_reward", "per_rubric")


class Training(Schedule):
    """The layout is the judge's."""

    method: Literal["grpo", "supervised"] = "supervised"
    learning_rate: float = Field(default=3e-4, gt=0)
    batch_size: int = Field(default=4, ge=1)
    rank: int = Field(default=16, ge=0)
    """LoRA's. 0 trains the language model's layers whole, in float32."""
    held_out: float = Field(default=0.2, gt=0, lt=1)
    """The share of rows that is only measured."""
    balance: bool = True
    """Acts in the joint layout, where the model sees how many rubrics there are."""

    rollouts: int = Field(default=8, ge=2, le=1024)
    clip_low: float = Field(default=0.2, ge=0, le=1)
    clip_high: float = Field(default=0.28, ge=0)
    rescue: bool = True
    brier: float = Field(default=1, ge=0)
    confidence_reward: bool = True
    """False rewards an answer by whether it is right alone."""
    per_rubric: bool = True
    """False gives all of a rollout's tokens the advantage of its mean reward."""

    def in_effect(self, layout: Layout) -> dict[str, JsonValue]:
        """For the card, which must not claim a part of the method that did not act."""
        idle = {*(GRPO_ONLY if self.method != "grpo" else ()), *(("balance",) if layout != "joint" else ())}
        return {"layout": layout, **self.model_dump(exclude=idle)}
