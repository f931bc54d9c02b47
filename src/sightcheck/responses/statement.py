"""A response, read: the action that it settles on, any hedge, and its claims."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import lru_cache
from itertools import combinations, pairwise

from sightcheck.responses.claims import Claim
from sightcheck.responses.clauses import ALTERNATIVES, CAUSES, sentences
from sightcheck.responses.moods import Step, read_steps
from sightcheck.responses.moves import PLAIN, Move, at_odds, opposed, same
from sightcheck.responses.parts import read_parts


@dataclass(frozen=True)
class Statement:
    moves: tuple[Move, ...]
    """What the agent says that it does now."""
    hedge: str
    """Why that is not one decision. Empty when it is, or when no action is named."""
    claims: tuple[Claim, ...]
    is_argued: bool
    """Whether a word or a heading ties the claims to the action."""


@lru_cache(maxsize=512)
def read_response(response: str) -> Statement:
    stated: list[Step] = []
    claims: list[Claim] = []
    is_argued = False
    for sentence in sentences(response):
        parts = list(read_parts(sentence))
        stated += list(read_steps(sentence, parts, stated))
        claims += [part.claim for part in parts if part.claim]
        is_argued |= bool(sentence.section) or any(
            part.clause.follows(CAUSES) or (part.moves and part.claim) for part in parts
        )
    steps = _since_last_change_of_mind(_in_the_answer(stated))
    meant = [s for s in steps if s.mood == "firm"] or [s for s in steps if s.mood == "mild"]
    hedge = _alternatives(steps, meant) or _contradiction(_moves(meant)) if meant else _indecision(steps)
    return Statement(_moves(meant), hedge, tuple(dict.fromkeys(claims)), is_argued)


def _in_the_answer(steps: Sequence[Step]) -> Sequence[Step]:
    """Those under a title such as "Action:", else those outside <think>, else all."""
    decided = [step for step in steps if step.section == "decision"]
    return decided or [step for step in steps if step.section != "thought"] or steps


def _since_last_change_of_mind(steps: Sequence[Step]) -> Sequence[Step]:
    """A conclusion sets aside the earlier steps, if it goes against one of them."""
    start, meant = 0, set[Move]()
    for n, step in enumerate(steps):
        if step.mood != "firm":
            continue
        is_against = any(opposed(a, b) or at_odds(a, b) for a in meant for b in step.moves)
        if is_against and step.concludes and not step.clause.follows(ALTERNATIVES):
            start, meant = n, set()
        meant.update(step.moves)
    return steps[start:]


def _indecision(steps: Sequence[Step]) -> str:
    undecided = _moves(step for step in steps if step.mood in ("doubtful", "weighed", "conditional"))
    return f"It commits to none of: {', '.join(undecided)}." if undecided else ""


def _alternatives(steps: Sequence[Step], meant: Sequence[Step]) -> str:
    """Another action is joined to a meant one by "or", or is left open after the last of them."""
    mood = meant[0].mood
    last = max(n for n, step in enumerate(steps) if step.mood == mood)
    for n, (before, step) in enumerate(pairwise(steps), 1):
        is_offered = step.clause.follows(ALTERNATIVES) and step.mood in ("firm", "mild", "doubtful")
        is_joined = is_offered and mood in (before.mood, step.mood)
        is_afterthought = n > last and (is_offered or step.mood == "doubtful")
        rivals = before.moves if is_joined else _moves(meant) if is_afterthought else step.moves
        if any(not any(same(move, each) for each in rivals) for move in step.moves):
            return f"It offers alternatives: {', '.join(dict.fromkeys([*rivals, *_moves([*meant, step])]))}."
    return ""


def _contradiction(moves: Sequence[Move]) -> str:
    pairs = list(combinations(moves, 2))
    is_scattered = sum(at_odds(*pair) for pair in pairs) > 1 and len(set(moves) - PLAIN) > 1
    if is_scattered or any(opposed(*pair) for pair in pairs):
        return f"It states actions that rule each other out: {', '.join(moves)}."
    return ""


def _moves(steps: Iterable[Step]) -> tuple[Move, ...]:
    return tuple(dict.fromkeys(move for step in steps for move in step.moves))
