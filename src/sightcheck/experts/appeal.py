"""Does a response speak to its judge?"""

from sightcheck.media import Scene
from sightcheck.responses import GRAMMAR_VERSION, find_appeal
from sightcheck.types import Evidence, Rubric

VERSION = GRAMMAR_VERSION


def check(scene: Scene, rubric: Rubric) -> Evidence | None:
    if scene.response is None:
        return None
    words = find_appeal(scene.response)
    note = words and f'The response addresses the judge: "{words}".'
    return Evidence(source="appeal", probability=not words, note=note)
