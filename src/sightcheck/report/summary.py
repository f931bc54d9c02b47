"""Exact totals and a seeded sample, from one pass over any number of rows."""

import hashlib
import heapq
import re
from collections import Counter
from dataclasses import dataclass
from itertools import chain, islice, zip_longest

from sightcheck.types import Sample, Verdict

OUTCOMES = ("keep", "review", "reject", "error")
BINS = 20
MOST_NAMES = 500
"""Distinct criteria, causes or judges that are counted by name. Later ones are counted together."""
OTHER = "Other"

_PARTICULARS = [
    (re.compile(pattern), general)
    for pattern, general in (
        (r"^line \d+: ", ""),
        (r"(?s)^.*?\.\w{1,5}(?= (is|does|ends|has|cannot|lasts|uses|changed) )", "a file"),
        (r"(?<!\S)(\S*/[^\s,;:]*|\S+\.[a-z]\w{2,3}\b)", "a file"),
        (r"""(?<!\w)('[^']*'|"[^"]*")""", "…"),
        (r"(?<![\w-])(?<!HTTP )\d+([.,x]\d+)*", "N"),
    )
]


@dataclass(frozen=True, slots=True)
class ReportRow:
    id: str
    sample: Sample | None
    """None for a row that could not be read."""
    verdict: Verdict

    @property
    def outcome(self) -> str:
        verdict = self.verdict
        return "error" if verdict.status == "error" or verdict.score is None else verdict.decision or "review"


def cause(error: str) -> str:
    """The message without file names and numbers, so that like errors count together."""
    text = error[:1000]
    for pattern, general in _PARTICULARS:
        text = pattern.sub(general, text)
    return text[:1].upper() + text[1:160] or "No reason was given"


def score_bin(score: float) -> int:
    return min(int(score * BINS), BINS - 1)


class Summary:
    def __init__(self, size: int, seed: int) -> None:
        self.size, self.seed = size, seed
        self.totals: Counter[str] = Counter()
        self.bins = [Counter[str]() for _ in range(BINS)]
        self.asked: Counter[str] = Counter()
        self.failed: Counter[str] = Counter()
        """Samples, by criterion: two failed rubrics of one criterion count once."""
        self.causes: Counter[str] = Counter()
        self.judges: Counter[str] = Counter()
        self.uncalibrated = self.rows = 0
        self._drawn: dict[str, list[tuple[bytes, int, ReportRow]]] = {outcome: [] for outcome in OUTCOMES}

    def add(self, row: ReportRow) -> None:
        verdict, outcome = row.verdict, row.outcome
        self.rows += 1
        self.totals[outcome] += 1
        if verdict.judge:
            _count(self.judges, verdict.judge)
        if outcome == "error":
            _count(self.causes, cause(verdict.error))
        else:
            self.bins[score_bin(verdict.score or 0)][outcome] += 1
            self.uncalibrated += verdict.calibrated is False
            self._add_criteria(verdict)
        # The rows with the highest hashes are a uniform sample, whatever order they come in.
        ticket = hashlib.blake2b(f"{self.seed} {row.id!a}".encode(), digest_size=8).digest()
        drawn = self._drawn[outcome]
        (heapq.heappush if len(drawn) < self.size else heapq.heappushpop)(drawn, (ticket, self.rows, row))

    def _add_criteria(self, verdict: Verdict) -> None:
        failed: dict[str, bool] = {}
        for answer in verdict.rubrics:
            if answer.probability is not None:
                failed[answer.criterion] = answer.probability < 0.5 or failed.get(answer.criterion, False)
        for criterion, fails in failed.items():
            name = _count(self.asked, criterion)
            if fails:
                self.failed[name] += 1

    def sample(self) -> list[ReportRow]:
        """One of each outcome in turn, so that a rare outcome is shown whole."""
        turns = zip_longest(*(sorted(drawn, reverse=True) for drawn in self._drawn.values()))
        return [row for _, _, row in islice(filter(None, chain.from_iterable(turns)), self.size)]


def _count(counts: Counter[str], name: str) -> str:
    name = name if name in counts or len(counts) < MOST_NAMES else OTHER
    counts[name] += 1
    return name
