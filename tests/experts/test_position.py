import pytest
from pictures import square

from sightcheck import Rubric, Sample
from sightcheck.experts import position
from sightcheck.media import decode

RIGHT = Rubric(question="?", criterion="Position and Size", shows="a square on the right")


def check(start, end, instruction="Move the square to the right.", rubric=RIGHT):
    return position.check(decode(Sample(instruction, square(x=end), [square(x=start)])), rubric)


def test_a_longer_move_earns_more_and_the_wrong_way_nothing():
    graded = [check(10, end).probability for end in (10, 50, 95, 180)]
    assert graded == sorted(set(graded))
    assert graded[0] < 0.1 and graded[-1] > 0.9
    assert check(150, 20).probability < 0.1
    assert check(10, 95).measurements["moved"] == pytest.approx(85 / 256, abs=0.03)


def test_a_slight_move_is_enough_when_that_was_asked():
    assert check(10, 35, "Move the square slightly to the right.").probability > 0.9


def test_a_move_relative_to_another_thing_is_left_to_the_model():
    rubric = RIGHT.model_copy(update={"shows": "a square to the right of the tree"})
    assert check(10, 95, rubric=rubric) is None
