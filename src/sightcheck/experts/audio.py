"""Audio Preservation: is the candidate's sound still the source's?"""

from dataclasses import asdict

from sightcheck.experts._scale import above
from sightcheck.experts._signal import MAX_DELAY, Match, Sound, audible_sound, compare, find_delay, no_sound
from sightcheck.media import Scene
from sightcheck.types import Evidence, Rubric

VERSION = 1

# Threshold and softness. The first four are PAR's. A nearly muted copy passes all four, hence the fifth.
CHECKS = {
    "correlation": (0.15, 0.05),
    "spectral_cosine": (0.65, 0.04),
    "coherence": (0.15, 0.05),
    "residual_snr_db": (0.0, 1.0),
    "gain_db": (-12.0, 1.5),
}
_LONGEST_SHIFT = 2.0


def check(scene: Scene, rubric: Rubric) -> Evidence | None:
    source, candidate = scene.source, scene.candidate
    if source is None or not source.is_clip:
        return None
    before, after = audible_sound(source), audible_sound(candidate)
    if before is None and after is None:
        return _evidence(0.99, f"The source {no_sound(source)} and the candidate {no_sound(candidate)}.")
    if before is None:
        return _evidence(0.01, f"The candidate has sound, but the source {no_sound(source)}.")
    if after is None:
        return _evidence(0.01, f"The source has sound, but the candidate {no_sound(candidate)}.")
    # A clip that was cut short is Duration's fault to find.
    return _compare(before, after, min(source.duration, candidate.duration))


def _compare(before: Sound, after: Sound, duration: float) -> Evidence:
    delay = find_delay(before, after, MAX_DELAY)
    matches = compare(before, after, duration, delay)
    if not matches:
        return _evidence(0.99, "Both are silent for as long as both last.")
    worst = min(matches, key=_probability)
    probability, time = _probability(worst), None
    failed = [match for match in matches if _probability(match) < 0.5]
    note = "The sound is the source's throughout."
    if failed:
        time = failed[0].time
        note = f"The sound differs from the source's in {len(failed) / len(matches):.0%} of its length."
        shift = find_delay(before, after, _LONGEST_SHIFT)
        shifted = compare(before, after, duration, shift) if MAX_DELAY < abs(shift) < duration else []
        if shifted and all(_probability(match) >= 0.5 for match in shifted):
            delay, note = (
                shift,
                f"The sound is {abs(shift) * 1000:.0f} ms {'late' if shift > 0 else 'early'}.",
            )
    measurements = {name: value for name, value in asdict(worst).items() if name in CHECKS}
    return Evidence(
        source="audio",
        probability=probability,
        note=note,
        measurements={**measurements, "delay_ms": delay * 1000},
        time=time,
    )


def _probability(match: Match) -> float:
    return min(above(getattr(match, name), *scale) for name, scale in CHECKS.items())


def _evidence(probability: float, note: str) -> Evidence:
    return Evidence(source="audio", probability=probability, note=note)
