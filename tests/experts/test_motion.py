from functools import partial

import numpy as np
import pytest
from clips import write_clip
from staging import FPS, ask, film, levels, photo

from sightcheck.experts import motion

check = partial(ask, motion, "Action", shows="the ball rolls")
PLAIN = np.full((320, 320, 3), 128, np.uint8)


@pytest.mark.parametrize(
    "shot",
    [{"ball": 0.5}, {"ball": 0.6, "pan": 0.3}, {"ball": 0.02}, {"ball": 0.5, "world": PLAIN}],
    ids=["rolls", "followed", "slow motion", "plain ground"],
)
def test_a_moving_ball_passes(shot, tmp_path):
    found = check(write_clip(tmp_path / "a.mp4", film(**shot), FPS))
    assert found.probability > 0.9
    assert found.box[1] < 0.55 < found.box[3]


@pytest.mark.parametrize(
    "shot", [{}, {"pan": -0.3}, {"zoom": 0.3, "tilt": 0.1}], ids=["frozen", "slides", "zooms"]
)
def test_a_camera_over_a_still_ball_fails(shot, tmp_path):
    assert check(write_clip(tmp_path / "a.mp4", film(ball=0, **shot), FPS)).probability < 0.1


def test_grain_flicker_and_a_cut_are_not_action():
    random, still = np.random.default_rng(0), film(ball=0)
    assert check([levels(frame + random.normal(0, 5, frame.shape)) for frame in still]).probability < 0.1
    assert check([levels(frame * random.uniform(0.85, 1.05)) for frame in still]).probability < 0.1
    assert check(still[:12] + film(count=12, world=photo(seed=1))).probability < 0.1


@pytest.mark.parametrize("action", ["a man standing", "the cat sleeps", "a dog lying on a bed", "she sits"])
def test_a_state_needs_no_motion(action):
    assert check(film(count=4), shows=action) is None


def test_getting_up_does_and_a_picture_cannot_tell():
    assert check(film(count=8), shows="the man stands up").probability < 0.1
    assert check(photo()) is None
