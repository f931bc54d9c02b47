"""TRL's `GRPOTrainer`, and ms-swift, which calls a reward in nearly the same way."""

from collections.abc import Sequence
from typing import Any

from sightcheck.rewards.reward import Reward
from sightcheck.rewards.rows import COLUMNS, Render, check_lengths, from_text


class TRLReward:
    """`GRPOTrainer(reward_funcs=TRLReward(Reward(url), render), ...)`.

    Without `render`, the completion itself is judged, as a response.

    A failure is None when this is the trainer's only reward. Beside others None would count as 0,
    so it is the rivals' mean. `abstain` settles that in place of the trainer.
    """

    def __init__(
        self,
        reward: Reward,
        render: Render | None = None,
        *,
        name: str = "sightcheck",
        abstain: bool | None = None,
    ) -> None:
        self.reward, self.render, self.abstain, self.__name__ = reward, render, abstain, name

    def __call__(self, completions: Sequence[Any], **keywords: Any) -> Sequence[float | None]:
        prompts = keywords.get("prompts", keywords.get("messages", [None] * len(completions)))
        check_lengths(completions=completions, prompts=prompts, **{c: keywords.get(c) for c in COLUMNS})
        columns = {k: v for k, v in keywords.items() if isinstance(v, list) and len(v) == len(completions)}
        rows = [{name: values[n] for name, values in columns.items()} for n in range(len(completions))]
        scores = self.reward(
            [from_text(*each, self.render) for each in zip(completions, prompts, rows, strict=True)]
        )

        if log_metric := keywords.get("log_metric"):
            for name, value in scores.summary().items():
                log_metric(f"{self.__name__}/{name}", value)
        trainer = getattr(log_metric, "__self__", None)  # TRL shows a reward nothing else of the trainer.
        alone = len(getattr(trainer, "reward_funcs", ())) <= 1
        return scores.rewards if (alone if self.abstain is None else self.abstain) else scores.filled()
