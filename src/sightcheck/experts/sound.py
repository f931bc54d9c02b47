"""Music, Sound Effects, Silence, Loudness and Voice: is the sound that was asked for there?"""

import math
import re

import numpy as np

from sightcheck.experts import _clap
from sightcheck.experts._scale import above, below
from sightcheck.experts._signal import (
    LEVEL_STEP,
    SILENCE_DB,
    Sound,
    audible_sound,
    decibels,
    levels,
    no_sound,
    same_sound,
    spectra,
)
from sightcheck.media import SAMPLE_RATE, Scene
from sightcheck.types import Evidence, Rubric

VERSION = 1

_NOTICEABLE_DB = 1.5
_LEAD, _DOUBT = 0.03, 0.03
_FILLER = {"a", "an", "the", "s", "some", "any", "all", "of", "in", "with", "background", "original"}
_FILLER |= {"sound", "voice", "voiced", "pitch", "pitched"}
_ANY_SOUND = {"audio", "sounds", "soundtrack", "volume", "track", "it", "everything", "video", "clip"}
# The pitch in hertz, and whether such a voice lies above it or below.
_VOICES = {
    **dict.fromkeys(("man", "male", "masculine"), (160, -1)),
    **dict.fromkeys(("woman", "female", "feminine"), (160, 1)),
    **dict.fromkeys(("deep", "low"), (160, -1)),
    **dict.fromkeys(("high", "child", "squeaky"), (230, 1)),
}
_SHIFTS = {"higher": 1, "lower": -1, "deeper": -1}


def check(scene: Scene, rubric: Rubric) -> Evidence | None:
    if rubric.criterion not in ("Music", "Sound Effects", "Silence", "Loudness", "Voice"):
        return None
    sound = audible_sound(scene.candidate)
    if sound is None:
        wanted = rubric.criterion != "Silence" and bool(rubric.shows)
        if rubric.criterion != "Silence" and not (rubric.shows or rubric.hides):
            return None
        return _evidence(0.01 if wanted else 0.99, f"The candidate {no_sound(scene.candidate)}.")
    if rubric.criterion == "Silence":
        return _silence(sound)
    if rubric.criterion == "Loudness":
        return _loudness(scene, rubric, sound)
    if rubric.category == "Audio Editing" and scene.source and same_sound(scene.source, scene.candidate):
        return _evidence(0.02, "The sound is the source's, unchanged.")
    if rubric.criterion == "Voice" and rubric.shows:
        return _voice(scene, rubric.shows, sound)
    return _content(scene, rubric)


def _silence(sound: Sound) -> Evidence:
    level = levels(sound)
    peak = float(level.max())
    return Evidence(
        source="sound",
        probability=below(peak, SILENCE_DB + 10, 3),
        note=f"The loudest moment is at {peak:.0f} dB.",
        measurements={"peak_db": peak},
        time=float(level.argmax() * LEVEL_STEP),
    )


def _loudness(scene: Scene, rubric: Rubric, sound: Sound) -> Evidence | None:
    direction = {"louder": 1, "quieter": -1}.get(rubric.shows)
    source = scene.source
    if direction is None or source is None or (before := audible_sound(source)) is None:
        return None
    change = _level(sound) - _level(before)
    probability = above(direction * change, _NOTICEABLE_DB, 0.4)
    # One part can be turned up or down and hardly move the level of the whole.
    part = _words(rubric.subject) - _ANY_SOUND
    if part and abs(change) < _NOTICEABLE_DB and not same_sound(source, scene.candidate):
        return None
    note = f"The sound is {abs(change):.1f} dB {'louder' if change > 0 else 'quieter'} than the source's."
    return _evidence(probability, note, change_db=change)


def _level(sound: Sound) -> float:
    """Decibels, leaving out the pauses."""
    power = 10 ** (levels(sound) / 10)
    return decibels(power[power >= power.mean() / 10].mean())


def _voice(scene: Scene, wanted: str, sound: Sound) -> Evidence | None:
    words = _words(wanted)
    pitch = _pitch(sound)
    if pitch is None:
        return None
    limits = [_VOICES[word] for word in words & _VOICES.keys()]
    if shifts := words & _SHIFTS.keys():
        before = audible_sound(scene.source) if scene.source else None
        if before is None or (old_pitch := _pitch(before)) is None:
            return None
        limits += [(round(old_pitch * 2 ** (_SHIFTS[word] / 12)), _SHIFTS[word]) for word in shifts]
    elif len({side for _, side in limits}) != 1:
        return None  # "a deep female voice" has no pitch that all would agree on
    probability = min(above(side * 12 * math.log2(pitch / hertz), 0, 0.5) for hertz, side in limits)
    # Pitch can rule out "an angry old man", but cannot confirm him.
    if probability >= 0.5 and words - _VOICES.keys() - _SHIFTS.keys():
        return None
    return _evidence(probability, f"The voice's pitch is {pitch:.0f} Hz.", pitch_hz=pitch)


def _pitch(sound: Sound) -> float | None:
    """The median pitch in hertz, by autocorrelation. None when too little of the sound has one."""
    size, step, shortest, longest = 1024, 320, SAMPLE_RATE // 500, SAMPLE_RATE // 60
    echo = np.fft.irfft(np.abs(spectra(sound - sound.mean(), size, step)) ** 2)[:, :longest]
    echo = echo[echo[:, 0] > echo[:, 0].max() / 100]
    # The window fades long periods, which keeps twice the true period from winning.
    likeness = echo[:, shortest:] / echo[:, :1]
    periods = likeness.argmax(axis=1)[likeness.max(axis=1) > 0.5]
    periods = periods[periods > 0] + shortest
    return SAMPLE_RATE / float(np.median(periods)) if len(periods) * step >= SAMPLE_RATE / 5 else None


def _content(scene: Scene, rubric: Rubric) -> Evidence | None:
    shown = _clap.hear(scene.candidate, _captions(rubric.shows)) if rubric.shows else []
    hidden = _clap.hear(scene.candidate, _captions(rubric.hides)) if rubric.hides else []
    if shown and rubric.criterion == "Music":
        # Any music is somewhat like any other, so the old kind counts only where it fits better than the new.
        hidden = [old for old, new in zip(hidden, shown, strict=False) if old.likeness > new.likeness]
    findings = [
        (side * (best.lead - _LEAD), caption, best)
        for heard, caption, side in ((shown, rubric.shows, 1), (hidden, rubric.hides, -1))
        if (best := max(heard, key=lambda stretch: stretch.lead, default=None))
    ]
    if not findings:
        return None
    margin, caption, best = min(findings)
    if abs(margin) < _DOUBT:
        return None
    present = best.lead > _LEAD
    return Evidence(
        source="sound",
        probability=above(margin, 0, 0.025),
        note=f"{'Heard' if present else 'Did not hear'} “{caption}”.",
        measurements={"likeness": best.likeness, "lead": best.lead},
        time=best.time if present else None,
    )


def _captions(caption: str) -> tuple[str, ...]:
    """CLAP knows kinds of music better than music at large."""
    return _clap.MUSIC if _words(caption) == {"music"} else (caption,)


def _words(text: str) -> set[str]:
    return set(re.findall(r"\w+", text.lower())) - _FILLER


def _evidence(probability: float, note: str, **measurements: float) -> Evidence:
    return Evidence(source="sound", probability=probability, note=note, measurements=measurements)
