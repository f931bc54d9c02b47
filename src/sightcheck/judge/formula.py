"""From rubric probabilities to category scores, a total and a decision."""

import math
from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import Annotated, Self

from pydantic import Field, model_validator

from sightcheck.types import Answer, Decision, Omitted, Probability, Record

CLEARLY_MET = 0.7
CLEARLY_FAILED = 0.2
FLOOR = 1e-4
"""Keeps scores in order when a model answers with a flat 0."""
MOST_WEIGHT = 1e15
"""A sum of weights that overflowed would leave the total to the gates alone."""


class Thresholds(Record):
    keep: Probability
    reject: Probability

    @model_validator(mode="after")
    def _in_order(self) -> Self:
        if self.reject > self.keep:
            raise ValueError(f"reject ({self.reject}) must not be above keep ({self.keep})")
        return self


class Part(Record):
    """One term of a sum: `weight`, times each dimension in `gates`, times the mean of those in `mean`."""

    weight: float = Field(gt=0, le=MOST_WEIGHT)
    gates: tuple[str, ...] = ()
    mean: tuple[str, ...] = Field(min_length=1)


class Formula(Record):
    """The total is a weighted geometric mean of the categories, times each gate's probability.

    With `parts` it is their sum instead, times each category that no part names.
    """

    weights: dict[str, Annotated[float, Field(ge=0, le=MOST_WEIGHT)]] = {}
    """By category; 1 where not listed. Weight 0 takes a category out, its gates too."""
    gates: tuple[str, ...] = ()
    """Criteria that nothing else can make up for."""
    parts: Annotated[tuple[Part, ...], Omitted] = ()

    @property
    def dimensions(self) -> list[str]:
        """The categories that the parts name."""
        return list(dict.fromkeys(name for part in self.parts for name in (*part.gates, *part.mean)))

    def counted(self, answers: Sequence[Answer]) -> list[Answer]:
        return [a for a in answers if self.weights.get(a.category, 1) > 0 or self._is_guard(a)]

    def sum_of_parts(self, categories: Mapping[str, float]) -> float | None:
        """None when a dimension that counts is unknown, since leaving it out could raise the total."""
        weights = {name: w for name in (*self.dimensions, *categories) if (w := self.weights.get(name, 1))}
        if not weights.keys() <= categories.keys():
            return None
        terms = [
            (part.weight * weights[name] / len(part.mean), [name, *(g for g in part.gates if g in weights)])
            for part in self.parts
            for name in part.mean
            if name in weights
        ]
        if not (whole := math.fsum(share for share, _ in terms)):
            return None
        earned = math.fsum(share * math.prod(categories[name] for name in names) for share, names in terms)
        others = math.prod(categories[n] ** weights[n] for n in weights if n not in self.dimensions)
        return float(others * earned / whole)

    def _is_guard(self, answer: Answer) -> bool:
        """Beside parts, a gate multiplies every dimension, and no weight takes it out."""
        return bool(self.parts) and answer.criterion in self.gates

    def exponents(self, answers: Sequence[Answer]) -> list[float]:
        """The total is the product of the probabilities, each to this power."""
        sizes: dict[str, int] = defaultdict(int)
        for answer in answers:
            if answer.probability is not None and answer.criterion not in self.gates:
                sizes[answer.category] += 1
        whole = sum(self.weights.get(category, 1) for category in sizes)

        def exponent(answer: Answer) -> float:
            weight = self.weights.get(answer.category, 1)
            if answer.probability is None or weight == 0:
                return 0
            return 1 if answer.criterion in self.gates else weight / whole / sizes[answer.category]

        return [exponent(answer) for answer in answers]

    def total(self, answers: Sequence[Answer]) -> float | None:
        """None when no rubric that counts was answered."""
        if self.parts:
            return self.sum_of_parts(self.categories(answers))
        exponents = self.exponents(answers)
        if not any(exponents):
            return None
        terms = (
            e * math.log(max(a.probability or 0, FLOOR)) for a, e in zip(answers, exponents, strict=True)
        )
        return math.exp(math.fsum(terms))

    def categories(self, answers: Sequence[Answer]) -> dict[str, float]:
        """Each category's total, as if it were the only one."""
        groups = defaultdict(list)
        for answer in answers:
            if answer.probability is not None and not self._is_guard(answer):
                groups[answer.category].append(answer)
        if self.parts:
            guards = [answer for answer in answers if self._is_guard(answer)]
            return {
                category: math.prod(a.probability for a in (*group, *guards) if a.probability is not None)
                for category, group in groups.items()
            }
        unweighted = Formula.model_construct(weights={}, gates=self.gates)
        return {category: unweighted.total(group) or 0.0 for category, group in groups.items()}

    def decide(
        self, answers: Sequence[Answer], score: float, thresholds: Thresholds | None
    ) -> tuple[Decision, str]:
        """The decision and its reason. Without thresholds, every rubric must be clearly met."""
        counted = self.counted(answers)
        odds = sorted(((a.probability, n) for n, a in enumerate(counted) if a.probability is not None))
        ranked = [(probability, counted[n]) for probability, n in odds]
        if failed := [answer for p, answer in ranked if p < 0.5 and self._is_guard(answer)]:
            return "reject", _explain("Failed", failed[0])
        lowest, weakest = ranked[0]
        gating = {name for part in self.parts for name in part.gates}
        for probability, answer in ranked:
            is_gate = answer.criterion in self.gates or answer.category in gating
            if probability < (0.5 if is_gate else CLEARLY_FAILED):
                return "reject", _explain("Failed", answer)
        if thresholds and score < thresholds.reject:
            return "reject", _explain(f"The score is under {thresholds.reject:.2f}. Weakest", weakest)
        for answer in counted:
            if answer.probability is None:
                return "review", _explain("Not checked", answer)
        if thresholds and score < thresholds.keep:
            return "review", _explain(f"The score is under {thresholds.keep:.2f}. Weakest", weakest)
        if not thresholds and lowest < CLEARLY_MET:
            return "review", _explain("In doubt", weakest)
        return "keep", ""


def _explain(lead: str, answer: Answer) -> str:
    notes = [found.note for found in answer.evidence if found.note and found.probability < 0.5]
    return " ".join([f"{lead}:", answer.question, *(notes or [answer.note])]).strip()
