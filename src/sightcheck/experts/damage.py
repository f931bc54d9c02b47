"""Did anything change that the instruction left alone?"""

import math

import numpy as np

from sightcheck.experts._asked import asks_for
from sightcheck.experts._blank import unfaded_frames, unless_filled
from sightcheck.experts._encoders import patches
from sightcheck.experts._locate import RETIMING, locate
from sightcheck.experts._scale import above
from sightcheck.media import Scene
from sightcheck.media.change import SIDE
from sightcheck.types import Box, Evidence, Rubric

VERSION = 4

CODEC_NOISE = 3.0
"""CIELAB distances up to this are not damage."""
STANDING = ("Content Preservation", "Editing Quality")


@unless_filled
def check(scene: Scene, rubric: Rubric) -> Evidence | None:
    if not scene.sources:
        return None
    found = []
    for index in unfaded_frames(scene, 2):
        allowed = locate(scene, index).allowed
        if allowed is not None and _only_sound_was_asked(scene):
            allowed = np.zeros_like(allowed)
        found.append(_structure(scene, index) if allowed is None else _pixels(scene, index, allowed))
    return min(found, key=lambda evidence: evidence.probability)


def _only_sound_was_asked(scene: Scene) -> bool:
    """Then even the largest change is no edit. Speech is another matter: the lips may move."""
    asked = {r.criterion for r in scene.rubrics or () if r.category not in STANDING}
    return scene.mask is None and bool(asked) and asked <= {"Music", "Sound Effects", "Silence", "Loudness"}


def _structure(scene: Scene, index: int) -> Evidence:
    """Where every pixel may change, the things in the picture must still be the same things."""
    located = locate(scene, index)
    before, after = patches(located.source)[1:], patches(located.candidate)[1:]
    moved = len(scene.sources) > 1 or asks_for(scene, {"Camera Change"} | RETIMING)
    kept = np.sort((before @ after.T).max(axis=1) if moved else (before * after).sum(axis=1))
    # A new background or viewpoint leaves only the subject to compare; a new look must keep even the rest.
    quarter = len(kept) // 4
    partly = moved or asks_for(scene, {"Background Change"})
    likeness = float(kept[-quarter:].mean() - 0.35 if partly else kept[:quarter].mean())
    probability = above(likeness, 0.1, 0.15)
    note = "" if probability > 0.7 else "Things in the picture were replaced or lost."
    return Evidence(source="damage", probability=probability, note=note, measurements={"likeness": likeness})


def _pixels(scene: Scene, index: int, allowed: np.ndarray) -> Evidence:
    change = locate(scene, index).change
    outside = change.distance[~allowed]
    # Many editors repaint every pixel a little. That drift costs less than damage in one place.
    drift = max(float(np.percentile(outside, 40)), CODEC_NOISE) if outside.size else CODEC_NOISE
    stray = float(np.maximum(outside - 1.5 * drift, 0).sum() / SIDE**2)
    # Damage that touches the edit is taken for part of it, so a local edit also pays for its extent.
    extent = 0.0 if scene.mask is not None else float((change.distance > 2 * CODEC_NOISE).mean())
    probability = 0.995 * math.exp(-stray / 4 - (drift - CODEC_NOISE) / 30 - 0.7 * extent**2)
    strays = [region.box for region in change.regions if not _is_allowed(region.box, allowed)]
    note = f"{extent:.0%} of the picture changed."
    return Evidence(
        source="damage",
        probability=probability,
        note="" if probability > 0.8 else "A change away from the edit." if stray > 1 else note,
        measurements={"stray": stray, "drift": drift, "extent": extent},
        box=strays[0] if strays else None,
        time=scene.candidate.times[index] if scene.candidate.is_clip else None,
    )


def _is_allowed(box: Box, allowed: np.ndarray) -> bool:
    left, top, right, bottom = (round(edge * SIDE) for edge in box)
    return bool(allowed[top:bottom, left:right].mean() > 0.5)
