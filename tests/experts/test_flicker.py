from functools import partial

import cv2
import numpy as np
import pytest
from staging import COUNT, HEIGHT, WIDTH, ask, film, levels, photo

from sightcheck.experts import flicker
from sightcheck.media import Pixels

check = partial(ask, flicker, "Temporal Stability")


def pulse(frames, amount):
    return [levels(frame + np.multiply(amount, (-1.0) ** n)) for n, frame in enumerate(frames)]


def test_brightness_is_graded():
    source = film(ball=0.5)
    scores = [check(pulse(source, amount), source).probability for amount in (0, 1, 5, 15)]
    assert scores == sorted(set(scores), reverse=True)
    assert scores[0] > 0.95 and scores[2] < 0.5


def test_names_the_kind():
    source, random = film(), np.random.default_rng(0)
    patch = np.zeros((HEIGHT, WIDTH, 1))
    patch[:36, :60] = 30
    boiling = [levels(frame + random.normal(0, 12, (HEIGHT, WIDTH, 1))) for frame in source]
    soft = [cv2.blur(frame, (3, 3)) if n % 2 else frame for n, frame in enumerate(source)]
    kinds = {
        "colours": pulse(source, (8, 0, -8)),
        "Part": pulse(source, patch),
        "texture": boiling,
        "sharp": soft,
    }
    for word, frames in kinds.items():
        found = check(frames, source)
        assert found.probability < 0.5 and word in found.note


def test_slow_flicker_at_a_high_frame_rate():
    frames = [levels(frame * (1 + 0.12 * np.sin(n * np.pi / 4))) for n, frame in enumerate(film(count=48))]
    assert check(Pixels(frames, fps=24)).probability < 0.5


@pytest.mark.parametrize(
    "make",
    [
        lambda: film(pan=0.6, ball=0.8),
        lambda: [levels(frame * (n / COUNT)) for n, frame in enumerate(film())],
        lambda: film(count=12) + film(count=12, world=photo(seed=1) // 2),
    ],
    ids=["motion", "fade", "cut"],
)
def test_ordinary_footage_is_steady(make):
    assert check(make()).probability > 0.95


def test_flicker_in_the_source_or_asked_for_is_no_fault():
    frames = pulse(film(), 12)
    assert check(frames, frames).probability > 0.95
    assert check(frames, instruction="A strobe light in a club") is None
    assert check(frames, instruction="A club, with no flicker").probability < 0.5
