import cv2
import pytest
from pictures import BLUE, RED, square
from staging import ask, photo

from sightcheck.experts import change, damage, quality
from sightcheck.media import decode
from sightcheck.types import Rubric, Sample


@pytest.mark.parametrize(("instruction", "changed"), [("Upscale it.", True), ("Add a smoothie.", False)])
def test_a_larger_copy_is_a_change_only_where_size_was_asked_for(instruction, changed):
    larger = cv2.resize(photo(), (640, 640), interpolation=cv2.INTER_CUBIC)
    found = ask(change, "Visible Change", larger, photo(), instruction=instruction)
    assert (found.probability > 0.5) == changed


def test_no_change_to_the_picture_is_free_when_only_music_was_asked_for():
    def unharmed(criterion):
        asked = Rubric(question="Is it heard?", category="Audio Editing", criterion=criterion)
        fields = {"others": [asked], "category": "Content Preservation"}
        return ask(damage, "Unedited Content", square(RED), square(BLUE), **fields).probability

    assert unharmed("Music") < 0.5 < 0.9 < unharmed("Dialogue Content")


def test_flaws_are_held_against_the_source_that_was_edited():
    soft = cv2.GaussianBlur(photo(seed=1), (0, 0), 3)
    scene = decode(Sample("Combine them.", soft, [photo(), soft]))
    assert quality.check(scene, Rubric(question="Is it clear?")).probability > 0.9
