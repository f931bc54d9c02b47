"""Something that shows for one or two frames and is gone, at full frame rate."""

from dataclasses import dataclass

import cv2
import numpy as np

from sightcheck.experts._asked import asks
from sightcheck.experts._locate import bounds
from sightcheck.experts._scale import passes
from sightcheck.experts._trace import CELLS, SIDE, Array, Follower, Trace, fit, nearest, traces
from sightcheck.media import Media, Scene
from sightcheck.types import Box, Evidence, Rubric

VERSION = 1

AROUND = 4
"""Frames on each side that show how restless a place usually is."""
CALM = 3.0
"""Levels of surprise that codec noise gives anywhere."""
LIMIT = 1.6
"""A glitch is this many times as surprising as its place usually is."""
WINDOWS = (2, 4, 8)
"""Sizes of glitch looked for, in cells."""
SUSPECTS = 3


@dataclass(frozen=True)
class Suspect:
    strength: float
    frame: int
    span: int
    jump: Array
    """Per cell, the surprise both on the way in and on the way out."""
    usual: Array


def check(scene: Scene, rubric: Rubric) -> Evidence | None:
    source, candidate = traces(scene)
    if candidate is None or len(candidate.times) < 4 or asks(scene, "glitch|strob|lightning|firework"):
        return None
    worst = None
    for suspect in _suspects(candidate, source):
        if worst is None or suspect.strength > worst.strength:
            suspect = (
                _confirm(suspect, candidate, scene.candidate) if suspect.strength > 0.7 * LIMIT else suspect
            )
            worst = suspect if worst is None or suspect.strength > worst.strength else worst
    assert worst is not None
    probability = passes(worst.strength / LIMIT, 8)
    measurements = {"strength": worst.strength}
    if worst.strength < 0.7 * LIMIT:
        return Evidence(
            source="glitch", probability=probability, measurements=measurements, note="No glitch."
        )
    time = float(candidate.times[worst.frame])
    return Evidence(
        source="glitch",
        probability=probability,
        note=f"{'A' if probability < 0.5 else 'A faint'} glitch at frame {worst.frame} ({time:.2f} s).",
        measurements={**measurements, "frame": worst.frame, "frames": worst.span},
        time=time,
        box=_locate(worst),
    )


def _suspects(candidate: Trace, source: Trace | None) -> list[Suspect]:
    """The likeliest few, strongest first."""
    steps, count = candidate.surprise, len(candidate.times)
    best: list[Suspect] = []
    for frame in range(count):
        for span in (1, 2):
            after = frame + span
            # Two odd frames at either end cannot be told from a cut or a late movement.
            if span == 2 and (frame == 0 or after >= count):
                continue
            # The first frame has no way in and the last no way out.
            jump = steps[[step for step in (frame, after) if 0 < step < count]].min(axis=0)
            if len(best) == SUSPECTS and jump.max() <= CALM * best[-1].strength:
                continue
            usual = _usual(candidate, source, frame, after)
            if frame == 0 or after == count:
                # So there is half the evidence, and video models often settle after their first frame.
                usual = np.maximum(1.7 * usual, 0.6 * usual.max()) + CALM
            suspect = Suspect(_strength(jump, usual), frame, span, jump, usual)
            best = sorted([*best, suspect], key=lambda one: -one.strength)[:SUSPECTS]
    return best


def _usual(candidate: Trace, source: Trace | None, frame: int, after: int) -> Array:
    """The surprise that motion gives here in the frames around, or that the source has at this time."""
    steps, times = candidate.surprise, candidate.times
    around = [*range(max(frame - AROUND, 1), frame), *range(after + 1, min(after + AROUND + 1, len(steps)))]
    usual = np.zeros((CELLS, CELLS), np.float32)
    if around:
        # The third largest, so that one cut or another glitch nearby hides nothing.
        usual += np.sort(steps[around], axis=0)[max(len(around) - 3, len(around) // 2)]
    # Something that moves too fast to follow was surprising somewhere near, a frame earlier or later.
    for step in {frame - 1, after + 1} & set(around):
        usual = np.maximum(usual, _nearby(steps[step]))
    if source is not None and times[frame] <= source.times[-1] + 0.1:
        first, last = nearest(source.times, times[[max(frame - 1, 0), min(after, len(times) - 1)]])
        if last > first:
            usual = np.maximum(usual, source.surprise[first + 1 : last + 1].max(axis=0))
    return np.asarray((usual + cv2.dilate(usual, np.ones((3, 3)))) / 2)


def _nearby(surprise: Array) -> Array:
    """What is left of each cell's surprise a few cells away."""
    return np.asarray(0.5 * cv2.dilate(cv2.boxFilter(surprise, cv2.CV_32F, (2, 2)), np.ones((9, 9))))


def _ratios(jump: Array, usual: Array, window: int) -> Array:
    mean_jump, mean_usual = (cv2.boxFilter(x, cv2.CV_32F, (window, window)) for x in (jump, usual))
    # Small things come and go in honest footage (a blink, a glint), so they must stand out more.
    ratios: Array = mean_jump / (mean_usual * (1 + 1 / window) + CALM * (1 + 4 / window**2))
    return ratios


def _strength(jump: Array, usual: Array) -> float:
    return max(float(_ratios(jump, usual, window).max()) for window in WINDOWS)


def _confirm(suspect: Suspect, candidate: Trace, media: Media) -> Suspect:
    """After a glitch the picture is as it was before. After a sudden movement it is not."""
    before, after = suspect.frame - 1, suspect.frame + suspect.span
    if before < 0 or after >= len(candidate.times) or media.footage is None:
        return suspect
    start, end = candidate.times[[before, after]]
    shown = media.footage.scan(SIDE, start, end + 1e-3)
    frames = [fit(frame) for time, frame in shown if start - 1e-4 <= time <= end + 1e-4]
    _, lasting = Follower()(frames[0], frames[-1])
    usual = np.maximum.reduce([suspect.usual, 0.6 * lasting.astype(np.float32), _nearby(lasting)])
    return Suspect(_strength(suspect.jump, usual), suspect.frame, suspect.span, suspect.jump, usual)


def _locate(suspect: Suspect) -> Box:
    ratios = _ratios(suspect.jump, suspect.usual, 3)
    least = min(0.4 * ratios.max(), 2 * LIMIT)
    _, labels = cv2.connectedComponents((ratios >= least).astype(np.uint8))
    return bounds(labels == labels.flat[ratios.argmax()])
