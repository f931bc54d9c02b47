"""The grammar of "X ends up Y": where the subject stops, and what kind of state Y is."""

import re

from sightcheck.rubrics.grammar import captions as c
from sightcheck.rubrics.grammar import phrases as p
from sightcheck.rubrics.grammar import words as w
from sightcheck.types import Rubric

_LINK = (
    rf"^(?:(?:{p.either(w.COPULAS)}(?! (?:at|up|down|away|left|right|back)\b)|into|in to|to|as|like|now|just"
    r"|(?:changed?|turn(?:ed)?|transformed|converted)(?= into| to)|(?:turn|painted|colou?red)(?= \w+$)) )+"
)
_ASPECT = r"(?:colou?rs?|material|texture|pattern|shape|size)"
_FORMERLY = r"(?:^| )from (.+?) (?=to |into )|(?:,| and)? (?:instead of|not) (.+)$"
_MODIFIERS = w.DEGREES | w.SHADES | w.MATERIALS | {"and", "bit", "plain", "solid"}
_TAKE_ADJECTIVES = {"wear", "look", "turn", "go", "get", "glow", "run", "stand", "sit", "fly", "jump", "have"}
_ALSO_NOUNS = {"square", "oval", "orange", "light", "rose", "lime", "olive", "peach", "glass"}
_DIRECTIONS = {"left", "right", "away", "back"}
_GONE = {"disappear", "vanish", "gone", "removed", "deleted", "erased", "invisible", "go away"}


def split_state(text: str) -> tuple[str, str]:
    """ "the man's hat bright red" is "the man's hat" and "bright red". The state is empty if unclear."""
    tokens = text.split()
    lower = [token.lower() for token in tokens]
    if tokens and _is_pronoun(lower):
        return tokens[0], " ".join(tokens[1:])
    for i in range(1, len(tokens)):
        # "Square" and "orange" are nouns when nothing else is left to be one: "the blue square red".
        last_chance = lower[i - 1] in _ALSO_NOUNS and (
            lower[i] in ("to", "into")
            or _all_modifiers(re.split(r" and |, ", " ".join(lower[i:]))[0].split())
        )
        if (
            (p.ends_noun(lower[i - 1]) or last_chance)
            and lower[i - 1] not in w.RELATIVES
            and _starts_state(lower, i)
        ):
            return " ".join(tokens[:i]), " ".join(tokens[i:])
    return text, ""


def _all_modifiers(tokens: list[str]) -> bool:
    return all(p.is_adjective(token) or token in _MODIFIERS for token in tokens)


def _is_pronoun(tokens: list[str]) -> bool:
    """ "Make her smile", as against "make her hat red"."""
    if tokens[0] not in w.PRONOUNS:
        return False
    follows = w.COPULAS | w.INDEFINITES | w.DEGREES | {"into", "to"} | (w.ACTIONS - w.FACES)
    return tokens[0] not in w.DETERMINERS or len(tokens) < 3 or tokens[1] in follows


def _starts_state(tokens: list[str], i: int) -> bool:
    before, word, rest = tokens[i - 1], tokens[i], tokens[i + 1 :]
    if word in w.COPULAS or word in w.INDEFINITES or word in w.DEGREES or word in ("into", "made", "not"):
        return True
    if word == "to":
        return before not in ("next", "close") and rest[:2] not in (["the", "left"], ["the", "right"])
    if word in w.SHADES and rest and rest[0] in w.COLORS:
        return before not in ("traffic", "street", "stop", "tail")
    if p.is_adjective(word) or (word in w.MATERIALS and not rest):
        return True
    if (
        p.is_plural(before)
        and rest[:1] == ["the"]
        and p.ends_noun(word)
        and word not in w.RELATIVES | {"but"}
    ):
        return not p.is_gerund(word) or not p.is_adjective(rest[-1])  # Only a verb fits in "birds _ the".
    if p.is_gerund(word):  # In "the man holding a cup bald", the gerund is part of the subject.
        return not (rest and (p.is_adjective(rest[-1]) or rest[0] in w.COPULAS))
    # In "the bus stop red" and "the dog walk is over", the verb is a noun.
    as_noun = rest and (rest[0] in w.COPULAS or all(map(p.is_adjective, rest)))
    return bool(p.action(word)) and (not as_noun or p.action(word) in _TAKE_ADJECTIVES)


def become(subject: str, wording: str) -> Rubric:
    """The rubric for `subject` ending up as `wording` says."""
    subject = p.pattern(rf"^(?:the )?{_ASPECT} of |(?:'s)? {_ASPECT}$").sub("", subject)
    formerly = p.pattern(_FORMERLY).search(wording)
    was = (formerly[1] or formerly[2]) if formerly else ""
    wording = (wording.replace(formerly[0], " ").strip() if formerly else "") or wording
    state = p.pattern(r"^(?:the )?colou?r | (?:in )?colou?r$").sub("", re.sub(_LINK, "", wording))
    if c.is_picture(subject) or p.head(subject) in w.CONDITIONS:
        return _whole(subject, state, was)
    subject = p.definite(subject)
    if p.head(subject) in w.BACKGROUNDS:
        return c.background(subject, state)
    if state in _GONE:
        return c.removal(subject)
    if undone := re.fullmatch(r"(?:not|no longer|stop|take off|remove|lose) (.+)", state):
        return _undo(subject, state, undone[1])

    word, second, *_ = *state.lower().split(), ""
    follows_verb = second in w.DETERMINERS | w.PREPOSITIONS | _DIRECTIONS
    is_noun = wording.startswith(("into ", "to ", "like ")) and not follows_verb
    is_shade = second in w.COLORS and state.count(" ") == 1 and p.ends_noun(word) and not p.action(word)
    if _all_modifiers(state.lower().split()) or (is_shade and not p.is_gerund(word)):
        return c.attribute(subject, state, was)
    if p.is_gerund(word) or (p.action(word) and not p.is_adjective(word) and not is_noun):
        return c.described(subject, p.doing(state), "Action and Pose")
    if word in w.PREPOSITIONS | {"further", "farther", "closer", "upside"}:
        return c.described(subject, state, "Position and Size")
    if word in w.DEGREES | {"made", "off"} or (p.is_adjective(word) and second in w.PREPOSITIONS):
        return c.described(subject, state, "Attribute Change")
    if (
        state == wording and word not in w.DETERMINERS
    ):  # Nothing marks it as a noun: "make the floor parquet".
        return (
            c.attribute(subject, state, was)
            if not second
            else c.described(subject, state, "Attribute Change")
        )
    if p.mentions(state, w.STYLES) and p.head(state) in w.STYLES:
        return c.described(subject, f"as {p.indefinite(state)}", "Attribute Change")
    return c.replacement(subject, state)


def _undo(subject: str, state: str, old: str) -> Rubric:
    """ "Not wear a hat", "stop running", "take off his hat": the caption is of what must end."""
    if state.startswith(("take off", "remove", "lose")):
        old = f"have {p.indefinite(old)}"
    was = become(subject, old)
    question = f"Is the result free of {was.shows}?"
    return Rubric(question=question, criterion=was.criterion, subject=subject, hides=was.shows)


def _whole(subject: str, state: str, was: str) -> Rubric:
    """The subject is the picture, its weather, or an "it" that nothing explains."""
    if p.head(subject) == "style" and not p.mentions(state, w.STYLES):
        state += " style"
    state = re.sub(r"^(?:if |though )?it (?:was|were|is) (?=\w+(?:ed|en) |shot |made )", "a picture ", state)
    if rubric := c.whole_picture(state):
        return rubric
    if not c.is_picture(subject):
        return c.showing("Lighting and Weather", f"{state} {p.head(subject)}")
    if was and not p.is_adjective(was):
        return c.replacement(was, state)
    if p.mentions(state, w.BACKGROUNDS) or p.head(subject) == "setting":
        return c.showing("Background Change", state)
    is_adjective = p.is_adjective(state.split()[-1])
    if subject.lower() not in w.PRONOUNS or p.mentions(state, w.DEPICTIONS | {"scene", "poster"}):
        criterion = "Background Change" if p.mentions(state, w.PLACES) else "Style Change"
        return c.showing(criterion, p.indefinite(f"{state} picture") if is_adjective else state)
    if is_adjective:
        return c.showing("Attribute Change", f"something {state}")
    if p.action(p.first(state)) or p.is_gerund(p.first(state)):
        return c.showing("Action and Pose", f"something {p.doing(state)}")
    return c.showing("Element Replacement", p.indefinite(state))
