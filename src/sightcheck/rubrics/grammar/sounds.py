"""The grammar of sound: silence, loudness, and music, voices and effects that come or go."""

from sightcheck.rubrics.grammar import phrases as p
from sightcheck.rubrics.grammar import words as w
from sightcheck.types import Rubric

SOUND_CRITERIA = ("Dialogue Content", "Voice", "Music", "Sound Effects", "Silence", "Loudness")

_AUDIBLE = w.SOUNDS | w.MUSIC | w.VOICES
_SEEN = (
    rf"\b(?:speech bubble|muted (?:tone|{p.either(w.COLORS)})|colou?rs?\b|(?:visual|image|video) noise|"
    r"noise (?:from|in) the (?:footage|picture|image)|sheet music|"
    r"(?:music|jazz|volume|sound) (?:box|stand|band|club|knob|button|poster|system)\b)"
)
_NOISE = (
    rf"(?:{p.either(w.ADD)}|{w.STOPS}) (?:[\w-]+ ){{0,3}}{p.either(w.NOISES)}"
    r"(?: \w+ly| outside| (?:in|to|from) the (?:distance|background|video|clip)| when .+)*"
)
"""Where a noise is given no place in the picture, only its sound is meant."""
_ALL = (
    r"(?:all |any )?(?:of )?(?:the |its )?(?:original )?(?:sounds?|audio(?: track)?|video|clip|it|everything)"
)
_SILENCE = (
    rf"{w.STOPS} {_ALL}(?: (?:from|in) .+| entirely| completely| at all)?"
    rf"|{w.SWAPS} {_ALL} (?:with|to) silence"
    rf"|(?:(?:make|let) {_ALL} (?:be )?|in )?(?:completely? )?(?:silent|muted?|silence)"
)
_LOUDNESS = (
    (r"\blouder\b|\b(?:increase|raise|boost|amplify)\b(?!.*pitch)|\bturn\b.*\bup\b", "louder"),
    (
        r"\b(?:quieter|softer)\b|\b(?:decrease|lower|reduce)\b(?!.*(?:noise|pitch))|\bturn\b.*\bdown\b",
        "quieter",
    ),
)
_MOMENT = r" (?=(?:when|whenever|as|each time|every time|in time with|in sync with) )"


def read_sound(clause: str) -> list[Rubric]:
    """The rubrics for a clause about sound; none for any other clause."""
    if not (p.mentions(clause, _AUDIBLE) or p.pattern(_NOISE).fullmatch(clause)) or p.pattern(_SEEN).search(
        clause
    ):
        return []
    if p.pattern(_SILENCE).fullmatch(clause):
        return [Rubric(question="Is the result silent?", criterion="Silence")]
    for cue, shows in _LOUDNESS:
        if p.pattern(cue).search(clause):
            return [
                Rubric(
                    question=f"Is the sound {shows} than in the source?", criterion="Loudness", shows=shows
                )
            ]
    shows, hides = _wanted_and_unwanted(clause)
    shows, *moment = p.pattern(_MOMENT).split(shows, maxsplit=1)
    shows, hides = _caption(shows), _caption(hides)
    if shows and hides:
        question = f"Can {shows} be heard in place of {hides}?"
    else:
        question = f"Can {shows} be heard?" if shows else f"Is the sound free of {hides}?"
    kind = sound_kind(shows if p.mentions(shows, w.MUSIC | w.VOICES) else clause)
    rubrics = [Rubric(question=question, criterion=kind, shows=shows, hides=hides)]
    if moment:
        question = f"Can {shows} be heard {moment[0]}?"
        rubrics.append(Rubric(question=question, criterion="Sound and Action Timing", shows=shows))
    return rubrics


def sound_kind(text: str) -> str:
    if p.mentions(text, w.MUSIC):
        return "Music"
    return "Voice" if p.mentions(text, w.VOICES) else "Sound Effects"


def _wanted_and_unwanted(clause: str) -> tuple[str, str]:
    if match := p.pattern(rf"(?:{w.STOPS}|reduce) (.+)").fullmatch(clause):
        return "", p.bare(match[1])
    if match := p.pattern(rf"{w.SWAPS} (.+?) (?:with|to|into|for|by) (.+)").fullmatch(clause):
        old, new = p.bare(match[1]), match[2]
        # New music is still music, so only a sound of another kind can be asked to go.
        differs = p.mentions(new, _AUDIBLE) and sound_kind(old) != sound_kind(new)
        general = p.head(old) in ("audio", "sound", "soundtrack")
        return new, old if (differs or p.head(old) not in _AUDIBLE) and not general else ""
    return p.pattern(rf"^(?:{p.either(w.ADD)}|make|let|have|play|give \w+|with|we hear) ").sub("", clause), ""


def _caption(sound: str) -> str:
    return p.pattern(r"^(?:the )?sounds? of | (?:to|in|from) the (?:video|clip|background)$").sub("", sound)
