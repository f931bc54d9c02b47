"""Brightness, colour or texture that keeps going back and forth, beyond what the source does."""

import cv2
import numpy as np

from sightcheck.experts._asked import asks
from sightcheck.experts._blank import asks_to_fade
from sightcheck.experts._scale import passes
from sightcheck.experts._trace import COLOUR_CELLS, Array, Trace, traces
from sightcheck.media import Scene
from sightcheck.types import Evidence, Rubric

VERSION = 2

WINDOW = 0.6
"""Seconds. A running median this long follows fades and cuts, but not flicker."""
LIMITS = {"brightness": 4.0, "colour": 4.0, "local": 12.0, "sharpness": 0.1, "texture": 4.0}
"""Levels, except sharpness, which is a share of the fine detail."""
NOTES = {
    "brightness": "The brightness flickers.",
    "colour": "The colours flicker.",
    "local": "Part of the picture flickers.",
    "sharpness": "The sharpness flickers.",
    "texture": "The texture boils from frame to frame.",
}
ASKED = "flicker|strob|flash|blink|lightning|disco\\b|twinkl|firework|glitch|old film|vhs"


def check(scene: Scene, rubric: Rubric) -> Evidence | None:
    source, candidate = traces(scene)
    if candidate is None or len(candidate.times) < 5 or asks(scene, ASKED):
        return None
    levels, swing = _measure(candidate)
    # Without a source, some of what is measured is the scene's own motion.
    allowed = {"local": 8.0, "texture": 4.0} if source is None else {}
    if source is not None and len(source.times) >= 5:
        allowed = {name: 1.5 * level for name, level in _measure(source)[0].items()}
    if asks_to_fade(scene):  # Every pixel then differs from the frame before.
        allowed["texture"] = levels["texture"]
    excess = {name: max(level - allowed.get(name, 0.0), 0.0) for name, level in levels.items()}
    kind = max(excess, key=lambda name: excess[name] / LIMITS[name])
    probability = passes(excess[kind] / LIMITS[kind])
    if probability > 0.8:
        return Evidence(source="flicker", probability=probability, measurements=excess, note="No flicker.")
    frame = int(swing.mean(axis=(1, 2)).argmax())
    row, column = divmod(int(swing.mean(axis=0).argmax()), COLOUR_CELLS)
    left, top, right, bottom = np.clip(
        np.array([column - 1, row - 1, column + 2, row + 2]) / COLOUR_CELLS, 0, 1
    )
    return Evidence(
        source="flicker",
        probability=probability,
        note=NOTES[kind],
        measurements=excess,
        time=float(candidate.times[frame]),
        box=(left, top, right, bottom) if kind == "local" else None,
    )


def _measure(clip: Trace) -> tuple[dict[str, float], Array]:
    """Each kind of flicker, and how far each cell of each frame swings."""
    rate = (len(clip.times) - 1) / max(clip.times[-1] - clip.times[0], 1e-3)
    window = min(max(int(WINDOW * rate) | 1, 3), 31)
    swing = _swing(clip.colour.astype(np.int16), window)
    # Motion brightens some cells and darkens others; flicker moves most of them one way.
    shared = np.median(swing.reshape(len(swing), -1, 3), axis=1)
    brightness = shared.mean(axis=1)
    size = np.abs(swing).max(axis=3).astype(np.uint8)
    levels = {
        "brightness": _sustained(np.abs(brightness), rate),
        "colour": _sustained(np.abs(shared - brightness[:, None]).max(axis=1), rate),
        "local": _local(clip, size),
        "sharpness": _sustained(np.abs(_swing(np.log(clip.detail + 2), window)), rate),
        "texture": float(np.median(np.quantile(clip.surprise[1:, ::2, ::2], 0.25, axis=(1, 2)))),
    }
    return levels, size


def _swing(series: Array, window: int) -> Array:
    """Departure from the running median. Taking it twice also flattens strict alternation."""
    from scipy.ndimage import median_filter  # slow to import, and a cached run never needs it

    ones = (1,) * (series.ndim - 1)
    trend = median_filter(series, size=(window, *ones), mode="nearest")
    swing, again = series - trend, trend - median_filter(trend, size=(3, *ones), mode="nearest")
    return np.asarray(np.where(np.abs(again) > np.abs(swing), again, swing))


def _sustained(swing: Array, rate: float) -> float:
    """The mean over the worst two seconds, leaving out two frames: a lone flash is a glitch."""
    capped = np.minimum(swing, np.sort(swing)[-3])
    length = min(max(round(2 * rate), 5), len(swing))
    return 1.5 * float(np.convolve(capped, np.ones(length) / length, "valid").max())


def _local(clip: Trace, size: Array) -> float:
    """The swing of the worst place that stays still: where things move, they explain it."""
    speed = np.quantile(np.linalg.norm(clip.flow, axis=3), 0.5, axis=0)
    still = cv2.resize(speed, (COLOUR_CELLS, COLOUR_CELLS), interpolation=cv2.INTER_AREA) < 0.01
    return float((np.quantile(size, 0.7, axis=0) * still).max())
