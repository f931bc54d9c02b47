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


def realigned(source: Frame, candidate: Frame) -> Frame:
    """The source, shifted and scaled as the candidate is. Many editors crop or resample by a few percent."""
    before, after = (_lab(frame)[..., 0] for frame in (source, candidate))
    apart = float(np.median(np.abs(before - after)[_busy(before)]))
    if apart < VISIBLE / 4:
        return source
    try:
        until = (cv2.TERM_CRITERIA_COUNT | cv2.TERM_CRITERIA_EPS, 30, 1e-3)
        _, warp = cv2.findTransformECC(
            after, before, np.eye(2, 3, dtype=np.float32), cv2.MOTION_AFFINE, until
        )
    except cv2.error:  # nothing to line up
        return source
    scale = np.array([*source.shape[1::-1], SIDE]) / SIDE
    moved: Frame = cv2.warpAffine(
        source,
        warp * scale[:2, None] / scale,
        source.shape[1::-1],
        flags=cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP,
        borderMode=cv2.BORDER_REPLICATE,
    )
    slight = np.abs((warp - np.eye(2, 3)) / (1, 1, SIDE)).max() < 0.1
    closer = np.median(np.abs(_lab(moved)[..., 0] - after)[_busy(before)]) < apart / 2
    return moved if slight and closer else source


def retoned(source: Frame, candidate: Frame) -> Frame:
    """The source under the one colour mapping that brings it closest to the candidate."""

    def terms(frame: Frame) -> NDArray[np.float32]:
        colours = frame.reshape(-1, 3).astype(np.float32) / 255
        return np.column_stack([np.ones_like(colours[:, 0]), colours, colours**2, colours**3])

    known, wanted = terms(_small(source)), _small(candidate).reshape(-1, 3)
    trusted = np.ones(len(wanted), bool)
    for _ in range(4):  # What changed for another reason must not bend the mapping.
        mapping = np.linalg.lstsq(known[trusted], wanted[trusted], rcond=1e-4)[0]
        error = np.abs(known @ mapping - wanted).sum(axis=1)
        trusted = error <= max(np.percentile(error, 75), 20)
    return np.asarray(np.clip(known @ mapping, 0, 255), np.uint8).reshape(SIDE, SIDE, 3)


def surround(box: Box, frame: Frame, margin: float = 0.15, least: float = 0.3) -> Box:
    """A square around the box with some context, as far as the frame allows: what to crop for a model."""
    height, width = frame.shape[:2]
    longest = max((box[2] - box[0]) * width, (box[3] - box[1]) * height)
    side = max(longest * (1 + 2 * margin), least * min(width, height))
    wide, high = min(side / width, 1.0), min(side / height, 1.0)
    left = min(max((box[0] + box[2] - wide) / 2, 0.0), 1 - wide)
    top = min(max((box[1] + box[3] - high) / 2, 0.0), 1 - high)
    return (left, top, left + wide, top + high)


def _busy(lightness: NDArray[np.float32]) -> NDArray[np.bool_]:
    """The tenth of the picture with the most detail, where a shift shows."""
    detail = np.abs(cv2.Laplacian(lightness, cv2.CV_32F))
    return np.asarray(detail >= np.percentile(detail, 90))


def _small(frame: Frame) -> Frame:
    small: Frame = cv2.resize(frame, (SIDE, SIDE), interpolation=cv2.INTER_AREA)
    return small


def _lab(frame: Frame) -> NDArray[np.float32]:
    lab: NDArray[np.float32] = cv2.cvtColor(_small(frame).astype(np.float32) / 255, cv2.COLOR_RGB2Lab)
    return lab
