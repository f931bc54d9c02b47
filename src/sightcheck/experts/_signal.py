"""Sound as numbers: the track, its level, and how two tracks compare."""

import math
from dataclasses import dataclass
from functools import lru_cache

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from sightcheck.media import SAMPLE_RATE, Media

Sound = NDArray[np.float32]
Series = NDArray[np.floating]

SILENCE_DB = -60.0
"""Below this a track holds dither and codec noise, and nothing that anyone would hear."""
LEVEL_STEP = 0.05
MAX_DELAY = 0.1
"""Codecs delay sound by up to tens of milliseconds."""

_STRETCH = SAMPLE_RATE // 2
_FRAME = 512
_TINY = 1e-12


@lru_cache(maxsize=4)
def sound_of(media: Media) -> Sound | None:
    """The track, decoded once for all the experts. None when there is no track."""
    return media.footage.sound() if media.footage is not None else None


def audible_sound(media: Media) -> Sound | None:
    """The track, unless it is absent or silent."""
    sound = sound_of(media)
    return None if sound is None or peak_level(sound) < SILENCE_DB else sound


def no_sound(media: Media) -> str:
    """Why nothing can be heard, to follow "The candidate"."""
    return "has no sound track" if sound_of(media) is None else "has a silent sound track"


def decibels(power: float) -> float:
    return 10 * math.log10(max(float(power), _TINY))


def levels(sound: Sound) -> Series:
    """Decibels from full scale, for each LEVEL_STEP. A constant offset is not a sound."""
    step = round(LEVEL_STEP * SAMPLE_RATE)
    count = max(len(sound) // step, 1)
    power = _fit(sound, count * step).reshape(count, step).var(axis=1)
    return np.asarray(10 * np.log10(np.maximum(power, _TINY)))


def peak_level(sound: Sound) -> float:
    return float(levels(sound).max())


def spectra(sound: Sound, size: int, step: int) -> NDArray[np.complexfloating]:
    """One row for each frame of `size` samples, `step` apart."""
    frames = sliding_window_view(_fit(sound, max(len(sound), size)), size)[::step]
    return np.fft.rfft(frames * np.hanning(size).astype(np.float32))


@dataclass(frozen=True)
class Match:
    """How one stretch of a candidate's sound compares with its source's."""

    time: float
    correlation: float
    spectral_cosine: float
    coherence: float
    residual_snr_db: float
    gain_db: float


def find_delay(source: Sound, candidate: Sound, limit: float) -> float:
    """Seconds by which the candidate is late, within `limit` either way."""
    from scipy.signal import correlate

    reach, block = round(limit * SAMPLE_RATE), 30 * SAMPLE_RATE
    padded = np.pad(_fit(candidate, len(source) + reach), (reach, 0))
    likeness = sum(
        correlate(padded[at : at + block + 2 * reach], source[at : at + block], "valid", "fft")
        for at in range(0, len(source), block)
    )
    return (int(np.argmax(likeness)) - reach) / SAMPLE_RATE


def compare(source: Sound, candidate: Sound, duration: float, delay: float) -> list[Match]:
    """Each half second that is not a pause in both, once the delay is taken out."""
    length, shift = max(round(duration * SAMPLE_RATE), _STRETCH), round(delay * SAMPLE_RATE)
    before, after = _fit(source, length), _fit(candidate, length)
    before, after = (
        before[max(-shift, 0) : length - max(shift, 0)],
        after[max(shift, 0) : length + min(shift, 0)],
    )
    last = max(len(before) - _STRETCH, 0)
    spans = [slice(at, at + _STRETCH) for at in (*range(0, last, _STRETCH // 2), last)]
    power = np.array([max(before[span].var(), after[span].var()) for span in spans])
    # Codecs spend few bits on what is far below the rest, and refill it with noise of their own.
    pause = max(float(np.percentile(power, 95)) * 1e-3, 10 ** (SILENCE_DB / 10) / 10)
    return [
        _match(before[span], after[span], span.start / SAMPLE_RATE)
        for span, loudness in zip(spans, power, strict=True)
        if loudness >= pause
    ]


def _match(before: Sound, after: Sound, time: float) -> Match:
    before, after = before - before.mean(), after - after.mean()
    old, new = spectra(before, _FRAME, _FRAME // 2), spectra(after, _FRAME, _FRAME // 2)
    old_power, new_power = (np.abs(old) ** 2).mean(axis=0), (np.abs(new) ** 2).mean(axis=0)
    coherence = np.abs((old * new.conj()).mean(axis=0)) ** 2 / (old_power * new_power + _TINY)
    occupied = old_power >= old_power.max() * 1e-3  # an empty frequency has no coherence to keep
    return Match(
        time=time,
        correlation=_cosine(before, after),
        spectral_cosine=_cosine(np.abs(old), np.abs(new)),
        coherence=float(coherence[occupied].mean()),
        residual_snr_db=decibels(before.var()) - decibels((before - after).var()),
        gain_db=decibels(after.var()) - decibels(before.var()),
    )


def _cosine(a: Series, b: Series) -> float:
    return float((a * b).sum() / (np.linalg.norm(a) * np.linalg.norm(b) + _TINY))


@lru_cache(maxsize=4)
def same_sound(source: Media, candidate: Media) -> bool:
    """Whether the candidate has all of the source's sound, changed by no more than a codec would."""
    before, after = audible_sound(source), audible_sound(candidate)
    if before is None or after is None:
        return False
    duration = max(source.duration, candidate.duration)
    matches = compare(before, after, duration, find_delay(before, after, MAX_DELAY))
    return all(match.correlation > 0.95 and abs(match.gain_db) < 1 for match in matches)


def _fit(sound: Sound, length: int) -> Sound:
    return np.pad(sound[:length], (0, max(length - len(sound), 0)))
