"""What a thing is to become: finds the subject and its end state, and words the rubric."""

import re

from sightcheck.rubrics import phrases as p
from sightcheck.rubrics import words as w
from sightcheck.types import Rubric

_LINK = rf"^(?:(?:{p.either(w.COPULAS)}(?! (?:at|up|down|away|left|right|back|to)\b)|to|into|in to|as|like|turn(?= into| to))(?: |$))+"
_ASPECT = r"(?:colou?rs?|material|texture|pattern|shape|size)"
_TAKES_ADJECTIVE = {"wear", "look", "turn", "go", "get", "glow", "run", "stand", "sit", "fly", "jump", "have"}


def showing(criterion: str, shows: str, *, subject: str = "", question: str = "", hides: str = "") -> Rubric:
    question = question or f"Does the result show {shows}?"
    return Rubric(question=question, criterion=criterion, subject=subject, shows=shows, hides=hides)


def is_picture(phrase: str) -> bool:
    core = p.pattern(r"^(?:whole|entire|overall) | (?:of|in) (?:the|this) \w+$").sub("", p.bare(phrase))
    return core.lower() in w.PICTURE or p.head(phrase) == "style"


def split_state(text: str) -> tuple[str, str]:
    """ "the man's hat bright red" is "the man's hat" and "bright red". The state is empty if unclear."""
    tokens = text.split()
    if tokens[0].lower() in w.PRONOUNS - w.DETERMINERS or (len(tokens) > 1 and _follows_pronoun(tokens)):
        return tokens[0], " ".join(tokens[1:])
    for i in range(1, len(tokens)):
        relative = tokens[i - 1].lower() in ("that", "which", "who")
        if p.ends_noun(tokens[i - 1]) and not relative and _starts_state(tokens, i):
            return " ".join(tokens[:i]), " ".join(tokens[i:])
    return text, ""


def _follows_pronoun(tokens: list[str]) -> bool:
    """ "Make her smile", as against "make her hat red"."""
    word = tokens[1].lower()
    verb = word in w.COPULAS or word in w.INDEFINITES or word in ("into", "to") or word in w.ACTIONS - w.FACES
    return tokens[0].lower() in w.PRONOUNS and (verb or len(tokens) == 2)


def _starts_state(tokens: list[str], i: int) -> bool:
    word, rest = tokens[i].lower(), [token.lower() for token in tokens[i + 1 :]]
    if word in w.COPULAS or word in w.INDEFINITES or word in w.DEGREES or word in ("into", "made"):
        return True
    if word == "to":
        return tokens[i - 1].lower() not in ("next", "close") and rest[:2] not in (
            ["the", "left"],
            ["the", "right"],
        )
    if word in w.SHADES and rest and rest[0] in w.COLORS:
        return tokens[i - 1].lower() not in ("traffic", "street", "stop", "tail")
    if p.is_adjective(word):
        return True
    if p.is_gerund(word) or p.action(word):
        # In "the stop sign red" and "the man holding a cup smile", a later word starts the state.
        ends_in_adjective = bool(rest) and all(map(p.is_adjective, rest))
        later = any(x in w.COPULAS or x == "into" for x in rest[:1]) or (
            p.is_gerund(word) and rest and p.is_adjective(rest[-1])
        )
        return not later and (not ends_in_adjective or p.action(word) in _TAKES_ADJECTIVE)
    return False


def whole_picture(state: str) -> Rubric | None:
    """A style, light or weather for the whole picture, if that is what `state` names."""
    state = re.sub(_LINK, "", state)
    core = p.split_place(state)[0]
    if p.mentions(core, w.STYLES) or p.mentions(state, frozenset({"style"})):
        style = re.sub(r"^(?:in|with) ", "", state)
        if re.search(r"(?:painting|drawing|sketch|cartoon|illustration|render)(?: style)?$", style):
            return showing("Style Change", p.indefinite(style.removesuffix(" style")))
        if p.mentions(style, frozenset({"style"})):
            return showing("Style Change", f"a picture in {style}")
        return showing(
            "Style Change", style if p.first(style) in w.DETERMINERS else p.indefinite(f"{style} picture")
        )
    if (
        p.head(core) in w.LIGHTS
        or p.mentions(core, w.LIGHTS)
        and p.head(core) in w.PICTURE | {"time", "hour"}
    ):
        light = re.sub(r"^(?:at|in|during) (?:the )?", "", state)
        return showing(
            "Lighting and Weather", light if " " in light else p.indefinite(f"{_lit(light)} scene")
        )
    return None


def _lit(word: str) -> str:
    return {"rain": "rainy", "raining": "rainy", "snow": "snowy", "snowing": "snowy", "fog": "foggy"}.get(
        word, word
    )


def become(subject: str, state: str) -> Rubric:
    """The rubric for "`subject` ends up `state`"."""
    subject = p.pattern(rf"^(?:the )?{_ASPECT} of |(?:'s)? {_ASPECT}$").sub("", subject)
    if old := p.pattern(r"(?:^| )from (.+?) (?=to |into )|(?:,| and)? (?:instead of|not) (.+)$").search(
        state
    ):
        state = state.replace(old[0], " ").strip()
    was = old[1] or old[2] if old else ""
    linked = state
    state = p.pattern(r"^(?:the )?colou?r | (?:in )?colou?r$").sub("", re.sub(_LINK, "", state)) or state
    if is_picture(subject) or p.head(subject) in ("weather", "lighting", "season", "time", "day", "night"):
        return _whole(subject, state, was)
    subject = p.definite(subject)
    if p.head(subject) in w.BACKGROUNDS:
        return _background(subject, state)
    tokens = state.lower().split()
    if state in ("disappear", "vanish", "gone", "removed", "deleted", "erased", "invisible", "go away"):
        return removal(subject)
    if all(p.is_adjective(x) or x in _MODIFIERS for x in tokens) and linked not in w.ACTIONS - w.ADJECTIVES:
        return _attribute(subject, state, was)
    verb = (
        p.action(tokens[0])
        and not p.is_adjective(tokens[0])
        and not linked.startswith(("into ", "to ", "like "))
    )
    if (
        verb
        or p.is_gerund(tokens[0])
        or (
            linked.startswith("to ")
            and tokens[0] in w.ACTIONS
            and tokens[1:2]
            and tokens[1] in w.DETERMINERS | w.PREPOSITIONS
        )
    ):
        return described(subject, p.doing(state), "Action and Pose")
    if tokens[0] in w.PREPOSITIONS or tokens[0] in ("further", "farther", "closer", "upside"):
        return described(subject, state, "Position and Size")
    participle = p.is_adjective(tokens[0]) and tokens[1:2] and tokens[1] in w.PREPOSITIONS
    if participle or tokens[0] in ("made", "hung", "on", "off") or tokens[0] in w.DEGREES:
        return described(subject, state, "Attribute Change")
    if len(tokens) == 1 and state == linked:
        return _attribute(subject, state, was)
    return replacement(subject, state)


_MODIFIERS = w.DEGREES | w.SHADES | w.MATERIALS | {"and", "bit"}


def _whole(subject: str, state: str, was: str) -> Rubric:
    if was and not whole_picture(state):
        return replacement(was, state)
    if p.head(subject) == "style" and not p.mentions(state, w.STYLES):
        state += " style"
    if rubric := whole_picture(state):
        return rubric
    if not is_picture(subject):
        return showing("Lighting and Weather", f"{state} {p.head(subject)}")
    if p.mentions(state, w.BACKGROUNDS) or p.head(subject) == "setting":
        return showing("Background Change", state)
    if subject.lower() not in w.PRONOUNS:
        shows = p.indefinite(f"{state} picture") if all(map(p.is_adjective, state.split())) else state
        return showing("Background Change" if p.mentions(state, w.PLACES) else "Style Change", shows)
    if p.is_adjective(state.split()[-1]):
        return showing("Attribute Change", f"something {state}")
    if p.action(p.first(state)) or p.is_gerund(p.first(state)):
        return showing("Action and Pose", f"something {p.doing(state)}")
    return showing("Element Replacement", p.indefinite(state))


def _background(subject: str, state: str) -> Rubric:
    if p.mentions(state, w.BACKGROUNDS):
        return showing("Background Change", p.indefinite(state), subject=subject)
    adjective = p.is_adjective(state.split()[-1])
    shows = p.indefinite(f"{state} background") if adjective else f"{p.indefinite(state)} in the background"
    return showing("Background Change", shows, subject=subject)


def topic(text: str, default: str) -> str:
    """People's faces and clothes have criteria of their own."""
    if p.mentions(text, w.CLOTHES):
        return "Clothing and Props"
    return "Face and Expression" if p.mentions(text, w.FACES) else default


def _attribute(subject: str, state: str, was: str) -> Rubric:
    thing, place = p.split_place(p.bare(subject))
    owner, _, thing = re.sub(r"^(?:his|her|its|their) ", "", thing).rpartition("'s ")
    # The old value of the attribute goes: "the red cart" made blue is not "a blue red cart".
    kinds = [
        kind for kind in (w.COLORS, w.SIZES, w.MOODS, w.MATERIALS, _AGES, _OPEN) if p.mentions(state, kind)
    ]
    *before, noun = thing.split() or [thing]
    stale = [x for x in before if any(x.lower() in kind for kind in kinds)]
    rest = " ".join([*(x for x in before if x not in stale), noun])
    every = p.first(subject) in w.UNIVERSALS
    shows = p.indefinite(f"{state.removeprefix('all ')} {p.plural(rest) if every else rest}")
    hides = f"{was} {rest}" if was else thing if stale else ""
    if owner:
        shows = f"{p.indefinite(owner)} with {shows}"
    return showing(
        "Position and Size" if p.mentions(state, w.SIZES) else topic(f"{noun} {state}", "Attribute Change"),
        f"{shows} {place}".strip(),
        subject=subject,
        question=f"{p.be(subject)} {subject} {'now ' * bool(stale)}{state}?",
        hides=hides and f"{p.indefinite(p.singular(hides) if every else hides)} {place}".strip(),
    )


_AGES = frozenset({"old", "older", "young", "younger", "new", "elderly"})
_OPEN = frozenset({"open", "closed", "shut", "empty", "full"})


def described(subject: str, description: str, criterion: str) -> Rubric:
    """The subject, followed by what it does, has or where it is."""
    subject = p.definite(subject)
    if description.startswith("with "):
        criterion, question = "Attribute Change", ""
    else:
        question = f"{p.be(subject)} {subject} {description}?"
    every = p.first(subject) in w.UNIVERSALS
    shows = f"{p.indefinite(p.plural(p.bare(subject)) if every else subject)} {description}"
    if every:
        question = question or f"Does the result show {subject} {description}?"
    return showing(topic(description, criterion), shows, subject=subject, question=question)


def removal(thing: str) -> Rubric:
    subject = p.definite(thing)
    named = p.pattern(
        r" (?:from|in|out of) (?:the|this) (?:image|picture|photo|video|scene|clip|frame)$"
    ).sub("", subject)
    if p.head(named) in w.BACKGROUNDS:
        return showing("Background Change", "a plain, empty background", subject=named)
    hides = re.sub(r" from ", " on ", p.singular(p.bare(named)) if p.first(named) in w.UNIVERSALS else named)
    question = f"{p.be(subject)} {subject} gone?"
    return Rubric(question=question, criterion="Element Removal", subject=named, hides=p.indefinite(hides))


def replacement(old: str, new: str) -> Rubric:
    if is_picture(old) or p.head(old) in w.BACKGROUNDS:
        return become(old, new)
    subject, noun = p.definite(old), p.head(old)
    new = re.sub(r"\bones?$", lambda m: p.plural(noun) if m[0] == "ones" else p.singular(noun), new)
    shows, hides = p.indefinite(new), p.indefinite(subject)
    if p.first(subject) in w.UNIVERSALS:
        hides = p.indefinite(p.singular(p.bare(subject)))
    if set(p.bare(hides).lower().split()) <= set(shows.lower().split()):
        # "A bigger house" is still a house, so the old thing cannot be asked to be gone.
        return showing(topic(new, "Attribute Change"), shows, subject=subject)
    question = f"Does the result show {shows} in place of {subject}?"
    return showing("Element Replacement", shows, subject=subject, question=question, hides=hides)
