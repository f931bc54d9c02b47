"""The actions that can be named, and the words for them."""

import re
from typing import Literal, get_args

Speed = Literal["stop", "slow down", "keep speed", "speed up", "go on", "reverse"]
Sideways = Literal["go left", "go right", "turn left", "turn right", "change left", "change right"]
Course = Literal["go straight", Sideways, "turn around"]
Move = Literal[Speed, Course, "pick up", "drop", "open"]

SPEEDS: frozenset[Move] = frozenset(get_args(Speed))
COURSES: frozenset[Move] = frozenset(get_args(Course))
PLAIN: frozenset[Move] = frozenset(("go on", "go straight", "keep speed"))
"""Three ways to say that nothing changes."""
_GO_TOGETHER = (
    {"stop", "slow down"},
    {"stop", "reverse"},
    *({"go on", speed} for speed in ("stop", "slow down", "keep speed", "speed up")),
)

_GO = r"(?:go(?:es|ing)?|driv(?:e|es|ing)|mov(?:e|es|ing)|head(?:s|ing)?|walk(?:s|ing)?|step(?:s|ping)?)"
_KEEP = r"(?:keep|maintain|hold|stay|remain)(?:s|ing)?"
_OWN = r"(?:(?:in|at|to|on|the|a|my|our|its|your|this|current|same|present|steady|constant|safe) ){0,4}"
_FILL = (
    r"(?:(?:to|into|over|towards?|onto|the|my|our|its|a|one|lanes?|back|\w+ly|sharp|hard|\d+|degrees) ){0,5}"
)
_SIDE = rf"{_FILL}(left|right(?! away| of way| behind| through| up to))(?:wards?)?\b"

_WORDS: dict[str, str] = {
    "turn around": r"turn(?:s|ing)? (?:a?round|back)|u[- ]?turn",
    "change": rf"(?:chang(?:e|es|ing)|merg(?:e|es|ing)|switch(?:es|ing)?|shift(?:s|ing)?|lane) {_SIDE}"
    rf"|{_GO} {_FILL}(left|right)(?:-hand)? lane|(left|right) lane change"
    r"|(?:overtak(?:e|es|ing)|pass(?:es|ing)?) (?:it )?on the (left|right)",
    "turn": rf"(?:turn(?:s|ing)?|rotat(?:e|es|ing)) {_SIDE}|(left|right)(?:-hand)?[- ]turn(?! lane| signal)"
    r"|tak(?:e|es|ing) (?:a|the next|the) (left|right)(?! lane)",
    "go": rf"(?:{_GO}|(?:steer|veer|bear|pull)(?:s|ing)?|(?:nudg|swerv|dodg)(?:e|es|ing)) {_SIDE}",
    "reverse": rf"revers(?:e|es|ing)|back(?:s|ing)? (?:up|out|away)|{_GO} back(?:wards?)?",
    "stop": r"stop(?:s|ping|ped)?(?! (?:signs?|line|light|signal|distance|accelerating))|halt(?:s|ing)?"
    r"|wait(?:s|ing)?|pull over|standstill|stationary|(?:stand|stay|remain)(?:s|ing)? (?:still|put|here)"
    rf"|{_KEEP} {_OWN}(?:position|place)",
    "slow down": r"slow(?:s|ing)?(?: \w+ly)? down|slow(?:s|ing|er)|slow(?= to\b|$)|decelerat(?:e|es|ing|ion)"
    r"|brak(?:e|es|ing)(?! (?:lights?|distances?))|appl(?:y|ies|ying) the brakes?|stop accelerating"
    r"|yield(?:s|ing)?(?! sign)|giv(?:e|es|ing) way|eas(?:e|es|ing) off"
    rf"|(?:reduc(?:e|es|ing)|lower(?:s|ing)?|decreas(?:e|es|ing)) {_OWN}speed",
    "speed up": rf"speed(?:s|ing)? up|accelerat(?:e|es|ing|ion)|(?:{_GO} )?faster"
    rf"|(?:increas(?:e|es|ing)|pick(?:s|ing)? up|gain(?:s|ing)?) {_OWN}speed|(?:pull|moves?) (?:away|off)",
    "keep speed": rf"(?:{_KEEP}|at) {_OWN}(?:speed|pace)(?! (?:limit|bump))|cruis(?:e|es|ing)|idle",
    "go straight": rf"(?:{_GO} |{_KEEP} )?straight(?: (?:on|ahead))?"
    rf"|{_KEEP} {_OWN}(?:(?:left|right|middle) )?(?:lane|course)"
    rf"|follow(?:s|ing)? {_OWN}(?:lane|road|corridor)|lane keep(?:ing)?",
    "go on": rf"(?:{_GO} (?:\w+ly )?)?forwards?|{_GO} (?:ahead|on|through|along|across|slowly)|{_KEEP} {_GO}"
    r"|(?:proceed|carry|carries)(?:s|ing)?(?: on)?|(?:continu|advanc|resum)(?:e|es|ing)(?! to)|(?:go|drive)$",
    "pick up": r"pick(?:s|ing)? ?up|grab(?:s|bing)?",
    "drop": r"drop(?:s|ping)?|put(?:s|ting)? down",
    "open": r"(?:open|unlock)(?:s|ing)?(?= the| it|$)|toggle",
}
_ANY = re.compile("|".join(rf"\b(?P<m{n}>{words})\b" for n, words in enumerate(_WORDS.values())))
_NAMES = list(_WORDS)
_ALONE: dict[str, Move] = {
    "left": "go left",
    "right": "go right",
    "ahead": "go on",
    "back": "reverse",
    "keep": "go on",
}


def find_moves(text: str) -> list[tuple[int, Move]]:
    """Each action in lower-case text, with where it starts."""
    found = []
    for match in _ANY.finditer(text):
        name = next(_NAMES[int(group[1:])] for group, words in match.groupdict().items() if words)
        side = " left" if "left" in match[0] else " right"
        found.append((match.start(), name + side if name in ("change", "turn", "go") else name))
    return found  # type: ignore[return-value]


def bare_move(text: str) -> Move | None:
    """One word for an action, as in "turn left or right"."""
    return _ALONE.get(re.sub(r"^(?:to |the |maybe |perhaps )+| lane$", "", text))


def side_of(move: Move) -> str:
    """Where it leads: left, right, ahead, or nowhere."""
    side = move.rpartition(" ")[2]
    return side if side in ("left", "right") else "ahead" if move in PLAIN or move == "speed up" else ""


def same(a: Move, b: Move) -> bool:
    if side_of(a) == side_of(b) != "" and {a, b} <= COURSES:
        return a == b or a.startswith("go") or b.startswith("go")
    return a == b or {a, b} <= PLAIN


def opposed(a: Move, b: Move) -> bool:
    """Whether no one could mean both at once."""
    pair = {a, b}
    if pair <= SPEEDS and len(pair) == 2:
        return pair not in _GO_TOGETHER
    return {side_of(a), side_of(b)} == {"left", "right"}


def at_odds(a: Move, b: Move) -> bool:
    """Whether they seldom go together: "go on and stop at the line", "keep my lane and turn left"."""
    return {a, b} == {"go on", "stop"} or ({a, b} <= COURSES and not same(a, b))
