"""The grammar of edits to the whole picture that name no thing: "upscale", "invert the colors"."""

from sightcheck.rubrics.grammar import phrases as p
from sightcheck.rubrics.grammar import words as w
from sightcheck.rubrics.grammar.captions import THE_PICTURE
from sightcheck.types import Rubric

_PICTURE = rf"(?:{THE_PICTURE}|the footage|this (?:[\w-]+ ){{1,3}}(?:photo|photograph|image|picture))"
_NO_THING = (
    rf"(?:(?!\b(?:of|on|to|from|in) (?!{_PICTURE}|the (?:left|right)$)(?:the|his|her|its|an?) "
    rf"|\bof (?!{_PICTURE})).)*"
)
_QUALITY = (
    r"(?:(?:all|the|an?|some|more|overall|film|image|visual|colou?r|subtle|slight|warm\w*|cool\w*) )*"
    r"(?:colou?rs|(?<=remove )colou?r|(?<=all the )colou?r|(?<=no )colou?r|tones?|saturation|contrast|"
    r"brightness|exposure|white balance|grain|noise|vignette|resolution|sharpness|quality)\b"
    rf"(?=$|,| (?:{p.either(w.PREPOSITIONS, w.DEGREES, w.COPULAS, w.ADJECTIVES)}"
    r"|\w+er|and|except|effect|pop)\b)"
)
_CUES = (
    (
        rf"(?:flip|mirror|rotate)(?: {_PICTURE}| it)?(?: (?:by|\d+|\w+ly|\S*clockwise|upside)\b.*)?",
        "Camera Change",
    ),
    (rf"(?:extend|expand|outpaint|uncrop) {_PICTURE}.*", "Camera Change"),
    (rf"relight(?: {_PICTURE}.*| it\b.*| with .*)?", "Lighting and Weather"),
    (rf"{p.either(w.RETOUCH)}(?: {_PICTURE}.*| it| (?:in|as) .*)?", "Style Change"),
    (rf"\w+(?: up| down)? (?:{_PICTURE} )?({_QUALITY}){_NO_THING}", "Style Change"),
)


def read_look(clause: str) -> list[Rubric]:
    """The clause asked about whole, under a criterion that lets every pixel change."""
    for cue, criterion in _CUES:
        if match := p.pattern(cue).fullmatch(clause):
            question = f"Does the result carry out this instruction: {clause}?"
            caption = f"a picture with {match[1].removeprefix('the ')}" if match.groups() else ""
            if caption and p.pattern(rf"{w.STOPS} ").match(clause):
                # What is spared would be taken for what should have gone.
                spares = p.pattern(r"\b(?:except|but|apart from)\b").search(clause)
                return [Rubric(question=question, criterion=criterion, hides="" if spares else caption)]
            shows = caption if caption and p.first(clause) in w.ADD | {"give"} else clause
            return [Rubric(question=question, criterion=criterion, shows=shows)]
    return []
