"""Is a generated clip only a still picture?"""

import numpy as np

from sightcheck.experts._asked import asks
from sightcheck.experts._blank import unless_filled
from sightcheck.experts._scale import above
from sightcheck.media import Scene
from sightcheck.media.change import find_change
from sightcheck.types import Evidence, Rubric

VERSION = 2

FROZEN = "freeze.frame|frozen (?:frame|in time)|nothing moves"
STILL = "still (?:image|frame|picture|photo)"
MOVING = "animat|to life|alive"


@unless_filled
def check(scene: Scene, rubric: Rubric) -> Evidence | None:
    # Where there is a source, "this still photo" is the picture to be brought to life.
    if asks(scene, FROZEN) or (not scene.sources and asks(scene, STILL) and not asks(scene, MOVING)):
        return Evidence(source="frozen", probability=0.99, note="A still picture was asked for.")
    first, *later = scene.candidate.frames
    changes = (np.percentile(find_change(first, frame).distance, 99.9) for frame in later)
    most = float(max(changes, default=0))
    probability = above(np.log(most + 0.1), np.log(3.0), 0.15)
    note = "" if probability >= 0.5 else "Every frame is the same."
    return Evidence(source="frozen", probability=probability, note=note, measurements={"change": most})
