import numpy as np
import pytest
from clips import RATE, numbered, tone, write_clip
from talking import clip, hiss, late, melody, rubric, scene, track

from sightcheck.experts import audio

SPEECH = track(4, bridge=0.3) + hiss(4, 0.001)


def check(candidate, source):
    return audio.check(scene(candidate, source), rubric("Audio Preservation"))


@pytest.mark.parametrize("suffix", [".mp4", ".webm"])
@pytest.mark.parametrize(
    "sound", [SPEECH, melody(4), tone(4), hiss(4)], ids=["speech", "music", "tone", "hiss"]
)
def test_lossy_encoding_passes(tmp_path, sound, suffix):
    encoded = write_clip(tmp_path / f"out{suffix}", numbered(8), 2, sound)
    assert check(encoded, clip(sound)).probability > 0.9


@pytest.mark.parametrize("delay", [-0.044, 0.023, 0.064])
def test_codec_delay_passes(delay):
    evidence = check(clip(late(SPEECH, delay)), clip(SPEECH))
    assert evidence.probability > 0.9
    assert evidence.measurements["delay_ms"] == pytest.approx(delay * 1000)


@pytest.mark.parametrize(("shift", "note"), [(0.4, "400 ms late"), (-0.2, "200 ms early")])
def test_shifted_sound_fails_and_says_how_far(shift, note):
    evidence = check(clip(late(SPEECH, shift)), clip(SPEECH))
    assert evidence.probability < 0.1
    assert note in evidence.note


@pytest.mark.parametrize(
    "changed",
    [track(4, market=0.3), SPEECH / 30, SPEECH + melody(4), SPEECH[::-1]],
    ids=["replaced", "nearly muted", "music added", "reversed"],
)
def test_changed_sound_fails(changed):
    assert check(clip(changed), clip(SPEECH)).probability < 0.1


def test_silent_and_absent_sound_fail_and_are_told_apart():
    muted, dropped = check(clip(0 * SPEECH), clip(SPEECH)), check(clip(None, seconds=4), clip(SPEECH))
    assert max(muted.probability, dropped.probability) < 0.1
    assert "silent sound track" in muted.note
    assert "no sound track" in dropped.note


@pytest.mark.parametrize("source", [None, 0 * SPEECH], ids=["absent", "silent"])
def test_a_quiet_source_must_stay_quiet(source):
    source = clip(source, seconds=4)
    assert check(clip(None, seconds=4), source).probability > 0.9
    assert check(clip(hiss(4, 1e-4)), source).probability > 0.9
    assert check(clip(SPEECH), source).probability < 0.1


@pytest.mark.parametrize("patch", [0, hiss(1, seed=1)], ids=["dropout", "replaced"])
def test_one_damaged_second_in_a_long_clip_is_found(patch):
    source = np.tile(SPEECH, 20) + melody(80) / 4
    damaged = source.copy()
    damaged[61 * RATE : 62 * RATE] = patch
    evidence = check(clip(damaged), clip(source))
    assert evidence.probability < 0.1
    assert evidence.time == pytest.approx(61, abs=0.5)


def test_a_trimmed_clip_is_compared_for_as_long_as_it_lasts():
    assert check(clip(SPEECH[: 2 * RATE]), clip(SPEECH)).probability > 0.9
    assert check(clip(SPEECH[: 2 * RATE], seconds=4), clip(SPEECH)).probability < 0.1


def test_without_a_source_clip_there_is_nothing_to_check():
    assert check(clip(SPEECH), None) is None
    assert check(clip(SPEECH), numbered(1)[0]) is None
