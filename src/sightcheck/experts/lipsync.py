"""Lip Synchronization: does each speaker's mouth open and close with the syllables heard?"""

import math
from dataclasses import dataclass
from functools import lru_cache

import numpy as np
from numpy.typing import NDArray

from sightcheck.experts._mouths import Mouth, find_mouths
from sightcheck.experts._scale import above, below
from sightcheck.experts._signal import Series, Sound, audible_sound, no_sound, spectra
from sightcheck.media import SAMPLE_RATE, Media, Scene
from sightcheck.types import Box, Evidence, Rubric

VERSION = 1

RATE = 50
"""Mouth and sound are compared this many times a second."""

# The first formant rises as the jaw drops, and closed lips damp the second and third.
_BANDS = ((500, 1200), (1200, 3000))
_DELAYS = np.arange(-40, 41) / RATE
# Lips move before the voice, and people forgive late sound more than early sound.
_FORGIVEN = np.interp(_DELAYS, (-0.18, -0.06, 0.12, 0.26), (0, 1, 1, 0))
_STILL = 0.025  # face widths a second; speech is several times this
_SHORTEST_LINE = 0.5

Mask = NDArray[np.bool_]


@dataclass(frozen=True)
class Face:
    box: Box
    seen: Mask
    opening: Series
    speed: Series


def check(scene: Scene, rubric: Rubric) -> Evidence | None:
    return _check(scene.candidate, scene.source)


@lru_cache(maxsize=4)
def _check(clip: Media, source: Media | None) -> Evidence | None:
    if clip.footage is None or not clip.is_clip:
        return None
    sound = audible_sound(clip)
    if sound is None:
        return Evidence(source="lipsync", probability=0.01, note=f"The candidate {no_sound(clip)}.")
    voice = _voice(sound, math.ceil(clip.duration * RATE))
    speech = _speech(voice)
    if not speech.any():
        return None
    faces = [_face(mouth, len(voice)) for mouth in find_mouths(clip.footage)]
    if not faces:
        return None
    speech &= np.any([face.seen for face in faces], axis=0)  # a voice from off screen is no fault
    if speech.sum() < _SHORTEST_LINE * RATE:
        return None

    old_sound = audible_sound(source) if source is not None else None
    return _worst(faces, voice, speech, None if old_sound is None else _voice(old_sound, len(voice)))


def _worst(faces: list[Face], voice: Series, speech: Mask, old_voice: Series | None) -> Evidence | None:
    # Each moment belongs to the mouth that moves most, so a listener is not held to another's words.
    speeds = np.array([face.speed for face in faces])
    moving, leader = speeds.max(axis=0) > _STILL, speeds.argmax(axis=0)
    speakers = []
    for index, face in enumerate(faces):
        turns = moving & (leader == index)
        if (turns & speech).sum() >= max(_SHORTEST_LINE * RATE, speech.sum() / 10):
            mine = face.seen & (turns | ~moving)
            speakers.append(_old_lips(face, voice, old_voice, mine) or _timing(face, voice, speech, mine))
    still = _stillness(faces, speech, moving)
    if not speakers and still.probability >= 0.5:
        return None  # mouths move, but none for long enough to tell
    worst = min([still, *speakers], key=lambda finding: finding.probability)
    probability = worst.probability
    if probability >= 0.5:
        # Stillness scales the timing rather than replacing it, so that passing clips are ranked by both.
        worst = min(speakers, key=lambda finding: finding.probability)
        probability = 0.5 + (worst.probability - 0.5) * (2 * still.probability - 1)
    measurements = {**worst.measurements, "faces": float(len(faces)), "speakers": float(len(speakers))}
    return worst.model_copy(update={"probability": probability, "measurements": measurements})


def _old_lips(face: Face, voice: Series, old_voice: Series | None, mine: Mask) -> Evidence | None:
    """A new line often has much of the old one's rhythm. Where the two part, which do the lips follow?"""
    if old_voice is None:
        return None
    energy = _smooth(voice**2 + old_voice**2, 0.15)
    changed = mine & (_smooth((voice - old_voice) ** 2, 0.15) > 0.3 * energy) & (energy > 0.1 * energy.max())
    seconds = float(changed.sum() / RATE)
    if seconds < _SHORTEST_LINE:
        return None
    new, old = (float((_curve(face, heard, changed) * _FORGIVEN).max()) for heard in (voice, old_voice))
    probability = below(old - new, 0.1 + 0.15 / math.sqrt(seconds), 0.06)
    if probability >= 0.5 or old < _needed(seconds):
        return None
    return Evidence(
        source="lipsync",
        probability=probability,
        note="The lips still follow the source's speech.",
        measurements={"sync": new, "sync_with_source": old, "speech_seconds": seconds},
        box=face.box,
        time=float(changed.argmax() / RATE),
    )


def _stillness(faces: list[Face], speech: Mask, moving: Mask) -> Evidence:
    still = speech & ~moving
    share = float(still.sum() / speech.sum())
    face = max(faces, key=lambda face: (face.seen & still).sum() * (face.box[2] - face.box[0]))
    return Evidence(
        source="lipsync",
        probability=below(share, 0.45, 0.08),
        note=f"No mouth moves during {share:.0%} of the speech.",
        measurements={"still_share": share},
        box=face.box,
        time=float(still.argmax() / RATE),
    )


def _timing(face: Face, voice: Series, speech: Mask, mine: Mask) -> Evidence:
    curve = _curve(face, voice, mine)
    correlation, best, delay = float((curve * _FORGIVEN).max()), float(curve.max()), _DELAYS[curve.argmax()]
    # Syllables come evenly enough that shifted speech can match the wrong ones. It matches its own better.
    sync = correlation - (best - correlation) / 2
    seconds = float((speech & mine).sum() / RATE)
    needed = _needed(seconds)
    probability = above(sync, needed, 0.09)

    note, time = "The lips move with the speech.", None
    if probability < 0.5:
        note = "The lips do not move with the speech."
        if best > needed + 0.2 and _FORGIVEN[curve.argmax()] < 1:
            note = (
                f"The speech comes {abs(delay) * 1000:.0f} ms {'after' if delay > 0 else 'before'} the lips."
            )
        mismatch = _smooth((_unit(face.opening) - _unit(voice)) ** 2, 0.3)
        time = float(np.where(mine, mismatch, -1).argmax() / RATE)
    return Evidence(
        source="lipsync",
        probability=probability,
        note=note,
        measurements={"sync": sync, "needed": needed, "delay_ms": delay * 1000, "speech_seconds": seconds},
        box=face.box,
        time=time,
    )


def _curve(face: Face, voice: Series, moments: Mask) -> Series:
    """How well mouth and voice agree at those moments, for each of _DELAYS."""
    opening, shifted = _unit(face.opening[moments]), np.pad(voice, len(_DELAYS) // 2)
    return np.array([opening @ _unit(shifted[at : at + len(voice)][moments]) for at in range(len(_DELAYS))])


def _needed(seconds: float) -> float:
    """The agreement that passes. A short line agrees with any moving mouth fairly well by chance."""
    return 0.15 + 0.35 / math.sqrt(seconds)


def _face(mouth: Mouth, length: int) -> Face:
    grid = np.arange(length) / RATE
    starts, ends, parting, darkening = np.array(mouth.steps).T
    knots = np.column_stack([starts, ends]).ravel()

    def position(changes: Series) -> Series:
        total = np.cumsum(changes)
        return np.interp(grid, knots, np.column_stack([total - changes, total]).ravel())

    seen = np.searchsorted(knots, grid, side="right") % 2 == 1
    gap, darkness = position(parting), position(darkening)
    speed = _smooth(np.abs(np.diff(_smooth(gap, 0.025), prepend=gap[0])) * RATE, 0.2)
    return Face(mouth.box, seen, _unit(_syllables(gap)) + _unit(_syllables(darkness)), speed * seen)


def _voice(sound: Sound, length: int) -> Series:
    """The rise and fall of the voice with each syllable, whatever the volume."""
    step = SAMPLE_RATE // RATE
    padded = np.pad(sound[: length * step], (step, max(length * step - len(sound), 0)))
    power = np.abs(spectra(padded, 2 * step, step)) ** 2
    hertz = np.fft.rfftfreq(2 * step, 1 / SAMPLE_RATE)
    bands = np.sqrt([power[:, (low <= hertz) & (hertz < high)].sum(axis=1) for low, high in _BANDS])
    loudness = (bands / (bands.max(axis=1, keepdims=True) + 1e-6) + 0.02) ** 0.3  # roughly as it is heard
    return _syllables(loudness.mean(axis=0))


def _speech(voice: Series) -> Mask:
    """Where the sound pulses as speech does. Steady music and noise hardly do."""
    depth = np.sqrt(_smooth(voice**2, 0.15))
    return np.asarray(depth > max(0.025, 0.35 * np.percentile(depth, 95)))


def _syllables(series: Series) -> Series:
    """What changes two to eight times a second. Slower change is posture, light and phrasing."""
    return _smooth(series, 0.025) - _smooth(series, 0.1)


def _smooth(series: Series, seconds: float) -> Series:
    from scipy.ndimage import gaussian_filter1d

    return np.asarray(gaussian_filter1d(series, seconds * RATE, mode="nearest"))


def _unit(series: Series) -> Series:
    return np.asarray(series / (np.linalg.norm(series) + 1e-9))
