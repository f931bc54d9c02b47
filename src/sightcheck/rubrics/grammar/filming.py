"""The grammar of camera and time. Each table maps a cue to the word that the experts know."""

from sightcheck.rubrics.grammar import phrases as p
from sightcheck.rubrics.grammar import words as w
from sightcheck.rubrics.handbook import Brief
from sightcheck.types import Rubric

_PAN = r"\b(?:pan(?:s|ning)?|camera) (?:\w+ ){0,5}?"
_TILT = r"\b(?:camera (?:\w+ ){1,2}|(?:tilt|pan)(?:s|n?ing)? (?:the camera )?)"
_ZOOM = r"\b(?:zoom|doll[yi])\w*[ -](?:\w+ )?"
_STILL = r"(?:static|fixed|still|locked|stationary)"
_CAMERA_MOVES = (
    (rf"\b{_STILL} (?:camera|shot)\b|\bcamera (?:\w+ )?{_STILL}\b|\bno camera mo|^stabili[sz]e", "static"),
    (r"\bcamera (?:does not|doesn't|never) mov", "static"),
    (rf"{_PAN}left\b(?! to)", "pan left"),
    (rf"{_PAN}right\b", "pan right"),
    (rf"{_TILT}up(?:wards?)?\b", "tilt up"),
    (rf"{_TILT}down(?:wards?)?\b", "tilt down"),
    (rf"{_ZOOM}out\b|\bcamera (?:\w+ ){{1,2}}(?:back|backwards?|away|out)\b", "zoom out"),
    (rf"{_ZOOM}in(?:to)?\b|\bcamera (?:\w+ ){{1,2}}(?:forwards?|closer|in)\b", "zoom in"),
    (r"\bcamera (?:\w+ ){0,2}(?:orbit|circl|rotat|around)|\borbit\w* (?:shot|the camera)|^orbit ", "orbit"),
    (
        r"\bcamera (?:\w+ )?(?:mov|follow|track|pan|fl[iy])|\b(?:tracking|handheld|panning) (?:shot|cam)",
        "moving",
    ),
)
_MOVE_QUESTIONS = {"static": "Is the camera still?", "moving": "Does the camera move?"}
_IN_SHOT = (
    r"\b(?:(?:an?|(?:at|to|into|towards?|facing|from) the) camera|(?:an?|the|frying) pan(?! left| right))\b"
)
_VIEWPOINT = (
    r"^crop (?!out)|\b(?:close-?up|viewpoint|camera angle|(?:aerial|top|side|front|eye|wide|low|high)[ -]"
    r"(?:view(?! mirror)|angle|shot))\b"
    r"|\b(?:view|seen|shot|it|show the \w+) from (?:above|below|behind|the side)"
)
_PACES = (
    (
        r"^reverse\b(?! the (?!video|clip))|\bin reverse\b|\b(?:play|run)s? (?:it|the \w+) backwards?",
        "reversed",
    ),
    (r"\b(?:video|clip|it) (?:play|run)s? backwards?", "reversed"),
    (r"\bslow[ -]?mo(?:tion)?\b|\bslow (?:\w+ ){0,3}down\b|\bslower\b|\bmore slowly\b", "slower"),
    (r"\b(?:half|0\.\d+x)(?: the)? speed\b|\b(?:reduce|decrease|halve) the (?:\w+ )?speed", "slower"),
    (r"\bspeed (?:\w+ ){0,3}up\b|\bfaster\b|\btime[ -]?lapse\b|\bfast[ -]forward|\bas fast\b", "faster"),
    (r"\b(?:double|increase)(?: the)? (?:\w+ )?speed|\b[1-9][\d.]*x speed", "faster"),
)
_ABOUT_LENGTH = (
    r"^(?:trim|shorten|extend|lengthen|cut|loop|make|let) (?:it|to|(?:the|this) (?:video|clip))\b"
    r"|\bduration\b|\b(?:first|last) (?:\S+ )?seconds?$"
)
_SECONDS = (
    r"\b(?:to|it|video|clip|be|exactly|lasts?) (\d+(?:\.\d+)?) ?(?:s|secs?|seconds?)\b(?! longer| shorter)"
)
_LENGTHS = (
    (r"\b(?:extend|lengthen|loop|longer|double|increase)\b", "longer"),
    (rf"\b(?:trim|shorten|shorter|halve|reduce)\b|^{w.STOPS} ", "shorter"),
)


def _cued(table: tuple[tuple[str, str], ...], clause: str) -> str:
    return next((meaning for cue, meaning in table if p.pattern(cue).search(clause)), "")


def read_camera(clause: str, brief: Brief) -> list[Rubric]:
    move = "" if p.pattern(_IN_SHOT).search(clause) else _cued(_CAMERA_MOVES, clause)
    if move and brief.is_video:
        question = _MOVE_QUESTIONS.get(move, f"Does the camera {move}?")
    elif move or (brief.is_edit and p.pattern(_VIEWPOINT).search(clause)):
        question = f"Is the picture framed as asked: {clause}?"
    else:
        return []
    return [Rubric(question=question, criterion="Camera Change", shows=move or clause)]


def read_pace(clause: str) -> list[Rubric]:
    pace = _cued(_PACES, clause)
    question = f"Is the action {pace}, as asked: {clause}?"
    return [Rubric(question=question, criterion="Action Pace", shows=pace)] if pace else []


def read_duration(clause: str) -> list[Rubric]:
    if not p.pattern(_ABOUT_LENGTH).search(clause):
        return []
    if exact := p.pattern(_SECONDS).search(clause):
        shows, question = f"{exact[1]} seconds", f"Does the result last {exact[1]} seconds?"
    else:
        shows = _cued(_LENGTHS, clause)
        question = f"Is the result {shows} than the source?"
    return [Rubric(question=question, criterion="Duration Change", shows=shows)] if shows else []
