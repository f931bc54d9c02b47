"""The built-in writer: rubrics from grammar alone, with no model."""

from sightcheck.rubrics.grammar import read_instruction
from sightcheck.rubrics.handbook import Brief, Handbook
from sightcheck.rubrics.standing import complete
from sightcheck.types import Rubric


def write_built_in(handbook: Handbook, brief: Brief) -> list[Rubric]:
    """The instruction's requirements, in its own order, then the handbook's standing rubrics."""
    return complete(handbook, brief, requirements(handbook, brief))


def requirements(handbook: Handbook, brief: Brief) -> list[Rubric]:
    """What the instruction asks for. "Keep the sound" is put in the handbook's words, to be asked once."""
    rubrics = []
    for rubric in read_instruction(brief):
        criterion = handbook.find(rubric.criterion)
        general = not (rubric.subject or rubric.shows or rubric.hides or rubric.words or rubric.old_words)
        if general and criterion and criterion.question:
            rubric = criterion.standing_rubric(brief)
        rubrics.append(rubric)
    return rubrics
