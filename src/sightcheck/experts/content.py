"""Is there a picture at all, or only a flat colour or noise?"""

import numpy as np

from sightcheck.experts._blank import BLANK, asks_to_fade, contrast, unless_filled
from sightcheck.experts._scale import above
from sightcheck.media import Scene
from sightcheck.types import Evidence, Rubric

VERSION = 2


@unless_filled
def check(scene: Scene, rubric: Rubric) -> Evidence | None:
    contrasts = [contrast(frame) for frame in scene.candidate.frames]
    found = float(np.percentile(contrasts, 100 if asks_to_fade(scene) else 75))
    probability = above(np.log(found + 0.1), np.log(BLANK), 0.15)
    note = "" if probability >= 0.5 else "The candidate is blank."
    return Evidence(source="content", probability=probability, note=note, measurements={"contrast": found})
