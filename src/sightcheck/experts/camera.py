"""How the camera moves: as the source's does, or as asked."""

import cv2
import numpy as np

from sightcheck.experts._asked import asks
from sightcheck.experts._blank import unless_filled
from sightcheck.experts._scale import above, below, passes
from sightcheck.experts._trace import FLOW_CELLS, Array, Trace, trace, traces
from sightcheck.media import Scene
from sightcheck.types import Evidence, Rubric

VERSION = 3

STRETCH = 2.0
"""Seconds of movement compared at a time."""
DRIFT = 0.015
"""The share of the frame by which two cameras may part in one stretch, however still the source."""
MOVED = 0.04
"""The share of the frame that a camera must travel to have moved."""
MOVES = {
    "pan right": ("pan", 1),
    "pan left": ("pan", -1),
    "tilt up": ("tilt", 1),
    "tilt down": ("tilt", -1),
    "zoom in": ("zoom", 1),
    "zoom out": ("zoom", -1),
}
REDIRECTING = ("Action and Pose", "Action Order", "Action Pace", "Position and Size")
_CENTRES = (np.dstack(np.meshgrid(*[np.arange(FLOW_CELLS)] * 2)) + 0.5) / FLOW_CELLS - 0.5


@unless_filled
def check(scene: Scene, rubric: Rubric) -> Evidence | None:
    if rubric.criterion == "Camera Change":
        wanted = rubric.shows.strip().lower()
        candidate = trace(scene.candidate) if wanted in (*MOVES, "static", "moving", "orbit") else None
        return None if candidate is None else _requested(candidate, wanted)
    source, candidate = traces(scene)
    if source is None or candidate is None:
        return None
    return _preserved(source, candidate, asks(scene, "mov(?:e|ing)", *REDIRECTING))


def _preserved(source: Trace, candidate: Trace, redirected: bool) -> Evidence | None:
    """The camera is the same when a good part of the picture moves alike; the rest may be the edit."""
    end = min(source.beats[-1], candidate.beats[-1])
    if end <= 0:
        return None
    edges = np.linspace(0, end, max(round(end / STRETCH), 1) * 4 + 1)
    (theirs, seen), (ours, also_seen) = _travel(source, edges), _travel(candidate, edges)
    worst = None
    for start in range(0, len(edges) - 1, 4):
        part = slice(start, start + 4)
        cells = (seen[part] & also_seen[part]).mean(axis=0) > 0.5
        if not cells.any():
            continue
        apart = np.linalg.norm(ours[part] - theirs[part], axis=3).sum(axis=0)[cells]
        moved = np.linalg.norm(theirs[part], axis=3).sum(axis=0)[cells]
        drift = float(np.quantile(apart, 0.25))
        excess = drift / (DRIFT + 0.45 * float(np.quantile(moved, 0.25)))
        # Texture in one spot is an object, and so may be half a frame that was asked to move differently.
        is_background = _spans_frame(cells) and not (redirected and cells.mean() < 0.75)
        if (excess < 0.6 or is_background) and (worst is None or excess > worst[0]):
            worst = excess, drift, float(edges[start])
    if worst is None:
        if any(_spans_frame(clip.textured.mean(axis=0) > 0.5) for clip in (source, candidate)):
            return None
        note = "Neither clip has a background in which camera motion could show."
        return Evidence(source="camera", probability=0.95, note=note)
    excess, drift, time = worst
    probability = passes(excess)
    same = probability >= 0.5
    return Evidence(
        source="camera",
        probability=probability,
        note="The camera moves as in the source."
        if same
        else f"The camera is off by {drift:.0%} of the frame.",
        measurements={"drift": drift},
        time=None if same else time,
    )


def _travel(clip: Trace, edges: Array) -> tuple[Array, Array]:
    """Each cell's movement between each two times, and whether it could be seen."""
    place = np.interp(edges, clip.beats, np.arange(len(clip.beats)))
    beat = place.astype(int)
    following = clip.flow[np.minimum(beat + 1, len(clip.beats) - 1)]
    path = clip.flow.cumsum(axis=0)[beat] + following * (place - beat)[:, None, None, None]
    return np.diff(path, axis=0), clip.textured[beat[1:]] & clip.textured[beat[:-1]]


def _spans_frame(cells: Array) -> bool:
    return bool(cells.sum() >= 8 and np.ptp(_CENTRES[cells], axis=0).max() > 0.55)


def _steps(clip: Trace) -> Array:
    """Pan, tilt, zoom and roll in each beat whose background can be followed."""
    steps = []
    for flow, cells in zip(clip.flow[1:], clip.textured[1:], strict=True):
        if _spans_frame(cells):
            after = _CENTRES[cells]
            fit, _ = cv2.estimateAffinePartial2D(1000 * (after - flow[cells]), 1000 * after, method=cv2.LMEDS)
            if fit is not None:
                # The picture moves against the camera. A zoom is counted by how far the edge travels.
                steps.append((-fit[0, 2] / 1000, fit[1, 2] / 1000, (fit[0, 0] - 1) / 2, fit[1, 0] / 2))
    return np.array(steps).reshape(-1, 4)


def _requested(candidate: Trace, wanted: str) -> Evidence | None:
    steps = _steps(candidate)
    if len(steps) < max(len(candidate.beats) // 2, 1):
        return None
    total = dict(zip(("pan", "tilt", "zoom", "roll"), steps.sum(axis=0).tolist(), strict=True))
    reach = float(np.ptp(np.vstack([np.zeros(4), steps.cumsum(axis=0)]), axis=0).max())
    if wanted in MOVES:
        axis, sign = MOVES[wanted]
        others = max(abs(value) for name, value in total.items() if name != axis)
        probability = above(sign * total[axis] / (MOVED + 0.2 * others), 0.75, 0.18)
    elif wanted == "orbit":
        # An orbit cannot be told from a pan here, but a still picture is not one.
        if np.linalg.norm(candidate.flow.sum(axis=0), axis=2).max() > MOVED or reach > MOVED / 2:
            return None
        probability = above(reach, MOVED, MOVED / 5)
    else:
        probability = (below if wanted == "static" else above)(reach, 0.75 * MOVED, MOVED / 6)
    name = max(MOVES, key=lambda move: MOVES[move][1] * total[MOVES[move][0]])
    travelled = abs(total[MOVES[name][0]])
    note = f"The main move is a {name}, by {travelled:.0%} of the frame."
    if travelled < 0.75 * MOVED:
        note = "The camera is still." if reach < 0.75 * MOVED else "The camera moves and comes back."
    return Evidence(
        source="camera", probability=probability, note=note, measurements=total | {"reach": reach}
    )
