"""PAR's loss, for one prompt in either layout. K counts rollouts, and N the places in a reply.

A place is a rubric's answer, or in the joint layout also the end of the reply.
"""

from dataclasses import dataclass
from typing import Any

import torch

from sightcheck.train.training import Training

Tensor = Any

YES, NO, END, OTHER, NOTHING = 0, 1, 2, 3, -1
"""What stands at a place. A rollout stops at END or OTHER, and has NOTHING after it."""

FORMAT_REWARD, ACCURACY_REWARD = 0.1, 0.9
MALFORMED_REWARD = -1.0
"""Below any wrong answer, or a model would learn to garble the replies that it is unsure of."""
GOLD_REWARD = 1.0
SHAPING = 0.1


@dataclass
class Group:
    """The rollouts of one prompt beside its gold reply."""

    said_KN: Tensor
    log_p_KN: Tensor
    """Of what was said. Anything finite where that is NOTHING."""
    old_log_p_KN: Tensor
    gold_N: Tensor
    after_gold_N: Tensor
    """At each place, after the gold reply so far: log-probabilities of YES, NO and, if joint, the rest."""


def well_formed(said_KN: Tensor, gold_N: Tensor) -> Tensor:
    """Where a legal answer stands in a reply that is not void. A wrong length voids it."""
    ends = gold_N == END
    too_short, too_long = ~ends & (said_KN == END), ends & (said_KN != END) & (said_KN != NOTHING)
    legal = torch.where(ends, said_KN == END, (said_KN == YES) | (said_KN == NO))
    return legal & ~(too_short | too_long).any(dim=1, keepdim=True)


def rewards(said_KN: Tensor, gold_N: Tensor, old_p_KN: Tensor) -> Tensor:
    """`0.1 + 0.9 * h * p_old`, with h = 1 if right and -1 if wrong."""
    earned = FORMAT_REWARD + ACCURACY_REWARD * torch.where(said_KN == gold_N, old_p_KN, -old_p_KN)
    return torch.where(well_formed(said_KN, gold_N), earned, MALFORMED_REWARD)


def advantages(rewards_KN: Tensor) -> Tensor:
    """Within each place's group, by the population's standard deviation. Equal rewards have none."""
    spread, mean = torch.std_mean(rewards_KN.double(), dim=0, correction=0)
    return torch.where(spread > 1e-6, (rewards_KN - mean) / spread, 0).to(rewards_KN.dtype)


def rescued_advantages(rewards_KN: Tensor, rescued_N: Tensor) -> tuple[Tensor, Tensor]:
    """The rollouts' and the gold answer's, which joins the groups of the `rescued` places."""
    with_gold = advantages(torch.cat([rewards_KN, torch.full_like(rewards_KN[:1], GOLD_REWARD)]))
    return torch.where(rescued_N, with_gold[:-1], advantages(rewards_KN)), with_gold[-1] * rescued_N


def clipped(ratio: Tensor, advantage: Tensor, settings: Training) -> Tensor:
    held = ratio.clamp(1 - settings.clip_low, 1 + settings.clip_high)
    return torch.maximum(-advantage * ratio, -advantage * held)


def shaped(gold_p: Tensor, advantage: Tensor) -> Tensor:
    return -advantage * gold_p / (gold_p + SHAPING)


def brier(after_gold_N: Tensor, gold_N: Tensor) -> Tensor:
    """On the probability that the judge reads: yes against no."""
    yes = (after_gold_N[:, YES] - after_gold_N[:, NO]).sigmoid()
    return (yes - (gold_N == YES).to(yes.dtype))[gold_N != END].square().mean()


def supervised_loss(after_gold_N: Tensor, gold_N: Tensor) -> Tensor:
    return torch.nn.functional.nll_loss(after_gold_N, gold_N)


def grpo_loss(group: Group, settings: Training) -> tuple[Tensor, dict[str, float]]:
    """The mean over places of each group's mean loss, and figures to log."""
    said, gold = group.said_KN, group.gold_N
    old_p = group.old_log_p_KN.exp() if settings.confidence_reward else torch.ones_like(group.old_log_p_KN)
    reward, formed = rewards(said, gold, old_p), well_formed(said, gold)
    if not settings.per_rubric:
        reward = reward.mean(dim=1, keepdim=True).expand_as(reward)
    right = formed & (said == gold)
    rescued = ~right.any(dim=0) & settings.rescue
    advantage, gold_advantage = rescued_advantages(reward, rescued)

    on_policy = clipped((group.log_p_KN - group.old_log_p_KN).exp(), advantage, settings) * (said != NOTHING)
    off_policy = shaped(group.after_gold_N.gather(1, gold[:, None])[:, 0].exp(), gold_advantage)
    loss = ((on_policy.sum(dim=0) + off_policy) / (len(said) + rescued)).mean()
    figures = {"reward": reward, "right": right, "well_formed": formed.all(dim=1), "rescued": rescued}
    return (
        loss + settings.brier * brier(group.after_gold_N, gold),
        {name: values.float().mean().item() for name, values in figures.items()},
    )
