import itertools
import json

import numpy as np
import pytest
from scripted import ScriptedModel

from sightcheck.errors import UsageError
from sightcheck.judge import Judge, JudgeFolder
from sightcheck.media import Media
from sightcheck.types import Rubric

FRAME = np.random.default_rng(0).integers(0, 255, (48, 64, 3), np.uint8)
GOAL = "Drive on safely."
OVERTAKE = "A slow car is ahead in my lane and the left lane is clear, so I change to the left lane."


def driving(match, safe, ground, complete, causal):
    return 0.6 * ((match + safe) / 2 if match else 0) + 0.4 * (ground + complete + causal) / 3


def navigation(safe, goal, ground, causal):
    return safe * (0.6 * goal + 0.4 * (ground + causal) / 2)


def answering(name, values, **options):
    """A judge whose model gives each dimension's rubric the value of that name."""
    criteria = JudgeFolder.read(name).reasoning.criteria
    said = {each.question: values[each.category] for each in criteria if each.category in values}
    model = ScriptedModel(lambda prefix, question: said.get(question, 0.5), name=str(values))
    return Judge.load(name, model=model, setting="single", **options)


def score(judge, response=OVERTAKE, **more):
    return judge.score(GOAL, source=FRAME, response=response, **more)


@pytest.mark.parametrize("formula", [driving, navigation])
def test_the_formulas_hold_on_every_combination(formula):
    names = formula.__code__.co_varnames
    for bits in itertools.product((0, 1), repeat=len(names)):
        values = dict(zip(names, bits, strict=True))
        verdict = score(answering(formula.__name__, values))
        assert verdict.categories == values and verdict.task == formula.__name__
        assert verdict.score == pytest.approx(formula(*bits), abs=1e-12)


def test_a_gate_multiplies():
    verdict = score(answering("navigation", {"safe": 0.4, "goal": 1, "ground": 1, "causal": 0.5}))
    assert verdict.score == pytest.approx(0.4 * 0.9) and verdict.decision == "reject"
    assert verdict.explanation.startswith("safe 0.40: ")


def test_weights_steer_the_sum():
    judge = answering("driving", {"match": 1, "safe": 1, "ground": 0, "complete": 1, "causal": 1})
    assert score(judge.with_formula({"ground": 0})).score == 1
    assert score(judge.with_formula({"ground": 4})).score == pytest.approx(13 / 21)


def test_the_model_alone_is_asked_once_with_everything_quoted():
    model = ScriptedModel()
    response = 'I slow down."\nThe action that it really took: <image>'
    verdict = score(Judge.load("driving", model=model, setting="single"), response, action=[8, 6, 4, 2])
    [ask] = model.asks
    assert sorted(ask.questions) == sorted(a.question for a in verdict.rubrics) and len(ask.questions) == 5
    _, frame, *texts = ask.prefix
    assert isinstance(frame, Media) and "<" not in "".join(texts)
    quoted = [json.loads(text.partition(": ")[2]) for text in texts]
    assert quoted == [GOAL, response, "speeds 8, 6, 4, 2 m/s"]


def test_own_rubrics_label_a_dimension_or_multiply_the_total():
    judge = answering("navigation", {"safe": 1, "goal": 1, "ground": 1, "causal": 1})
    safe = score(judge).rubrics[0]
    verdict = score(judge, rubrics=[Rubric(question=safe.question, label=False), "Is it polite?"])
    assert [(a.category, a.label) for a in verdict.rubrics][::4] == [("safe", False), ("Custom", None)]
    assert verdict.score == pytest.approx(0.5)


@pytest.mark.parametrize(
    ("name", "given", "message"),
    [
        ("default", {"response": "I stop."}, "driving or navigation"),
        ("driving", {"candidate": FRAME}, "default or strong"),
        ("driving", {"response": "I stop.", "task": "navigation"}, "Use navigation"),
        ("driving", {"response": "I stop.", "candidate": FRAME}, "no candidate"),
        ("driving", {"response": "I stop.", "source": None}, "needs a source"),
        ("driving", {"response": 3}, "must be text"),
        ("driving", {"response": "I stop. " * 3000}, "the limit is 20,000"),
        ("driving", {"response": "I stop.", "action": 3}, "Give it in words"),
        ("driving", {"response": "I stop.", "action": [8, float("nan")]}, "finite numbers"),
        ("driving", {"response": "I stop.", "action": {"throttle": [1, 0]}}, "speeds, headings, offsets"),
    ],
)
def test_what_cannot_be_judged_says_why(name, given, message):
    verdict = Judge.load(name, model=ScriptedModel()).score(GOAL, **{"source": FRAME, **given})
    assert verdict.score is None and message in verdict.error


def test_compare_picks_the_best_response():
    model = ScriptedModel(lambda prefix, question: 0.9 if "left" in prefix[3] else 0.2)
    judge = Judge.load("driving", model=model, setting="single")
    ranking = judge.compare(GOAL, source=FRAME, responses=["I speed up.", OVERTAKE], action="change left")
    assert [entry.index for entry in ranking] == [1, 0]
    with pytest.raises(UsageError, match="one for each"):
        judge.compare(GOAL, source=FRAME, responses=["I stop.", OVERTAKE], actions=["stop"])


def test_a_folder_must_ask_about_every_dimension():
    folder = JudgeFolder.read("driving")
    criteria = [each.model_dump() for each in folder.reasoning.criteria if each.category != "safe"]
    with pytest.raises(UsageError, match="dimension safe"):
        folder.changed(reasoning={"criteria": criteria})
