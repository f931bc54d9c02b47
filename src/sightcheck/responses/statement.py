"""A response, read: the action that it settles on, any hedge, and its claims."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache
from itertools import combinations
from typing import Literal

from sightcheck.responses.claims import Claim, read_claim
from sightcheck.responses.clauses import CAUSES, CONDITIONS, DENIALS, LATER, Clause, clauses
from sightcheck.responses.moves import PLAIN, Move, at_odds, bare_move, find_moves, opposed, same

Mood = Literal["firm", "mild", "doubtful", "conditional", "later", "denied"]
"""Mild is what the agent can do, or is doing: its decision, unless it states a firm one."""

_ADVERBS = r"(?:(?:\w+ly|now|just|first|next|also|please|maybe|perhaps|either|best|better|to|let's|not|never|do|don't) )*"
_AGENT = re.compile(
    rf"{_ADVERBS}(?:(?:i|we|you)\b(?!(?: can| also| do| do not| don't| cannot| can't)? (?:see|notice|observe|detect|spot))"
    r"|(?:the |my |our )?(?:ego|robot|agent|autonomous \w+)\b|(?:my|our) (?:car|vehicle)\b|(?:should|shall|do) (?:i|we)\b"
    r"|(?:it|the (?:car|vehicle|driver)) (?:should|must|needs|ought)|it(?: is|'s| would be) (?:\w+ ){1,2}to\b"
    r"|(?:(?:the|my|our|a|one|another) )?(?:\w+ ){0,2}(?:action|decision|answer|plan|move|option|choice|thing to do"
    r"|man(?:eu|oeu)v(?:er|re))s?\b|(?:should|must|will|need to|have to|not sure|unsure|prepare|be ready|ready)\b"
    r"|(?:make|take|come|coming|bring|perform|execute|begin|start|stay|remain|keep)\b)"
)
_OBJECT = re.compile(
    r" (?:for|behind|avoid(?:ing)?(?: hitting)?|let(?:ting)?|(?<=yield )to|(?<=yielding )to|(?<=way )to)"
    r" (?!\w+ing\b(?! \w)|now\b)|(?: (?:at|around|past|towards?|to|from|across|through|into|of|reach)"
    r"| ?\b(?:follow|overtake|pass|approach)(?:e?s|ing)?) (?=(?:an?|the|that|this|those|two|some) "
    r"(?!(?:\w+ )?(?:left|right|stop|halt|standstill|speed|pace|lane|road)\b(?! sign)))"
)
_DOUBT = re.compile(
    r"\b(?:maybe|perhaps|possibly|might|may|could|not sure|unsure|not certain|guess|don't know|do not know"
    r"|options|choices|(?:one|another|an) option|possible|consider(?:ing)?|(?:can't|cannot) decide)\b"
)
_DENIAL = re.compile(r"\b(?:not|never|no|cannot|unsafe|dangerous|illegal|unable|avoid)\b|n't\b")
_READY = re.compile(r"\b(?:ready|prepared?|preparing|(?:may|might) (?:need|have)|wait(?:s|ing)? to|later)\b")
_MILD = re.compile(r"\b(?:can|am|is|are|was|were|currently)\b(?! (?:going )?to\b)|'m\b|'re\b")
_JUDGED = re.compile(
    r"\w+ing\b.* (?:is|would|will|could|might|may|risks?|leads?|means) (?!(?:the )?(?:best|safe))"
)
_MODAL = re.compile(r"\b(?:will|may|might|could|can|would|about to|going to|likely to)\b")


@dataclass(frozen=True)
class Statement:
    moves: tuple[Move, ...]
    """What the agent says that it does now."""
    hedge: str
    """Why that is not one decision. Empty when it is, or when no action is named."""
    claims: tuple[Claim, ...]
    is_argued: bool
    """Whether a word or a heading ties the claims to the action."""


@dataclass(frozen=True)
class _Step:
    moves: Sequence[Move]
    mood: Mood
    clause: Clause


@lru_cache(maxsize=512)
def read_response(response: str) -> Statement:
    steps: list[_Step] = []
    claims: list[Claim] = []
    is_argued = False
    for sentence in _sentences(clauses(response)):
        found, said, has_object = _read_sentence(sentence, after_a_step=bool(steps))
        steps += found
        claims += said
        is_argued |= has_object or any(each.heading or each.leads.intersection(CAUSES) for each in sentence)
    now = _decided(steps)
    moves = tuple(dict.fromkeys(move for step in now for move in step.moves))
    return Statement(moves, _hedge(steps, now, moves), tuple(dict.fromkeys(claims)), is_argued)


def _sentences(found: Sequence[Clause]) -> list[list[Clause]]:
    sentences: list[list[Clause]] = []
    for clause in found:
        if clause.opens:
            sentences.append([])
        sentences[-1].append(clause)
    return sentences


def _read_sentence(sentence: Sequence[Clause], after_a_step: bool) -> tuple[list[_Step], list[Claim], bool]:
    steps: list[_Step] = []
    claims: list[Claim] = []
    last: _Step | Claim | None = None
    has_object, supposed = False, False
    for clause in sentence:
        supposed |= bool(clause.leads.intersection(CONDITIONS)) and not steps
        action, *rest = _OBJECT.split(clause.text, maxsplit=1)
        if moves := _own_moves(action, clause, last):
            mood = _mood(action, clause, last, after_a_step or bool(steps))
            steps.append(last := _Step(moves, "conditional" if supposed else mood, clause))
        elif not _AGENT.match(action):
            rest = [clause.text]
        if not rest or clause.asks or clause.leads.intersection((*CONDITIONS, "until", "once", "whether")):
            continue
        if isinstance(last, Claim) and claims and not moves and _is_a_tail(clause.text):
            continue
        listed = isinstance(last, Claim) and last.denied and bool(clause.leads & {"or", "nor"})
        if claim := read_claim(rest[0], denied=not moves and (listed or "without" in clause.leads)):
            claims.append(claim)
            has_object |= bool(moves)
            last = last if moves else claim
    return steps, claims, has_object


def _own_moves(text: str, clause: Clause, last: _Step | Claim | None) -> list[Move]:
    """The agent's own, and not what it says that others do."""
    found = find_moves(text)
    if _JUDGED.match(text):
        return []
    if _AGENT.match(text):
        return [move for _, move in found]
    is_apt = isinstance(last, _Step) or clause.opens or clause.leads.intersection(CAUSES)
    if is_apt and (bare := bare_move(text)):
        return [bare]
    adverbs = re.match(_ADVERBS, text)
    if not (found and adverbs and found[0][0] <= adverbs.end()):
        return []
    if re.match(
        r"(?:stopped|stationary|waiting|slower|slowing|faster|straight) (?!down|for|to|at\b)\w", text
    ):
        return []  # "stopped car ahead"
    if isinstance(last, Claim) and clause.leads <= {"and", "or", "then", "but", "which", "while"}:
        inflected = re.match(r"\w+(?:s|ing|ed)\b|straight|stationary", text[found[0][0] :])
        if clause.leads and (inflected or _MODAL.search(last.text)):
            return []
    return [move for _, move in found]


def _mood(text: str, clause: Clause, last: _Step | Claim | None, follows: bool) -> Mood:
    before = text[: found[0][0]] if (found := find_moves(text)) else text
    carried = last.mood if isinstance(last, _Step) and clause.leads <= {"or", "and"} else None
    if clause.asks or "whether" in clause.leads or (_DOUBT.search(before) and not _READY.search(before)):
        return "doubtful"
    if _DENIAL.search(before) or clause.leads.intersection(DENIALS):
        return "denied"
    if _READY.search(before) or (follows and clause.leads.intersection(LATER)):
        return "later"
    if clause.leads.intersection(CONDITIONS):
        return "conditional"
    if carried and not _AGENT.match(text) and (carried != "denied" or "or" in clause.leads):
        return carried
    return (
        "mild" if _MILD.search(before) and not re.search(r"action|decision|answer|best", before) else "firm"
    )


def _is_a_tail(text: str) -> bool:
    """One word more of a list, which says nothing alone: "to the left or right"."""
    return bare_move(text) is not None or bool(
        find_moves(text) and len(text.split()) <= 2 and text[-1] != "r"
    )


def _decided(steps: Sequence[_Step]) -> list[_Step]:
    """What stands under a heading such as "Action:", else what is firm, else what is mild."""
    headed = [step for step in steps if step.clause.heading == "decision"]
    pool = headed or steps
    return [s for s in pool if s.mood == "firm"] or [s for s in pool if s.mood == "mild"]


def _hedge(steps: Sequence[_Step], now: Sequence[_Step], moves: Sequence[Move]) -> str:
    if not now:
        open_ = [move for step in steps if step.mood in ("doubtful", "conditional") for move in step.moves]
        return f"It commits to none of: {_listed(open_)}." if open_ else ""
    first = next(n for n, step in enumerate(steps) if step is now[0])
    last = next(n for n, step in enumerate(steps) if step is now[-1])
    for n, step in enumerate(steps[first + 1 :], first + 1):
        offered = step.clause.leads & {"or", "alternatively"} and step.mood in ("firm", "mild", "doubtful")
        afterthought = n > last and step.mood == "doubtful"
        earlier = steps[n - 1].moves if offered else moves
        is_other = any(not any(same(move, each) for each in earlier) for move in step.moves)
        if is_other and (afterthought or (offered and (n > last or step.mood == now[0].mood))):
            return f"It offers alternatives: {_listed([*moves, *step.moves])}."
    pairs = list(combinations(moves, 2))
    scattered = sum(at_odds(*pair) for pair in pairs) > 1 and len(set(moves) - PLAIN) > 1
    if scattered or any(opposed(*pair) for pair in pairs):
        return f"It states actions that rule each other out: {_listed(moves)}."
    return ""


def _listed(moves: Sequence[Move]) -> str:
    return ", ".join(dict.fromkeys(moves))
