import tracemalloc
from functools import partial

import cv2
import numpy as np
import pytest
from clips import numbered, write_clip
from staging import COUNT, FPS, ask, film, levels, photo

from sightcheck.experts import glitch
from sightcheck.experts._trace import trace
from sightcheck.media import Pixels, load

check = partial(ask, glitch, "Temporal Stability")
SPOILERS = {
    "black": np.zeros_like,
    "turned": np.rot90,
    "tinted": lambda part: levels(part + np.array([50, 0, -30])),
    "smeared": lambda part: cv2.blur(part, (21, 21)),
}


def spoil(frames, at, how=np.zeros_like, side=32):
    frames = [frame.copy() for frame in frames]
    for index in at:
        part = frames[index][8 : 8 + side, 112 : 112 + side]
        part[:] = how(part.copy())
    return frames


@pytest.mark.parametrize("how", SPOILERS)
@pytest.mark.parametrize("with_source", [True, False])
def test_names_the_frame_and_the_place(how, with_source):
    clean = film(pan=0.2, ball=0.5)
    found = check(spoil(clean, [11], SPOILERS[how]), clean if with_source else None)
    assert found.probability < 0.5
    assert (found.measurements["frame"], found.time) == (11, 11 / FPS)
    assert found.box == pytest.approx((0.7, 0.08, 0.9, 0.42), abs=0.12)


@pytest.mark.parametrize("at", [[0], [1], [7, 8], [COUNT - 2], [COUNT - 1], [5, 8]])
def test_anywhere_in_the_clip(at):
    found = check(spoil(film(), at))
    assert found.probability < 0.5
    assert found.measurements["frame"] in at


def test_small_and_whole_frame_glitches():
    frames = film(pan=0.1)
    assert check(spoil(frames, [9], side=8)).probability < 0.5
    found = check([*frames[:9], 255 - frames[9], *frames[10:]])
    assert found.probability < 0.05
    assert found.box == (0, 0, 1, 1)


def test_worse_is_lower():
    scores = [
        check(spoil(film(), [9], lambda p, d=d: levels(p + d))).probability for d in (0.0, 8.0, 20.0, 50.0)
    ]
    assert scores == sorted(set(scores), reverse=True)


@pytest.mark.parametrize(
    "make",
    [
        lambda: film(pan=0.6, zoom=0.3),
        lambda: film(ball=1.2),
        lambda: film(count=12) + film(count=12, world=photo(seed=1)),
        lambda: film(count=12) + film(count=12, ball=0),
        lambda: [frame for frame in film(count=8, ball=0.6) for _ in range(3)],
        lambda: numbered(20),
    ],
    ids=["camera", "ball", "cut", "appears", "held frames", "fade"],
)
def test_ordinary_footage_is_clean(make, tmp_path):
    assert check(write_clip(tmp_path / "a.mp4", make(), FPS)).probability > 0.95


def test_a_ball_that_jumps_twice_its_width_each_frame_is_not_flagged():
    assert check(film(ball=2.8, radius=5)).probability > 0.5


def test_the_source_s_own_glitch_is_not_the_editor_s():
    source = spoil(film(ball=0.5), [11])
    larger = [cv2.resize(frame, (320, 192)) for frame in source for _ in range(2)]
    assert check(Pixels(larger, fps=2 * FPS), source).probability > 0.95
    assert check(spoil(source, [18]), source).measurements["frame"] == 18


def test_cannot_check_a_picture_or_two_frames():
    assert check(photo()) is None
    assert check(film(count=2)) is None


def test_frames_are_not_kept():
    clip = load(Pixels(numbered(400), fps=30))
    tracemalloc.start()
    trace(clip)
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert peak < 400 * 64 * 48 * 3
