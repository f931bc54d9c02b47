from functools import partial

import numpy as np
import pytest
from PIL import Image, ImageDraw, ImageFont
from staging import ask

from sightcheck.experts import ocr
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
