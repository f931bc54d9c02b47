"""Talking heads and sounds, made on the spot.

The face is scikit-image's public-domain NASA portrait. The lines in `voices/` were synthesised with Piper's
en_US-ljspeech-medium (the woman) and en_US-john-medium (the man).
"""

from functools import cache
from pathlib import Path

import av
import cv2
import numpy as np
from clips import RATE, write_clip
from scipy.signal import butter, sosfiltfilt
from skimage.data import astronaut

from sightcheck.media import Pixels, decode
from sightcheck.types import Rubric, Sample

FPS = 25
SIDE = 160
LINES = {
    "noon": "Meet me at noon.",
    "dusk": "Meet me at dusk.",
    "bridge": "The old bridge is closed, so take the path by the river.",
    "lunch": "I'll bring lunch.",
    "lantern": "I'll bring a lantern.",
    "market": "My brother bought apples, bread and a map at the market.",
}
"""The first three are the woman's."""

INSTRUCTION = (
    "Change the first speaker's line from “Meet me at noon” to “Meet me at dusk”, and the second speaker's "
    "reply from “I'll bring lunch” to “I'll bring a lantern”. Keep the lip movements synchronized and "
    "preserve the unedited dialogue."
)


@cache
def line(name):
    resampler = av.AudioResampler("flt", "mono", RATE)
    with av.open(Path(__file__).parent / "voices" / f"{name}.opus") as container:
        frames = [out for frame in container.decode(audio=0) for out in resampler.resample(frame)]
    return np.concatenate([frame.to_ndarray()[0] for frame in frames])


def track(seconds, **starts):
    """Lines at their times: `track(4, noon=0.2, lunch=2)`."""
    sound = np.zeros(round(seconds * RATE), np.float32)
    for name, start in starts.items():
        place = sound[round(start * RATE) :][: len(line(name))]
        place += line(name)[: len(place)]
    return sound


def late(sound, seconds):
    shift = round(seconds * RATE)
    return np.pad(sound, (max(shift, 0), max(-shift, 0)))[max(-shift, 0) :][: len(sound)]


def hiss(seconds, level=0.1, seed=0):
    return np.random.default_rng(seed).normal(0, level, round(seconds * RATE)).astype(np.float32)


def melody(seconds):
    """Struck notes with overtones, over a bass."""
    time = np.arange(RATE // 4) / RATE
    notes = [
        sum(
            np.sin(2 * np.pi * hertz * k * time) * np.exp(-time * (5 + 3 * k)) / k
            for hertz in (262 * 2 ** (step / 12), 131 * 2 ** (bass / 12))
            for k in range(1, 7)
        )
        for bass, steps in ((0, (0, 4, 7, 12)), (5, (9, 12, 9, 5)), (7, (7, 11, 14, 11)), (0, (12, 7, 4, 0)))
        for step in steps
    ]
    return np.resize(0.1 * np.concatenate(notes), round(seconds * RATE)).astype(np.float32)


def heads(*mouthed, sway=0.0, tilt=0.0):
    """Frames of one face for each sound, side by side, each mouthing its own."""
    return list(np.concatenate([_head(sound, sway, tilt) for sound in mouthed], axis=2))


def _head(sound, sway, tilt):
    portrait = astronaut()[40 : 40 + SIDE, 145 : 145 + SIDE]
    step = RATE // FPS
    # Vowels open the mouth; a hum below them and a hiss above them do not.
    vowels = sosfiltfilt(butter(1, (400, 2000), "bandpass", fs=RATE, output="sos"), sound)
    level = np.pad(vowels, step // 2)[: len(sound) // step * step].reshape(-1, step).std(axis=1)
    opening = np.sqrt(level / (level.max() + 1e-9))
    y, x = np.mgrid[:SIDE, :SIDE].astype(np.float32)
    lips = 106 - ((x - 79) / 11) ** 2
    frames = []
    for n, amount in enumerate(opening):
        gap = 7 * amount * np.exp(-(((x - 79) / 20) ** 4))
        drop = np.clip(y - lips, 0, gap) * np.clip((155 - y) / 20, 0, 1)
        frame = cv2.remap(portrait, x, (y - drop).astype(np.float32), cv2.INTER_LINEAR)
        dark = np.clip(np.minimum(y - lips, lips + gap - y), 0, 1) * (abs(x - 79) < 18)
        frame = (frame * (1 - 0.8 * dark[..., None])).astype(np.uint8)
        pose = cv2.getRotationMatrix2D(
            (80, 140), tilt + sway * np.sin(n / 7), 1 + sway / 100 * np.sin(n / 11)
        )
        pose[1, 2] += sway * np.sin(n / 2)
        frames.append(cv2.warpAffine(frame, pose, (SIDE, SIDE), borderMode=cv2.BORDER_REPLICATE))
    return np.array(frames)


def dialogue_edit(folder):
    """Paths of PAR's example for INSTRUCTION: the source, a good edit, and new words with the old lips."""
    old = track(8, noon=0.2, bridge=4.4), track(8, lunch=2.3)
    new = track(8, dusk=0.2, bridge=4.4), track(8, lantern=2.3)
    old_lips, fast = heads(*old), {"preset": "ultrafast", "crf": "18"}
    return tuple(
        write_clip(folder / f"{name}.mp4", frames, FPS, sum(voices), options=fast)
        for name, frames, voices in (
            ("source", old_lips, old),
            ("new-lips", heads(*new), new),
            ("old-lips", old_lips, new),
        )
    )


def clip(sound, frames=None, seconds=None):
    """A clip in memory. Without frames it is blank, and lasts as long as the sound."""
    fps = 2 if frames is None else FPS
    if frames is None:
        frames = np.zeros((round((seconds or len(sound) / RATE) * fps), 32, 32, 3), np.uint8)
    return Pixels(
        np.asarray(frames), "THWC", fps=fps, sound=sound, sample_rate=None if sound is None else RATE
    )


def scene(candidate, source=None, rubrics=None):
    return decode(Sample("An instruction.", candidate, [] if source is None else [source], rubrics=rubrics))


def rubric(criterion, question="Is it so?", **fields):
    return Rubric(question=question, criterion=criterion, **fields)
