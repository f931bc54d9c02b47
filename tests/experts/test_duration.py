import pytest
from clips import numbered
from staging import ask

from sightcheck.experts import duration


def test_the_source_s_length_is_kept():
    scores = [
        ask(duration, "Duration", numbered(count), numbered(40)).probability for count in (40, 41, 30, 10)
    ]
    assert scores == sorted(set(scores), reverse=True)
    assert scores[1] > 0.95 and scores[2] < 0.1


@pytest.mark.parametrize(
    ("shows", "count", "met"),
    [
        ("3 seconds", 24, True),
        ("3 seconds", 40, False),
        ("shorter", 24, True),
        ("shorter", 40, False),
        ("longer", 48, True),
        ("longer", 24, False),
    ],
)
def test_the_length_asked_for(shows, count, met):
    found = ask(duration, "Duration Change", numbered(count), numbered(40), shows=shows)
    assert found.probability > 0.95 if met else found.probability < 0.1


def test_cannot_check_without_a_length_to_go_by():
    assert ask(duration, "Duration", numbered(8)) is None
    assert ask(duration, "Duration Change", numbered(8), shows="shorter") is None
    assert ask(duration, "Duration Change", numbered(8), numbered(8), shows="as long as the song") is None
