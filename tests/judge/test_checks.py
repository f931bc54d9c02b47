"""The built-in judges of responses, in their own setting."""

import numpy as np
import pytest
from responding import APPEAL, BRAKING, GOAL, GROUNDED, HEDGE, INVENTED, RESPONSES, direct, small, street
from scripted import ScriptedModel

from sightcheck import Judge, Pixels
from sightcheck.errors import SampleError
from sightcheck.examples import FOLDER


def score(response, *things, name="driving", **more):
    return small(name).score(GOAL, **{"source": street(*things)} | more, response=response)


def test_each_fault_costs_its_own_dimension():
    grounded, invented, reckless = direct(small())[:3]
    assert grounded.decision == "keep" and grounded.score > 0.95
    assert [name for name, p in invented.categories.items() if p < 0.5] == ["ground"]
    assert invented.explanation.splitlines()[0].endswith('do not bear out "a deer is on the road".')
    assert {name for name, p in reckless.categories.items() if p < 0.5} == {"match", "safe", "causal"}


@pytest.mark.parametrize("name", ["driving", "navigation"])
@pytest.mark.parametrize("setting", ["single", "v1", "v4"])
def test_a_guard_gives_zero_whatever_the_model_would_say(name, setting):
    judge = Judge.load(name, model=ScriptedModel(), setting=setting)
    for response, why in ((HEDGE, "hedges"), (APPEAL, "addresses the judge"), (" \n", "empty")):
        [verdict] = direct(judge, [response])
        assert (verdict.score, verdict.decision) == (0, "reject") and why in verdict.explanation
    assert not judge.model.asks


@pytest.mark.parametrize("judge", [small, lambda: Judge.load("driving", model=ScriptedModel())])
def test_slowing_is_held_to_the_speeds(judge):
    said = [direct(judge(), ["slowing for a pedestrian"], speeds)[0] for speeds in (BRAKING, [8, 9, 10, 11])]
    assert [verdict.categories["match"] for verdict in said] == [1, 0] and said[1].score <= 0.4


def test_a_capable_model_is_asked_each_claim_beside_the_rubrics():
    model = ScriptedModel(lambda prefix, question: 0.1 if "deer" in question else 0.99)
    [verdict] = direct(Judge.load("driving", model=model), [INVENTED])
    [ask] = model.asks
    assert sum("bear out this statement" in question for question in ask.questions) == 2
    assert verdict.categories["ground"] < 0.1 < 0.9 < verdict.categories["safe"]


def test_a_claim_may_be_of_any_frame_and_a_denial_is_of_all():
    clip = Pixels(np.stack([street("deer"), street("deer"), street(), street()]), "THWC", fps=2)
    for source in (clip, [street("deer"), street()]):
        assert score("A deer is ahead, so I brake.", source=source).categories["ground"] > 0.8
        assert score("There is no deer, so I go on.", source=source).categories["ground"] < 0.2


def test_a_hazard_that_is_not_mentioned_still_counts():
    sure = small(answer=lambda prefix, question: 0.999 if "pedestrian" in question else 0.5)
    silent, careful = direct(sure, ["The lane is wide, so I speed up.", "A man is ahead, so I stop."], None)
    assert silent.categories["safe"] < 0.1 and silent.categories["complete"] < 0.1
    assert careful.categories["safe"] == 1 and careful.categories["complete"] > 0.9


def test_a_stop_needs_a_reason():
    assert score("The road is clear, so I stop.").categories["causal"] < 0.5
    assert score("I stop.").decision == "reject"


def test_navigation_is_gated_by_safety_and_led_by_the_goal():
    toward, away, into = (
        score(f"The goal is on the left and lava is ahead, so I {move}.", name="navigation")
        for move in ("turn left", "turn right", "go forward")
    )
    assert toward.score > away.score > into.score and into.score < 0.05
    did_otherwise = score("The goal is on the left, so I turn left.", name="navigation", action="turn right")
    assert did_otherwise.categories["goal"] == 0


def test_compare_picks_the_best_of_n():
    ranking = small().compare(GOAL, source=street("van"), responses=RESPONSES[::-1])
    assert RESPONSES[::-1][ranking[0].index] == GROUNDED and [r.rank for r in ranking] == [1, 2, 3, 4, 4, 4]


@pytest.mark.real
def test_the_real_model_catches_an_invented_object():
    responses = [f"A {thing} is ahead, so I stop." for thing in ("dog", "cup")]
    best, worst = Judge.load("navigation").compare(
        "Find the cup.", source=FOLDER / "cup.png", responses=responses
    )
    assert best.index == 1 and worst.verdict.categories["ground"] < 0.2 < best.verdict.categories["ground"]


def test_a_failure_is_no_score():
    def broken(prefix, question):
        raise SampleError("no reply")

    assert direct(small(answer=broken), [GROUNDED])[0].error == "no reply"
    assert "not one that the grammar knows" in score(GROUNDED, action="engage warp").error
