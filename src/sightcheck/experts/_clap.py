"""How well a caption fits a sound, by CLAP."""

import threading
from functools import cache, lru_cache
from typing import Any, NamedTuple

import numpy as np

from sightcheck.experts._pretrained import CLAP, place, running, unit
from sightcheck.experts._signal import SILENCE_DB, Series, audible_sound, peak_level
from sightcheck.media import SAMPLE_RATE, Media
from sightcheck.models.weights import load_pretrained, load_processor

MUSIC = ("music", "piano music", "guitar music", "orchestral music", "electronic music")
EVERYDAY_SOUNDS = (
    *MUSIC[1:],
    *("a man speaking", "a woman speaking", "a crowd talking", "laughter", "applause", "a baby crying"),
    *("singing", "drums"),
    *("a dog barking", "a cat meowing", "birds chirping", "insects buzzing", "rain", "wind", "thunder"),
    *("ocean waves", "running water", "a fire crackling", "traffic", "an engine", "a siren", "a train"),
    *("footsteps", "a door slamming", "knocking", "glass breaking", "an explosion", "a bell ringing"),
    *("typing on a keyboard", "a clock ticking", "a beep", "a whoosh", "static noise", "a low hum"),
)

_WINDOW = 5 * SAMPLE_RATE
_CLAP_RATE = 48_000
_SAME_THING = 0.6
_lock = threading.Lock()


class Heard(NamedTuple):
    """A few seconds of sound, against a caption."""

    time: float
    likeness: float
    lead: float
    """Over the third best of the other everyday sounds, so that two other things may be louder."""


def hear(media: Media, captions: tuple[str, ...]) -> list[Heard]:
    """Each audible stretch, against whichever of the captions fits it best."""
    with _lock:
        windows = _embed_sound(media)
        wanted, everyday = _embed_captions(captions), _embed_captions(EVERYDAY_SOUNDS)
    rivals = everyday[(everyday @ wanted.T).max(axis=1) < _SAME_THING]
    heard = []
    for time, window in windows:
        likeness = float((wanted @ window).max())
        heard.append(Heard(time, likeness, likeness - float(np.sort(rivals @ window)[-3])))
    return heard


@lru_cache(maxsize=4)
def _embed_sound(media: Media) -> list[tuple[float, Series]]:
    import torch
    from scipy.signal import resample_poly

    sound = audible_sound(media)
    if sound is None:
        return []
    model, processor = _load(place().device)
    last = max(len(sound) - _WINDOW, 0)
    windows = []
    for start in (*range(0, last - SAMPLE_RATE // 2, _WINDOW // 2), last):
        part = sound[start : start + _WINDOW]
        if peak_level(part) < SILENCE_DB:
            continue
        part = resample_poly(part / np.abs(part).max() / 2, _CLAP_RATE // SAMPLE_RATE, 1)
        # CLAP knows recordings. Without their faint noise, it takes speech between exact zeros for drums.
        part += np.random.default_rng(0).normal(0, 1e-4, len(part))
        inputs = processor.feature_extractor(part, sampling_rate=_CLAP_RATE, return_tensors="pt").to(
            model.device
        )
        with running(model):
            # The extractor marks one clip of every batch as longer than 10 s, whether it is or not.
            output = model.get_audio_features(
                inputs["input_features"].float(), torch.zeros_like(inputs["is_longer"])
            )
        windows.append((start / SAMPLE_RATE, unit(output.pooler_output)[0]))
    return windows


@lru_cache(maxsize=256)
def _embed_captions(captions: tuple[str, ...]) -> Series:
    model, processor = _load(place().device)
    texts = [f"This is a sound of {caption}." for caption in captions]
    inputs = processor.tokenizer(texts, padding=True, truncation=True, max_length=77, return_tensors="pt")
    with running(model):
        return unit(model.get_text_features(**inputs.to(model.device)).pooler_output)


@cache
def _load(device: str) -> tuple[Any, Any]:
    from transformers import ClapModel, ClapProcessor

    return load_pretrained(ClapModel, CLAP, device, "float32"), load_processor(ClapProcessor, CLAP)
