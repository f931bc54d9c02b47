"""Whether anything moves apart from the camera. It does not tell one action from another."""

import re
from collections.abc import Iterator

import cv2
import numpy as np

from sightcheck.experts._locate import bounds
from sightcheck.experts._scale import above
from sightcheck.experts._trace import Array
from sightcheck.media import Footage, Scene
from sightcheck.types import Evidence, Rubric

VERSION = 2

SIDE = 320
WATCH, MOST_WATCHES = 2.0, 8
"""A clip is watched for this many seconds at a time; a long one in this many places."""
STEP = 0.25
VISIBLE = 6
"""Levels of change that are not codec noise."""
ENOUGH = 0.0012
"""The share of the picture that must change. A codec leaves specks of a quarter of this."""
STATIVE = re.compile(
    r"\b(?:stand(?:s|ing)?|sit(?:s|ting)?|l(?:ie|ies|ying|ay|ays|aying))\b(?! (?:up|down)\b)"
    r"|\b(?:seated|a?sleep\w*|nap\w*|rest\w*|perch\w*|park(?:s|ed)|hold\w*|wear\w*|lean\w*|hang\w*|kneel\w*"
    r"|wait\w*|pos(?:e|es|ing)|look\w*|star(?:e|es|ing)|gaz\w+|watch\w*|smil\w+|meditat\w+|stay\w*|remain\w*"
    r"|still|motionless|frozen|freez\w+|stop\w*|camera)\b"
)


def check(scene: Scene, rubric: Rubric) -> Evidence | None:
    clip = scene.candidate
    if not clip.is_clip or clip.footage is None or STATIVE.search((rubric.shows or rubric.question).lower()):
        return None
    changes = [
        (float(moved.mean()), time, bounds(moved)) for time, moved in _changes(clip.footage, clip.duration)
    ]
    if not changes:
        return None
    # The third largest, so that a cut or a glitch is not taken for action.
    area, time, box = sorted(changes, key=lambda change: -change[0])[min(2, len(changes) // 2)]
    probability = 0.99 * above(np.log(area + ENOUGH / 10), np.log(ENOUGH), 0.5)
    moves = probability >= 0.5
    return Evidence(
        source="motion",
        probability=probability,
        note=f"{area:.1%} of the picture moves by itself."
        if moves
        else "Nothing moves apart from the camera.",
        measurements={"moving_area": area},
        time=time if moves else None,
        box=box if moves else None,
    )


def _changes(footage: Footage, duration: float) -> Iterator[tuple[float, Array]]:
    """What has changed since a recent frame, for quick actions, and since an older one, for slow ones."""
    watches = min(int(np.ceil(duration / WATCH)), MOST_WATCHES)
    for start in np.linspace(0, max(duration - WATCH, 0), watches).tolist():
        first, before, due = None, None, 0.0
        camera = np.eye(3)
        for time, frame in footage.scan(SIDE, start, start + WATCH):
            if time < due:
                continue
            due = time + min(STEP, duration / 8) - 1e-3
            if before is None or first is None:
                first = before = frame
                continue
            step = _camera(before, frame, np.eye(3))
            quick, since = _unexplained(before, frame, step), _camera(first, frame, step @ camera)
            # A jump that changes most of the picture starts afresh, or one cut would count many times.
            if quick.mean() > 0.25:
                first, camera = frame, np.eye(3)
                yield time, quick
            else:
                camera = since
                yield time, max(quick, _unexplained(first, frame, camera), key=np.count_nonzero)
            before = frame


def _camera(before: Array, after: Array, guess: Array) -> Array:
    """The homography that the background follows; the guess where there is no background to follow."""
    old, new = (cv2.cvtColor(frame, cv2.COLOR_RGB2GRAY) for frame in (before, after))
    height, width = new.shape
    old = cv2.warpPerspective(old, guess, (width, height), borderMode=cv2.BORDER_REPLICATE)
    corners = cv2.goodFeaturesToTrack(new, 150, 0.003, max(width, height) / 24)
    if corners is None or len(corners) < 10:
        return guess
    origins, found, _ = cv2.calcOpticalFlowPyrLK(new, old, corners, None, winSize=(15, 15), maxLevel=4)
    origins, corners = (points.reshape(-1, 2)[found.ravel() == 1] for points in (origins, corners))
    if len(corners) < 10:
        return guess
    fit, agree = cv2.findHomography(origins, corners, cv2.RANSAC, 0.5)
    simple, simply_agree = cv2.estimateAffinePartial2D(origins, corners, ransacReprojThreshold=0.5)
    if fit is None or simple is None:
        return guess
    # Perspective that the corners do not need goes astray far from them.
    if simply_agree.sum() >= 0.95 * agree.sum():
        fit, agree = np.vstack([simple, (0, 0, 1)]), simply_agree
    left, top, wide, high = cv2.boundingRect(corners[agree.ravel() == 1])
    if max(wide / width, high / height) < 0.6:
        # Corners in one spot may be an object's. They are the camera's if the rest follows them too.
        rest = cv2.rectangle(np.ones_like(new), (left - 16, top - 16, wide + 32, high + 32), 0, cv2.FILLED)
        moved = cv2.warpPerspective(old, fit, (width, height), borderMode=cv2.BORDER_REPLICATE)
        with_fit, without = (cv2.norm(new, other, cv2.NORM_L2, rest) for other in (moved, old))
        spilt = cv2.boundingRect(((cv2.absdiff(new, old) > VISIBLE // 2) & (rest > 0)).astype(np.uint8))
        if with_fit >= 0.7 * without or max(spilt[2] / width, spilt[3] / height) < 0.6:
            return guess
    return np.asarray(fit @ guess)


def _unexplained(before: Array, after: Array, camera: Array) -> Array:
    """The pixels that changed, allowing for the camera, for a fade, and for half a pixel of error."""
    size = after.shape[1::-1]
    inside = cv2.warpPerspective(np.ones(after.shape[:2], np.uint8), camera, size, flags=cv2.INTER_NEAREST)
    inside = cv2.erode(inside, np.ones((9, 9)), borderValue=0).astype(bool)
    if inside.sum() < 100:
        return np.zeros(inside.shape, bool)
    old = cv2.GaussianBlur(cv2.warpPerspective(before, camera, size).astype(np.float32), (0, 0), 1.2)
    new = cv2.GaussianBlur(after.astype(np.float32), (0, 0), 1.2)
    old *= np.median((new[inside][::16] + 8) / (old[inside][::16] + 8), axis=0)
    # The farther the camera went, the less exactly it is followed.
    corners = np.array([[[0, 0], size, [size[0], 0], [0, size[1]]]], np.float32)
    travel = float(np.abs(cv2.perspectiveTransform(corners, camera) - corners).max())
    slack = min(0.25 + travel / 50, 1.0) * cv2.morphologyEx(new, cv2.MORPH_GRADIENT, np.ones((3, 3)))
    change = np.maximum.reduce(cv2.split(np.abs(new - old) - slack))
    changed = ((change > VISIBLE) & inside).astype(np.uint8)
    return np.asarray(cv2.morphologyEx(changed, cv2.MORPH_OPEN, np.ones((2, 2))), bool)
