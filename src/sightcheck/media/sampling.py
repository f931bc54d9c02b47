"""Which frames of a clip are kept, and which frames of its partners go with them."""

from collections.abc import Sequence
from itertools import groupby

from sightcheck.media.reel import Reel
from sightcheck.media.scene import Sampling

MIN_FRAMES = 4
"""Fewer cannot show motion, however short the clip."""


def choose_frames(clips: Sequence[Reel], sampling: Sampling) -> list[list[int]]:
    """As many frame numbers for each clip, at the same shares of their lengths. The first clip leads."""
    lead = clips[0]
    # Editors often add or drop a frame at the end. That is the same length, and keeps the same times.
    slack = min(0.1, 0.05 * lead.duration)
    spans = [
        lead.duration if abs(clip.duration - lead.duration) <= slack else clip.duration for clip in clips
    ]
    count = round(min(max(round(max(spans), 2) * sampling.fps, MIN_FRAMES), sampling.max_frames))

    fullest, span = max(zip(clips, spans, strict=True), key=lambda pair: len(pair[0].times))
    if len(fullest.times) <= count:
        shares = list(fullest.times / span)
    else:
        shares = [(number + 0.5) / count for number in range(count)]
        shown = [lead.index_at(share * lead.duration) for share in shares]
        if len(set(shown)) == count and len(set(spans)) == 1:
            # Follow the true times of the lead's frames, so that a faster partner shows the same instants.
            shares = list(lead.times[shown] / lead.duration)

    moments = [
        [clip.index_at(share * span) for clip, span in zip(clips, spans, strict=True)] for share in shares
    ]
    distinct = [moment for moment, _ in groupby(moments)]
    return [list(numbers) for numbers in zip(*distinct, strict=True)]
