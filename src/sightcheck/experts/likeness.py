"""Is the candidate still the source's scene, and does it follow its references?"""

import cv2
import numpy as np

from sightcheck.experts._asked import asks, asks_for
from sightcheck.experts._blank import asks_to_fade, unfaded_frames, unless_filled
from sightcheck.experts._encoders import patches
from sightcheck.experts._locate import changes
from sightcheck.experts._scale import above
from sightcheck.media import Frame, Media, Scene
from sightcheck.media.change import surround
from sightcheck.types import Evidence, Rubric

VERSION = 4

LENT = "styl[ei]|hairstyle|palette|colou?r scheme|colou?rs? (?:of|from)|lighting|pose|texture|pattern|mood"
"""What one picture can lend to another without any of its things."""


@unless_filled
def check(scene: Scene, rubric: Rubric) -> Evidence | None:
    [middle] = unfaded_frames(scene, 1)
    if rubric.criterion == "Reference Match":
        return _follows(scene, scene.candidate.still(middle))
    if not scene.sources:
        return None
    # A clip made from a picture must start from it; after that it may go anywhere.
    index = 0 if scene.task == "image-to-video" and not asks_to_fade(scene) else middle
    if len(scene.sources) > 1:
        return _uses_each(scene, index)
    return _same_scene(scene, changes(scene, index)[0][0], scene.candidate.still(index))


def _uses_each(scene: Scene, index: int) -> Evidence:
    """Each source must be the candidate's scene, or have given it something. A clip may show them in turn."""
    indexes = sorted({index, 0, len(scene.candidate.frames) - 1})
    found = [max((_uses(scene, source, n) for n in indexes), key=_probability) for source in scene.sources]
    evidence = (max if asks(scene, LENT) else min)(found, key=_probability)
    note = f"Nothing of source {found.index(evidence) + 1} is in the candidate."
    return evidence.model_copy(update={"note": note if evidence.probability < 0.5 else ""})


def _uses(scene: Scene, source: Media, index: int) -> Evidence:
    still, candidate = source.still(min(index, len(source.frames) - 1)), scene.candidate.still(index)
    same = _same_scene(scene, still, candidate)
    if same.probability > 0.99:
        return same
    # A thing that was made small is found less well, but better than in the picture that it was put into.
    base, change = changes(scene, index)[0]
    boxes = [None, *(surround(region.box, candidate.frames[0]) for region in change.regions[:2])]
    gains = (_best_fits(still, candidate.still(0, b)) - _best_fits(still, base.still(0, b)) for b in boxes)
    found = {"found": _top(_best_fits(still, candidate), 4), "gained": max(_top(gain, 20) for gain in gains)}
    probability = max(same.probability, above(found["found"], 0.55, 0.05), above(found["gained"], 0.3, 0.03))
    return Evidence(source="likeness", probability=probability, measurements=same.measurements | found)


def _same_scene(scene: Scene, source: Media, candidate: Media) -> Evidence:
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


def _follows(scene: Scene, candidate: Media) -> Evidence | None:
    """How well the best quarter of each reference's patches is found anywhere in the candidate."""
    if not (references := scene.references):
        return None
    if any(_outlines(each.frames[0]) @ _outlines(candidate.frames[0]) > 0.98 for each in references):
        return Evidence(source="likeness", probability=0.05, note="The candidate is a copy of a reference.")
    shares = [_top(_best_fits(each.still(), candidate), 4) for each in references]
    probability = above(min(shares), 0.55, 0.05)
    if probability < 0.5 and asks(scene, LENT):
        return None
    note = "" if probability >= 0.5 else f"Reference {int(np.argmin(shares)) + 1} is not in the candidate."
    return Evidence(
        source="likeness", probability=probability, note=note, measurements={"found": min(shares)}
    )


def _best_fits(sought: Media, picture: Media) -> np.ndarray:
    """For each patch sought, its likeness to the best patch of the picture."""
    return np.asarray((patches(sought)[1:] @ patches(picture)[1:].T).max(axis=1))


def _top(values: np.ndarray, one_in: int) -> float:
    return float(np.sort(values)[-len(values) // one_in :].mean())


def _probability(evidence: Evidence) -> float:
    return evidence.probability
