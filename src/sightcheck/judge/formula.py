"""From rubric probabilities to category scores, a total and a decision."""

import math
from collections import defaultdict
from collections.abc import Sequence
from typing import Annotated, Self

from pydantic import Field, model_validator

from sightcheck.types import Answer, Decision, Probability, Record

CLEARLY_MET = 0.7
CLEARLY_FAILED = 0.2
FLOOR = 1e-4
"""Keeps scores in order when a model answers with a flat 0."""


class Thresholds(Record):
    keep: Probability
    reject: Probability

    @model_validator(mode="after")
    def _in_order(self) -> Self:
        if self.reject > self.keep:
            raise ValueError(f"reject ({self.reject}) must not be above keep ({self.keep})")
        return self


class Formula(Record):
    """The total is a weighted geometric mean of the categories, times each gate's probability."""

    weights: dict[str, Annotated[float, Field(ge=0)]] = {}
    """By category; 1 where not listed. Weight 0 takes a category out, its gates too."""
    gates: tuple[str, ...] = ()
    """Criteria that nothing else can make up for."""

    def counted(self, answers: Sequence[Answer]) -> list[Answer]:
        return [answer for answer in answers if self.weights.get(answer.category, 1) > 0]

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
            if answer.probability is not None:
                groups[answer.category].append(answer)
        unweighted = Formula.model_construct(weights={}, gates=self.gates)
        return {category: unweighted.total(group) or 0.0 for category, group in groups.items()}

    def decide(
        self, answers: Sequence[Answer], score: float, thresholds: Thresholds | None
    ) -> tuple[Decision, str]:
        """The decision and its reason. Without thresholds, every rubric must be clearly met."""
        counted = self.counted(answers)
        odds = sorted(((a.probability, n) for n, a in enumerate(counted) if a.probability is not None))
        ranked = [(probability, counted[n]) for probability, n in odds]
        lowest, weakest = ranked[0]
        for probability, answer in ranked:
            if probability < (0.5 if answer.criterion in self.gates else CLEARLY_FAILED):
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
