"""One call's rewards, in each form that a trainer can take."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from statistics import fmean

from sightcheck.errors import SightcheckError
from sightcheck.rollouts.outcome import LOWEST, Outcome, group_means

FLAT = 1e-3
"""Rivals closer than this teach nothing, though dividing by their spread makes it look so."""


class RewardError(SightcheckError):
    """Rewards that are missing, and cannot safely be stood in for."""


@dataclass(frozen=True)
class Scores:
    outcomes: Sequence[Outcome]
    groups: Sequence[str | None]
    """The same for rivals. None where the inputs could not be read."""
    recent: Sequence[tuple[str | None, float | None]] = ()
    """Groups and rewards, this call's included. Trainers spread rivals over several calls."""

    @property
    def rewards(self) -> list[float | None]:
        """For a trainer that can abstain: None where scoring failed through no fault of the policy."""
        return [outcome.reward for outcome in self.outcomes]

    def filled(self) -> list[float]:
        """For one that cannot: a failure gets its rivals' mean, else the mean of recent rewards."""
        means = group_means(self.recent) | group_means(zip(self.groups, self.rewards, strict=True))
        known = [reward for _, reward in self.recent if reward is not None]
        if not known:
            return self.strict()
        usual = fmean(known)
        pairs = zip(self.groups, self.rewards, strict=True)
        return [means.get(group, usual) if reward is None else reward for group, reward in pairs]

    def strict(self) -> list[float]:
        """For one that sees a sample at a time: a failure raises RewardError."""
        for outcome in self.outcomes:
            if outcome.reward is None:
                raise RewardError(f"There is no reward for a sample: {outcome.verdict.error}")
        return [reward for reward in self.rewards if reward is not None]

    def category(self, name: str) -> list[float]:
        """For a log. A sample without this category gets the others' mean, or NaN when none has it."""
        values = [LOWEST if each.forfeit else each.verdict.categories.get(name) for each in self.outcomes]
        mean = fmean([value for value in values if value is not None] or [math.nan])
        return [mean if value is None else value for value in values]

    def flat_groups(self) -> list[bool]:
        """For each group with two or more rewards, whether they are all but equal."""
        groups: dict[str | None, list[float]] = {}
        for group, reward in zip(self.groups, self.rewards, strict=True):
            if reward is not None:
                groups.setdefault(group, []).append(reward)
        return [max(rewards) - min(rewards) < FLAT for rewards in groups.values() if len(rewards) > 1]

    def summary(self) -> dict[str, float]:
        """For a log: the shares that failed, were forfeit and were flat, and each category's mean."""
        names = sorted({name for outcome in self.outcomes for name in outcome.verdict.categories})
        return {
            "failed": fmean([reward is None for reward in self.rewards] or [0]),
            "forfeit": fmean([bool(outcome.forfeit) for outcome in self.outcomes] or [0]),
            "flat_groups": fmean(self.flat_groups() or [0]),
            **{name: fmean(self.category(name)) for name in names},
        }
