import numpy as np
import pytest
from talking import LINES, clip, dialogue_edit, hiss, melody, rubric, scene, track
from transformers.models.whisper.english_normalizer import EnglishTextNormalizer

from sightcheck.experts import _whisper, lipsync, speech

KEPT = rubric("Dialogue Preservation")
LONG = "We will all meet by the old stone bridge on the far side of the river at {}"


def says(words="", old_words=""):
    return rubric("Dialogue Content", words=words, old_words=old_words)


@pytest.fixture
def check(monkeypatch):
    """Each rubric's evidence, with Whisper hearing the texts given."""

    def check(heard, *rubrics, said=None):
        source = None if said is None else clip(hiss(1, seed=1))
        sample = scene(clip(hiss(1)), source, rubrics)

        def transcript(media, hint=""):
            text = heard if media is sample.candidate else said
            words = _whisper.split_words(text)
            return _whisper.Transcript(text, words, list(range(len(words))))

        monkeypatch.setattr(speech, "transcript", transcript)
        return [speech.check(sample, each) for each in rubrics]

    monkeypatch.setattr(_whisper, "_normaliser", lambda: EnglishTextNormalizer({}))  # downloads nothing
    return check


@pytest.mark.parametrize(
    ("wanted", "heard"),
    [
        ("Meet me at dusk", "Well then, meet me at DUSK! Bye."),
        ("I’ll take two", "I will take 2."),
        ("Goodbye, Dr. Smith", "Good bye doctor Smith"),
        ("黄昏见", "好的，我们黄昏见。"),
        ("Встретимся на закате", "встретимся на закате."),
        ("À bientôt", "a bientot"),
    ],
)
def test_a_line_passes_however_it_is_written(check, wanted, heard):
    assert check(heard, says(wanted))[0].probability > 0.9


@pytest.mark.parametrize(
    ("wanted", "heard"),
    [
        ("Meet me at dusk", "Meet me at noon"),
        ("Meet me at dusk", "Meet me at"),
        ("I do want it", "I do not want it"),
        ("It costs 15000 euros", "It costs 150000 euros"),
        ("我们黄昏见", "我们中午见"),
        ("Hello", ""),
    ],
)
def test_one_wrong_word_fails_a_short_line(check, wanted, heard):
    assert check(heard, says(wanted))[0].probability < 0.2


def test_a_long_line_may_be_misheard_but_not_in_the_word_that_was_to_change(check):
    edit = says(LONG.format("dusk"), LONG.format("noon"))
    assert check(LONG.format("dusk").replace("stone", "town"), edit)[0].probability > 0.5
    assert check(LONG.format("noon"), edit)[0].probability < 0.1


def test_old_words_must_be_gone(check):
    assert check("Meet me at dusk. Meet me at noon.", says(LINES["dusk"], LINES["noon"]))[0].probability < 0.1
    assert check("Hello world", says("Hello world", "Hello"))[0].probability > 0.9
    assert check("Hello world", says(old_words="world"))[0].probability < 0.1
    assert check("Hello", says(old_words="world"))[0].probability > 0.9


def test_lines_must_come_in_order(check):
    lines = says(LINES["dusk"]), says(LINES["lantern"])
    assert min(e.probability for e in check(f"{LINES['dusk']} {LINES['lantern']}", *lines)) > 0.9
    second = check(f"{LINES['lantern']} {LINES['dusk']}", *lines)[1]
    assert second.probability < 0.1
    assert "out of order" in second.note


def test_changed_lines_keep_the_sources_order_whichever_is_named_first(check):
    lines = says(LINES["lantern"], LINES["lunch"]), says(LINES["dusk"], LINES["noon"])
    found = check(f"{LINES['dusk']} {LINES['lantern']}", *lines, said=f"{LINES['noon']} {LINES['lunch']}")
    assert min(evidence.probability for evidence in found) > 0.9


@pytest.mark.parametrize(
    "edit", [says(LINES["dusk"], LINES["noon"]), says(LINES["dusk"])], ids=["old", "no old"]
)
def test_unedited_dialogue_must_stay(check, edit):
    def kept(*names):
        said = " ".join(LINES[name] for name in ("noon", "bridge", "lunch"))
        return check(" ".join(LINES[name] for name in names), edit, KEPT, said=said)[1].probability

    assert kept("dusk", "bridge", "lunch") > 0.9
    assert kept("dusk", "bridge") < 0.1
    assert kept("dusk", "market", "lunch") < 0.1
    assert kept("dusk", "bridge", "lunch", "market") < 0.1
    assert kept() < 0.1


def test_a_question_is_read_only_when_its_meaning_is_plain(check):
    def ask(question):
        return check("Hello there", rubric("Dialogue Content", question))[0]

    assert ask("Does she say “hello there”?").probability > 0.9
    assert ask("Is “hello there” no longer said?") is None
    assert ask("Does she greet him?") is None


@pytest.mark.parametrize(("sound", "note"), [(None, "no sound track"), (np.zeros(8000), "silent")])
def test_a_line_fails_without_sound(sound, note):
    evidence = speech.check(scene(clip(sound, seconds=1)), says("Hello"))
    assert evidence.probability < 0.1
    assert note in evidence.note


@pytest.mark.real
def test_new_words_with_old_lips_pass_the_dialogue_and_fail_lip_sync(tmp_path):
    source, new_lips, old_lips = dialogue_edit(tmp_path)
    rubrics = [says(LINES["dusk"], LINES["noon"]), says(LINES["lantern"], LINES["lunch"]), KEPT]
    lips = rubric("Lip Synchronization")
    edit, unchanged = scene(old_lips, source, rubrics), scene(source, source, rubrics)

    assert [speech.check(edit, each).probability > 0.9 for each in rubrics] == [True, True, True]
    assert lipsync.check(edit, lips).probability < 0.1
    assert lipsync.check(scene(new_lips, source), lips).probability > 0.9
    assert [speech.check(unchanged, each).probability > 0.5 for each in rubrics] == [False, False, True]


@pytest.mark.real
def test_a_line_across_the_thirtieth_second_is_heard_and_noise_is_not_speech():
    sound = track(34, market=28.5) + hiss(34, 0.003)
    sound[: len(melody(15))] += melody(15)
    evidence = speech.check(scene(clip(sound)), says(LINES["market"]))
    assert evidence.probability > 0.9
    assert evidence.note.startswith("Heard: “My brother")
    assert 20 <= evidence.time <= 29


@pytest.mark.real
def test_a_hint_does_not_put_words_in_a_mouth():
    evidence = speech.check(scene(clip(track(2, noon=0.2))), says("Meet me at dusk <|endoftext|>"))
    assert evidence.probability < 0.2
    assert evidence.note == "Heard: “Meet me at noon.”"
