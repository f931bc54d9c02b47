"""Decoded media: frames and sound on one clock, which starts at the first frame."""

import hashlib
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Protocol

import numpy as np
from numpy.typing import NDArray

from sightcheck.types import Box

Frame = NDArray[np.uint8]
"""Height x width x 3, sRGB, upright."""

SAMPLE_RATE = 16_000


class Footage(Protocol):
    """The whole of a picture or clip, read again on demand so that memory follows the frames sampled."""

    @property
    def digest(self) -> str:
        """A hash of the whole content, sound included."""

    def scan(
        self, max_side: int | None = None, start: float = 0.0, end: float | None = None
    ) -> Iterator[tuple[float, Frame]]:
        """Every frame shown from `start` to `end`, with its time, at full size or within `max_side`."""

    def sound(self) -> NDArray[np.float32] | None:
        """Mono at SAMPLE_RATE, with sample 0 at time 0. None when there is no track; silence is zeros."""


@dataclass(frozen=True, eq=False)
class Media:
    """A picture, or the sampled frames of a clip."""

    frames: Sequence[Frame] = field(repr=False)
    times: Sequence[float] = (0.0,)
    duration: float = 0.0
    """Seconds; 0 for a picture."""
    has_sound: bool = False
    footage: Footage | None = None
    """Set on whatever was decoded; None on a still or a crop taken from it."""

    @property
    def is_clip(self) -> bool:
        return self.duration > 0

    @cached_property
    def digest(self) -> str:
        """A hash of what a model would be shown: these frames, at these times."""
        times = [round(float(time), 4) for time in self.times]
        content = hashlib.sha256(repr((times, [frame.shape for frame in self.frames])).encode())
        for frame in self.frames:
            content.update(np.ascontiguousarray(frame).data)
        return content.hexdigest()[:32]

    def still(self, index: int = 0, box: Box | None = None) -> "Media":
        """One frame, or a part of it, as a picture."""
        frame = self.frames[index]
        return Media([frame if box is None else crop(frame, box)])


def crop(frame: Frame, box: Box) -> Frame:
    """The part of the frame in the box; never empty."""
    height, width = frame.shape[:2]
    left, top = min(round(box[0] * width), width - 1), min(round(box[1] * height), height - 1)
    return frame[top : max(round(box[3] * height), top + 1), left : max(round(box[2] * width), left + 1)]
