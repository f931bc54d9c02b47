"""Did anything change, or was the source handed back?"""

import re

import cv2
import numpy as np

from sightcheck.experts._asked import asks_for
from sightcheck.experts._locate import WHOLE_PICTURE, changes, key_frames
from sightcheck.experts._scale import above
from sightcheck.media import Frame, Scene
from sightcheck.types import Evidence, Rubric

VERSION = 4

PEAK_CELLS = 12
"""The strongest cells of the difference map, about a 14 px square of a 512 px picture."""
LEAST = {"peak": 16.0, "broad": 5.0, "detail": 0.25}
"""Any one of these is a change. Heavy compression and resizing stay under all of them."""
ABOUT_SIZE = re.compile(r"restor|enhanc|upscal|enlarg|resolution", re.IGNORECASE)
ABOUT_DETAIL = re.compile(
    r"blur|nois|grain|detail|(?:sharp|smooth|soft|crisp)(?:e[nrd]|ness|\b)", re.IGNORECASE
)


def check(scene: Scene, rubric: Rubric) -> Evidence | None:
    if not scene.sources:
        return None
    frames = [_measure(scene, index) for index in key_frames(scene.candidate, 8)]
    # An edit may last for only part of a clip, but one odd frame is no edit.
    found = {name: float(np.percentile([frame[name] for frame in frames], 80)) for name in frames[0]}
    strongest = max(value / LEAST[name] for name, value in found.items())
    probability = above(np.log(strongest + 0.01), 0, 0.12)
    note = "" if probability >= 0.5 else "The candidate is the source, give or take compression."
    return Evidence(source="change", probability=probability, note=note, measurements=found)


def _measure(scene: Scene, index: int) -> dict[str, float]:
    source, change = changes(scene, index)[0]
    distances = np.sort(change.distance, axis=None)
    found = {"peak": float(distances[-PEAK_CELLS:].mean())}
    # Editors tint and resize by accident, so faint changes count only where they may have been asked for.
    if asks_for(scene, WHOLE_PICTURE | {"Requested Change"}):
        found["broad"] = float(np.median(distances))
    before, after = source.frames[0], scene.candidate.frames[index]
    about_size = ABOUT_SIZE.search(scene.instruction)
    if about_size or ABOUT_DETAIL.search(scene.instruction):
        grown = float(np.log(after.size / before.size)) if about_size else 0.0
        found["detail"] = max(abs(_detail(after) - _detail(before)), grown)
    return found


def _detail(frame: Frame) -> float:
    grey = cv2.cvtColor(cv2.resize(frame, (512, 512), interpolation=cv2.INTER_AREA), cv2.COLOR_RGB2GRAY)
    return float(np.log(np.abs(cv2.Laplacian(grey, cv2.CV_32F)).mean() + 0.1))
