"""Where strokes were redrawn, and whether text stood there: cheap ways to tell that reading is worthwhile."""

import cv2
import numpy as np
from numpy.typing import NDArray

from sightcheck.experts._reader import read
from sightcheck.experts._trace import Array
from sightcheck.media import Frame, Media, crop, resize
from sightcheck.media.change import SIDE, surround

FINE = 4 * SIDE
WINDOW = 11
GLANCE = 256
"""The reader's least side, at which it costs a sixth of what it does at twice that."""


def redrawn(source: Frame, candidate: Frame) -> NDArray[np.bool_]:
    """SIDE x SIDE: where the source has strong edges and the candidate other ones, whatever their colour."""
    old, new = (
        cv2.resize(cv2.cvtColor(frame, cv2.COLOR_RGB2GRAY), (FINE, FINE), interpolation=cv2.INTER_AREA)
        for frame in (source, candidate)
    )
    old, new = (cv2.GaussianBlur(grey.astype(np.float32), (0, 0), 1.0) for grey in (old, new))
    before, after, shared = _covariance(old, old), _covariance(new, new), _covariance(old, new)
    unlike = (before > 15**2) & (shared**2 < 0.25 * before * (after + 4))
    return np.asarray(cv2.resize(unlike.astype(np.float32), (SIDE, SIDE), interpolation=cv2.INTER_AREA) > 0.5)


def shows_text(still: Media, cells: NDArray[np.bool_]) -> bool:
    """At a glance, around those cells."""
    x, y, width, height = (n / SIDE for n in cv2.boundingRect(cells.astype(np.uint8)))
    frame = still.frames[0]
    return bool(read(Media([resize(crop(frame, surround((x, y, x + width, y + height), frame)), GLANCE)])))


def _covariance(one: Array, other: Array) -> Array:
    window = (WINDOW, WINDOW)
    return np.asarray(cv2.blur(one * other, window) - cv2.blur(one, window) * cv2.blur(other, window))
