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
_NOT = re.compile(r"\b(?:no longer|not|no|never)\b ?|n't\b")
_NOBODY = {"nothing": "something", "nobody": "a person", "no one": "a person"}
_FREE_OF = re.compile(r".*\b(?:clear|free) of (?:any )?")
_BE = re.compile(r" (?:is|are|was|were|looks?|appears?|seems?|remains?)(?: to be)?\b(?: still| also| now)?")
_WHERE = re.compile(
    r" (?:is|are|was|were|has|have|looks?|appears?|seems?|shows?|ahead|in|on|at|to|from|near|behind|beside"
    r"|next|close|directly|just|left$|right$|that|who)\b"
)
_UNSEEABLE = re.compile(
    r"\b(?:(?:un)?safe(?:r|ty|ly|st)?|right of way|priority|rules?|laws?|(?:il)?legal|risks?|distances?|speed|pace"
    r"|caution|care|important|necessary|needed|reasons?|time|moment|option|action|decision|collisions?|crash"
    r"|progress|situation|attention|sure|say|best|way to|would|should|must|might|may|could|will)\b"
    r"|^(?:i|we|it|this|that|they|you|the ego|ego|the (?:stop )?line|now|here|there|first|next|yes|ok|overall|\w+ly$)\b(?! is \w+ing)"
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
    """What is claimed, or else denied, as a caption: "a car in the left lane"."""
    thing: str
    """What it is about: "a car"."""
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
    said = re.sub(r"\b(?:my|our|its)\b", "the", said).replace("·", ".").strip()
    if not re.search(r"[^\W\d]{2}", said):
        return None
    sides = re.findall(r"\b(left|right)\b(?! (?:ahead|in front|of way))", said)
    return Claim(
        text=text.replace("·", "."),
        caption=_BE.sub("", said),
        thing=_WHERE.split(said)[0],
        denied=denied,
        visible=not _UNSEEABLE.search(said),
        side=sides[0] if sides else "ahead",
        bearing=_bearing(said, denied),
    )


def _bearing(said: str, denied: bool) -> Bearing:
    if re.search(r"\b(?:goal|target|destination|exit)\b", said):
        return "" if denied else "goal"
    lit = _LIGHT.search(said) and not re.search(r"\b(?:brake|tail)", said)
    if _CLEAR.search(said) or (lit and "green" in said):
        return "blocked" if denied else "clear"
    if _BLOCKED.search(said) or (lit and re.search(r"\bred\b", said)):
        return "clear" if denied else "blocked"
    return "" if not _TRAFFIC.search(said) else "clear" if denied else "traffic"
