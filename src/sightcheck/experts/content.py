"""Is there a picture at all, or only a flat colour or noise?"""

import cv2
import numpy as np

from sightcheck.experts._scale import above
from sightcheck.media import Frame, Scene
from sightcheck.types import Evidence, Rubric

VERSION = 1


def check(scene: Scene, rubric: Rubric) -> Evidence | None:
    contrast = float(np.percentile([_contrast(frame) for frame in scene.candidate.frames], 75))
    probability = above(np.log(contrast + 0.1), np.log(5.0), 0.15)
    note = "" if probability >= 0.5 else "The candidate is blank."
    return Evidence(source="content", probability=probability, note=note, measurements={"contrast": contrast})


def _contrast(frame: Frame) -> float:
    """The range of levels that is left once grain is averaged away, beyond what the grain explains."""
    small = cv2.resize(frame, (32, 32), interpolation=cv2.INTER_AREA).astype(np.float32)
    grain = float(np.median(cv2.absdiff(frame[:, 1:], frame[:, :-1])[::4])) if frame.shape[1] > 1 else 0.0
    chance = 8 * grain / np.sqrt(max(frame.shape[0] * frame.shape[1] / 32**2, 1))
    return max(float(np.ptp(small, axis=(0, 1)).max() - chance), 0.0)
