"""Is the candidate still the source's scene, and does it follow its references?"""

from collections.abc import Sequence

import cv2
import numpy as np

from sightcheck.experts._encoders import patches
from sightcheck.experts._locate import asks_for, changes, key_frames
from sightcheck.experts._scale import above
from sightcheck.media import Frame, Media, Scene
from sightcheck.types import Evidence, Rubric

VERSION = 3


def check(scene: Scene, rubric: Rubric) -> Evidence | None:
    [middle] = key_frames(scene.candidate, 1)
    if rubric.criterion == "Reference Match":
        return _follows(scene.candidate.still(middle), scene.references)
    if not scene.sources:
        return None
    # A clip made from a picture must start from it; after that it may go anywhere.
    index = 0 if scene.task == "image-to-video" else middle
    source, _ = changes(scene, index)[0]
    candidate = scene.candidate.still(index)
    # A new look keeps outlines or layout; a new viewpoint or background keeps the things. Any one will do.
    frames = [source.frames[0]]
    if asks_for(scene, {"Camera Change"}):
        frames = [np.rot90(side, turns).copy() for side in (frames[0], frames[0][::-1]) for turns in range(4)]
    outlines = _outlines(candidate.frames[0])
    found = {"outlines": max(float(_outlines(frame) @ outlines) for frame in frames)}
    probability = above(found["outlines"], 0.21, 0.025)
    if probability < 0.99:
        before, after = patches(source), patches(candidate)
        found["layout"] = float((before[1:] * after[1:]).sum(axis=1).mean())
        found["things"] = float(before[0] @ after[0])
        probability = max(probability, above(found["layout"], 0.4, 0.035), above(found["things"], 0.7, 0.04))
    return Evidence(
        source="likeness",
        probability=probability,
        note="" if probability >= 0.5 else "The candidate shows another scene.",
        measurements=found,
    )


def _outlines(frame: Frame) -> np.ndarray:
    """A unit vector of where the edges are, whatever their colour."""
    small = cv2.resize(frame, (64, 64), interpolation=cv2.INTER_AREA).astype(np.float32)
    slopes = np.linalg.norm([cv2.Sobel(small, -1, 1, 0), cv2.Sobel(small, -1, 0, 1)], axis=(0, 3))
    edges = (cv2.GaussianBlur(slopes, (0, 0), 1) - cv2.GaussianBlur(slopes, (0, 0), 4)).ravel()
    return np.asarray(edges / (np.linalg.norm(edges) + 1e-6))


def _follows(candidate: Media, references: Sequence[Media]) -> Evidence | None:
    """How well the best quarter of each reference's patches is found anywhere in the candidate."""
    if not references:
        return None
    if any(_outlines(each.frames[0]) @ _outlines(candidate.frames[0]) > 0.98 for each in references):
        return Evidence(source="likeness", probability=0.05, note="The candidate is a copy of a reference.")
    found = [(patches(each.still())[1:] @ patches(candidate)[1:].T).max(axis=1) for each in references]
    shares = [float(np.sort(best)[-len(best) // 4 :].mean()) for best in found]
    probability = above(min(shares), 0.55, 0.05)
    note = "" if probability >= 0.5 else f"Reference {int(np.argmin(shares)) + 1} is not in the candidate."
    return Evidence(
        source="likeness", probability=probability, note=note, measurements={"found": min(shares)}
    )
