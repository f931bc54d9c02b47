"""Blur, blockiness, grids, noise, oversaturation and posterisation, at full resolution."""

import re

import cv2
import numpy as np

from sightcheck.experts import _flaws
from sightcheck.experts._asked import asks
from sightcheck.experts._blank import unfaded_frames, unless_filled
from sightcheck.experts._locate import closest_source
from sightcheck.experts._scale import passes
from sightcheck.experts._trace import Array
from sightcheck.media import Frame, Media, Scene
from sightcheck.types import Evidence, Rubric

VERSION = 2

FRAMES = 3
ARTWORK = (
    "cartoon|anime|comic|illustrat|paint(?:ing|ed)|watercolou?r|draw|sketch|vector|logo|icon|poster|art\\b"
)
FLAWS = {
    # name: (the level at which it fails, the note, words that ask for it)
    "blur": (
        1.3,
        "It is blurred.",
        "blur|soft(?:en|er|ly|\\b)|fog|misty?\\b|haz[ey]|focus|bokeh|dream|depth of field|smok",
    ),
    "blockiness": (0.65, "It is blocky.", "pixel|8.bit|mosaic|minecraft|voxel|jpeg|low.res"),
    "grid": (4.0, "A fine grid covers it.", "pixel|grid|halftone|dither|scan.?line|mesh|checker|stripe|crt"),
    "noise": (8.0, "It is noisy.", "nois|grain|vintage|vhs|old (?:film|photo)|stippl|pointill"),
    "saturation": (1.0, "It is oversaturated.", "saturat|vivid|vibrant|colou?rful|neon|psychedel|rainbow"),
    "posterisation": (1.0, "It is flattened into bands of colour.", f"pixel|8.bit|flat|{ARTWORK}"),
}
STYLE_EXCUSES = {"blur", "noise", "saturation", "posterisation"}
LIFELIKE = "live.action|photo|realistic|real footage|documentary"


@unless_filled
def check(scene: Scene, rubric: Rubric) -> Evidence | None:
    shown, source = unfaded_frames(scene, FRAMES), closest_source(scene)
    candidates = _full_size(scene.candidate, shown)
    if min(candidates[0].shape[:2]) < _flaws.TILE:
        return None
    sources = _full_size(source, shown) if source else [None] * len(shown)
    styled = _is_styled(scene)
    lifelike = not styled and asks(scene, LIFELIKE)
    names = [
        name
        for name, (_, _, words) in FLAWS.items()
        if not (styled and name in STYLE_EXCUSES) and not asks(scene, words)
    ]
    if not names:
        return None
    found = [_measure(before, after, lifelike) for before, after in zip(sources, candidates, strict=True)]
    levels = {name: float(np.mean([frame[name] for frame in found])) for name in names}
    excess = {name: level / FLAWS[name][0] for name, level in levels.items()}
    probability = float(np.prod([passes(x) for x in excess.values()]))
    if probability > 0.8:
        return Evidence(source="quality", probability=probability, note="No flaw.", measurements=levels)
    worst = max(excess, key=lambda name: excess[name])
    index = shown[int(np.argmax([frame[worst] for frame in found]))]
    return Evidence(
        source="quality",
        probability=probability,
        note=FLAWS[worst][1],
        measurements=levels,
        time=scene.candidate.times[index] if scene.candidate.is_clip else None,
    )


def _is_styled(scene: Scene) -> bool:
    """Whether a look other than a camera's is asked for."""
    styles = [one for one in scene.rubrics or () if one.criterion in ("Style", "Style Change")]
    if styles:
        return not all(re.search(LIFELIKE, (one.shows or one.question).lower()) for one in styles)
    return asks(scene, "styl[ei]") and not asks(scene, LIFELIKE)


def _full_size(media: Media, shown: list[int]) -> list[Frame]:
    """Those sampled frames, read again if they were shrunk: shrinking hides fine flaws."""
    shown = [min(index, len(media.frames) - 1) for index in shown]
    if media.footage is None:
        return [media.frames[index] for index in shown]
    _, first = next(media.footage.scan())
    if not media.is_clip:
        return [first] * len(shown)
    if first.shape == media.frames[0].shape:
        return [media.frames[index] for index in shown]
    return [next(media.footage.scan(None, media.times[index]))[1] for index in shown]


def _measure(source: Frame | None, candidate: Frame, lifelike: bool) -> dict[str, float]:
    """Each flaw's level, less what the source has."""
    grey, pixels = _grey(candidate), _flaws.sample(candidate)
    drawn = _flaws.is_drawn(pixels)
    gathered, even = _flaws.banding(pixels)
    levels = {"blockiness": _flaws.blockiness(grey), "grid": _flaws.grid(grey), "noise": _flaws.noise(grey)}
    if source is None or min(source.shape[:2]) < _flaws.TILE:
        return levels | {
            "blur": _blur(grey),
            "blockiness": 0.0 if drawn else levels["blockiness"],
            "saturation": 0.0 if drawn else _flaws.saturation(pixels) / 0.35,
            "posterisation": max(0.0 if drawn else even / 0.25, gathered / 0.3 if lifelike else 0.0),
        }
    old_grey, old_pixels = _grey(source), _flaws.sample(source)
    old_gathered, old_even = _flaws.banding(old_pixels)
    from_drawing = _flaws.is_drawn(old_pixels)
    gain = _flaws.colour_gain(old_pixels, pixels)
    return {
        "blur": _added_blur(old_grey, grey),
        "blockiness": max(levels["blockiness"] - _flaws.blockiness(old_grey), 0.0),
        "grid": max(levels["grid"] - _flaws.grid(old_grey), 0.0),
        "noise": _added(_flaws.noise(old_grey), levels["noise"]),
        "saturation": max(gain - 1, 0.0) / 0.5,
        "posterisation": 0.0 if from_drawing else max(even - old_even, gathered - old_gathered, 0.0) / 0.16,
    }


def _blur(grey: Array) -> float:
    """Going by the sharpest tiles, so that a soft background is spared."""
    widths = _flaws.edge_widths(_within(grey, 512))
    return 0.0 if np.isnan(widths).all() else 0.8 * _added(1.0, float(np.nanquantile(widths, 0.03)))


def _added_blur(source: Array, candidate: Array) -> float:
    """In pixels at 512. Most edges must have widened, and the sharpest too."""
    smaller = _within(min(source, candidate, key=np.size), 512)
    old, new = (
        _flaws.edge_widths(cv2.resize(grey, smaller.shape[::-1], interpolation=cv2.INTER_AREA))
        for grey in (source, candidate)
    )
    edges = ~np.isnan(old)
    if not edges.any() or np.isnan(new).all():
        # Every edge of a detailed picture gone is the deepest blur.
        return 5.0 if edges.mean() > 0.5 and candidate.std() > 0.5 * source.std() else 0.0
    # Where an edge has gone, its object may have been removed.
    both = edges & ~np.isnan(new)
    widened = np.quantile(new[both] ** 2 - old[both] ** 2, 0.3) if both.sum() >= 4 else 0.0
    sharpest = _added(float(np.nanquantile(old, 0.05)), float(np.nanquantile(new, 0.05)))
    return min(float(np.sqrt(max(widened, 0.0))), sharpest)


def _added(before: float, after: float) -> float:
    """Independent blurs and noises add as squares."""
    return float(np.sqrt(max(after**2 - before**2, 0.0)))


def _within(grey: Array, side: int) -> Array:
    scale = min(side / max(grey.shape), 1.0)
    size = [max(round(length * scale), _flaws.TILE) for length in grey.shape[::-1]]
    return np.asarray(cv2.resize(grey, size, interpolation=cv2.INTER_AREA))


def _grey(frame: Frame) -> Array:
    return np.asarray(cv2.cvtColor(frame, cv2.COLOR_RGB2GRAY), np.float32)
