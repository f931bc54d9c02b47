"""What the policy keeps getting wrong, and which rows of the pool would teach it most."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from random import Random
from statistics import fmean

from sightcheck.coevolve.situations import Reply, Situation
from sightcheck.types import Record, Verdict

RECURRING, FREQUENT = 3, 0.1
"""A failure is systematic when it is seen this often, and in this share of its scenario's rows."""
MASTERED = 0.25
"""The weight of a scenario with no systematic failure, so that the policy does not forget it."""


class Weakness(Record):
    scenario: str
    dimension: str
    failures: int
    rows: int

    @property
    def rate(self) -> float:
        return self.failures / self.rows

    @property
    def is_systematic(self) -> bool:
        return self.failures >= RECURRING and self.rate >= FREQUENT


@dataclass(frozen=True)
class Lesson:
    situation: Situation
    target: Reply
    """The best reply known, by the judge: the row's own, or a rollout."""
    quality: float
    learnability: float
    """How far the policy's rollouts fall short of the target, on average."""
    category: float
    """1, plus the rate of the worst systematic failure that its rollouts show."""

    @property
    def priority(self) -> float:
        return self.quality * self.learnability * self.category


def failed(verdict: Verdict) -> set[str]:
    return {dimension for dimension, score in verdict.categories.items() if score < 0.5}


def diagnose(scenarios: Sequence[str], verdicts: Sequence[Verdict]) -> list[Weakness]:
    """The judge's failed dimensions on the anchor set, by scenario, the most frequent first."""
    scored = [(name, v) for name, v in zip(scenarios, verdicts, strict=True) if v.score is not None]
    rows = Counter(name for name, _ in scored)
    failures = Counter((name, dimension) for name, verdict in scored for dimension in sorted(failed(verdict)))
    found = (Weakness(scenario=s, dimension=d, failures=n, rows=rows[s]) for (s, d), n in failures.items())
    return sorted(found, key=lambda weakness: -weakness.rate)


def needs(scenarios: Sequence[str], weaknesses: Sequence[Weakness]) -> dict[str, float]:
    """Each scenario's weight, by its most frequent systematic failure."""
    worst = {w.scenario: w.rate for w in sorted(weaknesses, key=lambda w: w.rate) if w.is_systematic}
    return {name: MASTERED + worst.get(name, 0) for name in scenarios}


def draw(
    pool: Sequence[Situation], count: int, weights: Mapping[str, float], random: Random
) -> list[Situation]:
    """Distinct rows in random order. A scenario's share follows its weight, however rare in the pool."""
    sizes = Counter(situation.scenario for situation in pool)
    chosen = sorted(pool, key=lambda s: random.expovariate(weights[s.scenario] / sizes[s.scenario]))[:count]
    return random.sample(chosen, len(chosen))


def appraise(
    situation: Situation,
    rollouts: Sequence[tuple[Reply, Verdict]],
    own: Sequence[tuple[Reply, Verdict]],
    weaknesses: Sequence[Weakness],
) -> Lesson | None:
    """None when the judge could score none of the rollouts."""
    scores = [verdict.score for _, verdict in rollouts if verdict.score is not None]
    if not scores:
        return None
    known = [(v.score, reply) for reply, v in (*own, *rollouts) if v.score is not None]
    quality, target = max(known, key=lambda each: each[0])
    shown = {(situation.scenario, dimension) for _, verdict in rollouts for dimension in failed(verdict)}
    rates = [w.rate for w in weaknesses if w.is_systematic and (w.scenario, w.dimension) in shown]
    return Lesson(situation, target, quality, quality - fmean(scores), 1 + max(rates, default=0))


def rank(lessons: Sequence[Lesson]) -> list[Lesson]:
    """By priority within each scenario, and from each in step, so that any first part keeps the mix.

    Ranked as one, the scenario with the costliest failures would crowd out the others.
    """
    sizes, taken, placed = Counter(each.situation.scenario for each in lessons), Counter[str](), []
    for lesson in sorted(lessons, key=lambda each: -each.priority):
        taken[name := lesson.situation.scenario] += 1
        placed.append((taken[name] / sizes[name], lesson))
    return [lesson for _, lesson in sorted(placed, key=lambda each: each[0])]
