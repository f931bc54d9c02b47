"""The built-in writer: rubrics from grammar alone, with no model."""

from sightcheck.rubrics import phrases as p
from sightcheck.rubrics.clauses import LONGEST, Wording, plain, split_clauses
from sightcheck.rubrics.edits import read_edit
from sightcheck.rubrics.handbook import Brief, Handbook
from sightcheck.rubrics.keeping import read_keep
from sightcheck.rubrics.scenes import read_prompt
from sightcheck.rubrics.standing import complete
from sightcheck.rubrics.topics import read_topic
from sightcheck.types import Rubric


def write_built_in(handbook: Handbook, brief: Brief) -> list[Rubric]:
    """The instruction's requirements, in its own order, then the handbook's standing rubrics."""
    return complete(handbook, brief, requirements(brief))


def requirements(brief: Brief) -> list[Rubric]:
    """What the instruction asks for. Every clause gives at least one rubric."""
    wording = Wording(brief.instruction)
    found = _read_edits(wording, brief) if brief.is_edit else read_prompt(wording, brief)
    return [wording.restore(rubric) for rubric in found] or [_asked_whole(brief.instruction, brief)]


def _read_edits(wording: Wording, brief: Brief) -> list[Rubric]:
    rubrics: list[Rubric] = []
    for sentence in wording.sentences:
        for _, clause in split_clauses(sentence):
            if len(clause) > LONGEST:
                rubrics.append(_asked_whole(clause, brief))
            elif command := plain(clause):
                command = _resolve_pronoun(command, rubrics[-1]) if rubrics else command
                found = read_keep(command, brief) or read_topic(command, brief) or read_edit(command)
                rubrics += found or [_asked_whole(clause, brief)]
    return rubrics


def _resolve_pronoun(command: str, previous: Rubric) -> str:
    """In "add a hat and make it red", "it" is the hat; in "add a hat and make it snow", it is not."""
    match = p.pattern(r"((?:don't )?\w+) (?:it|them)( .+|)").fullmatch(command)
    added = previous.criterion in ("Element Addition", "Element Replacement", "Count") or not previous.subject
    thing = p.split_place(previous.shows)[0] if added else previous.subject
    whole = ("Style Change", "Lighting and Weather", "Camera Change", "Action Pace", "Requested Change")
    if not match or not thing or previous.criterion in whole:
        return command
    if any(rubric.criterion in whole for rubric in read_edit(command)):
        return command
    return f"{match[1]} the {p.bare(thing)}{match[2]}"


def _asked_whole(wording: str, brief: Brief) -> Rubric:
    if brief.is_edit:
        question = f"Does the result carry out this instruction: {wording}?"
        return Rubric(question=question, criterion="Requested Change", shows=wording)
    return Rubric(question=f"Does the result show this: {wording}?", criterion="Whole Prompt", shows=wording)
