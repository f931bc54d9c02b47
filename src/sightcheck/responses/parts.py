"""Tell the clauses in which the agent acts from those about the scene."""

import re
from collections.abc import Iterator
from dataclasses import dataclass

from sightcheck.responses.claims import Claim, read_claim
from sightcheck.responses.clauses import CAUSES, SUPPOSED, Clause, Sentence
from sightcheck.responses.markup import DECISION
from sightcheck.responses.moves import Move, bare_move, find_moves

_OPENERS = re.compile(
    r"(?:(?:\w+ly|now|just|first|next|also|please|maybe|perhaps|either|best|better|to|let's|not|never|do"
    r"|don't|instead|emergency|full|complete|hard|gentle|slight|sharp|[^\w\s]+) )*"
)
_SEEING = r"(?: can| also| do| do not| don't| cannot| can't)? (?:see|notice|observe|detect|spot)"
_AGENT = re.compile(
    "|".join(
        (
            rf"(?:(?:should|shall|do|can) )?(?:i|we|you|one(?= [cs]\w+ld))\b(?!{_SEEING})",
            r"(?:the |my |our )?(?:ego|robot|agent|ai|autonomous \w+)\b|(?:my|our) (?:car|vehicle)\b",
            r"(?:it|drivers|the (?:car|vehicle|driver)) (?:should|must|needs|ought|has to)",
            r"it(?: is|'s| would be| might be| may be| seems) (?:\w+ ){1,2}to\b",
            rf"(?:\w+ ){{0,5}}(?:{DECISION}|move|option|step|approach|thing to do) (?:\w+ )?(?:is|are|be)\b",
            r"(?:there is |there's )?no (?:need|reason)\b|(?:not sure|unsure)\b",
        )
    )
)
_HELPER = re.compile(
    r"(?:should|must|will|needs? to|ha(?:ve|s) to|prepare|be (?:ready|prepared)|ready|make|take|come|coming"
    r"|bring|perform|execute|begin|start|stay|remain|keep|change|turn|overtake|pass|give|use|hold|reassess"
    r"|(?:an? )?(?:\w+ )?(?:deceleration|acceleration|(?:lane change|turn|stop) (?=is|would)))\b"
)
_OBJECT = re.compile(
    r" (?:for|behind|avoid(?:ing)?(?: hitting)?|let(?:ting)?|allow(?:ing)?|(?<=yield )to|(?<=yielding )to"
    r"|(?<=way )to) (?!\w+ing\b(?! \w)|now\b)"
    r"|(?: (?:at|around|past|towards?|to|from|across|through|into|of|reach)"
    r"| ?\b(?:follow|overtake|pass|approach)(?:e?s|ing)?) (?=(?:an?|the|that|this|those|two|some) "
    r"(?!(?:\w+ )?(?:left|right|stop|halt|standstill|speed|pace|lane|road)\b(?! sign)))"
)
_ADJECTIVE = re.compile(
    r"(?:stopped|stationary|waiting|slower|slowing|faster|straight|forward|turning|braking)"
    r" (?!(?:down|for|to|at|on|ahead|left|right|a?round|is|would|now|here|\w+ly)\b)\w"
)
_FORECAST = re.compile(r"\b(?:will|may|might|could|can|would|to|allows?|permits?)\b")


@dataclass(frozen=True)
class Part:
    """A clause, read. One with moves has a claim too when they have an object: "I brake for a dog"."""

    clause: Clause
    is_agents: bool
    """Whether the agent is its subject."""
    names_agent: bool
    """False where the subject is left out, or carried over."""
    moves: tuple[Move, ...]
    preamble: str
    """The words before the first move: "i might"."""
    claim: Claim | None


def read_parts(sentence: Sentence) -> Iterator[Part]:
    last = None
    for clause in sentence.clauses:
        action, *objects = _OBJECT.split(clause.text, maxsplit=1)
        start = found.end() if (found := _OPENERS.match(action)) else 0
        names_agent = bool(_AGENT.match(action, start))
        found_moves = find_moves(action) or [(0, move) for move in [bare_move(action)] if move]
        is_order = bool(_HELPER.match(action, start) or (found_moves and found_moves[0][0] <= start))
        is_agents = names_agent or (is_order and _is_implied(action[start:], clause, last))

        claim = None
        if not (sentence.asks or clause.follows(SUPPOSED) or _goes_on_guessing(clause, last)):
            if is_agents and objects:
                claim = read_claim(objects[0])
            elif not is_agents and (not is_order or _ADJECTIVE.match(action, start)):
                claim = read_claim(clause.text, denied=_is_denied(clause, last))
        moves = tuple(move for _, move in found_moves) if is_agents else ()
        preamble = action[: found_moves[0][0]] if found_moves else action
        yield (last := Part(clause, is_agents, names_agent, moves, preamble, claim))


def _is_implied(text: str, clause: Clause, last: Part | None) -> bool:
    """Whether a verb with no subject is the agent's, as in an order, or goes on about something else."""
    if _ADJECTIVE.match(text):
        return False  # "stopped car ahead"
    if last is None or clause.follows(CAUSES, ["whether"]):
        return True
    if clause.follows(["such as"]):
        return False
    if bare_move(text):
        return bool(last.moves)  # "I turn left or right", but "I look left and right"
    if last.is_agents:
        return True
    if re.match(r"\w+(?:s|ed)\b|straight$|stationary", text):
        return False  # "the van brakes, stops and turns left"
    if not clause.leads:
        return True  # "red light ahead, stopping"
    goes_on = re.match(r"\w+ing\b|will|must|should", text) or _FORECAST.search(last.clause.text)
    return not goes_on or clause.follows(["otherwise", "else"])


def _goes_on_guessing(clause: Clause, last: Part | None) -> bool:
    """As in "it may be a bag or a box"."""
    return last is not None and clause.follows(["or"]) and not (last.claim and last.claim.visible)


def _is_denied(clause: Clause, last: Part | None) -> bool:
    in_denied_list = bool(last and last.claim and last.claim.denied) and clause.follows(["or"])
    return in_denied_list or clause.follows(["without", "neither", "nor"])
