"""One streaming pass over a clip, shared by the experts that need every frame.

No frame is kept: a trace takes about 1 KB a frame, and 2 KB for each of eight beats a second.
"""

from dataclasses import dataclass
from functools import cache
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

from sightcheck.media import Footage, Frame, Media, Scene
from sightcheck.media.recent import recent

Array = NDArray[Any]

SIDE = 168
"""Frames are compared with this longest side."""
BEAT = 1 / 8
"""Seconds. Clips of different frame rates are compared on this clock."""
CELLS, COLOUR_CELLS, FLOW_CELLS, SKETCH_SIDE = 24, 8, 12, 32


@dataclass(frozen=True)
class Trace:
    times: Array
    """Per frame, like the next three."""
    surprise: Array
    """CELLS x CELLS levels by which the frame differs from the one before, once motion is followed."""
    colour: Array
    """COLOUR_CELLS x COLOUR_CELLS x 3 mean colours."""
    detail: Array
    """Mean levels of fine detail."""
    beats: Array
    """The time of the first frame in each beat. The rest have one entry per beat."""
    flow: Array
    """FLOW_CELLS x FLOW_CELLS x 2 movement since the beat before, as shares of the width and height."""
    textured: Array
    """The cells with enough texture for their flow to mean something."""
    sketch: Array
    """A small map of edge strength, flattened: it survives recolouring and restyling."""


def trace(media: Media | None) -> Trace | None:
    """None for anything but a decoded clip."""
    if media is None or not media.is_clip or (footage := media.footage) is None:
        return None
    return recent.remember(
        (footage.digest, "trace"),
        lambda: _read(footage),
        lambda made: sum(a.nbytes for a in vars(made).values()),
    )


def traces(scene: Scene) -> tuple[Trace | None, Trace | None]:
    """The source's and the candidate's."""
    return trace(scene.source), trace(scene.candidate)


def shrink(image: Array, side: int) -> Array:
    """Cell means on a square grid."""
    cells: Array = cv2.resize(image, (side, side), interpolation=cv2.INTER_AREA)
    return cells


def nearest(times: Array, wanted: Array) -> Array:
    """For each wanted time, the index of the closest of the sorted times."""
    return np.searchsorted((times[1:] + times[:-1]) / 2, wanted)


def fit(frame: Frame) -> Frame:
    """A frame within SIDE, at the working size, whose sides the grids divide."""
    height, width = frame.shape[:2]
    size = [max(2, round(side / max(height, width) * SIDE / CELLS)) * CELLS for side in (width, height)]
    fitted: Frame = cv2.resize(frame, size)
    return fitted


class Follower:
    """Dense optical flow between fitted frames. One for each thread."""

    def __init__(self) -> None:
        self._search = cv2.DISOpticalFlow_create(cv2.DISOPTICAL_FLOW_PRESET_ULTRAFAST)
        self._search.setFinestScale(1)

    def __call__(self, before: Frame, after: Frame) -> tuple[Array, Array]:
        """Where each pixel of `after` came from, and per cell what that leaves unexplained."""
        back = self._search.calc(_grey(after), _grey(before), None)
        places = back + _pixels(*after.shape[:2])
        expected = cv2.remap(before, places, None, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE)
        red, green, blue = cv2.split(shrink(cv2.absdiff(after, expected), CELLS))
        return back, cv2.max(cv2.max(red, green), blue)


def _read(footage: Footage) -> Trace:
    follow = Follower()
    per_frame, per_beat = [], []
    before, beat = None, -1
    moved = np.zeros((FLOW_CELLS, FLOW_CELLS, 2), np.float32)
    for time, whole in footage.scan(SIDE):
        frame = fit(whole)
        grey = _grey(frame)
        surprise = np.zeros((CELLS, CELLS), np.uint8)
        if before is not None and before.shape == frame.shape:
            back, surprise = follow(before, frame)
            moved -= shrink(back, FLOW_CELLS) / grey.shape[::-1]
        detail = cv2.norm(cv2.Laplacian(grey, cv2.CV_16S), cv2.NORM_L1) / grey.size
        per_frame.append((time, surprise, shrink(frame, COLOUR_CELLS), detail))
        if (now := int(time / BEAT + 0.02)) > beat:
            per_beat.append((time, moved.copy(), *_edges(grey)))
            moved[:], beat = 0, now
        before = frame
    return Trace(*(np.array(column) for rows in (per_frame, per_beat) for column in zip(*rows, strict=True)))


def _edges(grey: Array) -> tuple[Array, Array]:
    across, down = (cv2.Sobel(grey, cv2.CV_32F, x, 1 - x, scale=1 / 8) for x in (1, 0))
    xx, yy, xy = (shrink(product, FLOW_CELLS) for product in (across * across, down * down, across * down))
    # The smaller eigenvalue: along a lone straight edge, movement cannot be seen.
    corner = (xx + yy) / 2 - np.hypot((xx - yy) / 2, xy)
    sketch = shrink(cv2.GaussianBlur(cv2.magnitude(across, down), (0, 0), 1.5), SKETCH_SIDE)
    return corner > 1.0, sketch.astype(np.float16).ravel()


def _grey(frame: Frame) -> Array:
    grey: Array = cv2.cvtColor(frame, cv2.COLOR_RGB2GRAY)
    return grey


@cache
def _pixels(height: int, width: int) -> Array:
    return np.dstack(np.meshgrid(np.arange(width), np.arange(height))).astype(np.float32)
