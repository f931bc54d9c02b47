"""What a response says is in the scene."""

import re
from dataclasses import dataclass
from typing import Literal

Bearing = Literal["clear", "traffic", "blocked", "goal", ""]

_SEEN = re.compile(
    r"^(?:(?:also|now|currently|still|here|both|that) )*"
    r"(?:(?:i|we) (?:can |also |do )?(?:see|notice|observe|detect|spot)(?: that)? |there(?: is| are|'s) "
    r"|(?:the|this) (?:image|frame|scene|camera|picture|video) shows )?"
)
_UNSEEN = re.compile(r"^(?:i|we) (?:do not|don't|cannot|can't) (?:see|notice|detect) (?:any )?")
_NOT = re.compile(r"\b(?:no longer|not|no|none|never)\b ?|n't\b")
_NOBODY = {"nothing": "something", "nobody": "a person", "no one": "a person"}
_FREE_OF = re.compile(r"^.*\b(?:clear|free) of (?:any )?")
_AFTER_THE_THING = re.compile(
    r" (?:is|are|was|were|has|have|looks?|appears?|seems?|shows?|will|would|should|must|might|may|could|can"
    r"|ahead|in|on|at|to|from|near|behind|beside|next|close|directly|just|left$|right$|that|who)\b"
)
_NOT_A_THING = re.compile(
    r"^(?:i|we|it|its|it's|this|that|that's|they|you|he|she|him|her|them|any of|either|both|the ego|ego|to|of"
    r"|the (?:stop )?line|the (?:image|frame|scene|picture|user|task|question)|now|here|there|first|next|yes"
    r"|ok|okay|hmm|well|overall|regardless|based|let|let's|check|look|looking|watch|monitor|signal$|be|for"
    r"|in|at|is|are|what|about|doing|the$|maybe|perhaps|possibly|\w+ly$)\b(?! is \w+ing)"
)
_UNSEEABLE = re.compile(
    r"\b(?:(?:un)?safe(?:r|ty|ly|st)?|right of way|priority|rules?|laws?|(?:il)?legal|forbids?|allow(?:s|ed)?"
    r"|risks?|risky|(?<!in the )distances?|speed(?! (?:bump|hump|camera|limit sign))|pace|caution|care|route"
    r"|important|necessary|needed|reasons?|time|moment|options?|actions?|decision|collisions?|crash|progress"
    r"|confidence|situation|attention|sure|unclear|say|best|way to|would|should|must|might|may|could|will)\b"
)
_CLEAR = re.compile(
    r"\b(?:clear|empty|free|open|unobstructed|vacant|green (?:\w+ )?(?:light|signal|arrow)s?)\b"
)
_LIGHT = re.compile(r"\b(?:light|signal|lamp)s?\b")
_BLOCKED = re.compile(
    r"\b(?:walls?|lava|obstacles?|obstructions?|block(?:ed|s|ing)|closed|locked|occupied|taken|verge|holes?|cliff"
    r"|(?:stopped|stalled|stationary) \w+|(?:pedestrian|person|people|child|man|woman)\w* (?:\w+ )?"
    r"(?:crossing|ahead|in front|in (?:my|our|the) (?:lane|way|path|road))|stop sign)\b"
)
_TRAFFIC = re.compile(
    r"\b(?:car|vehicle|truck|lorry|bus|van|suv|sedan|taxi|tram|traffic(?! light| signal)|cyclist|motorcycle"
    r"|bicycle|pedestrian|person|people)(?:e?s)?\b"
)


@dataclass(frozen=True)
class Claim:
    text: str
    """As the response has it."""
    caption: str
    """What is claimed, or else denied, with no negation in it: "a car is in the left lane"."""
    denied: bool
    visible: bool
    """False for what no picture could show, such as a rule or a forecast."""
    side: str
    """left, right or ahead."""
    bearing: Bearing
    """What it would mean for going that way."""


def read_claim(text: str, denied: bool = False) -> Claim | None:
    """`denied` carries over from an earlier clause, as in "no cars or people"."""
    said, unseen = _UNSEEN.subn("", text)
    said, free_of = _FREE_OF.subn("", _SEEN.sub("", said))
    said, nobody = re.subn("|".join(_NOBODY), lambda found: _NOBODY[found[0]], said)
    said, negations = _NOT.subn("", said)
    denied = denied or bool((unseen + free_of + nobody + negations) % 2)
    said = re.sub(r"\b(?:my|our|its)\b", "the", said).replace("·", ".")
    said = " ".join(re.sub(r"[<>\\]", " ", said).split())  # It goes into a prompt.
    if not re.search(r"[^\W\d]{2}", said):
        return None
    sides = re.findall(r"\b(left|right)\b(?! (?:ahead|in front|of way))", said)
    thing, caption = _AFTER_THE_THING.split(said)[0], said
    bearing = _bearing(said, denied)
    is_a_thing = not (_NOT_A_THING.match(said) or _UNSEEABLE.search(thing))
    visible = is_a_thing and not _UNSEEABLE.search(said)
    if is_a_thing and not visible and re.match(r"(?:an?|the) ", text) and not re.search(r"\bbe\b", said):
        caption, denied, visible = thing, False, True  # "The dog may not wait" takes the dog for granted.
    return Claim(text.replace("·", "."), caption, denied, visible, sides[0] if sides else "ahead", bearing)


def _bearing(said: str, denied: bool) -> Bearing:
    if re.search(r"\b(?:goal|target|destination|exit)\b", said):
        return "" if denied else "goal"
    lit = _LIGHT.search(said) and not re.search(r"\b(?:brake|tail)", said)
    if _CLEAR.search(said) or (lit and "green" in said):
        return "blocked" if denied else "clear"
    if _BLOCKED.search(said) or (lit and re.search(r"\bred\b", said)):
        return "clear" if denied else "blocked"
    return "" if not _TRAFFIC.search(said) else "clear" if denied else "traffic"
