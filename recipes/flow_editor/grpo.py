"""Flow-GRPO (Liu et al., 2025): sample with noise, so that each step has a likelihood, and climb it."""

import copy
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from statistics import fmean
from typing import Any

import torch
from torch import Tensor, nn
from torch.distributions import Normal, kl_divergence
from torchvision.transforms.functional import to_pil_image

from recipes.flow_editor.editor import Editor, make_scheduler, to_picture
from recipes.flow_editor.scenes import Scenes

GROUPS, RIVALS = 8, 8
UPDATES = 2
"""For each batch of rollouts. The second is off-policy, which is what the clipped ratio is for."""
NOISY_STEPS = 3
"""The rest are deterministic and not trained: there is no decoder here to hide noise that is added late."""
NOISE_LEVEL = 0.7
CLIP = 0.2
KL_WEIGHT = 0.01
LEARNING_RATE = 3e-4
TIMES = make_scheduler().sigmas

RewardFunction = Callable[..., tuple[dict[str, Any], dict[str, Any]]]
"""As flow_grpo calls it: images, prompts, metadata and reference images."""


@dataclass(frozen=True)
class Rollouts:
    path: Tensor  # N, NOISY_STEPS + 1, 3, H, W
    log_probs: Tensor  # N, NOISY_STEPS
    edits: Tensor  # N, 3, H, W


def sde_step(editor: Editor, noisy: Tensor, step: int, sources: Tensor, words: Tensor) -> Normal:
    """An Euler-Maruyama step of the SDE whose marginals are those of the editor's ODE."""
    time, dt = TIMES[step], TIMES[step + 1] - TIMES[step]
    variance = NOISE_LEVEL**2 * time / (1 - time.minimum(TIMES[1]))  # it has no limit at time 1
    velocity = editor(noisy, time, sources, words)
    drift = velocity + variance / (2 * time) * (noisy + (1 - time) * velocity)
    return Normal(noisy + drift * dt, (variance * -dt).sqrt())


@torch.no_grad()
def roll_out(editor: Editor, sources: Tensor, words: Tensor, random: torch.Generator) -> Rollouts:
    path, log_probs = [torch.randn(sources.shape, generator=random)], []
    for step in range(NOISY_STEPS):
        following = sde_step(editor, path[-1], step, sources, words)
        path.append(torch.normal(following.mean, following.stddev, generator=random))
        log_probs.append(following.log_prob(path[-1]).sum(dim=(1, 2, 3)))
    noisy = path[-1]
    for time, dt in zip(TIMES[NOISY_STEPS:-1], TIMES.diff()[NOISY_STEPS:], strict=True):
        noisy = noisy + editor(noisy, time, sources, words) * dt
    return Rollouts(torch.stack(path, dim=1), torch.stack(log_probs, dim=1), to_picture(noisy))


def score(reward_fn: RewardFunction, scenes: Scenes, edits: Tensor) -> dict[str, list[float]]:
    """All that a judge is shown: the edit, the instruction and the source."""
    details, _ = reward_fn(edits, scenes.instructions, None, list(map(to_pil_image, scenes.sources)))
    return details


def group_advantages(rewards: Tensor) -> Tensor:
    """Over the whole batch's spread, so that a group of near equals is not blown up into noise."""
    groups = rewards.view(-1, RIVALS)
    centred = groups - groups.mean(dim=1, keepdim=True)
    return (centred / (rewards.std() + 1e-4)).flatten()


def clipped_gain(ratio: Tensor, advantages: Tensor) -> Tensor:
    return (ratio * advantages).minimum(ratio.clamp(1 - CLIP, 1 + CLIP) * advantages)


def tune(
    editor: Editor, reward_fn: RewardFunction, iterations: int, random: torch.Generator
) -> Iterator[dict[str, float]]:
    """Changes `editor`, and gives each iteration's means for a log."""
    reference = copy.deepcopy(editor).requires_grad_(False)
    optimizer = torch.optim.Adam(editor.parameters(), LEARNING_RATE, fused=True)
    for _ in range(iterations):
        scenes = Scenes.draw(GROUPS, random).repeat(RIVALS)
        sources, words = scenes.sources, scenes.words
        rollouts = roll_out(editor, sources, words, random)
        details = score(reward_fn, scenes, rollouts.edits)
        advantages = group_advantages(torch.tensor(details["avg"]))

        kls, clipped = [], []
        for rows in torch.arange(len(sources)).chunk(UPDATES):
            optimizer.zero_grad()
            for step in range(NOISY_STEPS):
                given = (rollouts.path[rows, step], step, sources[rows], words[rows])
                policy = sde_step(editor, *given)
                log_probs = policy.log_prob(rollouts.path[rows, step + 1]).sum(dim=(1, 2, 3))
                ratio = (log_probs - rollouts.log_probs[rows, step]).exp()
                kl = kl_divergence(policy, sde_step(reference, *given)).sum(dim=(1, 2, 3))
                (KL_WEIGHT * kl - clipped_gain(ratio, advantages[rows])).mean().backward()
                kls.append(kl.mean().item())
                clipped.append(((ratio - 1).abs() > CLIP).float().mean().item())
            nn.utils.clip_grad_norm_(editor.parameters(), 1.0)
            optimizer.step()
        yield {"kl": fmean(kls), "clipped": fmean(clipped)} | {k: fmean(v) for k, v in details.items()}
