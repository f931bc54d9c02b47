import numpy as np
import pytest
from clips import RATE, click
from talking import clip, hiss, melody, rubric, scene, track

from sightcheck.experts import sound

WOMAN, MAN = track(4, bridge=0.3), track(4, market=0.3)
SIREN = 0.3 * np.sin(2 * np.pi * np.cumsum(900 + 300 * np.sin(np.arange(4 * RATE) / RATE * 4.4)) / RATE)


def check(criterion, candidate, source=None, **fields):
    sample = scene(clip(candidate, seconds=4), None if source is None else clip(source))
    return sound.check(sample, rubric(criterion, **fields))


def test_silence():
    assert check("Silence", None).probability > 0.9
    assert check("Silence", hiss(4, 1e-4)).probability > 0.9
    assert check("Silence", WOMAN / 10).probability < 0.1
    assert check("Silence", click(4, at=2.5)).time == pytest.approx(2.5)


@pytest.mark.parametrize(("gain", "louder", "quieter"), [(1.5, 1, 0), (0.5, 0, 1), (1, 0, 0), (0, 0, 0)])
def test_loudness_is_measured_against_the_source(gain, louder, quieter):
    for shows, expected in (("louder", louder), ("quieter", quieter)):
        assert check("Loudness", gain * WOMAN, WOMAN, shows=shows).probability == pytest.approx(
            expected, abs=0.1
        )


@pytest.mark.parametrize("criterion", ["Music", "Sound Effects", "Voice"])
@pytest.mark.parametrize(("candidate", "note"), [(None, "no sound track"), (0 * MAN, "silent")])
def test_required_sound_fails_when_there_is_none(criterion, candidate, note):
    evidence = check(criterion, candidate, shows="something")
    assert evidence.probability < 0.1
    assert note in evidence.note
    assert check(criterion, candidate, hides="something").probability > 0.9


def test_an_edit_that_leaves_the_sound_alone_fails():
    assert check("Music", melody(4), melody(4), category="Audio Editing", shows="jazz").probability < 0.1


@pytest.mark.parametrize(
    ("shows", "right", "wrong"),
    [("a man's voice", MAN, WOMAN), ("a female voice", WOMAN, MAN), ("a deeper voice", MAN, WOMAN)],
)
def test_pitch_tells_voices_apart(shows, right, wrong):
    assert check("Voice", right, wrong, shows=shows).probability > 0.9
    assert check("Voice", wrong, wrong, shows=shows).probability < 0.2


def test_what_cannot_be_measured_is_not_guessed():
    assert check("Voice", MAN, shows="a Scottish accent") is None
    assert check("Voice", MAN, shows="an angry man") is None
    assert check("Voice", WOMAN, shows="an angry man").probability < 0.1
    assert check("Voice", hiss(4), shows="a man's voice") is None
    assert check("Loudness", MAN, shows="louder") is None
    assert check("Music", melody(4)) is None
    assert check("Sound and Action Timing", MAN) is None


@pytest.mark.real
def test_clap_hears_music_and_effects():
    assert check("Sound Effects", SIREN, shows="a siren").probability > 0.9
    assert check("Sound Effects", SIREN, hides="a siren").probability < 0.1
    assert check("Sound Effects", SIREN, shows="a dog barking").probability < 0.1
    assert check("Music", WOMAN + melody(4) / 2, shows="background music").probability > 0.5
    assert check("Music", WOMAN, shows="background music").probability < 0.5
    assert check("Music", WOMAN, hides="the music").probability > 0.5
