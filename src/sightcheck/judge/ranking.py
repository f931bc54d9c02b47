"""Rivals in order, with what separates each from the best."""

from collections.abc import Sequence

from sightcheck.types import Record, Verdict


class Ranked(Record):
    index: int
    """Its place among the candidates as they were given."""
    rank: int | None
    """1 is best, and equal scores share a rank. None for a candidate that could not be scored."""
    reason: str
    verdict: Verdict


def rank(verdicts: Sequence[Verdict]) -> list[Ranked]:
    """Each candidate was judged alone, so the order in which they came changes nothing."""
    scores = [verdict.score for verdict in verdicts if verdict.score is not None]
    best = max(verdicts, key=lambda verdict: (verdict.score or 0, verdict.model_dump_json()), default=None)
    ranked = [
        Ranked(index=n, rank=None, reason=verdict.error, verdict=verdict)
        if verdict.score is None or best is None
        else Ranked(
            index=n,
            rank=1 + sum(score > verdict.score for score in scores),
            reason=_shortfall(verdict, best),
            verdict=verdict,
        )
        for n, verdict in enumerate(verdicts)
    ]
    return sorted(ranked, key=lambda entry: entry.rank or len(ranked) + 1)


def _shortfall(verdict: Verdict, best: Verdict) -> str:
    theirs = {answer.question: answer.probability for answer in best.rubrics}
    gaps = [
        (other - answer.probability, f"{answer.question} {answer.probability:.2f} against {other:.2f}")
        for answer in verdict.rubrics
        if answer.probability is not None and (other := theirs.get(answer.question)) is not None
    ]
    return max(gaps)[1] if gaps and verdict.score != best.score else ""
