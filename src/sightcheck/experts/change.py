"""Did anything change, or was the source handed back?"""

import numpy as np

from sightcheck.experts._locate import changes, key_frames
from sightcheck.experts._scale import above
from sightcheck.media import Scene
from sightcheck.types import Evidence, Rubric

VERSION = 1

PEAK_CELLS = 12
"""The strongest cells of the difference map, about a 14 px square of a 512 px picture."""


def check(scene: Scene, rubric: Rubric) -> Evidence | None:
    if not scene.sources:
        return None
    peaks = []
    for index in key_frames(scene.candidate, 8):
        _, change = changes(scene, index)[0]
        peaks.append(float(np.sort(change.distance, axis=None)[-PEAK_CELLS:].mean()))
    # An edit may last for only part of a clip, but one odd frame is no edit.
    peak = float(np.percentile(peaks, 80))
    probability = above(np.log(peak + 0.1), np.log(7.0), 0.15)
    note = "" if probability >= 0.5 else "the candidate is the source, give or take compression"
    return Evidence(source="change", probability=probability, note=note, measurements={"distance": peak})
