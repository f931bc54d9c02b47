"""What every kind of footage shares: a time for each frame, and frames read by number."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence

import numpy as np
from numpy.typing import NDArray

from sightcheck.media.media import Frame

SLACK = 0.002
"""Seconds. Matroska rounds times to the millisecond, which must not change the frame that is picked."""


class Reel(ABC):
    """Footage. It holds no open file, so it can be pickled and shared between threads."""

    name: str
    """What errors call it."""
    digest: str
    times: NDArray[np.float64]
    """When each frame appears, from 0."""
    duration: float
    has_sound: bool = False

    @abstractmethod
    def read(self, indices: Sequence[int], max_side: int | None) -> Iterator[Frame]:
        """The frames with these numbers, which rise."""

    def sample(self, indices: Sequence[int], max_side: int) -> Iterator[Frame]:
        """Like `read`, and fails if any other frame is damaged."""
        return self.read(indices, max_side)

    def sound(self) -> NDArray[np.float32] | None:
        return None

    def index_at(self, time: float) -> int:
        """The frame on screen at this time."""
        return max(int(np.searchsorted(self.times, time + SLACK, side="right")) - 1, 0)

    def scan(
        self, max_side: int | None = None, start: float = 0.0, end: float | None = None
    ) -> Iterator[tuple[float, Frame]]:
        if 0 < self.duration <= start:
            return
        indices = range(self.index_at(start), len(self.times) if end is None else self.index_at(end) + 1)
        for index, frame in zip(indices, self.read(indices, max_side), strict=True):
            yield float(self.times[index]), frame
