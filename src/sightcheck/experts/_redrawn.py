"""Where strokes were redrawn, and whether text is there: cheap ways to tell that reading is worthwhile."""

import cv2
import numpy as np
from numpy.typing import NDArray

from sightcheck.experts._locate import bounds
from sightcheck.experts._reader import read
from sightcheck.experts._trace import Array
from sightcheck.media import Frame, Media, crop, resize
from sightcheck.media.change import SIDE, surround

FINE = 4 * SIDE
WINDOW = 11
GLANCE = 512
"""About what a vision model is shown, so that no text which it could read is too small."""


def has_room_for_text(media: Media) -> bool:
    return bool(min(media.frames[0].shape[:2]) >= 64)


def redrawn(first: Frame, second: Frame, alike: float) -> NDArray[np.bool_]:
    """SIDE x SIDE: where the first has strong edges that correlate with the second's by under `alike`."""
    old, new = (
        cv2.resize(cv2.cvtColor(frame, cv2.COLOR_RGB2GRAY), (FINE, FINE), interpolation=cv2.INTER_AREA)
        for frame in (first, second)
    )
    old, new = (cv2.GaussianBlur(grey.astype(np.float32), (0, 0), 1.0) for grey in (old, new))
    before, after, shared = _covariance(old, old), _covariance(new, new), _covariance(old, new)
    unlike = (before > 15**2) & (shared**2 < alike**2 * before * (after + 4))
    return np.asarray(cv2.resize(unlike.astype(np.float32), (SIDE, SIDE), interpolation=cv2.INTER_AREA) > 0.5)


def shows_text(still: Media, cells: NDArray[np.bool_] | None) -> bool:
    """At a glance: around those cells, or anywhere."""
    frame = still.frames[0]
    if cells is not None:
        if not cells.any():
            return False
        frame = crop(frame, surround(bounds(cells), frame))
    return bool(read(Media([resize(frame, GLANCE)])))


def _covariance(one: Array, other: Array) -> Array:
    window = (WINDOW, WINDOW)
    return np.asarray(cv2.blur(one * other, window) - cv2.blur(one, window) * cv2.blur(other, window))
