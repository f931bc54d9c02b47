"""How long the candidate runs, against its source or the length asked for."""

import re

from sightcheck.experts._scale import above, passes
from sightcheck.media import Scene
from sightcheck.types import Evidence, Rubric

VERSION = 1

SHARE, SECONDS = 0.1, 0.2
"""Lengths match within the larger of these: video models round their frame counts."""
_LENGTH = re.compile(r"(\d+(?:\.\d+)?)[ -]?(s|secs?|seconds?|mins?|minutes?)\b")


def check(scene: Scene, rubric: Rubric) -> Evidence | None:
    length = scene.candidate.duration
    source = scene.source.duration if scene.source else 0.0
    measurements = {"seconds": length} | ({"source_seconds": source} if source else {})
    asked = rubric.shows.strip().lower() if rubric.criterion == "Duration Change" else None
    if asked and (stated := _LENGTH.fullmatch(asked)):
        wanted = float(stated[1]) * (60 if stated[2].startswith("m") else 1)
        probability, against = _matches(length, wanted), f"{wanted:g} s was asked for"
    elif source and asked in (None, "shorter", "longer"):
        against = f"the source runs {source:.2f} s"
        gained = (length - source) / source * (-1 if asked == "shorter" else 1)
        probability = _matches(length, source) if asked is None else above(gained, 0.04, 0.01)
    else:
        return None
    note = f"It runs {length:.2f} s; {against}."
    return Evidence(source="duration", probability=probability, note=note, measurements=measurements)


def _matches(length: float, wanted: float) -> float:
    off = abs(length - wanted) / max(SHARE * wanted, SECONDS)
    return passes(off)
