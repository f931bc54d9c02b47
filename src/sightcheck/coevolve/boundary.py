"""Has the policy reached the limit of what its judge can verify? Scores are in points, 0 to 100."""

from collections.abc import Callable, Sequence
from itertools import permutations
from typing import Literal

import numpy as np
from pydantic import Field

from sightcheck.metrics import Estimate, interval
from sightcheck.types import Record

CLEARLY_BETTER = 25.0
"""By this many points the anchor evaluator must prefer one rollout to its rival, for the pair to count."""
SATURATED = 5.0
"""A judge that gives the better of such a pair fewer extra points no longer separates rollouts."""


class Scored(Record):
    """Responses, as the judge and the anchor evaluator scored them. None is one that the judge could not."""

    judge: list[float | None]
    anchor: list[float]

    @property
    def means(self) -> tuple[float, float]:
        return float(np.nanmean(np.array(self.judge, float))), float(np.mean(self.anchor))


class Finding(Record):
    progress: float
    """The anchor score's mean change a check."""
    gap: Estimate | None = None
    """The judge's mean change a check, less the progress."""
    separation: float | None = None
    trigger: Literal["diverging", "saturated"] | None = None


class Boundary(Record):
    every: int = Field(default=150, ge=1)
    """Steps from one check to the next."""
    window: int = Field(default=4, ge=1)
    threshold: float = 0.5

    def check(
        self, history: Sequence[Scored], groups: Sequence[str], rivals: Callable[[], Sequence[Scored]]
    ) -> Finding | None:
        """None until the window is full. `history` is one judge's checks of the same anchor rows.

        `rivals` gives several rollouts for each row. It is dear, and called only when it decides the matter.
        """
        if len(history) <= self.window:
            return None
        first, last = history[-1 - self.window], history[-1]
        anchor = np.subtract(last.anchor, first.anchor) / self.window
        if (progress := float(anchor.mean())) >= self.threshold:
            return Finding(progress=progress)
        gaps = (np.array(last.judge, float) - np.array(first.judge, float)) / self.window - anchor
        both = ~np.isnan(gaps)
        gap = interval(lambda values: float(values.mean()), np.asarray(groups)[both], gaps[both])
        if gap.low is not None and gap.low > 0:
            return Finding(progress=progress, gap=gap, trigger="diverging")
        margin = separation(rivals())
        trigger: Literal["saturated"] | None = "saturated" if margin < SATURATED else None
        return Finding(progress=progress, gap=gap, separation=margin, trigger=trigger)


def separation(rivals: Sequence[Scored]) -> float:
    """How many more points the judge gives the clearly better of two rivals. 0 when none is better."""
    margins = [
        better[0] - worse[0]
        for each in rivals
        for better, worse in permutations(zip(each.judge, each.anchor, strict=True), 2)
        if better[0] is not None and worse[0] is not None and better[1] - worse[1] >= CLEARLY_BETTER
    ]
    return float(np.mean(margins)) if margins else 0.0
