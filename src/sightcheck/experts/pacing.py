"""When things happen, against the source: at the same times, or faster, slower or reversed."""

from dataclasses import dataclass, replace

import numpy as np

from sightcheck.experts._asked import asks
from sightcheck.experts._blank import asks_to_fade, unless_filled
from sightcheck.experts._scale import above, below, passes
from sightcheck.experts._trace import BEAT, Array, Trace, nearest, traces
from sightcheck.media import Scene
from sightcheck.types import Evidence, Rubric

VERSION = 2

SPEEDS = (0.25, 1 / 3, 0.5, 2 / 3, 0.8, 1.0, 1.25, 1.5, 2.0, 3.0, 4.0, -0.5, -1.0, -2.0)
MOST = 96
"""Beats compared from each clip; a longer one is thinned."""
LIVELY = 0.5
"""The least change in a sketch's busiest cells that is motion and not codec noise."""
CHANCE = 0.12
"""The match that unrelated clips reach under some timing."""
REMOVAL = "remov|eras|delet|omit|get rid|take (?:out|away)|disappear|vanish"


@dataclass(frozen=True)
class Timing:
    """Source time = start + speed x candidate time."""

    speed: float
    start: float
    match: float
    """The correlation between how the two clips change, under this timing."""


@unless_filled
def check(scene: Scene, rubric: Rubric) -> Evidence | None:
    source, candidate = traces(scene)
    if source is None or candidate is None or len(source.beats) < 4:
        return None
    if rubric.criterion == "Action Pace":
        return _requested(source, candidate, rubric.shows.strip().lower())
    if asks_to_fade(scene):
        candidate = _unfaded(candidate, source)
    if _liveliness(source.sketch) < LIVELY:
        return _found(0.99, "Nothing in the source moves enough to keep time by.")
    frozen, time = _frozen(source, candidate)
    if frozen > 0.2 and not _mover_is_gone(scene, source, candidate):
        note = f"It stands still through {frozen:.0%} of the source's motion."
        return _found(below(frozen, 0.3, 0.07), note, time, frozen=frozen)
    if len(candidate.beats) < 4:
        return None
    same, best = _timings(source, candidate)
    lead = max(best.match - max(same.match, CHANCE), 0.0) / (max(best.match, 0.0) + 0.1)
    # Timings that explain little, or nearly the same, are no reason to doubt the source's.
    probability = passes(lead / 0.25)
    note = "Events keep the source's times." if probability >= 0.5 else _describe(best)
    return _found(probability, note, match=same.match, best_match=best.match, best_speed=best.speed)


def _requested(source: Trace, candidate: Trace, wanted: str) -> Evidence | None:
    if wanted not in ("faster", "slower", "reversed") or _liveliness(source.sketch) < LIVELY:
        return None
    if _liveliness(candidate.sketch) < 0.1 * _liveliness(source.sketch):
        return _found(0.02, "Nothing moves.")
    if len(candidate.beats) < 4:
        return None
    same, best = _timings(source, candidate)
    if best.match < 2 * CHANCE:
        return None
    best = same if same.match > best.match - 0.01 else best
    if wanted == "reversed":
        probability = 0.98 if best.speed < 0 else 0.02
    else:
        change = np.log(abs(best.speed)) * (1 if wanted == "faster" else -1)
        probability = above(change, 0.12, 0.03) if best.speed > 0 else 0.05
    return _found(probability, _describe(best), speed=best.speed, match=best.match)


def _found(probability: float, note: str, time: float | None = None, **measurements: float) -> Evidence:
    return Evidence(source="pacing", probability=probability, note=note, time=time, measurements=measurements)


def _describe(timing: Timing) -> str:
    if timing.speed == 1 and abs(timing.start) > BEAT:
        return f"Events come {abs(timing.start):.1f} s {'early' if timing.start > 0 else 'late'}."
    return f"It plays {'backwards ' * (timing.speed < 0)}at {abs(timing.speed):.2g} times the source's speed."


def _unfaded(candidate: Trace, source: Trace) -> Trace:
    """Each beat as strong as the source's, and the source's own where too little is left to go by."""
    theirs = source.sketch[nearest(source.beats, candidate.beats)].astype(np.float32)
    ours = candidate.sketch.astype(np.float32)
    left = ours.mean(axis=1, keepdims=True) / (theirs.mean(axis=1, keepdims=True) + 1e-3)
    return replace(candidate, sketch=np.where(left > 0.3 * left.max(), ours / (left + 1e-3), theirs))


def _thin(clip: Trace, stride: int) -> tuple[Array, Array]:
    return clip.beats[::stride], clip.sketch[::stride].astype(np.float32)


def _liveliness(sketches: Array) -> float:
    thinned = sketches[:: len(sketches) // MOST + 1].astype(np.float32)
    return float(np.sort(thinned.std(axis=0))[-8:].mean())


def _frozen(source: Trace, candidate: Trace) -> tuple[float, float]:
    """The share of the source's motion during which the candidate stands still, and when that starts."""
    end = min(source.beats[-1], max(candidate.beats[-1], 0.5))
    times = np.linspace(0, end, min(max(int(end / 0.5), 1), MOST) + 1)
    theirs, ours = (
        np.sort(np.abs(np.diff(clip.sketch[nearest(clip.beats, times)].astype(np.float32), axis=0)))[:, -8:]
        for clip in (source, candidate)
    )
    theirs, ours = theirs.mean(axis=1), ours.mean(axis=1)
    still = (ours < 0.1 * theirs) & (theirs > LIVELY)
    return float(theirs[still].sum() / max(theirs.sum(), 1e-6)), float(times[still.argmax()])


def _mover_is_gone(scene: Scene, source: Trace, candidate: Trace) -> bool:
    """Taking the one moving thing out of a still scene rightly leaves a still clip."""
    theirs, ours = (_thin(clip, len(clip.beats) // MOST + 1)[1] for clip in (source, candidate))
    spread = theirs.std(axis=0)
    # Cells of the background change when the camera moves, or when more than one thing does.
    if np.median(spread) > 0.05 * np.median(theirs) + 0.05:
        return False
    if asks(scene, REMOVAL, "Element Removal"):
        return True
    # With no word to go by: where the source moves, is the candidate emptier than any frame of it?
    return bool(np.median(ours @ spread**2) < 0.6 * (theirs @ spread**2).min())


def _timings(source: Trace, candidate: Trace) -> tuple[Timing, Timing]:
    """How well the source's own timing explains the candidate, and the timing that does it best."""
    stride = max(len(source.beats), len(candidate.beats)) // MOST + 1
    stride = min(stride, min(len(source.beats), len(candidate.beats)) // 4)
    their_times, theirs = _thin(source, max(stride, len(source.beats) // (4 * MOST)))
    our_times, ours = _thin(candidate, max(stride, len(candidate.beats) // (4 * MOST)))
    theirs, ours = theirs - theirs.mean(axis=0), ours - ours.mean(axis=0)
    # With every dot product taken once, a timing costs a few look-ups.
    cross, own, their_own = ours @ theirs.T, ours @ ours.T, theirs @ theirs.T
    step = float(np.median(np.diff(their_times)))

    def match(speed: float, starts: Array) -> Array:
        wanted = starts[:, None] + speed * our_times
        inside = (wanted > -step / 2) & (wanted < their_times[-1] + step / 2)
        frames, count = nearest(their_times, wanted), inside.sum(axis=1)
        rows = inside.astype(np.float32)
        columns = np.zeros((len(starts), len(their_times)), np.float32)
        np.add.at(columns, (np.arange(len(starts))[:, None], frames), rows)

        def centred(paired: Array, left: Array, products: Array, right: Array) -> Array:
            means = ((left @ products) * right).sum(axis=1) / np.maximum(count, 1)
            return np.asarray((paired * rows).sum(axis=1) - means)

        together = centred(cross[np.arange(len(our_times)), frames], rows, cross, columns)
        spread = centred(own.diagonal(), rows, own, rows)
        spread *= centred(their_own.diagonal()[frames], columns, their_own, columns)
        # A timing must account for most of one clip or the other: any two short pieces look alike.
        reached = np.ptp(np.clip(wanted / their_times[-1], 0, 1), axis=1)
        covered = np.maximum(count / len(our_times), reached)
        correlation = together / np.sqrt(np.maximum(spread, 1e-6)) * (count / len(our_times)) ** 0.25
        return np.where((covered > 0.7) & (count >= 4), correlation, 0.0)

    near = np.array([0.0, -BEAT, BEAT])
    same = Timing(1.0, 0.0, float(match(1.0, near).max()))
    best = same
    for speed in SPEEDS:
        reach = int(0.3 * their_times[-1] / step)
        starts = np.arange(-reach, reach + 1) * step + (their_times[-1] if speed < 0 else 0.0)
        matches = match(speed, starts)
        if matches.max() > best.match:
            best = Timing(speed, float(starts[matches.argmax()]), float(matches.max()))
    return same, best
