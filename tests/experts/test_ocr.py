import io
from functools import partial

import cv2
import numpy as np
import pytest
from PIL import Image, ImageDraw, ImageFont
from staging import ask

from sightcheck.experts import _reader, ocr
from sightcheck.experts._reader import Line, find
from sightcheck.types import Rubric

content = partial(ask, ocr, "Text Content")
kept = partial(ask, ocr, "Text Preservation")


def sign(*lines):
    picture = Image.new("RGB", (256, 160), (235, 225, 190))
    for row, line in enumerate(lines):
        ImageDraw.Draw(picture).text((24, 24 + 70 * row), line, "navy", ImageFont.load_default(36))
    return np.array(picture)


@pytest.mark.parametrize(
    ("wanted", "written", "errors"),
    [
        ("Hello, world", ["HELLO", "WORLD!"], 0),
        ("HELLO", ["say H E L L O now"], 0),
        ("HELLO", ["HE1L0"], 0),
        ("HELLO", ["HELO"], 1),
        ("HELLO", ["HELLOO"], 1),
        ("OPEN", ["REOPEN"], 2),
        ("$9.99", ["$999"], 1),
        ("你好", ["说你好吧"], 0),
        ("HELLO", [], 5),
    ],
)
def test_counts_wrong_letters_in_whole_words(wanted, written, errors):
    assert find(wanted, [Line(text, 1.0, (0, 0, 1, 1)) for text in written]).errors == errors


@pytest.mark.real
def test_helo_loses_to_hello(capfd):
    right, wrong, blank = (
        content(picture, words="HELLO") for picture in (sign("HELLO"), sign("HELO"), sign())
    )
    assert right.probability > 0.95 and 0.3 > wrong.probability > blank.probability
    assert wrong.note == 'It reads "HELO", not "HELLO".'
    assert wrong.box[3] < 0.5
    assert capfd.readouterr() == ("", "")


@pytest.mark.real
def test_text_that_must_change_or_go():
    source = sign("OPEN")
    change = partial(content, source=source, words="CLOSED", old_words="OPEN")
    assert change(sign("CLOSED")).probability > 0.95
    assert change(sign("CLOSED", "OPEN")).probability < 0.1
    assert content(sign("NOT OPEN"), source, words="NOT OPEN", old_words="OPEN").probability > 0.95
    assert content(sign(), source, old_words="OPEN").probability > 0.95
    assert content(source, source, old_words="OPEN").probability < 0.1
    assert content(sign(), sign(), old_words="OPEN") is None


@pytest.mark.real
def test_text_that_must_stay():
    source = sign("OPEN", "BAKERY")
    assert kept(source, source).probability > 0.95
    assert kept(sign("CLOSED", "BAKERY"), source).probability < 0.1
    assert kept(sign("CLOSED", "BAKERY"), source, words="BAKERY").probability > 0.95
    for old in ("OPEN", ""):
        change = [Rubric(question="Changed?", criterion="Text Content", words="CLOSED", old_words=old)]
        assert kept(sign("CLOSED", "BAKERY"), source, others=change).probability > 0.95
        assert kept(sign("CLOSED", "BAKRY"), source, others=change).probability < 0.5
    assert kept(sign("HELLO"), sign()) is None


@pytest.mark.real
def test_a_clip_is_read_in_several_frames():
    assert content([sign()] * 12 + [sign("HELLO")] * 12, words="HELLO").probability > 0.95
    drifting = content([sign("HELLO")] * 4 + [sign("HELO")] * 20, words="HELLO")
    assert drifting.probability < 0.5 and drifting.time > 0


@pytest.mark.real
def test_cannot_check_other_scripts_or_unstated_words():
    assert content(sign("HELLO"), words="مرحبا") is None
    assert content(sign("HELLO")) is None


def wall(*lines, square="blue", quality=100):
    """A sign beside a square, which is the thing edited."""
    picture = Image.new("RGB", (512, 320), (200, 205, 210))
    picture.paste(Image.fromarray(sign(*lines)), (240, 10))
    ImageDraw.Draw(picture).rectangle((20, 190, 130, 300), square)
    picture.save(file := io.BytesIO(), "JPEG", quality=quality)
    return np.array(Image.open(file))


def harm(candidate, criterion="Attribute Change", instruction="Edit the square.", **fields):
    edit = Rubric(question="Done?", category="Visual Editing", criterion=criterion, **fields)
    return ask(
        ocr, "Unedited Content", candidate, wall("HELLO", "BAKERY"), others=[edit], instruction=instruction
    )


@pytest.mark.real
def test_text_that_nobody_named_must_stay():
    misspelt = harm(wall("HELLO", "BAKERV", square="red"))
    assert misspelt.probability < 0.2
    assert misspelt.note == 'It reads "BAKERV", not "BAKERY".'
    assert misspelt.box[0] > 0.45
    assert harm(wall("HELLO", square="red")).probability < 0.2
    assert harm(wall("HELO", "BAKERY", square="red"), "Element Removal").probability < 0.2


@pytest.mark.real
def test_text_may_change_with_the_edit():
    assert harm(wall()) is None
    assert harm(wall("HELLO", square="red"), "Element Removal") is None
    assert harm(wall("HELO", "BAKERY", square="red"), "Style Change") is None
    assert harm(wall("HALLO", "BAKERY", square="red"), instruction="Translate it.") is None
    change = {"criterion": "Text Content", "old_words": "HELLO", "words": "HALLO"}
    assert harm(wall("HALLO", "BAKERY", square="red"), **change) is None
    assert harm(wall("HALLO", "BAKRY", square="red"), **change).probability < 0.2


def test_nothing_is_read_where_no_stroke_changed(monkeypatch):
    monkeypatch.setattr(_reader, "_recognise", pytest.fail)
    edited = wall("HELLO", "BAKERY", square="red", quality=25)
    assert harm(edited) is None
    assert harm(cv2.resize(edited, (320, 200), interpolation=cv2.INTER_AREA)) is None
