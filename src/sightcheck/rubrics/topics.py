"""Requirements that are told by their topic, in edits and prompts alike: speech, text, sound, camera, time."""

import re

from sightcheck.rubrics import phrases as p
from sightcheck.rubrics import words as w
from sightcheck.rubrics.clauses import QUOTE
from sightcheck.rubrics.handbook import Brief
from sightcheck.types import Rubric

_GONE = rf"(?:{p.either(w.REMOVE)}|mute|silence|cut|strip|stop|kill|turn off|no|without|don't \w+)"
_SWAP = rf"(?:{p.either(w.REPLACE)}|change|correct|fix|turn|rename|translate|update)"
_AUDIBLE = w.SOUNDS | w.MUSIC | w.VOICES
_CAMERA_MOVES = (
    (r"\bpan\w* (?:\w+ ){0,5}?left\b(?! to)|\bcamera (?:\w+ ){1,5}left\b(?! to)", "pan left"),
    (r"\bpan\w* (?:\w+ ){0,5}?right\b|\bcamera (?:\w+ ){1,5}right\b", "pan right"),
    (r"\b(?:camera (?:\w+ ){1,2}|(?:tilt|pan)\w* (?:the camera )?)up(?:wards?)?\b", "tilt up"),
    (r"\b(?:camera (?:\w+ ){1,2}|(?:tilt|pan)\w* (?:the camera )?)down(?:wards?)?\b", "tilt down"),
    (
        r"\b(?:zoom|dolly)\w*[ -](?:\w+ )?out\b|\bcamera (?:\w+ ){1,2}(?:back|backwards?|away|out)\b",
        "zoom out",
    ),
    (
        r"\b(?:zoom|dolly)\w*[ -](?:\w+ )?in(?:to)?\b|\bcamera (?:\w+ ){1,2}(?:forwards?|closer|in)\b",
        "zoom in",
    ),
    (r"\bcamera (?:\w+ ){0,2}(?:orbit|circl|rotat|around)|\borbit\w* (?:shot|the camera)|^orbit ", "orbit"),
    (
        r"\b(?:static|fixed|still|locked|stationary) (?:camera|shot)\b|\bcamera (?:\w+ )?(?:static|fixed|still)\b|\bno camera mo|^stabili[sz]e",
        "static",
    ),
    (
        r"\bcamera (?:\w+ )?(?:mov|follow|track|pan|fl[iy])|\b(?:tracking|handheld|panning) (?:shot|camera)",
        "moving",
    ),
)
_VIEWPOINT = r"^crop |\b(?:close-?up|viewpoint|camera angle|(?:aerial|top|side|front|eye|wide|low|high)[ -](?:view|angle|shot))\b|\b(?:view|seen|shot|it) from (?:above|below|behind|the \w+)"
_PACES = (
    (r"^reverse\b(?! the (?!video|clip))|\bin reverse\b|\bplay\w* (?:\w+ ){0,2}backwards?\b", "reversed"),
    (
        r"\bslow[ -]?mo(?:tion)?\b|\bslow (?:\w+ ){0,3}down\b|\bslower\b|\bhalf speed\b|\b(?:reduce|decrease|halve) the (?:\w+ )?speed",
        "slower",
    ),
    (
        r"\bspeed (?:\w+ ){0,3}up\b|\bfaster\b|\btime-?lapse\b|\bfast[ -]forward|\bas fast\b|\b(?:double|increase)(?: the)? (?:\w+ )?speed|\b[2-9]x speed",
        "faster",
    ),
)


def read_topic(clause: str, brief: Brief) -> list[Rubric]:
    """The rubrics for a clause on one of these topics; none for any other clause."""
    if not brief.is_video:
        return read_text(clause) or read_camera(clause, brief)
    return (
        read_speech(clause, brief)
        or read_text(clause)
        or read_sound(clause)
        or read_camera(clause, brief)
        or read_pace(clause)
        or _read_duration(clause)
    )


def _new_and_old(clause: str) -> tuple[list[str], list[str]]:
    """The quotes that must come, and those that must go."""
    quotes = re.findall(QUOTE, clause)
    if p.pattern(rf"{_GONE}\b").match(clause):
        return [], quotes
    if match := p.pattern(r" (?:instead of|not) ").search(clause):
        return re.findall(QUOTE, clause[: match.start()]), re.findall(QUOTE, clause[match.end() :])
    if p.pattern(rf"{_SWAP}\b").match(clause):
        old = re.findall(rf"({QUOTE})(?=(?: \w+){{0,4}}? (?:with|to|into|for|by) )", clause)
        return [quote for quote in quotes if quote not in old], old
    return quotes, []


def _literal(criterion: str, clause: str, asks: str, subject: str = "") -> list[Rubric]:
    new, old = _new_and_old(clause)
    rubrics = []
    for words, was in zip(new, [*old, *[""] * len(new)], strict=False):
        question = asks.format(words + (f" instead of {was}" if was else ""))
        rubrics.append(
            Rubric(question=question, criterion=criterion, subject=subject, words=words, old_words=was)
        )
    return rubrics + [
        Rubric(question=f"Are the words {was} gone?", criterion=criterion, subject=subject, old_words=was)
        for was in old[len(new) :]
    ]


def read_speech(clause: str, brief: Brief) -> list[Rubric]:
    lead = clause.partition("\x02")[0]
    spoken = p.mentions(clause, w.SPEAKING | w.VOICES)
    written = p.mentions(lead, w.TEXT_CARRIERS - {"word", "words"} | {"shirt that", "screen", "bubble"})
    rubrics = _literal("Dialogue Content", clause, "Does someone say {}?") if spoken and not written else []
    unseen = p.pattern(r"\b(?:narrat|voice-? ?over|off-? ?screen)").search(clause)
    if (rubrics and not unseen) or p.pattern(
        r"\blip[ -]?sync|\b(?:sync|match)\w* (?:\w+ ){0,2}lips\b|\blips (?:\w+ )?(?:match|in sync)"
    ).search(clause):
        rubrics.append(
            Rubric(question="Do the speaker's lips match the speech?", criterion="Lip Synchronization")
        )
    # When all the speech is replaced there is none left to preserve.
    wholly = p.pattern(
        rf"(?:{_SWAP}|dub) .*\b(?:speech|dialog|dialogue|audio|narration|voice|says?)\b"
    ).match(lead)
    if (
        rubrics
        and rubrics[0].criterion == "Dialogue Content"
        and brief.has_sound
        and brief.check_sound
        and (rubrics[0].old_words or not wholly)
    ):
        question = "Apart from the lines changed, is the speech as it was in the source?"
        rubrics.append(Rubric(question=question, criterion="Dialogue Preservation"))
    return rubrics


def read_text(clause: str) -> list[Rubric]:
    cued = p.mentions(clause, w.TEXT_CARRIERS | w.SPEAKING | _WRITING) or p.pattern(rf"\w+ {QUOTE}").match(
        clause
    )
    if "\x02" not in clause or not cued:
        return []
    carrier = p.pattern(
        r"\b(?:on|onto|across|from|in) (the [\w' -]+?)(?= to | with | say| read| \x02|,|$)"
    ).search(clause)
    carrier = carrier or p.pattern(
        r"\b((?:the|an?) [\w' -]+?)(?: that| which| to)? (?:say|read|with |from |to |\x02)"
    ).search(clause)
    subject = f"the {p.bare(carrier[1])}" if carrier and not p.head(carrier[1]).startswith("word") else ""
    rubrics = _literal("Text Content", clause, f"Does {subject or 'the text'} read {{}}?", subject)
    layout = p.pattern(
        r"\b(?:(?:at|in) the (?:top|bottom|upper|lower|cent(?:er|re)|middle)(?:[ -](?:left|right|corner))*|in (?:\w+ ){1,3}(?:letters|font|type)|in (?:bold|italics?|cursive))\b"
    )
    return rubrics + [
        Rubric(question=f"Is the text {how}?", criterion="Text Layout", shows=f"text {how}")
        for how in layout.findall(clause)
    ]


_WRITING = frozenset(
    {
        "write",
        "written",
        "read",
        "reads",
        "reading",
        "spell",
        "spells",
        "printed",
        "labeled",
        "labelled",
        "titled",
        "number",
        "name",
        "font",
        "engraved",
    }
)


def read_sound(clause: str) -> list[Rubric]:
    if not p.mentions(clause, _AUDIBLE) or p.pattern(
        r"\b(?:speech bubble|muted (?:colou?r|tone)|(?:visual|image|video) noise|sheet music|music box)"
    ).search(clause):
        return []
    everything = r"(?:all |any )?(?:of )?(?:the |its )?(?:original )?(?:sounds?|audio|audio track|video|clip|it|everything)"
    if p.pattern(
        rf"{_GONE} {everything}(?: (?:from|in|of) .+| entirely| completely| at all)?|mute|(?:(?:make|let) {everything} (?:be )?)?(?:completely )?(?:silent|muted?|silence)"
    ).fullmatch(clause) and not p.pattern(r"sounds? of ").search(clause):
        return [Rubric(question="Is the result silent?", criterion="Silence")]
    for cue, shows in (
        (r"\blouder\b|\b(?:increase|raise|boost|amplify)\b|\bturn\b.*\bup\b", "louder"),
        (
            r"\b(?:quieter|softer)\b|\b(?:decrease|lower|reduce)\b(?!.*(?:noise|pitch))|\bturn\b.*\bdown\b",
            "quieter",
        ),
    ):
        if p.pattern(cue).search(clause) and "pitch" not in clause:
            return [
                Rubric(
                    question=f"Is the sound {shows} than in the source?", criterion="Loudness", shows=shows
                )
            ]
    shows = hides = ""
    if match := p.pattern(rf"(?:{_GONE}|reduce) (.+)").fullmatch(clause):
        hides = p.bare(match[1])
    elif match := p.pattern(rf"{_SWAP} (.+?) (?:with|to|into|for|by) (.+)").fullmatch(clause):
        old, shows = p.bare(match[1]), match[2]
        # New music is still music, so only a sound of another kind can be asked to go.
        generic = p.head(old) in _AUDIBLE and (
            _sound_kind(old) == _sound_kind(shows)
            or not p.mentions(shows, _AUDIBLE)
            or p.head(old) in ("audio", "sound")
        )
        hides = "" if generic else old
    else:
        shows = p.pattern(rf"^(?:{p.either(w.ADD)}|make|let|have|play|give \w+|with|we hear) ").sub(
            "", clause
        )
    shows, *moment = p.pattern(
        r" (?=(?:when|whenever|as|each time|every time|in time with|in sync with) )"
    ).split(shows, maxsplit=1)
    shows = p.pattern(r"^(?:the )?sounds? of | (?:to|in) the (?:video|clip|background)$").sub("", shows)
    wanted = [f"can {shows} be heard"] * bool(shows) + [f"is the sound free of {hides}"] * bool(hides)
    question = ", and ".join(wanted)
    kind = _sound_kind(shows if p.mentions(shows, w.MUSIC | w.VOICES) else clause)
    rubrics = [
        Rubric(question=f"{question[:1].upper()}{question[1:]}?", criterion=kind, shows=shows, hides=hides)
    ]
    if moment:
        question = f"Is {shows} heard {moment[0]}?"
        rubrics.append(Rubric(question=question, criterion="Sound and Action Timing", shows=shows))
    return rubrics


def _sound_kind(text: str) -> str:
    return (
        "Music" if p.mentions(text, w.MUSIC) else "Voice" if p.mentions(text, w.VOICES) else "Sound Effects"
    )


def read_camera(clause: str, brief: Brief) -> list[Rubric]:
    for cue, move in (
        _CAMERA_MOVES if p.pattern(r"camera|zoom|dolly|\bpan|tilt|orbit|shot|stabili").search(clause) else ()
    ):
        filmed = p.pattern(
            r"\b(?:an?|at the|to the|into the|toward\w* the|facing the) (?:camera|pan)\b"
        ).search(clause)
        if p.pattern(cue).search(clause) and not filmed:
            question = {"static": "Is the camera still?", "moving": "Does the camera move?"}.get(
                move, f"Does the camera {move}?"
            )
            if not brief.is_video:
                question = f"Is the picture framed as asked: {clause}?"
            return [Rubric(question=question, criterion="Camera Change", shows=move)]
    if brief.is_edit and p.pattern(_VIEWPOINT).search(clause):
        return [
            Rubric(
                question=f"Is the picture framed as asked: {clause}?", criterion="Camera Change", shows=clause
            )
        ]
    return []


def read_pace(clause: str) -> list[Rubric]:
    for cue, pace in _PACES:
        if p.pattern(cue).search(clause):
            return [
                Rubric(
                    question=f"Is the action {pace}, as asked: {clause}?", criterion="Action Pace", shows=pace
                )
            ]
    return []


def _read_duration(clause: str) -> list[Rubric]:
    about_length = r"(?:trim|shorten|extend|lengthen|cut|loop|make) (?:it|(?:the|this) (?:video|clip))\b|.*\b(?:duration|(?:first|last) \S+ seconds?$)|(?:trim|cut|extend|shorten) to "
    if not p.pattern(about_length).match(clause):
        return []
    exact = p.pattern(
        r"(?:\bto|\bit|video|clip|exactly|lasts?) (\d+(?:\.\d+)?) ?(?:s|secs?|seconds?)\b(?! (?:longer|shorter))"
    ).search(clause)
    if exact:
        shows = f"{exact[1]} seconds"
    elif p.pattern(r"\b(?:extend|lengthen|loop|longer|double|increase)\b").search(clause):
        shows = "longer"
    elif p.pattern(rf"\b(?:trim|shorten|shorter|halve|reduce)\b|^{_GONE} ").search(clause):
        shows = "shorter"
    else:
        return []
    question = f"Does the result last {shows}?" if exact else f"Is the result {shows} than the source?"
    return [Rubric(question=question, criterion="Duration Change", shows=shows)]
