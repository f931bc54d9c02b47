"""Is the candidate still the source's scene, and does it follow its references?"""

import numpy as np

from sightcheck.experts._encoders import patches
from sightcheck.experts._locate import changes, key_frames
from sightcheck.experts._scale import above
from sightcheck.media import Media, Scene
from sightcheck.types import Evidence, Rubric

VERSION = 1


def check(scene: Scene, rubric: Rubric) -> Evidence | None:
    [middle] = key_frames(scene.candidate, 1)
    if rubric.criterion == "Reference Match":
        return _follows(scene.candidate.still(middle), [*scene.references, *scene.sources[1:]])
    if not scene.sources:
        return None
    # A clip made from a picture must start from it; after that it may go anywhere.
    index = 0 if scene.task == "image-to-video" else middle
    source, change = changes(scene, index)[0]
    if change.untouched > 0.5:
        measurements = {"untouched": change.untouched}
        return Evidence(source="likeness", probability=0.999, measurements=measurements)

    before, after = patches(source), patches(scene.candidate.still(index))
    # A new style keeps things in their places; a new viewpoint or background keeps the things.
    layout = float((before[1:] * after[1:]).sum(axis=1).mean())
    things = float(before[0] @ after[0])
    probability = max(above(layout, 0.42, 0.035), above(things, 0.7, 0.05))
    return Evidence(
        source="likeness",
        probability=probability,
        note="" if probability >= 0.5 else "the candidate shows another scene",
        measurements={"layout": layout, "things": things},
    )


def _follows(candidate: Media, references: list[Media]) -> Evidence | None:
    """How well the best quarter of each reference's patches is found anywhere in the candidate."""
    if not references:
        return None
    found = [(patches(each.still())[1:] @ patches(candidate)[1:].T).max(axis=1) for each in references]
    shares = [float(np.sort(best)[-len(best) // 4 :].mean()) for best in found]
    probability = above(min(shares), 0.55, 0.05)
    note = "" if probability >= 0.5 else f"reference {int(np.argmin(shares)) + 1} is not in the candidate"
    return Evidence(
        source="likeness", probability=probability, note=note, measurements={"found": min(shares)}
    )
