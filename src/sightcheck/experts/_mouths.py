"""Find faces, follow them from frame to frame, and measure how each mouth moves within its face."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cache
from importlib.resources import files
from itertools import islice
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

from sightcheck.media import Footage
from sightcheck.types import Box

Grey = NDArray[np.uint8]
Pose = NDArray[np.float64]
"""A 3 x 3 similarity from the upright face to the frame. The face is FACE pixels wide, within a MARGIN."""

FACE, MARGIN = 80, 12
MAX_FACES = 6

_SCAN_SIDE = 960
_SEARCH_SIDE = 480
_SEARCH_EVERY = 0.5
_SHORTEST_STEP = 1 / 40
_SIDE = FACE + 2 * MARGIN


def _at(share: float) -> int:
    return round(MARGIN + FACE * share)


# Brow, eyes, cheekbones and nose: what moves with the head and not with the jaw.
_ANCHORS = np.array(
    [(_at(x), _at(y)) for x in np.linspace(0.2, 0.8, 6) for y in np.linspace(0.15, 0.55, 5)], np.float32
)
_LOWER_FACE = np.s_[_at(0.5) :, _at(0.15) : _at(0.85)]
_MIDDLE = np.s_[_at(0.37) - _at(0.15) : _at(0.63) - _at(0.15)]


def _rows(top: float, bottom: float) -> slice:
    return slice(_at(top) - _at(0.5), _at(bottom) - _at(0.5))


@dataclass
class Mouth:
    """One face's mouth, for each pair of neighbouring frames in which it was followed."""

    box: Box
    pose: Pose
    followed: bool = True
    sightings: int = 1
    steps: list[tuple[float, float, float, float]] = field(default_factory=list)
    """Start, end, how far the lips parted (in face widths), and how much darker the mouth grew."""


def find_mouths(footage: Footage) -> list[Mouth]:
    """Reads the clip once, holding two frames at a time."""
    mouths: list[Mouth] = []
    last: tuple[float, Grey] | None = None
    searches, next_search = 0, 0.0
    for time, frame in footage.scan(_SCAN_SIDE):
        if last is not None and time - last[0] < _SHORTEST_STEP:
            continue
        grey: Grey = cv2.cvtColor(frame, cv2.COLOR_RGB2GRAY)
        for mouth in mouths:
            if last is not None and mouth.followed and not _follow(mouth, *last, time, grey):
                mouth.followed, next_search = False, time
        if time >= next_search:
            sure = any(mouth.followed and mouth.sightings > 1 for mouth in mouths)
            for pose in _search(grey, tilted=not sure):
                _sight(mouths, pose, grey)
            searches, next_search = searches + 1, time + _SEARCH_EVERY
        last = time, grey
    # The detector sees a face in one frame of many a thing.
    return [mouth for mouth in mouths if mouth.steps and mouth.sightings >= min(2, searches)]


def _search(grey: Grey, tilted: bool) -> Iterator[Pose]:
    """The detector knows upright faces only, so when there are none, the frame is tilted either way."""
    scale = min(_SEARCH_SIDE / max(grey.shape), 1)
    small = cv2.resize(grey, None, fx=scale, fy=scale, interpolation=cv2.INTER_AREA)
    small = np.pad(small, min(small.shape) // 8, "edge")  # a close-up may crop the brow or the chin
    height, width = small.shape
    inset = np.array([[scale, 0, 0], [0, scale, 0], [0, 0, 1]])
    inset[:2, 2] = (height - round(grey.shape[0] * scale)) / 2
    for angle in (0, 20, -20) if tilted else (0,):
        turn = np.vstack([cv2.getRotationMatrix2D((width / 2, height / 2), angle, 1), (0, 0, 1)])
        turned = cv2.warpAffine(small, turn[:2], (width, height), borderMode=cv2.BORDER_REPLICATE)
        faces = _detector().detect_multi_scale(
            turned, scale_factor=1.15, step_ratio=1.5, min_size=(32, 32), max_size=(min(height, width),) * 2
        )
        for face in islice(sorted(faces, key=lambda face: -face["width"]), MAX_FACES):
            size = face["width"] / FACE
            pose = [[size, 0, face["c"] - MARGIN * size], [0, size, face["r"] - MARGIN * size], [0, 0, 1]]
            yield np.linalg.inv(turn @ inset) @ np.array(pose)
        if faces:
            return


def _sight(mouths: list[Mouth], pose: Pose, grey: Grey) -> None:
    """A face where one was before is the same face, even after a cut."""
    centre, width = _centre(pose), _width(pose)
    for mouth in mouths:
        near = np.linalg.norm(_centre(mouth.pose) - centre) < max(width, _width(mouth.pose)) / 2
        alike = 2 / 3 < width / _width(mouth.pose) < 3 / 2
        if near and alike:
            mouth.sightings += 1
            # Following drifts and the detector jitters, so each corrects the other.
            share = max(1 / mouth.sightings, 0.2) if mouth.followed else 1.0
            mouth.pose, mouth.followed = mouth.pose + share * (pose - mouth.pose), True
            return
    if sum(mouth.followed for mouth in mouths) < MAX_FACES:
        size = np.array(grey.shape[::-1])
        left, top, right, bottom = np.clip(
            [(centre - width / 2) / size, (centre + width / 2) / size], 0, 1
        ).flat
        mouths.append(Mouth((float(left), float(top), float(right), float(bottom)), pose))


def _follow(mouth: Mouth, start: float, old: Grey, end: float, new: Grey) -> bool:
    """Moves the pose with the head, and records what moved besides. False when the face is lost."""
    before = _upright(old, mouth.pose)
    moved, seen, _ = cv2.calcOpticalFlowPyrLK(
        before, _upright(new, mouth.pose), _ANCHORS, None, winSize=(15, 15)
    )
    seen = seen.ravel() == 1
    if seen.mean() < 0.5:
        return False
    motion, agree = cv2.estimateAffinePartial2D(_ANCHORS[seen], moved[seen], ransacReprojThreshold=1.0)
    if motion is None or agree.sum() < len(_ANCHORS) / 3:
        return False
    mouth.pose = mouth.pose @ np.vstack([motion, (0, 0, 1)])
    after = _upright(new, mouth.pose)
    mouth.steps.append((start, end, *_opening(before, after)))
    return True


def _opening(before: Grey, after: Grey) -> tuple[float, float]:
    flow = cv2.calcOpticalFlowFarneback(
        before[_LOWER_FACE], after[_LOWER_FACE], None, 0.5, 2, 7, 3, 5, 1.1, 0
    )
    fall = flow[:, _MIDDLE, 1].mean(axis=1)
    parting = fall[_rows(0.82, 1.0)].mean() - fall[_rows(0.6, 0.74)].mean()
    return float(parting / FACE), _darkness(after) - _darkness(before)


def _darkness(face: Grey) -> float:
    """How much of the mouth is darker than the skin round it, whatever the light."""
    lower = face[_LOWER_FACE].astype(np.float32)
    mouth = lower[_rows(0.66, 0.98), _MIDDLE] / (lower.mean() + 1)
    return float((np.maximum(1 - mouth, 0) ** 2).mean())


def _upright(grey: Grey, pose: Pose) -> Grey:
    """The face at a fixed size and brightness. A large one is averaged down, not sampled."""
    factor = max(round(_width(pose) / FACE), 1)
    large = cv2.warpAffine(
        grey,
        (pose @ np.diag([1 / factor, 1 / factor, 1]))[:2],
        (_SIDE * factor, _SIDE * factor),
        flags=cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP,
        borderMode=cv2.BORDER_REPLICATE,
    )
    face = cv2.resize(large, (_SIDE, _SIDE), interpolation=cv2.INTER_AREA)
    brightness = face[_at(0.15) : _at(0.55), _at(0.2) : _at(0.8)].mean()
    return np.asarray(cv2.convertScaleAbs(face, alpha=140 / (brightness + 1)), np.uint8)


def _centre(pose: Pose) -> NDArray[np.float64]:
    return (pose @ (_SIDE / 2, _SIDE / 2, 1))[:2]


def _width(pose: Pose) -> float:
    return FACE * float(np.hypot(pose[0, 0], pose[1, 0]))


@cache
def _detector() -> Any:
    """OpenCV's LBP frontal-face cascade, from the copy that is installed with scikit-image."""
    from skimage.feature import Cascade

    return Cascade(str(files("skimage.data") / "lbpcascade_frontalface_opencv.xml"))
