"""Is the action that a response states the one that was really taken?"""

from sightcheck.media import Scene
from sightcheck.responses import GRAMMAR_VERSION, agreement, moves_taken, read_response
from sightcheck.types import Evidence, Rubric

VERSION = GRAMMAR_VERSION


def check(scene: Scene, rubric: Rubric) -> Evidence | None:
    if scene.response is None or scene.action is None:
        return None
    stated, taken = read_response(scene.response).moves, moves_taken(scene.action)
    if not (stated and taken):
        return None
    note = f"It states: {', '.join(stated)}. The action taken: {', '.join(taken)}."
    return Evidence(source="action", probability=agreement(stated, scene.action), note=note)
