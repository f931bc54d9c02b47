"""Where a candidate differs from its source."""

from dataclasses import dataclass

import cv2
import numpy as np
from numpy.typing import NDArray

from sightcheck.media.media import Frame
from sightcheck.types import Box

SIDE = 128
"""Pictures are compared at this size, where codec noise and grain average out."""
VISIBLE = 10.0
"""The least CIELAB distance that counts as a change."""
SPECK = 0.001
"""Regions under this share of the picture are noise."""


@dataclass(frozen=True)
class Region:
    box: Box
    area: float
    """Share of the picture."""
    mass: float
    """Area times mean colour distance."""


@dataclass(frozen=True)
class Change:
    distance: NDArray[np.float32]
    """SIDE x SIDE colour distances."""
    regions: list[Region]
    """Largest mass first."""


def find_change(source: Frame, candidate: Frame) -> Change:
    distance = cv2.GaussianBlur(np.linalg.norm(_lab(source) - _lab(candidate), axis=2), (0, 0), 1.0)
    # An editor that repaints every pixel leaves a floor of small differences; the edit stands above it.
    threshold = max(VISIBLE, min(2.5 * float(np.median(distance)), 0.6 * float(np.percentile(distance, 99))))
    changed = cv2.morphologyEx((distance > threshold).astype(np.uint8), cv2.MORPH_CLOSE, np.ones((5, 5)))
    count, labels, stats, _ = cv2.connectedComponentsWithStats(changed)
    masses = np.bincount(labels.ravel(), distance.ravel(), count) / SIDE**2
    regions = [
        Region((x / SIDE, y / SIDE, (x + w) / SIDE, (y + h) / SIDE), area / SIDE**2, float(mass))
        for (x, y, w, h, area), mass in zip(stats.tolist()[1:], masses[1:], strict=True)
        if area / SIDE**2 >= SPECK
    ]
    return Change(distance, sorted(regions, key=lambda region: -region.mass))


def surround(box: Box, frame: Frame, margin: float = 0.15, least: float = 0.3) -> Box:
    """A square around the box with some context, as far as the frame allows: what to crop for a model."""
    height, width = frame.shape[:2]
    longest = max((box[2] - box[0]) * width, (box[3] - box[1]) * height)
    side = max(longest * (1 + 2 * margin), least * min(width, height))
    wide, high = min(side / width, 1.0), min(side / height, 1.0)
    left = min(max((box[0] + box[2] - wide) / 2, 0.0), 1 - wide)
    top = min(max((box[1] + box[3] - high) / 2, 0.0), 1 - high)
    return (left, top, left + wide, top + high)


def _lab(frame: Frame) -> NDArray[np.float32]:
    small = cv2.resize(frame, (SIDE, SIDE), interpolation=cv2.INTER_AREA)
    lab: NDArray[np.float32] = cv2.cvtColor(small.astype(np.float32) / 255, cv2.COLOR_RGB2Lab)
    return lab
