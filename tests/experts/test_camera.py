from functools import partial

import cv2
import numpy as np
import pytest
from staging import ask, film, restyled

from sightcheck.experts import camera
from sightcheck.media import Pixels

same = partial(ask, camera, "Camera Motion")
asked = partial(ask, camera, "Camera Change")
MOVES = {
    "pan left": {"pan": -0.25},
    "pan right": {"pan": 0.25},
    "tilt up": {"tilt": 0.25},
    "tilt down": {"tilt": -0.25},
    "zoom in": {"zoom": 0.3},
    "zoom out": {"zoom": -0.25},
    "static": {},
}


@pytest.mark.parametrize("move", MOVES)
def test_only_the_move_made_is_met(move):
    frames = film(**MOVES[move], ball=0.5)
    scores = {name: asked(frames, shows=name).probability for name in MOVES}
    assert scores.pop(move) > 0.95
    assert max(scores.values()) < 0.2
    assert (asked(frames, shows="moving").probability > 0.5) == (move != "static")


def test_edits_keep_the_camera():
    source = film(pan=0.3, ball=0.6, radius=20)
    resampled = Pixels([cv2.resize(frame, (256, 144)) for frame in film(pan=0.3, count=36)], fps=12)
    for candidate in (restyled(source), film(pan=0.3), resampled, source[:16]):
        assert same(candidate, source).probability > 0.95


@pytest.mark.parametrize(
    ("source", "candidate"), [({"pan": 0.3}, {}), ({"pan": 0.3}, {"pan": -0.3}), ({}, {"zoom": 0.25})]
)
def test_another_camera_fails(source, candidate):
    assert same(film(**candidate), film(**source)).probability < 0.2


def test_never_guesses():
    plain = film(ball=0.5, world=np.full((320, 320, 3), 128, np.uint8))
    assert asked(plain, shows="pan left") is None
    assert asked(film(pan=0.3), shows="orbit") is None
    assert asked(film(), shows="a dolly zoom") is None
    assert same(film()) is None
    assert asked(film(), shows="orbit").probability < 0.1
