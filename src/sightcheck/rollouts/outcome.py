"""A verdict as a reward: who is to blame when there is no score."""

from collections.abc import Hashable, Iterable
from statistics import fmean

from sightcheck.types import Record, Verdict

LOWEST = 0.0
"""Under every score, since a judge's formula never quite reaches 0."""


class Outcome(Record):
    """One rollout's result."""

    verdict: Verdict
    forfeit: str = ""
    """Why the policy's output earns the lowest reward: it holds NaN, is blank, or is absent."""

    @classmethod
    def failure(cls, error: object) -> "Outcome":
        return cls(verdict=Verdict(status="error", error=str(error)))

    @property
    def reward(self) -> float | None:
        """None when scoring failed through no fault of the policy; `verdict.error` says why."""
        return LOWEST if self.forfeit else self.verdict.score


class Reply(Record):
    judge: str
    """The fingerprint of the judge that is served, before any weights that the request gave."""
    outcomes: list[Outcome]


def group_means(rewards: Iterable[tuple[Hashable, float | None]]) -> dict[Hashable, float]:
    """Each group's mean, where it has any reward. Given to a failed rival, it is an advantage of 0."""
    groups: dict[Hashable, list[float]] = {}
    for group, reward in rewards:
        if reward is not None:
            groups.setdefault(group, []).append(reward)
    return {group: fmean(values) for group, values in groups.items()}
