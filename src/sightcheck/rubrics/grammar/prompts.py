"""The grammar of generation prompts: the whole prompt, and the few parts that are safe to ask alone."""

import re

from sightcheck.rubrics.grammar import phrases as p
from sightcheck.rubrics.grammar import words as w
from sightcheck.rubrics.grammar.captions import showing
from sightcheck.rubrics.grammar.clauses import LONGEST, QUOTE, Wording
from sightcheck.rubrics.grammar.filming import read_camera, read_pace
from sightcheck.rubrics.grammar.literals import LIP_SYNC, read_speech, read_text
from sightcheck.rubrics.grammar.sounds import SOUND_CRITERIA, read_sound
from sightcheck.rubrics.handbook import Brief
from sightcheck.types import Rubric

_MOST_DETAILS = 6
"""Parts asked alone only repeat the whole prompt, so a long prompt loses nothing by this limit."""

_REQUEST = (
    r"^(?:please )?(?:(?:generate|create|make|draw|show|render|give)(?: me)? (?=an? ))?"
    r"(?:an? (?:image|picture|video|clip) (?:of|showing) )?"
)
_FRAME = rf"(?:an? |the )?(?:[\w-]+ ){{0,3}}?{p.either(w.DEPICTIONS)} of "
_STYLE = r"\bin (?:the style of [^,]+|(?:an? )?(?:[\w-]+ ){1,3}style)|(?<=, )(?:[\w-]+ ){1,2}style"
_EXCLUDED = (
    r"(?:^|,? )(?:(?:and |but |with |there (?:is|are) )?(?<!\ba )no|without(?: any)?|(?<=, )not(?= an? )"
    r"|(?:do not|don't) "
    r"(?:show|include|add)) (?!one\b|longer\b|\w+ing\b)([^,]+)"
)
_ALONGSIDE = r"(?:with|while|and|as|set to|accompanied by) "
_PARTS = rf",? (?={_ALONGSIDE}(?:[\w-]+ ){{0,4}}(?:{p.either(w.MUSIC, w.SOUNDS)}|camera)\b)|, "
_HEARD = (
    r"\b(?:music|sounds?|audio|soundtrack|voice|narrat\w+|hear|heard|audible|no \w+)\b|^(?:in )?silen\w+$"
)
_ONLY_CAMERA = r"(?:the )?(?:\w+ )?(?:camera|zoom|pan)\b(?!.* (?:an?|on|over|around|across|the \w+ \w+) )"
_RELATION = (
    r"(?:(?:to the |on the )?(?:left|right) of|above|below|under|behind|on top of|in front of|next to) "
)
_SETTING = (
    rf"\b(?:in|on|at|by|through) ((?:an?|the) (?:[\w-]+ ){{0,2}}?{p.either(w.PLACES)})"
    rf"(?=$| {p.either(w.PREPOSITIONS)} )"
)


def read_prompt(wording: Wording, brief: Brief) -> list[Rubric]:
    seen: list[str] = []
    apart: list[Rubric] = []
    for sentence in wording.sentences:
        if len(sentence) <= LONGEST:
            sentence, found = _set_apart(p.pattern(_REQUEST).sub("", sentence), brief)
            apart += found
        if sentence:
            seen.append(p.uncapitalized(sentence))
    whole = ". ".join(seen or wording.sentences)
    if not whole:
        return []
    asks_sound = any(rubric.criterion in SOUND_CRITERIA and rubric.shows for rubric in apart)
    if asks_sound and p.pattern(r"\b(?:talk|speak|sing)(?:s|ing)?\b").search(whole):
        apart.append(LIP_SYNC)
    details = _details(seen[0], brief) if seen and len(seen[0]) <= LONGEST and seen[0].isascii() else []
    details = [
        rubric for rubric in details if rubric.shows != whole or rubric.criterion in ("Action", "Count")
    ]
    return [showing("Whole Prompt", whole), *apart, *details[:_MOST_DETAILS]]


def _set_apart(sentence: str, brief: Brief) -> tuple[str, list[Rubric]]:
    """The sentence without what no single picture could show, and the rubrics for that."""
    speech = read_speech(sentence, brief) if brief.is_video else []
    found = speech or read_text(sentence)
    if speech:
        sentence = p.pattern(rf"\b{p.either(w.SPEAKING)}[:,]? {QUOTE}").sub("speaking", sentence)
    seen: list[str] = []
    for part in p.pattern(_PARTS).split(sentence) if brief.is_video else [sentence]:
        if brief.is_video:
            aside = re.sub(f"^{_ALONGSIDE}", "", part)
            sound = read_sound(aside) if p.pattern(_HEARD).search(aside) else []
            camera = read_camera(aside, brief)
            found += sound + camera + (read_pace(part) if re.search(r"[ -]mo|lapse|reverse", part) else [])
            # A sound in the opening words also says what is seen: "a man playing music".
            if (sound and (seen or not sound[0].shows or p.first(part) not in w.INDEFINITES)) or (
                camera and p.pattern(_ONLY_CAMERA).match(aside)
            ):
                continue
        part, excluded = _exclusions(part)
        found += excluded
        seen.append(part)
    return ", ".join(filter(None, seen)), found


def _exclusions(text: str) -> tuple[str, list[Rubric]]:
    """A caption that names what is absent draws a match from it, so that is asked apart."""
    rubrics = []

    def exclude(match: re.Match[str]) -> str:
        things, *rest = re.split(r" (?=and (?!no ))", match[1], maxsplit=1)
        noun, after = _split_subject(things)  # In "without shoes runs", the verb is not excluded.
        things, place = (noun, after) if noun and _is_verb(after) else p.split_place(things)
        for hides in map(p.indefinite, re.split(r" (?:or|nor|and no) ", things)):
            question = f"Is the result free of {hides}?"
            rubrics.append(Rubric(question=question, criterion="Excluded Content", hides=hides))
        return "".join(f" {words}" for words in (place, *rest) if words)

    return p.pattern(_EXCLUDED).sub(exclude, text).strip(" ,"), rubrics


def _details(sentence: str, brief: Brief) -> list[Rubric]:
    rubrics = []
    frame = p.pattern(_FRAME).match(sentence)
    if style := p.pattern(_STYLE).search(sentence):
        rubrics.append(showing("Style", f"a picture in {style[0].removeprefix('in ')}"))
    elif frame and p.mentions(frame[0], w.STYLES):
        rubrics.append(showing("Style", p.indefinite(frame[0].removesuffix(" of "))))
    text = re.split(r",(?! (?:and )?then )", sentence[frame.end() if frame else 0 :])[0]
    subject, rest = _split_subject(text)
    rest = re.sub(r"^(?:is|are) (?:shown |seen )?", "", rest)
    if subject and p.head(subject) not in w.DEPICTIONS | {"camera"} and all(map(_is_noun, p.items(subject))):
        rubrics += map(_thing, p.items(subject))
        is_state = p.is_adjective(p.first(rest)) or (p.first(rest) == "cut" and p.be(subject) == "Is")
        if brief.is_video and _is_verb(rest) and not is_state:
            rubrics += _actions(subject, rest)
        elif p.pattern(_RELATION).match(rest):
            rubrics.append(showing("Spatial Relation", f"{p.indefinite(subject)} {rest}"))
    if place := p.pattern(_SETTING).search(text):
        rubrics.append(showing("Setting", place[1]))
    return rubrics


def _is_noun(phrase: str) -> bool:
    """A verb that no list holds shows in what follows it: "a robot unscrews a lid", "a guy dices onions"."""
    core = phrase.lower().partition(" of ")[0].split()
    disagrees = core[0] in ("a", "an") and p.is_plural(core[-1]) and not w.INDEFINITES.intersection(core[1:])
    return not disagrees and (w.PRONOUNS | {"a", "an", "the", "then"}).isdisjoint(core[1:])


def _thing(thing: str) -> Rubric:
    if p.is_counted(thing):
        return showing("Count", thing, question=f"Does the result show exactly {thing}?")
    return showing("Attribute" if p.mentions(thing, w.COLORS) else "Subject", p.indefinite(thing))


def _is_verb(text: str) -> bool:
    word = p.first(text).rstrip(",")
    return p.is_gerund(word) or bool(p.action(word))


def _actions(subject: str, text: str) -> list[Rubric]:
    who, actor = p.indefinite(subject), f"the {p.bare(subject)}"
    steps = [
        f"{who} {p.doing(step)}" if _is_verb(step) else step for step in re.split(r",? (?:and )?then ", text)
    ]
    order = [showing("Action Order", " then ".join(steps), subject=actor)] if len(steps) > 1 else []
    return [*(showing("Action", step, subject=actor) for step in steps), *order]


def _split_subject(text: str) -> tuple[str, str]:
    """The opening noun phrase and the rest. The phrase is empty unless it is short and clearly ends."""
    tokens = text.split()
    if p.is_gerund(p.first(text)) or p.first(text) in w.PREPOSITIONS | w.PRONOUNS | {"there", ""}:
        return "", text
    for i in range(1, min(len(tokens), 9)):
        before, word = tokens[i - 1].lower(), tokens[i].lower().rstrip(",")
        # A verb agrees with its subject: "a horse races" and "horses race", but "a horse race".
        is_verb = (
            p.action(word) and not p.is_adjective(word) and (p.is_plural(before) or word not in w.ACTIONS)
        )
        is_link = word != "of" and word in w.COPULAS | w.PREPOSITIONS | w.RELATIVES | {"left", "right"}
        is_done = word in w.PARTICIPLES | {"cut", "made"} or (p.is_adjective(word) and word.endswith("ed"))
        is_link = is_link or (is_done and p.first(" ".join(tokens[i + 1 :])) in w.PREPOSITIONS)
        if p.ends_noun(before) and (is_link or is_verb or p.is_gerund(word)):
            return " ".join(tokens[:i]), " ".join(tokens[i:])
    is_short = len(tokens) < (9 if len(p.items(text)) > 1 else 5)
    return (text, "") if is_short else ("", text)
