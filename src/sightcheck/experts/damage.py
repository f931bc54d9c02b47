"""Did anything change that the instruction left alone?"""

import math

import numpy as np

from sightcheck.experts._locate import RETIMING, WHOLE_PICTURE, asks_for, key_frames, locate
from sightcheck.media import Scene
from sightcheck.media.change import SIDE
from sightcheck.types import Box, Evidence, Rubric

VERSION = 1

CODEC_NOISE = 3.0
"""CIELAB distances up to this are not damage."""


def check(scene: Scene, rubric: Rubric) -> Evidence | None:
    if not scene.sources:
        return None
    if scene.mask is None and asks_for(scene, WHOLE_PICTURE | RETIMING):
        return Evidence(source="damage", probability=0.99, note="the instruction covers the whole picture")
    found = [_check_frame(scene, index) for index in key_frames(scene.candidate, 2)]
    return min(found, key=lambda evidence: evidence.probability)


def _check_frame(scene: Scene, index: int) -> Evidence:
    located = locate(scene, index)
    change = located.change
    outside = np.maximum(change.distance - CODEC_NOISE, 0) * ~located.allowed
    stray = float(outside.mean())
    # Damage that touches the edit is taken for part of it, so a local edit also pays for its extent.
    extent = 0.0 if scene.mask is not None else float((change.distance > 2 * CODEC_NOISE).mean())
    probability = 0.995 * math.exp(-stray / 4 - 1.2 * extent**2)
    strays = [region.box for region in change.regions if not _is_allowed(region.box, located.allowed)]
    note = f"{extent:.0%} of the picture changed"
    return Evidence(
        source="damage",
        probability=probability,
        note="" if probability > 0.8 else "a change away from the edit" if stray > 1 else note,
        measurements={"stray": stray, "extent": extent},
        box=strays[0] if strays else None,
        time=scene.candidate.times[index] if scene.candidate.is_clip else None,
    )


def _is_allowed(box: Box, allowed: np.ndarray) -> bool:
    left, top, right, bottom = (round(edge * SIDE) for edge in box)
    return bool(allowed[top:bottom, left:right].mean() > 0.5)
