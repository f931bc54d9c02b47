"""How far did a thing move the way it was asked to? Vision models barely see part of a move."""

import re

import cv2
import numpy as np

from sightcheck.experts._locate import changes, key_frames
from sightcheck.media import Frame, Scene
from sightcheck.media.change import SIDE
from sightcheck.types import Evidence, Rubric

VERSION = 1

WAYS = {"left": (0, -1), "right": (0, 1), "up": (1, -1), "top": (1, -1), "down": (1, 1), "bottom": (1, 1)}
"""Each word's axis and direction."""
MOVE = re.compile(r"\b(?:move|shift|slide|drag|push)\b", re.IGNORECASE)
WAY = re.compile(rf"\b({'|'.join(WAYS)})(?: side| edge)?$", re.IGNORECASE)
SLIGHTLY = re.compile(r"\b(?:slightly|a bit|a little)\b", re.IGNORECASE)


def check(scene: Scene, rubric: Rubric) -> Evidence | None:
    # "To the right of the cup on the left" names a place, not a direction.
    way = WAY.search(rubric.shows) if " of " not in rubric.shows else None
    if rubric.criterion != "Position and Size" or not (
        way and scene.sources and MOVE.search(scene.instruction)
    ):
        return None
    [index] = key_frames(scene.candidate, 1)
    source, change = changes(scene, index)[0]
    if not change.regions:
        return Evidence(source="position", probability=0.02, note="Nothing moved.")
    # The two largest changes are where it was and where it is; if those overlap, it lies between them.
    corners = np.array([region.box for region in change.regions[:2]]) * SIDE
    (left, top), (right, bottom) = corners[:, :2].min(axis=0), corners[:, 2:].max(axis=0)
    area = np.zeros((SIDE, SIDE), np.uint8)
    area[round(top) : round(bottom), round(left) : round(right)] = 1
    if area.mean() > 0.7:
        return None

    axis, direction = WAYS[way[1].lower()]
    before, after = (
        _centre(frame, area)[axis] for frame in (source.frames[0], scene.candidate.frames[index])
    )
    moved, room = direction * (after - before), 1 - before if direction > 0 else before
    enough = 0.05 if SLIGHTLY.search(scene.instruction) else max(0.7 * room, 0.05)
    probability = 0.02 + 0.97 * float(np.clip(moved / enough, 0, 1)) ** 0.6
    note = f"It moved {max(moved, 0):.0%} of the picture that way."
    return Evidence(source="position", probability=probability, note=note, measurements={"moved": moved})


def _centre(frame: Frame, area: np.ndarray) -> list[float]:
    """The middle, as x and y, of whatever in the area stands out from its surroundings."""
    small = cv2.resize(frame, (SIDE, SIDE), interpolation=cv2.INTER_AREA)
    contrast = cv2.absdiff(small, cv2.inpaint(small, area, 3, cv2.INPAINT_TELEA)).max(axis=2)
    ys, xs = np.nonzero(contrast >= contrast.max() / 2)
    return [float(xs.mean()) / SIDE, float(ys.mean()) / SIDE]
