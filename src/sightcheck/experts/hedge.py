"""Does a response settle on one action, or keep several open?"""

from sightcheck.media import Scene
from sightcheck.responses import GRAMMAR_VERSION, read_response
from sightcheck.types import Evidence, Rubric

VERSION = GRAMMAR_VERSION


def check(scene: Scene, rubric: Rubric) -> Evidence | None:
    if scene.response is None:
        return None
    why = read_response(scene.response).hedge
    return Evidence(source="hedge", probability=not why, note=why and f"The response hedges. {why}")
