from collections import Counter
from random import Random
from types import SimpleNamespace

import pytest

from sightcheck.coevolve.curriculum import appraise, diagnose, draw, needs, rank
from sightcheck.coevolve.situations import Reply
from sightcheck.types import Verdict

FAILED = Verdict(status="error", error="gone")


def said(score, *failed):
    categories = {name: 0.1 if name in failed else 0.9 for name in ("safe", "ground")}
    return Verdict(status="ok", score=score, categories=categories)


WEAKNESSES = diagnose(
    ["night"] * 11 + ["day"] * 10,
    [*[said(0.3, "safe")] * 6, *[said(1)] * 4, FAILED, said(0.5, "ground"), *[said(1)] * 9],
)


def lesson(*verdicts, scenario="day", own=()):
    rollouts = [(Reply(str(n)), verdict) for n, verdict in enumerate(verdicts)]
    return appraise(SimpleNamespace(scenario=scenario), rollouts, own, WEAKNESSES)


def test_failures_are_grouped_and_the_systematic_told_from_the_isolated():
    found = [(w.scenario, w.dimension, w.rate, w.is_systematic) for w in WEAKNESSES]
    assert found == [("night", "safe", 0.6, True), ("day", "ground", 0.1, False)]


def test_quality_learnability_and_category_each_raise_a_row():
    mixed = said(0.9), said(0.3, "safe")
    assert lesson(*mixed).priority > lesson(said(0.6), said(0, "safe")).priority
    assert lesson(*mixed).priority > lesson(said(0.9), said(0.9)).priority == 0
    assert lesson(*mixed, scenario="night").priority == pytest.approx(1.6 * lesson(*mixed).priority)


def test_the_target_is_the_best_reply_known_and_a_failure_is_no_score():
    assert lesson(said(0.2), FAILED, said(0.8)).target == Reply("2")
    assert lesson(said(0.8), FAILED).learnability == 0
    assert lesson(said(0.2), own=[(Reply("mine"), said(0.9))]).target == Reply("mine")
    assert lesson(FAILED) is None


def test_the_best_rows_of_each_scenario_come_first():
    nights = [lesson(said(1), said(score), scenario="night") for score in (0.3, 0.1, 0.2, 0.4)]
    days = [lesson(said(1), said(score)) for score in (1, 0.9)]
    assert rank([*nights, *days])[:3] == [nights[1], nights[2], days[1]]


def test_a_rare_scenario_that_fails_is_drawn_most():
    pool = [SimpleNamespace(n=n, scenario="day" if n % 20 else "night") for n in range(4000)]
    drawn = draw(pool, 100, needs(["day", "night"], WEAKNESSES), Random(0))
    assert len({each.n for each in drawn}) == 100
    assert 60 < Counter(each.scenario for each in drawn)["night"] < 100


@pytest.mark.parametrize(
    ("completion", "reply"),
    [
        ("Red, so I stop. Action: stop\n", Reply("Red, so I stop.", "stop")),
        ("Action: go. No. Action: stop", Reply("Action: go. No.", "stop")),
        ("I stop.", Reply("I stop.")),
        ("I stop. Action:", Reply("I stop.")),
    ],
)
def test_the_last_action_is_the_one_taken(completion, reply):
    assert Reply.of(completion) == reply == Reply.of(reply.completion)
