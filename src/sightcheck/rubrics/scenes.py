"""The grammar of generation prompts: the whole prompt, and the few parts that are safe to ask alone."""

import re

from sightcheck.rubrics import phrases as p
from sightcheck.rubrics import words as w
from sightcheck.rubrics.clauses import LONGEST, Wording
from sightcheck.rubrics.handbook import Brief
from sightcheck.rubrics.states import showing
from sightcheck.rubrics.topics import read_camera, read_pace, read_sound, read_speech, read_text
from sightcheck.types import Rubric

_REQUEST = r"^(?:please )?(?:(?:generate|create|make|draw|show|render|give)(?: me)? (?=an? ))?(?:an? (?:image|picture|video|clip) (?:of|showing) )?"
_FRAME = r"^(?:an? |the )?(?:[\w-]+ ){0,3}?(?:photo|photograph|image|picture|portrait|shot|view|close-?up|painting|drawing|sketch|illustration|render|footage|video) of "
_EXCLUDED = r"(?:^|,? )(?:(?:and |but |with |there (?:is|are) )?no|without(?: any)?|(?:do not|don't) (?:show|include|add)) (?!one\b|longer\b|\w+ing\b)([^,]+)"
_AUDIO = (
    r",? (?=(?:with|while|and|as|set to|accompanied by) (?:[\w-]+ ){0,4}"
    + p.either(w.MUSIC, w.SOUNDS)
    + r"\b)|, "
)
_MOST_DETAILS = 6
"""Parts asked alone repeat the whole prompt, so a long prompt loses nothing by this limit."""


def read_prompt(wording: Wording, brief: Brief) -> list[Rubric]:
    seen: list[str] = []
    apart: list[Rubric] = []
    for sentence in wording.sentences:
        if len(sentence) <= LONGEST:
            sentence, found = _set_apart(p.pattern(_REQUEST).sub("", sentence), brief)
            apart += found
        if sentence:
            seen.append(sentence)
    details = [r for s in seen[:2] if len(s) <= LONGEST and s.isascii() for r in _details(s, brief)]
    whole = _lower(". ".join(seen))
    if brief.references:
        apart.append(
            Rubric(question="Does the result follow the reference picture?", criterion="Reference Match")
        )
    if (
        brief.is_video
        and any(r.criterion in ("Voice", "Sound Effects", "Music") for r in apart)
        and p.pattern(r"\b(?:talk|speak|sing)(?:s|ing)?\b").search(whole)
    ):
        apart.append(
            Rubric(question="Do the speaker's lips match the speech?", criterion="Lip Synchronization")
        )
    whole = whole or ". ".join(wording.sentences)
    if not whole:
        return []
    details = [
        rubric
        for rubric in details
        if rubric.shows.lower() != whole.lower() or rubric.criterion in ("Action", "Count")
    ]
    return [showing("Whole Prompt", whole), *apart, *details[:_MOST_DETAILS]]


def _lower(text: str) -> str:
    return text[0].lower() + text[1:] if p.first(text) in w.DETERMINERS else text


def _set_apart(sentence: str, brief: Brief) -> tuple[str, list[Rubric]]:
    """The sentence without what no single picture could show, and the rubrics for that."""
    speech = read_speech(sentence, brief) if brief.is_video else []
    found = speech or read_text(sentence)
    if speech:
        sentence = p.pattern(rf"\b{p.either(w.SPEAKING)}[:,]? \x02\d+\x03").sub("speaking", sentence)
    seen = []
    for part in p.pattern(_AUDIO).split(sentence) if brief.is_video else [sentence]:
        if brief.is_video:
            heard = (
                []
                if speech and p.mentions(part, w.SPEAKING)
                else read_sound(re.sub(r"^(?:and|while|as|set to|accompanied by|with(?= no )) ", "", part))
            )
            camera = read_camera(part, brief)
            found += heard + camera + [r for r in read_pace(part) if re.search(r"mo|lapse|reverse", part)]
            if heard or (
                camera
                and p.pattern(
                    r"(?:the )?(?:\w+ )?(?:camera|zoom|pan)\b(?!.* (?:an?|on|over|around|across) )"
                ).match(part)
            ):
                continue
        for excluded in p.pattern(_EXCLUDED).findall(part):
            for thing in re.split(r" (?:or|nor|and no) ", p.split_place(excluded)[0]):
                hides = p.indefinite(thing)
                found.append(
                    Rubric(
                        question=f"Is the result free of {hides}?", criterion="Excluded Content", hides=hides
                    )
                )
        seen.append(p.pattern(_EXCLUDED).sub(lambda m: f" {p.split_place(m[1])[1]}".rstrip(), part).strip())
    return ", ".join(filter(None, seen)), found


def _details(sentence: str, brief: Brief) -> list[Rubric]:
    rubrics = []
    frame = p.pattern(_FRAME).match(sentence)
    style = p.pattern(
        r"\bin (?:the style of [^,]+|(?:an? )?(?:[\w-]+ ){1,3}style)|(?<=, )(?:[\w-]+ ){1,2}style"
    ).search(sentence)
    if style:
        rubrics.append(showing("Style", f"a picture in {style[0].removeprefix('in ')}"))
    elif frame and p.mentions(frame[0], w.STYLES):
        rubrics.append(showing("Style", p.indefinite(_lower(frame[0].removesuffix(" of ")))))
    text = _lower(sentence[frame.end() if frame else 0 :].partition(",")[0])
    subject, rest = _split_subject(text)
    for thing in p.items(subject) if subject else ():
        counted = p.first(thing) in w.NUMBERS or p.first(thing).isdigit()
        criterion = "Count" if counted else "Attribute" if p.mentions(thing, w.COLORS) else "Subject"
        rubrics.append(
            showing(
                criterion, p.indefinite(thing), question=f"Does the result show exactly {thing}?" * counted
            )
        )
    rest = re.sub(r"^(?:is|are) (?:shown |seen )?", "", rest)
    if subject and brief.is_video and (p.is_gerund(p.first(rest)) or p.action(p.first(rest))):
        steps = [
            p.doing(step) if p.action(p.first(step)) else step for step in re.split(r" (?:and )?then ", rest)
        ]
        who, actor = p.indefinite(subject), f"the {p.bare(subject)}"
        rubrics += [showing("Action", f"{who} {step}", subject=actor) for step in steps]
        if len(steps) > 1:
            rubrics.append(
                showing("Action Order", " then ".join(f"{who} {step}" for step in steps), subject=actor)
            )
    elif subject and p.pattern(
        r"(?:to the |on the )?(?:left|right) of |above |below |under |behind |on top of |in front of |next to "
    ).match(rest):
        rubrics.append(showing("Spatial Relation", f"{p.indefinite(subject)} {rest}"))
    if place := p.pattern(
        rf"\b(?:in|on|at|by|through) ((?:an?|the) (?:[\w-]+ ){{0,2}}?{p.either(w.PLACES)})(?=$| {p.either(w.PREPOSITIONS)} )"
    ).search(text):
        rubrics.append(showing("Setting", place[1]))
    return rubrics


def _split_subject(text: str) -> tuple[str, str]:
    """The opening noun phrase and the rest. The phrase is empty unless it is short and clearly ends."""
    tokens = text.split()
    if (
        not tokens
        or p.is_gerund(tokens[0].lower())
        or tokens[0].lower() in w.PREPOSITIONS | w.PRONOUNS | {"there"}
    ):
        return "", text
    for i in range(1, min(len(tokens), 9)):
        word, before = tokens[i].lower(), tokens[i - 1].lower()
        # A verb agrees with its subject: "a horse races" and "horses race", but "a horse race".
        verb = p.action(word) and (word in w.ACTIONS) == p.is_plural(before)
        ends = (
            word in w.COPULAS
            or word in w.PREPOSITIONS - {"of"}
            or word in ("that", "who", "which", "left", "right")
        )
        if p.ends_noun(before) and (ends or verb or p.is_gerund(word)):
            return " ".join(tokens[:i]), " ".join(tokens[i:])
    return (text, "") if len(tokens) < 9 and len(p.items(text)) > 1 or len(tokens) < 5 else ("", text)
