import cv2
import numpy as np
import pytest
from clips import moving_square, tone
from talking import clip, heads, late, melody, rubric, scene, track

from sightcheck.experts import lipsync

SPEECH = track(4, bridge=0.3)


def check(sound, frames):
    return lipsync.check(scene(clip(sound, frames)), rubric("Lip Synchronization"))


@pytest.fixture(scope="module")
def talking():
    return heads(SPEECH, sway=4)


@pytest.mark.parametrize(
    "sound",
    [SPEECH, late(SPEECH, 0.08), SPEECH / 20, SPEECH + melody(4) / 3],
    ids=["same", "lag", "quiet", "music"],
)
def test_lips_in_step_pass_on_a_moving_head(talking, sound):
    assert check(sound, talking).probability > 0.9


@pytest.mark.parametrize(("shift", "note"), [(0.4, "400 ms after"), (-0.2, "200 ms before")])
def test_shifted_speech_fails_and_says_how_far(talking, shift, note):
    evidence = check(late(SPEECH, shift), talking)
    assert evidence.probability < 0.1
    assert note in evidence.note


def test_other_speech_fails(talking):
    assert check(track(4, market=0.3), talking).probability < 0.1


def test_a_still_mouth_fails_however_the_head_moves():
    evidence = check(SPEECH, heads(0 * SPEECH, sway=4))
    assert evidence.probability < 0.1
    assert "No mouth moves" in evidence.note


def test_a_mouth_that_stops_while_the_speech_goes_on_fails():
    evidence = check(track(6, noon=0.2, bridge=2.2), heads(track(6, noon=0.2)))
    assert evidence.probability < 0.2
    assert evidence.time == pytest.approx(2.2, abs=0.4)


def test_a_tilted_face_is_found():
    assert check(SPEECH, heads(SPEECH, tilt=25)).probability > 0.9


def test_a_large_face_is_followed_across_a_cut(talking):
    frames = np.zeros((len(talking), 400, 640, 3), np.uint8)
    for n, frame in enumerate(talking):
        left = 0 if n < 50 else 240
        frames[n, :, left : left + 400] = cv2.resize(frame, (400, 400))
    assert check(SPEECH, frames).probability > 0.9


def test_a_listener_is_no_fault():
    evidence = check(SPEECH, heads(0 * SPEECH, SPEECH, sway=3))
    assert evidence.probability > 0.9
    assert (evidence.measurements["faces"], evidence.measurements["speakers"]) == (2, 1)


def test_the_worst_speaker_decides_and_is_named():
    first, second = track(6, noon=0.2), track(6, market=2.2)
    evidence = check(first + second, heads(first, late(second, 0.4)))
    assert evidence.probability < 0.1
    assert evidence.box[0] > 0.5
    assert evidence.time > 2


def test_no_sound_fails(talking):
    assert check(None, talking).probability < 0.1
    assert check(0 * SPEECH, talking).probability < 0.1


def test_no_face_or_no_speech_cannot_be_checked(talking):
    assert check(SPEECH, moving_square(100)) is None
    assert check(tone(4), talking) is None
