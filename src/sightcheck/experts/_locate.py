"""Which of the changes is the edit that was asked for, and which are damage."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import wraps
from typing import TypeVar
from weakref import WeakKeyDictionary

import cv2
import numpy as np
from numpy.typing import NDArray

from sightcheck.errors import SampleError
from sightcheck.experts._asked import asks_for
from sightcheck.experts._encoders import match
from sightcheck.media import Media, Scene
from sightcheck.media.change import SIDE, VISIBLE, Change, Region, find_change, realigned, retoned, surround
from sightcheck.types import Box, Rubric

T = TypeVar("T")

WHOLE_PICTURE = {"Style Change", "Lighting and Weather", "Background Change", "Camera Change"}
"""Criteria under which any pixel may change."""
RETIMING = {"Action Pace", "Action Order", "Duration Change"}
"""Criteria under which a frame need not resemble the source's frame at the same time."""
MOVING = {"Position and Size", "Action and Pose"}
"""Criteria under which the place that a thing left changes too."""
TONAL = re.compile(
    r"bright|darker|contrast|saturat|black and white|gr[ae]y ?scale|monochrome|sepia|warmer|cooler"
)
"""Whole-picture edits that only map one colour to another, so that any other change still shows."""
MOST_REGIONS = 4
"""Only this many, the largest, are considered as the place of the edit."""
RIVAL_MARGIN = 1.0
"""A region that matches a requirement within this many log-odds of the best one belongs to it too."""


@dataclass(frozen=True)
class Located:
    source: Media
    """The source frame that the candidate was made from."""
    candidate: Media
    change: Change
    box: Box | None
    """A crop around the edit. None when the edit is the whole picture, or nothing changed."""
    allowed: NDArray[np.bool_] | None
    """SIDE x SIDE: where the instruction accounts for a change. None when that is everywhere."""


def per_scene(compute: Callable[[Scene, int], T]) -> Callable[[Scene, int], T]:
    """Remember each frame's result for as long as its scene lives."""
    known: WeakKeyDictionary[Scene, dict[int, T]] = WeakKeyDictionary()

    @wraps(compute)
    def recall(scene: Scene, index: int) -> T:
        frames = known.setdefault(scene, {})
        if index not in frames:
            frames[index] = compute(scene, index)
        return frames[index]

    return recall


def key_frames(clip: Media, count: int) -> list[int]:
    """The middles of `count` equal stretches. They depend on length alone, so rivals share the source's."""
    total = len(clip.frames)
    return sorted({int((n + 0.5) * total / count) for n in range(count)})


def closest_source(scene: Scene) -> Media | None:
    """Of several sources, the one that the candidate was made from."""
    if len(scene.sources) < 2:
        return scene.source
    frame = scene.candidate.frames[0]
    return min(scene.sources, key=lambda source: float(find_change(source.frames[0], frame).distance.mean()))


@per_scene
def changes(scene: Scene, index: int) -> list[tuple[Media, Change]]:
    """Each source's frame and how the candidate's differs from it, the closest source first."""
    stills = [source.still(min(index, len(source.frames) - 1)) for source in scene.sources]
    frame = scene.candidate.frames[index]
    if not asks_for(scene, {"Camera Change", "Requested Change"} | MOVING):
        stills = [Media([realigned(still.frames[0], frame)]) for still in stills]
    found = [(still, find_change(still.frames[0], frame)) for still in stills]
    return sorted(found, key=lambda pair: float(pair[1].distance.mean()))


@per_scene
def locate(scene: Scene, index: int) -> Located:
    source, change = changes(scene, index)[0]
    candidate = scene.candidate.still(index)
    frame = candidate.frames[0]
    if scene.mask is not None:
        mask = scene.mask.frames[min(index, len(scene.mask.frames) - 1)].max(axis=2)
        if not any(each.any() for each in scene.mask.frames):
            raise SampleError("The mask is all black. Make it white where the edit belongs")
        # Against its own brightest, since masks come as 0 and 1 too.
        white = (mask > mask.max() / 2).astype(np.float32)
        allowed = cv2.resize(white, (SIDE, SIDE), interpolation=cv2.INTER_AREA) > 0
        box = surround(bounds(allowed), frame) if allowed.any() else None
        return Located(source, candidate, change, box, _grown(allowed))
    requirements = [r for r in scene.rubrics or () if r.category == "Visual Editing"]
    whole = [r for r in requirements if r.criterion in WHOLE_PICTURE | RETIMING]
    toned = bool(whole) and all(TONAL.search(r.shows) for r in whole)
    if toned:
        change = find_change(retoned(source.frames[0], frame), frame)
    # An instruction that was not understood, or that mixes sources, may have asked for all that changed.
    open_ended = toned or len(scene.sources) > 1 or asks_for(scene, {"Requested Change"})
    if (whole and not toned) or (open_ended and np.median(change.distance) > VISIBLE / 2):
        return Located(source, candidate, change, None, None)

    wanted = [r for r in requirements if r not in whole and (r.shows or r.hides or r.subject)]
    edited = _edited_regions(source, candidate, change.regions, wanted) if wanted or not toned else []
    allowed = np.zeros((SIDE, SIDE), bool)
    for region in edited:
        left, top, right, bottom = (round(edge * SIDE) for edge in region.box)
        allowed[top:bottom, left:right] = True
    box = surround(union([region.box for region in edited]), frame) if edited and not toned else None
    return Located(source, candidate, change, box, _grown(allowed))


def _edited_regions(
    source: Media, candidate: Media, regions: Sequence[Region], wanted: Sequence[Rubric]
) -> list[Region]:
    """For each requirement, the regions that now show what it asks for, or showed what it takes away."""
    regions = [region for region in regions[:MOST_REGIONS] if region.mass >= regions[0].mass / 20]
    if len(regions) < 2 or not wanted:
        return regions[:1]
    boxes = [surround(region.box, candidate.frames[0]) for region in regions]
    chosen: set[int] = set()
    for rubric in wanted:
        left = rubric.hides or (rubric.subject if rubric.criterion in MOVING or not rubric.shows else "")
        sought = [pair for pair in ((candidate, rubric.shows), (source, left)) if pair[1]]
        for picture, caption in sought:
            if len(chosen) == len(regions):
                return regions
            fits = [match(picture.still(box=box), caption) for box in boxes]
            chosen |= {n for n, fit in enumerate(fits) if fit >= max(fits) - RIVAL_MARGIN}
    return [regions[n] for n in sorted(chosen)]


def bounds(cells: NDArray[np.bool_]) -> Box:
    left, top, width, height = cv2.boundingRect(cells.astype(np.uint8))
    rows, columns = cells.shape
    return (left / columns, top / rows, (left + width) / columns, (top + height) / rows)


def union(boxes: Sequence[Box]) -> Box:
    lefts, tops, rights, bottoms = zip(*boxes, strict=True)
    return min(lefts), min(tops), max(rights), max(bottoms)


def _grown(mask: NDArray[np.bool_]) -> NDArray[np.bool_]:
    """Edges and shadows spill a little past an edit."""
    return cv2.dilate(mask.astype(np.uint8), np.ones((7, 7))).astype(bool)  # type: ignore[no-any-return]
