"""The grammar of visual edits: one table of patterns, tried in order on a plain clause."""

import re
from collections.abc import Callable

from sightcheck.rubrics import phrases as p
from sightcheck.rubrics import words as w
from sightcheck.rubrics.states import (
    become,
    described,
    is_picture,
    removal,
    replacement,
    showing,
    split_state,
    topic,
    whole_picture,
)
from sightcheck.types import Rubric

_ADD, _REMOVE, _REPLACE, _CHANGE, _MOVE = map(p.either, (w.ADD, w.REMOVE, w.REPLACE, w.CHANGE, w.MOVE))
_IN_PICTURE = r" (?:to|in|into|on|over) (?:(?:the|this) (?:image|picture|photo|video|scene|clip|frame)|it)$"


def read_edit(clause: str) -> list[Rubric]:
    """The rubrics for one clause; none if no rule reads it."""
    for text, rule in _RULES:
        if (match := p.pattern(text).fullmatch(clause)) and (rubrics := rule(*match.groups())):
            return rubrics
    return []


def _add(things: str) -> list[Rubric]:
    things = p.pattern(_IN_PICTURE).sub("", things)
    if p.first(things) == "the" and p.split_place(things)[1]:
        return _move("put", things)
    return [_addition(thing) for thing in p.items(things)]


def _addition(phrase: str) -> Rubric:
    thing, place = p.split_place(phrase)
    if (
        not place
        and p.head(thing) in w.LIGHTS | {"filter", "style", "effect"}
        and (whole := whole_picture(thing))
    ):
        return whole
    if p.head(thing) in w.BACKGROUNDS:
        return showing("Background Change", p.indefinite(phrase))
    place = re.sub(
        r"^(?:to|onto) (?!the (?:left|right)\b)",
        "on ",
        re.sub(r"^into |^to (?=the (?:sky|background))", "in ", place),
    )
    target = p.pattern(r"\b(?:the|his|her|its|their) .+").search(place)
    shows = f"{p.indefinite(thing)} {place}".strip()
    if p.first(thing) == "another":
        shows = f"more than one {thing.partition(' ')[2]} {place}".strip()
    counted = p.first(thing) in w.NUMBERS - {"one"} or p.first(thing).isdigit()
    criterion = "Count" if counted else topic(p.head(thing), "Element Addition")
    return showing(criterion, shows, subject=target[0] if target else "")


def _remove(things: str) -> list[Rubric]:
    things, *spared = p.pattern(r",? (?:except(?: for)?|but not|apart from|other than|but) ").split(things)
    rubrics = [removal(thing) for thing in p.items(things)]
    if spared:  # Some are to stay, so none can be asked to be out of sight.
        question = f"Apart from {spared[0]}, {rubrics[-1].question[0].lower()}{rubrics[-1].question[1:]}"
        rubrics[-1] = showing(
            "Element Removal", f"only {spared[0]}", subject=rubrics[-1].subject, question=question
        )
    elif re.match(r"(?:one|two|some|half) of ", things):
        rubrics = [rubric.model_copy(update={"hides": ""}) for rubric in rubrics]
    return rubrics


def _replace(old: str, new: str) -> list[Rubric]:
    new, *more = p.pattern(r",? and (?=the .+ (?:with|for) )").split(new, maxsplit=1)
    one = become(old, new) if new.lower() in w.COLORS - {"orange"} else replacement(old, new)
    return [one, *(read_edit(f"replace {more[0]}") if more else [])]


def _instead(new: str, old: str) -> list[Rubric]:
    return [replacement(old, new)]


def _change(verb: str, text: str) -> list[Rubric]:
    if whole := p.first(text) not in w.DETERMINERS | w.PRONOUNS and " " not in text and whole_picture(text):
        return [whole]
    subject, state = _split(verb, text)
    if not state:
        return _add(text) if p.first(text) in w.INDEFINITES else []
    if verb in ("have", "make") and p.first(subject) in w.INDEFINITES:
        return _add(f"{subject} {p.doing(state) if p.action(p.first(state)) else state.removeprefix('be ')}")
    # "Paint the door red and the wall blue", "let the swan flap and swim": the verb carries over.
    for joint in p.pattern(r",? and (?:then )?|,? then |, ").finditer(state):
        before, after = state[: joint.start()], state[joint.end() :]
        if p.first(after) in (w.DETERMINERS - w.INDEFINITES) and _split(verb, after)[1]:
            return [become(subject, before), *_change(verb, after)]
        if p.action(p.first(after)) and not p.is_adjective(p.first(after)) or p.is_gerund(p.first(after)):
            rubrics = [become(subject, before), *_change(verb, f"{subject} {after}")]
            if "then" in joint[0]:
                order = f"{p.indefinite(subject)} {p.doing(before)} then {p.doing(after)}"
                rubrics.append(showing("Action Order", order, subject=p.definite(subject)))
            return rubrics
    return [become(one, state) for one in p.items(subject)]


def _split(verb: str, text: str) -> tuple[str, str]:
    if verb not in ("make", "let", "have") and (
        match := p.pattern(
            r"(.+?) ((?:from \S+(?: \S+)? )?(?:into|in to|(?<!next )to|for) (?!the (?:left|right)\b).+)"
        ).fullmatch(text)
    ):
        return match[1], re.sub("^for ", "to ", match[2])
    subject, state = split_state(text)
    if state or p.first(text) in w.INDEFINITES:
        return subject, state
    if is_picture(" ".join(text.split()[:2])):
        return " ".join(text.split()[:2]), " ".join(text.split()[2:])
    # An unknown last word after a whole noun phrase can only be the state: "make the floor parquet".
    subject, _, state = text.rpartition(" ")
    known = verb != "change" and " " in subject and p.ends_noun(subject.rpartition(" ")[2])
    return (subject, state) if known else (text, "")


def _statement(text: str) -> list[Rubric]:
    subject, state = split_state(text)
    finite = p.first(state) in w.COPULAS or p.action(p.first(state))
    return _change("let", text) if state and finite and len(subject.split()) < 8 else []


def _give(text: str) -> list[Rubric]:
    if match := p.pattern(r"((?:an?|some) .+?) to (.+)").fullmatch(text):
        gift, subject = match.groups()
    else:
        subject, gift = split_state(text)
        if not gift:
            subject, _, gift = text.rpartition(" ")
    if not (subject and gift):
        return []
    if is_picture(subject):
        return [whole_picture(gift) or _addition(gift)]
    return [described(subject, f"with {p.indefinite(one)}", "Attribute Change") for one in p.items(gift)]


def _move(verb: str, text: str) -> list[Rubric]:
    match = p.pattern(
        rf"(.+?) ((?:{p.either(w.PREPOSITIONS - {'of'})}|closer|further|up|down|upside|\d+)\b.*)"
    ).fullmatch(text)
    subject, place = match.groups() if match else (text, "")
    if verb in ("rotate", "flip", "mirror", "tilt", "raise", "lower", "center", "centre"):
        place = f"{'flipped' if verb == 'flip' else verb.removesuffix('e') + 'ed'} {place}".strip()
    if not place:
        return []
    if is_picture(subject):
        return [showing("Camera Change", f"the picture {place}")]
    place = re.sub(r"^to (?=the (?:left|right|top|bottom))", "on ", place)
    if p.mentions(place, w.PLACES) and verb == "put":
        return [described(subject, place, "Background Change")]
    return [described(subject, place, "Position and Size")]


def _result(verb: str, text: str) -> list[Rubric]:
    match = p.pattern(r"(.+?) ((?:with|in) .+)").fullmatch(text)
    if match and verb in ("fill", "cover", "decorate", "wrap", "dress", "surround"):
        return [described(match[1], f"{w.RESULTS[verb]} {match[2]}", "Attribute Change")]
    return [become(one, w.RESULTS[verb]) for one in p.items(text.removeprefix("up "))]


def _look(text: str) -> list[Rubric]:
    whole = whole_picture(p.pattern(_IN_PICTURE).sub("", text))
    return [whole] if whole else []


_RULES: tuple[tuple[str, Callable[..., list[Rubric]]], ...] = (
    (r"instead of (.+?),? (?:\w+ )?((?:an?|some) .+)", lambda old, new: _instead(new, old)),
    (rf"(?:{_ADD}|use|have(?= an? | some )) (.+?),? instead of (.+)", _instead),
    (r"substitute (.+?) for (.+)", _instead),
    (
        rf"(?:{_REPLACE}|change)(?: out)? (.+?)(?: out)? (?:with|for|by) (?!.* (?:to|into) (?:an? |\w+$))(.+)",
        _replace,
    ),
    (rf"{_REPLACE}(?: out)? (.+) (?:with|for|by|to|into) (.+)", _replace),
    (r"(?:let )?(.+?) (?:be|is|are|was|were) replaced (?:with|by) (.+)", _replace),
    (rf"{_REMOVE} (.+)", _remove),
    (r"(?:no(?: more)?|without) (.+)", _remove),
    (
        r"(?:turn|switch) (on|off) (.+)",
        lambda state, thing: [described(thing, f"turned {state}", "Attribute Change")],
    ),
    (r"(?:turn|change|convert|transform|switch) (?:in)?to (.+)", lambda state: [become("it", state)]),
    (r"give (.+)", _give),
    (rf"({_CHANGE}|let|have) (.+)", _change),
    (rf"(?:{_ADD}|have)(?: in)? (.+)", _add),
    (rf"({_MOVE}) (.+)", _move),
    (rf"({p.either(w.RESULTS)}) (.+)", _result),
    (r"(?:apply|use|increase|boost) (.+)", _look),
    (r"((?:an?|some) .+?),? (?:instead of|not) (.+)", _instead),
    (r"(.+)", _statement),
    (r"(\S+(?: \S+){0,2}) instead of (.+)", _instead),
    (
        r"((?:in |as |at )?\S+(?: \S+){0,2}|in the style of .+)",
        lambda text: [] if p.first(text) in ("reduce", "decrease", "less", "fix", "change") else _look(text),
    ),
)
