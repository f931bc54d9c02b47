"""Which labels would teach the judge most, and in what order to ask for them."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import chain, islice, pairwise, zip_longest
from statistics import median

from sightcheck.errors import SampleError
from sightcheck.runs import Result, Row
from sightcheck.serve.review.items import Item, Key, default_group, identify
from sightcheck.types import Verdict

SITTING = 500
"""Most new questions in one sitting. Only their rows are held in memory."""
NEAR = 0.25
"""A score this far from a threshold, or from its rival's, leaves no doubt."""
AT_ODDS = "The judge is at odds with a label"


@dataclass(frozen=True, slots=True)
class Queue:
    items: list[Item]
    start: int
    """Items before this one were labelled earlier, and are there to be revised."""
    failed: int
    """Rows that cannot be shown, for want of a score."""


@dataclass(frozen=True, slots=True)
class Lead:
    """The little of a row, or of two rival rows, that choosing keeps in memory."""

    positions: tuple[int, ...]
    key: Key
    rivals: str
    group: str
    scores: tuple[float, ...]
    decision: str | None
    judge: str
    criterion: str
    """The one that fails worst."""
    doubt: float
    conflict: float
    at_odds: bool
    rating: float | None
    """On the dataset's own scale."""


def choose(results: Callable[[], Iterable[Result]], labelled: Mapping[Key, Row]) -> Queue:
    """Reads `results()` twice: to rank every row, then to fetch the chosen ones."""
    leads: dict[Key, Lead] = {}
    failed = 0
    for position, result in enumerate(results()):
        if lead := _lead(position, result, labelled):
            leads.setdefault(lead.key, lead)
        else:
            failed += 1
    singles = [lead for lead in leads.values() if len(lead.key) == 1]
    for key, row in labelled.items():
        if key not in leads and len(rivals := [leads[(k,)] for k in key if (k,) in leads]) == 2:
            leads[key] = _pair(rivals[0], rivals[1], row)
    leads = {pair.key: pair for pair in _closest_rivals(singles, leads)} | leads

    # A label goes back to its author once for each judge that disputes it.
    done = {
        key: leads[key]
        for key, row in labelled.items()
        if key in leads and not (leads[key].at_odds and row.fields.get("judged_by") != leads[key].judge)
    }
    reasons = _reasons(singles)
    worth = {key: sum(reasons(lead).values()) for key, lead in leads.items() if key not in done}
    ranked = _spread([leads[key] for key in worth], worth, done.values())
    chosen = [*done.values(), *islice(_take_turns(ranked, singles), SITTING)]

    wanted = {position for lead in chosen for position in lead.positions}
    found = {position: result for position, result in enumerate(results()) if position in wanted}
    items = []
    for lead in chosen:
        parts, why = [found[position] for position in lead.positions], reasons(lead)
        verdicts = [verdict for part in parts for verdict in part.verdicts]
        reason = max(why, key=why.__getitem__) if any(why.values()) else "A clear case"
        items.append(Item([part.row for part in parts], verdicts, lead.key, lead.group, reason))
    return Queue(items, len(done), failed)


def _lead(position: int, result: Result, labelled: Mapping[Key, Row]) -> Lead | None:
    row, verdicts = result.row, result.verdicts
    if result.outcome == "error":
        return None
    try:
        samples = row.samples()
        rivals, key = identify(samples)
    except SampleError:
        return None
    answers = [answer for verdict in verdicts for answer in verdict.rubrics]
    weakest = min((a.probability for a in answers if a.probability is not None), default=1.0)
    findings = ([found.probability for found in answer.evidence] for answer in answers if answer.evidence)
    scores, said = tuple(verdict.score or 0.0 for verdict in verdicts), labelled.get(key)
    return Lead(
        positions=(position,),
        key=key,
        rivals=rivals,
        group=row.group or default_group(samples[0]),
        scores=scores,
        decision=verdicts[0].decision,
        judge=verdicts[0].judge,
        criterion=next((answer.criterion for verdict in verdicts for answer in verdict.failed), ""),
        doubt=1.0 if result.outcome == "review" else _near(weakest, 0.5),
        conflict=max(chain([0.0], (2 * min(max(odds) - 0.5, 0.5 - min(odds)) for odds in findings))),
        at_odds=_misordered(scores, said or row) if row.is_pair else _disputed(verdicts[0], row, said),
        rating=None if said else row.rating,
    )


def _disputed(verdict: Verdict, row: Row, said: Row | None) -> bool:
    """A label from a review overrides the dataset's."""
    row = said or row
    answers = {a.question: a.probability >= 0.5 for a in verdict.rubrics if a.probability is not None}
    return (
        (row.usable is not None and row.usable != (verdict.decision == "keep"))
        or any(r.label not in (None, answers.get(r.question, r.label)) for r in row.rubrics or ())
        or _misrated(verdict.decision, said.rating if said else None)
        or any(
            abs(verdict.categories.get(name, n) - n) > 0.5
            for name, n in (said.ratings if said else {}).items()
        )
    )


def _misrated(decision: str | None, rating: float | None) -> bool:
    return rating is not None and (rating <= 0.25 if decision == "keep" else rating >= 0.75)


def _misordered(scores: Sequence[float], row: Row) -> bool:
    a, b = scores
    return {"a": a <= b, "b": b <= a}.get(row.preference or "", False)


def _near(value: float, mark: float) -> float:
    return max(0.0, 1 - abs(value - mark) / NEAR)


def _pair(a: Lead, b: Lead, said: Row | None = None) -> Lead:
    scores = a.scores + b.scores
    at_odds = said is not None and _misordered(scores, said)
    return replace(a, positions=a.positions + b.positions, key=a.key + b.key, scores=scores, at_odds=at_odds)


def _closest_rivals(singles: Sequence[Lead], known: Mapping[Key, Lead]) -> Iterator[Lead]:
    """From each set of rivals, the two that the judge can least tell apart and that are not a pair yet."""
    sets = defaultdict(list)
    for lead in sorted(singles, key=lambda lead: lead.scores):
        sets[lead.rivals].append(lead)
    for rivals in sets.values():
        new = [
            (a, b) for a, b in pairwise(rivals) if a.key + b.key not in known and b.key + a.key not in known
        ]
        if new:
            closest = min(new, key=lambda two: two[1].scores[0] - two[0].scores[0])
            a, b = sorted(closest, key=lambda lead: lead.positions)  # By score, B would always lead.
            yield _pair(a, b)


def _reasons(singles: Sequence[Lead]) -> Callable[[Lead], dict[str, float]]:
    """Gives the reasons to ask about a lead, each with its worth."""
    # Results do not hold the thresholds, but the lowest score that passed each one lies just above it.
    passed = ([lead.scores[0] for lead in singles if lead.decision == name] for name in ("keep", "review"))
    thresholds = [min(scores) for scores in passed if scores] or [0.5]
    ratings = [0.0, 1.0] if all(0 <= (lead.rating or 0) <= 1 for lead in singles) else []
    ratings += [lead.rating for lead in singles if lead.rating is not None]
    low, span = min(ratings), max(ratings) - min(ratings)

    def reasons(lead: Lead) -> dict[str, float]:
        if len(lead.scores) == 2:
            return {AT_ODDS: 3.0 * lead.at_odds, "Rivals with close scores": _near(*lead.scores)}
        rating = (lead.rating - low) / span if span and lead.rating is not None else None
        return {
            AT_ODDS: 3.0 * (lead.at_odds or _misrated(lead.decision, rating)),
            "Near a threshold": max(lead.doubt, *(_near(lead.scores[0], mark) for mark in thresholds)),
            "Evidence in conflict": lead.conflict,
        }

    return reasons


def _spread(leads: Iterable[Lead], worth: Mapping[Key, float], done: Iterable[Lead]) -> list[Lead]:
    """Best first, where a lead is worth less for each better one in its group or with its fault."""
    groups, criteria = Counter[str](), Counter[str]()
    shares = {}
    for lead in chain(done, sorted(leads, key=lambda lead: (-worth[lead.key], lead.key))):
        groups[lead.group] += 1
        criteria[lead.criterion] += 1
        if lead.key in worth:
            # The constant lets clear cases spread too.
            shares[lead] = (0.1 + worth[lead.key]) / groups[lead.group] / criteria[lead.criterion] ** 0.5
    return sorted(shares, key=shares.__getitem__, reverse=True)


def _take_turns(ranked: Sequence[Lead], singles: Sequence[Lead]) -> Iterator[Lead]:
    """A bad case, a good one, a bad one, a good one, a pair."""
    mixed = len({lead.decision == "keep" for lead in singles}) == 2
    middle = median([lead.scores[0] for lead in singles] or [0.0])
    good, bad, pairs = list[Lead](), list[Lead](), list[Lead]()
    for lead in ranked:
        is_good = lead.decision == "keep" if mixed else lead.scores[0] > middle
        (pairs if len(lead.scores) == 2 else good if is_good else bad).append(lead)
    turns = zip_longest(bad[::2], good[::2], bad[1::2], good[1::2], pairs)
    return filter(None, chain.from_iterable(turns))
