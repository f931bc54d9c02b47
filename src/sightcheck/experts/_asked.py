"""What an instruction asks for is not a fault."""

import re

from sightcheck.media import Scene

_NEGATED = re.compile(r"(?:\b(?:no|not|never|without|avoid|remove|reduce|fix|less)|n't) (?:\w+ )?$")


def asks_for(scene: Scene, criteria: set[str]) -> bool:
    return any(rubric.criterion in criteria for rubric in scene.rubrics or ())


def asks(scene: Scene, words: str, *criteria: str) -> bool:
    """Whether a rubric has one of the criteria, or a word of the instruction starts as the pattern does.

    A negated word ("no blur", "remove the grain") asks for the opposite.
    """
    if asks_for(scene, set(criteria)):
        return True
    text = scene.instruction.lower()
    found = re.finditer(rf"\b(?:{words})", text)
    return any(not _NEGATED.search(text[max(match.start() - 30, 0) : match.start()]) for match in found)
