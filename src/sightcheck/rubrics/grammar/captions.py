"""Words the rubric for each kind of visual change: its question, subject and captions."""

import re

from sightcheck.rubrics.grammar import phrases as p
from sightcheck.rubrics.grammar import words as w
from sightcheck.types import Rubric

THE_PICTURE = r"(?:the|this) (?:image|picture|photo|video|scene|clip|frame)"

_KINDS = (w.COLORS, w.SIZES, w.MOODS, w.MATERIALS, w.AGES, w.OPENNESS)
"""A thing has one value of each kind at a time."""


def showing(criterion: str, shows: str, *, subject: str = "", question: str = "", hides: str = "") -> Rubric:
    question = question or f"Does the result show {shows}?"
    return Rubric(question=question, criterion=criterion, subject=subject, shows=shows, hides=hides)


def is_picture(phrase: str) -> bool:
    core = p.pattern(r"^(?:whole|entire|overall) | (?:of|in) (?:the|this) \w+$").sub("", p.bare(phrase))
    return core.lower() in w.PICTURE or p.head(phrase) == "style"


def is_universal(subject: str) -> bool:
    return not w.UNIVERSALS.isdisjoint(subject.lower().split()[:2])


def topic(text: str, default: str) -> str:
    """People's faces and clothes have criteria of their own."""
    if p.mentions(text, w.CLOTHES):
        return "Clothing and Props"
    return "Face and Expression" if p.mentions(text, w.FACES) else default


def whole_picture(state: str) -> Rubric | None:
    """A style, light or weather for the whole picture, if that is what `state` names."""
    state = re.sub(r"^(?:in|with|as|at|during) (?!the style)(?:the )?", "", state)
    state, *spared = re.split(r"(?= except )", state, maxsplit=1)
    if spared:
        whole = whole_picture(state)
        return whole and showing(whole.criterion, whole.shows + spared[0])
    core = p.split_place(state)[0]
    if re.search(r"(?:painting|drawing|sketch|cartoon|illustration|render)(?: style)?$", core):
        return showing("Style Change", p.indefinite(state.removesuffix(" style")))
    if re.search(r"\bstyle\b", state):
        styled = state.endswith("style") or "the style" in state[:12]
        return showing("Style Change", f"a picture in {state.removeprefix('in ')}" if styled else state)
    if p.mentions(core, w.STYLES):
        named = p.first(state) in w.DETERMINERS or p.head(state) in w.PICTURE
        return showing("Style Change", state if named else p.indefinite(f"{state} picture"))
    if p.head(core) in w.LIGHTS or (
        p.mentions(core, w.LIGHTS) and p.head(core) in w.PICTURE | {"time", "hour"}
    ):
        scene = state if " " in state else p.indefinite(f"{w.WEATHER_ADJECTIVES.get(state, state)} scene")
        return showing("Lighting and Weather", scene)
    return None


def background(subject: str, state: str) -> Rubric:
    if p.mentions(state, w.BACKGROUNDS):
        shows = p.indefinite(state)
    elif p.is_adjective(state.split()[-1]):
        shows = p.indefinite(f"{state} background")
    else:
        shows = f"{p.indefinite(state)} in the background"
    return showing("Background Change", shows, subject=subject)


def attribute(subject: str, state: str, was: str = "") -> Rubric:
    """ "The red cart" made "blue" shows "a blue cart" and hides "a red cart"."""
    thing, place = p.split_place(p.bare(subject))
    owner, _, thing = re.sub(r"^(?:his|her|its|their) ", "", thing).rpartition("'s ")
    *before, noun = thing.split() or [thing]
    changed = [kind for kind in _KINDS if p.mentions(state, kind)]
    stale = [word for word in before if any(word.lower() in kind for kind in changed)]
    rest = " ".join([*(word for word in before if word not in stale), noun])
    every = is_universal(subject)
    shows = p.indefinite(f"{state.removeprefix('all ')} {p.plural(rest) if every else rest}")
    hides = f"{was} {rest}" if was else thing if stale else ""
    return showing(
        topic(f"{noun} {state}", "Position and Size" if w.SIZES in changed else "Attribute Change"),
        f"{p.indefinite(owner) + ' with ' if owner else ''}{shows} {place}".strip(),
        subject=subject,
        question=f"{p.be(subject)} {subject} {'now ' if stale else ''}{state}?",
        hides=hides and f"{p.indefinite(p.singular(hides) if every else hides)} {place}".strip(),
    )


def described(subject: str, description: str, criterion: str) -> Rubric:
    """The subject, followed by what it does or has, or where it is."""
    subject = p.definite(subject)
    question = f"{p.be(subject)} {subject} {description}?"
    if description.startswith("with "):
        criterion, question = "Attribute Change", f"Does the result show {subject} {description}?"
    shows = f"{p.indefinite(p.plural(p.bare(subject)) if is_universal(subject) else subject)} {description}"
    return showing(topic(description, criterion), shows, subject=subject, question=question)


def addition(phrase: str) -> Rubric:
    thing, place = p.split_place(p.pattern(rf" (?:to|in|into|on|over) (?:{THE_PICTURE}|it)$").sub("", phrase))
    if (
        not place
        and p.head(thing) in w.LIGHTS | {"filter", "style", "effect"}
        and (whole := whole_picture(thing))
    ):
        return whole
    if p.head(thing) in w.BACKGROUNDS:
        return showing("Background Change", p.indefinite(phrase))
    place = re.sub(r"^into |^to (?=the (?:sky|background|room|water))", "in ", place)
    place = re.sub(r"^(?:to|onto) (?!the (?:left|right) of)", "on ", place)
    target = p.pattern(r"\b(?:the|his|her|its|their) .+").search(place)
    shows = (
        re.sub(r"^another ", "more than one ", thing) if p.first(thing) == "another" else p.indefinite(thing)
    )
    criterion = "Count" if p.is_counted(thing) else topic(p.head(thing), "Element Addition")
    return showing(criterion, f"{shows} {place}".strip(), subject=target[0] if target else "")


def removal(thing: str) -> Rubric:
    subject = p.pattern(rf" (?:from|in|out of) {THE_PICTURE}$").sub("", p.definite(thing))
    if p.head(subject) in w.BACKGROUNDS:
        return showing("Background Change", "a plain, empty background", subject=subject)
    question = f"{p.be(subject)} {subject} gone?"
    # When only some are to go, the sight of one is no fault.
    if some := re.fullmatch(r"(one|two|three|some|half) of (?:(?:the|his|her|its|their) )?(.+)", subject):
        gone = p.singular(some[2]) if some[1] == "one" else some[2]
        return showing("Element Removal", f"{some[1]} {gone} missing", subject=subject, question=question)
    hides = _any(subject.replace(" from ", " on "))
    return Rubric(question=question, criterion="Element Removal", subject=subject, hides=hides)


def replacement(old: str, new: str) -> Rubric:
    subject, noun = p.definite(old), p.head(old)
    new = re.sub(r"\bones?$", lambda m: p.plural(noun) if m[0] == "ones" else p.singular(noun), new)
    shows = p.indefinite(new)
    named = set(p.bare(p.split_place(subject)[0]).lower().split())
    if noun == "sky" and "sky" not in shows:
        shows = f"a sky with {shows}"
    if named <= w.ALWAYS_THERE.union(w.POSSESSIVES, p.split_place(shows)[0].lower().split()):
        # "A bigger house" is still a house, so the old thing cannot be asked to be gone.
        return showing(topic(new, "Attribute Change"), shows, subject=subject)
    question = f"Does the result show {shows} in place of {subject}?"
    return showing("Element Replacement", shows, subject=subject, question=question, hides=_any(subject))


def _any(subject: str) -> str:
    """If "all the carts" must go, the sight of "a cart" is the fault."""
    return p.indefinite(p.singular(p.bare(subject)) if is_universal(subject) else subject)
