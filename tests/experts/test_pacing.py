from functools import partial

import pytest
from staging import COUNT, ask, film, restyled

from sightcheck.experts import pacing
from sightcheck.media import Pixels

kept = partial(ask, pacing, "Pacing")
SOURCE = film(ball=0.6)
RETIMED = {
    "reversed": SOURCE[::-1],
    "faster": SOURCE[::2],
    "slower": [frame for frame in SOURCE for _ in range(2)],
}
FAULTS = RETIMED | {
    "frozen": SOURCE[:1] * COUNT,
    "frozen restyle": restyled(SOURCE[:1]) * COUNT,
    "stalls": SOURCE[:12] + SOURCE[12:13] * 12,
    "late": SOURCE[:1] * 5 + SOURCE[:-5],
    "looped": SOURCE[::2] * 2,
}


@pytest.mark.parametrize("fault", FAULTS)
def test_other_timing_fails(fault):
    assert kept(FAULTS[fault], SOURCE).probability < 0.5


def test_edits_keep_time():
    smoother = Pixels(film(ball=0.6, count=45), fps=15)
    for candidate in (restyled(SOURCE), film(ball=0.6, radius=16), smoother, SOURCE[:16]):
        assert kept(candidate, SOURCE).probability > 0.95
    assert kept(restyled(film()), film()).probability > 0.95


def test_removing_what_moves_is_not_freezing():
    assert kept(film(), SOURCE, instruction="Remove the ball.").probability > 0.95
    panning = film(pan=0.3, ball=0.6)
    assert kept(film(pan=0.3), panning, instruction="Remove the ball.").probability > 0.95
    assert kept(film(), panning, instruction="Remove the ball.").probability < 0.5


@pytest.mark.parametrize("wanted", RETIMED)
def test_only_the_pace_asked_for_is_met(wanted):
    for name, frames in (RETIMED | {"same": SOURCE, "frozen": FAULTS["frozen"]}).items():
        found = ask(pacing, "Action Pace", frames, SOURCE, shows=wanted)
        assert found.probability > 0.95 if name == wanted else found.probability < 0.1


def test_cannot_check_without_a_source_or_a_known_pace():
    assert kept(SOURCE) is None
    assert ask(pacing, "Action Pace", SOURCE, SOURCE, shows="in time with the music") is None
