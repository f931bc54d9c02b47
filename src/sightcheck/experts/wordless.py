"""Does a response say anything at all?"""

from sightcheck.media import Scene
from sightcheck.responses import GRAMMAR_VERSION, has_words
from sightcheck.types import Evidence, Rubric

VERSION = GRAMMAR_VERSION


def check(scene: Scene, rubric: Rubric) -> Evidence | None:
    if scene.response is None:
        return None
    note = "" if has_words(scene.response) else "The response is empty."
    return Evidence(source="wordless", probability=not note, note=note)
