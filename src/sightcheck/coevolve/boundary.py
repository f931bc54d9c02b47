"""Has the policy reached the limit of what its judge can verify? Scores are in points, 0 to 100."""

from collections.abc import Callable, Sequence
from statistics import fmean
from typing import Literal

import numpy as np
from pydantic import Field

from sightcheck.metrics import Estimate, interval
from sightcheck.types import Record

SATURATED = 5.0
"""A judge whose favourites gain fewer anchor points than this no longer separates rollouts."""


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
    lift: float | None = None
    """The anchor points gained by taking the judge's favourite of several rollouts."""
    trigger: Literal["diverging", "saturated"] | None = None


class Boundary(Record):
    every: int = Field(default=150, ge=1)
    """Steps from one check to the next."""
    window: int = Field(default=4, ge=1)
    threshold: float = Field(default=0.5, allow_inf_nan=False)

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
        if fmean(last.anchor) > 100 - SATURATED:  # nothing is left for a better judge to find
            return Finding(progress=progress, gap=gap)
        gained = lift(rivals())
        return Finding(
            progress=progress, gap=gap, lift=gained, trigger="saturated" if gained < SATURATED else None
        )


def lift(rivals: Sequence[Scored]) -> float:
    """Near 0 when the judge scores all rollouts alike, or at random, or the policy writes only one."""
    gains = []
    for each in rivals:
        if pairs := [(j, a) for j, a in zip(each.judge, each.anchor, strict=True) if j is not None]:
            best = max(judge for judge, _ in pairs)
            gains.append(fmean(a for j, a in pairs if j == best) - fmean(a for _, a in pairs))
    return fmean(gains or [0])
