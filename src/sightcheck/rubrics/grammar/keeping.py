"""The grammar of leaving things alone: "keep the sign", "don't change her face", "don't add a hat"."""

import re

from sightcheck.rubrics.grammar import phrases as p
from sightcheck.rubrics.grammar import words as w
from sightcheck.rubrics.grammar.captions import is_picture
from sightcheck.rubrics.grammar.clauses import QUOTE
from sightcheck.rubrics.grammar.edits import read_edit
from sightcheck.rubrics.grammar.filming import read_camera, read_pace
from sightcheck.rubrics.grammar.sounds import read_sound
from sightcheck.rubrics.grammar.states import split_state
from sightcheck.rubrics.handbook import Brief
from sightcheck.types import Rubric

_SAME = (
    r"(?:exactly |completely )?(?:unchanged|untouched|unaltered|intact|alone|identical|the same|in place|"
    r"as (?:it |they )?(?:is|are|was|were)|the way it is)(?: as .+)?"
)
_ALTER = p.either(w.REMOVE, w.TAMPER)
_KEEPS = (
    rf"(?:keep|preserve|retain|maintain) (.+?)(?: {_SAME})?",
    rf"leave (?!out )(.+?)(?: {_SAME})?",
    rf"(?:let )?(.+?) (?:(?:stays?|remains?|be|is|are)(?: kept| left)? {_SAME}"
    r"|stays?|remains?|(?:be|is|are) (?:kept|preserved))",
    rf"don't {_ALTER} (?!.* (?:to|into|with) )(.+)",
    r"don't let (.+?) (?:change|move|disappear|be (?:changed|altered|removed|touched))",
    r"(?:change|touch|alter|do) (nothing)(?: else)?",
    r"(?:make )?no (?:other )?(changes)",
    rf"(nothing|everything)(?: else)? (?:changes|{_SAME})",
    r"let (nothing)(?: else)? change",
)
_EVERYTHING = (
    r"(?:every|any|no)thing|changes|all$|all else|the rest$|(?:all |the )*other (?:parts|things|areas)"
)
_OF_VIDEO = (
    (frozenset({"camera", "framing"}), "Camera Motion"),
    (frozenset({"pace", "pacing", "speed", "timing", "tempo"}), "Pacing"),
    (frozenset({"duration", "length"}), "Duration"),
    (frozenset({"speech", "dialogue", "dialog", "narration", "lines"}), "Dialogue Preservation"),
    (w.SOUNDS | w.MUSIC | w.VOICES, "Audio Preservation"),
)


def read_keep(clause: str, brief: Brief) -> list[Rubric]:
    """The rubrics for a clause that forbids a change; none for any other clause."""
    for text in _KEEPS:
        if match := p.pattern(text).fullmatch(clause):
            return [rubric for thing in p.items(match[1], bare_lists=True) for rubric in _keep(thing, brief)]
    if clause.startswith("don't "):
        return _forbid(clause.removeprefix("don't "), brief)
    return []


def _keep(thing: str, brief: Brief) -> list[Rubric]:
    thing = re.sub(r"^the rest of ", "", thing)
    if p.pattern(_EVERYTHING).match(thing) or (
        is_picture(thing) and p.head(thing) not in ("style", "setting")
    ):
        return [Rubric(question="Is everything else as it was in the source?", criterion="Unedited Content")]
    subject = p.definite(thing)
    question = f"{p.be(subject)} {subject} the same as in the source?"
    for cues, criterion in _OF_VIDEO if brief.is_video else ():
        if p.mentions(p.split_place(thing)[0], cues):
            sound = p.bare(thing) if criterion == "Audio Preservation" else ""
            return [Rubric(question=question, criterion=criterion, shows=sound)]
    if p.head(thing) in ("face", "faces", "identity", "likeness", "features"):
        return [Rubric(question=question, criterion="Face Identity", subject=subject)]
    if brief.has_sound and p.pattern(r"the words|what .+ (?:says?|said)").fullmatch(thing):
        return [
            Rubric(question="Is the speech the same as in the source?", criterion="Dialogue Preservation")
        ]
    noun, state = split_state(subject)
    if state in w.ADJECTIVES:  # "Leave the door open".
        subject, question = f"the {state} {p.bare(noun)}", f"{p.be(noun)} {noun} still {state}?"
    rubrics = [Rubric(question=question, criterion="Named Content", subject=subject)]
    quote = p.pattern(QUOTE).search(thing)
    if quote or p.mentions(p.split_place(thing)[0], w.TEXT_CARRIERS):
        question = f"Does {subject} read the same as in the source?"
        words = quote[0] if quote else ""
        rubrics.append(Rubric(question=question, criterion="Text Preservation", subject=subject, words=words))
    return rubrics


def _forbid(command: str, brief: Brief) -> list[Rubric]:
    """What the command would have shown is what must not be seen."""
    if brief.is_video:
        # Forbidding a new sound, move or pace asks for the source's.
        unchanged = {
            "sound": read_sound(command),
            "camera": read_camera(command, brief),
            "pace": read_pace(command),
        }
        if kept := [rubric for thing, asked in unchanged.items() if asked for rubric in _keep(thing, brief)]:
            return kept
    return [
        Rubric(
            question=f"Is the result free of {rubric.shows}?",
            criterion="Named Content",
            view="candidate",
            subject=rubric.subject,
            hides=rubric.shows,
        )
        for rubric in read_edit(command)
        if rubric.shows
    ] or [Rubric(question=f"Does the result obey this: do not {command}?", criterion="Named Content")]
