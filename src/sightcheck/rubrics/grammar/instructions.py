"""Takes an instruction clause by clause to the rules that can read it."""

from sightcheck.rubrics.grammar import phrases as p
from sightcheck.rubrics.grammar import words as w
from sightcheck.rubrics.grammar.clauses import LONGEST, Wording, plain, split_clauses
from sightcheck.rubrics.grammar.edits import read_edit
from sightcheck.rubrics.grammar.filming import read_camera, read_duration, read_pace
from sightcheck.rubrics.grammar.keeping import read_keep
from sightcheck.rubrics.grammar.literals import quote_unmarked, read_speech, read_text
from sightcheck.rubrics.grammar.looks import read_look
from sightcheck.rubrics.grammar.prompts import read_prompt
from sightcheck.rubrics.grammar.sounds import SOUND_CRITERIA, read_sound, sound_kind
from sightcheck.rubrics.grammar.states import split_state
from sightcheck.rubrics.handbook import Brief
from sightcheck.types import Rubric

_WHOLE_PICTURE = ("Style Change", "Lighting and Weather", "Camera Change", "Action Pace", "Requested Change")
_CARRIER = rf"({p.either(w.ADD)} an? [\w' -]+?) (?:that |which )?(?:saying|says|reading|reads|playing|with)\b"
_MISREAD = (
    r"^(?:the|its|his|their)$|^(?:an?|the) (?:it|on|in|to|the|only|nothing|and)\b(?!-)"
    r"| (?:because|unless|if) "
)
"""No English caption reads so, and the clause is better asked about whole."""


def read_instruction(brief: Brief) -> list[Rubric]:
    """Every clause gives at least one rubric: what no rule reads is asked about in its own words."""
    wording = Wording(brief.instruction)
    found = _read_edits(wording, brief) if brief.is_edit else read_prompt(wording, brief)
    rubrics = [wording.restore(rubric) for rubric in found] or [_asked_whole(brief.instruction, brief)]
    if brief.references:
        question = "Does the result follow the subject or style of the reference picture?"
        rubrics.append(Rubric(question=question, criterion="Reference Match"))
    return rubrics


def _read_edits(wording: Wording, brief: Brief) -> list[Rubric]:
    rubrics: list[Rubric] = []
    for sentence in wording.sentences:
        for clause in split_clauses(sentence):
            if len(clause) > LONGEST:
                rubrics += _unread(clause, brief)
            elif command := plain(clause):
                command = quote_unmarked(command, wording)
                command = _resolve_pronoun(command, rubrics[-1]) if rubrics else command
                rubrics += read_keep(command, brief) or _read_change(command, brief) or _unread(clause, brief)
    return _reconcile_sound(rubrics)


def _read_change(command: str, brief: Brief) -> list[Rubric]:
    topical = _read_topic(command, brief)
    if not topical:
        return _read_picture(command)
    # One verb may govern two topics: "add a dog and a barking sound", "make it louder and faster".
    for joint in reversed(list(p.pattern(r",? and |, ").finditer(command))[:3]):
        left, right = command[: joint.start()], _carry_verb(command, command[joint.end() :])
        first, second = _read_topic(left, brief), _read_topic(right, brief)
        if first and not second and not _stands_alone(command[joint.end() :]):
            continue
        first, second = first or read_edit(left), second or read_edit(right)
        if first and second and first[-1].criterion != second[0].criterion:
            return [*_read_change(left, brief), *second]
    # "Add a sign saying ..." asks for the sign as well as for its words, and so with a sound.
    carrier = p.pattern(_CARRIER).match(command)
    is_seen = carrier and not read_sound(carrier[1]) and p.head(carrier[1]) not in w.WRITING | w.SPEAKING
    return [*(read_edit(carrier[1]) if carrier and is_seen else []), *topical]


def _read_picture(command: str) -> list[Rubric]:
    rubrics = read_edit(command)
    if any(p.pattern(_MISREAD).search(text) for r in rubrics for text in (r.subject, r.shows, r.hides)):
        rubrics = []
    is_whole = rubrics and all(rubric.criterion in _WHOLE_PICTURE for rubric in rubrics)
    return rubrics if is_whole else read_look(command) or rubrics


def _read_topic(command: str, brief: Brief) -> list[Rubric]:
    if not brief.is_video:
        return read_text(command) or read_camera(command, brief)
    return (
        read_speech(command, brief)
        or read_text(command)
        or read_sound(command)
        or read_camera(command, brief)
        or read_pace(command)
        or read_duration(command)
    )


def _stands_alone(rest: str) -> bool:
    return p.first(rest) in w.DETERMINERS | w.ACTIONS | w.ADJECTIVES


def _carry_verb(command: str, rest: str) -> str:
    verb, _, text = command.partition(" ")
    if verb in ("make", "let", "have") and p.first(rest) not in w.DETERMINERS:
        return f"{verb} {split_state(text)[0]} {rest}"
    return f"{verb} {rest}"


def _resolve_pronoun(command: str, previous: Rubric) -> str:
    """In "add a hat and make it red", "it" is the hat; in "add a hat and make it snow", it is not."""
    match = p.pattern(r"((?:don't )?\w+) (?:it|them)( .+|)").fullmatch(command)
    if not match or previous.criterion in (*_WHOLE_PICTURE, *SOUND_CRITERIA):
        return command
    is_new = previous.criterion in ("Element Addition", "Element Replacement", "Count")
    thing = previous.subject if previous.subject and not is_new else p.split_place(previous.shows)[0]
    if not 0 < len(thing) < 80 or any(rubric.criterion in _WHOLE_PICTURE for rubric in read_edit(command)):
        return command
    return f"{match[1]} the {p.bare(thing)}{match[2]}"


def _reconcile_sound(rubrics: list[Rubric]) -> list[Rubric]:
    """Sound that is partly changed cannot be wholly the same, so ask for the part that is kept."""
    changed = {rubric.criterion for rubric in rubrics}.intersection(SOUND_CRITERIA)

    def kept(rubric: Rubric) -> Rubric:
        if changed and p.mentions(rubric.shows, w.MUSIC):
            return rubric.model_copy(update={"criterion": sound_kind(rubric.shows)})
        if changed:
            return Rubric(question=rubric.question, criterion="Dialogue Preservation")
        return Rubric(question=rubric.question, criterion=rubric.criterion)

    return [kept(rubric) if rubric.criterion == "Audio Preservation" else rubric for rubric in rubrics]


def _unread(clause: str, brief: Brief) -> list[Rubric]:
    """Unread wording that names a sound must not be failed for changing the sound."""
    parts = p.pattern("[，,、]").split(clause)
    heard = [
        x for x in parts if p.pattern(w.FOREIGN_SOUND).search(x) and not p.pattern(w.FOREIGN_KEEP).search(x)
    ]
    if not (heard and brief.is_video):
        return [_asked_whole(clause, brief)]
    sound = Rubric(
        question=f"Does the sound carry out this instruction: {clause}?", criterion="Sound Effects"
    )
    return [sound] if len(heard) == len(parts) else [_asked_whole(clause, brief), sound]


def _asked_whole(wording: str, brief: Brief) -> Rubric:
    if brief.is_edit:
        question = f"Does the result carry out this instruction: {wording}?"
        criterion = "Style Change" if p.pattern(w.FOREIGN_STYLE).search(wording) else "Requested Change"
        return Rubric(question=question, criterion=criterion, shows=wording)
    return Rubric(question=f"Does the result show this: {wording}?", criterion="Whole Prompt", shows=wording)
