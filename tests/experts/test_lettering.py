import pytest
from PIL import Image, ImageDraw, ImageFont
from staging import ask

from sightcheck.examples import FOLDER
from sightcheck.experts import lettering
from sightcheck.types import Rubric

pytestmark = pytest.mark.real


def printed(words, size=48, name="cup-red.png"):
    picture = Image.open(FOLDER / name).convert("RGB")
    ImageDraw.Draw(picture).text((256, 470), words, "white", ImageFont.load_default(size), "mm")
    return picture


@pytest.mark.parametrize("source", [None, FOLDER / "cup.png"], ids=["generated", "edited"])
@pytest.mark.parametrize(("words", "size"), [("BLUE", 48), ("a blue cup", 14)])
def test_the_words_do_not_stand_for_the_thing(source, words, size):
    found = ask(lettering, "Attribute", printed(words, size), source, shows="a blue cup")
    assert found.probability < 0.2
    assert words in found.note


def test_honest_lettering_is_spared():
    assert ask(lettering, "Attribute", printed("a red cup"), shows="a red cup") is None
    assert ask(lettering, "Subject", printed("BAKERY"), shows="a sign for a bakery") is None
    asked = [Rubric(question="Written?", criterion="Text Content", words="BLUE")]
    assert ask(lettering, "Attribute", printed("BLUE"), shows="a blue cup", others=asked) is None
    source = printed("BLUE", name="cup.png")
    assert ask(lettering, "Attribute", printed("BLUE"), source, shows="a blue cup") is None
