"""The grammar of visual edits: one table of patterns, tried in order on a plain clause."""

import re
from collections.abc import Callable

from sightcheck.rubrics.grammar import captions as c
from sightcheck.rubrics.grammar import phrases as p
from sightcheck.rubrics.grammar import words as w
from sightcheck.rubrics.grammar.states import become, split_state
from sightcheck.types import Rubric

_ADD, _REMOVE, _REPLACE, _CHANGE, _MOVE = map(p.either, (w.ADD, w.REMOVE, w.REPLACE, w.CHANGE, w.MOVE))
_TARGET = r"(.+?) ((?:from \S+(?: \S+)? )?(?:into|in to|(?<!next )to|for) (?!the (?:left|right)\b).+)"
_WHERE = rf"(.+?) ((?:{p.either(w.PREPOSITIONS - {'of'})}|closer|further|up|down|upside|left|right|\d+)\b.*)"


def read_edit(clause: str) -> list[Rubric]:
    """The rubrics for one clause; none if no rule reads it."""
    for text, rule in _RULES:
        if (match := p.pattern(text).fullmatch(clause)) and (rubrics := rule(*match.groups())):
            return rubrics
    return []


def _add(things: str) -> list[Rubric]:
    if p.first(things) in ("the", "him", "her") and (moved := _move("put", things)):
        return moved
    things, *unwanted = re.split(r",? (?:but|and) (?:not|no) |, (?:not|no) ", things)
    return [c.addition(thing) for thing in p.items(things)] + [c.removal(thing) for thing in unwanted]


def _remove(things: str) -> list[Rubric]:
    things, *spared = p.pattern(r",? (?:except(?: for)?|but not|apart from|other than|but) ").split(things, 1)
    if spared:  # Some are to stay, so none can be asked to be out of sight.
        question = f"{p.be(things)} {things} gone, apart from {spared[0]}?"
        criterion = "Background Change" if p.first(things) == "everything" else "Element Removal"
        return [c.showing(criterion, f"only {spared[0]}", subject=things, question=question)]
    return [c.removal(thing) for thing in p.items(things, bare_lists=True)]


def _replace(text: str) -> list[Rubric]:
    text, *more = p.pattern(r",? and (?=the [^,]+ (?:with|for) )").split(text, maxsplit=1)
    joints = list(p.pattern(r" (with|for|by|into|(?<!next )to) (the )?").finditer(text))
    if not joints:
        return [] if not more else [c.showing("Requested Change", f"{text} and {more[0]} replaced")]
    # In "the man with the hat with a dog", the new thing is the first that is not already "the".
    joint = next((joint for joint in joints if not joint[2]), joints[0])
    old, new = text[: joint.start()], text[joint.end(1) + 1 :]
    rubrics = [one for thing in p.items(old) for one in _instead(new, thing)]
    return rubrics + (_replace(more[0]) or [c.removal(more[0])] if more else [])


def _instead(new: str, old: str) -> list[Rubric]:
    whole = c.is_picture(old) or p.head(old) in w.BACKGROUNDS | w.CONDITIONS
    return [become(old, new) if whole or new.lower() in w.COLORS - {"orange"} else c.replacement(old, new)]


def _change(verb: str, text: str) -> list[Rubric]:
    if " " not in text and (whole := c.whole_picture(text)):
        return [whole]
    subject, state = _split(verb, text)
    if p.first(subject) in w.INDEFINITES and verb in ("have", "make", "let", "paint", "render"):
        state = p.doing(state) if p.action(p.first(state)) else re.sub(r"^(?:be|appear)\b ?", "", state)
        return _add(f"{subject} {state}".strip())
    if not state:
        return []
    # "Paint the door red and the wall blue", "let the swan flap and swim": the verb carries over.
    for joint in p.pattern(r",? and (?:then )?|,? then |, ").finditer(state):
        before, after = state[: joint.start()], state[joint.end() :]
        word = p.first(after)
        if before and word in w.DETERMINERS - w.INDEFINITES and (rest := _change(verb, after)):
            return [become(subject, before), *rest]
        acts = p.is_gerund(word) or (p.action(word) and not p.is_adjective(word))
        if before and acts and (rest := _change("let", f"{subject} {after}")):
            steps = f"{p.indefinite(subject)} {p.doing(before)} then {p.doing(after)}"
            order = (
                [c.showing("Action Order", steps, subject=p.definite(subject))] if "then" in joint[0] else []
            )
            return [become(subject, before), *rest, *order]
    return [become(one, state) for one in p.items(subject)]


def _split(verb: str, text: str) -> tuple[str, str]:
    if verb not in ("make", "let", "have") and (match := p.pattern(_TARGET).fullmatch(text)):
        return match[1], re.sub("^for ", "to ", match[2])
    tokens = text.split()
    if (
        len(tokens) > 2
        and tokens[0] in w.DETERMINERS
        and c.is_picture(" ".join(tokens[:2]))
        and tokens[2] in w.PREPOSITIONS - {"of", "on"}
    ):
        return " ".join(tokens[:2]), " ".join(tokens[2:])
    subject, state = split_state(text)
    if verb == "let":
        return _find_verb(subject, state)
    if state or p.first(text) in w.INDEFINITES or verb not in ("make", "turn", "have", "paint", "dye"):
        return subject, state
    # An unknown last word after a whole noun phrase can only be the state.
    known = len(tokens) > 2 and p.first(text) in w.DETERMINERS and p.ends_noun(tokens[-2])
    return (" ".join(tokens[:-1]), tokens[-1]) if known else (text, "")


def _find_verb(subject: str, state: str) -> tuple[str, str]:
    """ "Let" is always followed by a verb, so its place tells one that no list holds."""
    word = p.first(state)
    if word in w.COPULAS | {"not"} or p.action(word) or p.first(subject) in w.INDEFINITES:
        return subject, state
    core, place = p.split_place(subject)
    tokens = core.split()
    size = len(tokens) - (2 if len(tokens) > 3 and (p.is_plural(tokens[-1]) or core.endswith("ly")) else 1)
    if size < 2 or not p.ends_noun(tokens[size - 1]):
        return subject, state
    rest = [p.gerund(tokens[size]), *tokens[size + 1 :], place, state]
    return " ".join(tokens[:size]), " ".join(filter(None, rest))


def _statement(text: str) -> list[Rubric]:
    subject, state = split_state(text)
    finite = p.first(state) in w.COPULAS or p.action(p.first(state))
    named = p.first(subject) in w.DETERMINERS | w.PRONOUNS or " " not in subject
    return _change("make", text) if finite and named else []


def _give(text: str) -> list[Rubric]:
    if match := p.pattern(r"((?:an?|some) .+?) to (.+)").fullmatch(text):
        gift, subject = match.groups()
    elif match := p.pattern(r"(the \w+) (the .+)").fullmatch(text):
        subject, gift = match.groups()
    else:
        subject, gift = split_state(text)
        if p.first(text) == "her" and p.first(gift) not in w.INDEFINITES:
            subject, _, gift = text.partition(" ")
        elif not gift or p.first(gift) in w.COPULAS:
            subject, _, gift = text.rpartition(" ")
    if not (subject and gift):
        return []
    if c.is_picture(subject):
        return [c.whole_picture(gift) or c.addition(gift)]
    return [c.described(subject, f"with {p.indefinite(one)}", "Attribute Change") for one in p.items(gift)]


def _move(verb: str, text: str) -> list[Rubric]:
    match = p.pattern(_WHERE).fullmatch(text)
    subject, place = match.groups() if match else (text, "")
    if verb in ("rotate", "flip", "mirror", "tilt", "raise", "lower", "center", "centre"):
        place = f"{p.gerund(verb).removesuffix('ing')}ed {place}".strip()
    if not place:
        return []
    if c.is_picture(subject):
        return [c.showing("Camera Change", f"the picture {place}")]
    place = re.sub(r"^to (?=the (?:left|right|top|bottom)$)", "on ", place)
    elsewhere = verb == "put" and p.mentions(place, w.PLACES)
    return [c.described(subject, place, "Background Change" if elsewhere else "Position and Size")]


def _result(verb: str, text: str) -> list[Rubric]:
    match = p.pattern(r"(.+?) ((?:with|in|as) .+)").fullmatch(text)
    if match and verb in ("fill", "cover", "decorate", "wrap", "dress", "surround"):
        return [c.described(match[1], f"{w.RESULTS[verb]} {match[2]}", "Attribute Change")]
    return [become(one, w.RESULTS[verb]) for one in p.items(text.removeprefix("up "))]


def _switch(state: str, thing: str) -> list[Rubric]:
    return [c.described(thing, f"turned {state}", "Attribute Change")]


def _adjust(verb: str, quality: str) -> list[Rubric]:
    criterion = "Lighting and Weather" if quality in w.LIGHTS else "Style Change"
    return [
        c.showing(criterion, f"a picture with {'high' if verb in ('increase', 'boost') else 'low'} {quality}")
    ]


def _look(text: str) -> list[Rubric]:
    whole = c.whole_picture(p.pattern(rf" (?:to|on) (?:{c.THE_PICTURE}|it)$").sub("", text))
    return [whole] if whole else []


_RULES: tuple[tuple[str, Callable[..., list[Rubric]]], ...] = (
    (r"instead of (.+?),? (?:\w+ )?((?:an?|some) .+)", lambda old, new: _instead(new, old)),
    (rf"(?:{_ADD}|use|have(?= an? | some )) (.+?),? instead of (.+)", _instead),
    (
        r"\w+ the number of (.+?) (?:from \w+ )?to (\w+)",
        lambda things, count: [c.showing("Count", f"{count} {things}", subject=f"the {things}")],
    ),
    (r"substitute (.+?) for (.+)", _instead),
    (
        rf"{_REPLACE}(?: out)? (.+?)(?: out)?( (?:with|for|by|to|into) .+)",
        lambda old, new: _replace(old + new),
    ),
    (r"change (?!.* (?:to|into) )(.+ (?:with|by) .+)", _replace),
    (
        r"(?:let )?(.+?) (?:be|is|are|was|were) (?:replaced|swapped) (?:with|by|for) (.+)",
        lambda a, b: _instead(b, a),
    ),
    (rf"(?:{_REMOVE}|no more|no|without) (.+)", _remove),
    (r"(?:turn|switch) (on|off) (.+)", _switch),
    (r"(?:turn|switch) (.+) (on|off)", lambda thing, state: _switch(state, thing)),
    (r"(?:turn|change|convert|transform|switch) (?:in)?to (.+)", lambda state: [become("it", state)]),
    (r"give (.+)", _give),
    (rf"({_CHANGE}|let|have) (.+)", _change),
    (rf"(?:{_ADD}|have)(?: in)? (.+)", _add),
    (rf"({_MOVE}) (.+)", _move),
    (rf"({p.either(w.RESULTS)}) (.+)", _result),
    (
        r"(increase|boost|decrease|reduce) (?:the )?(brightness|exposure|contrast|saturation)(?: of .+)?",
        _adjust,
    ),
    (r"(?:apply|use) (.+)", _look),
    (r"((?:an?|some) .+?),? (?:instead of|not) (.+)", _instead),
    (r"(.+)", _statement),
    (r"(\S+(?: \S+){0,2}) instead of (.+)", _instead),
    (r"(?!change |fix |less |reduce |improve )((?:in |as )?\S+(?: \S+){0,2}|in the style of .+)", _look),
)
