import json
from concurrent.futures import ThreadPoolExecutor

import pytest
from scripted import ScriptedModel

from sightcheck.cache import Cache
from sightcheck.errors import ReplyError
from sightcheck.rubrics import (
    Brief,
    Writer,
    audit,
    compare_rubrics,
    review_gaps,
    write_built_in,
    write_with_model,
)
from sightcheck.types import Rubric

BRIEF = Brief("Make the cup red and remove the spoon.", "image-edit", sources=1)
RED = {"question": "Is the cup red?", "criterion": "Attribute Change", "shows": "a red cup", "hides": None}
GONE = {"question": "Is the spoon gone?", "criterion": "Element Removal"}


def reply(*rubrics):
    return json.dumps({"rubrics": rubrics})


def test_the_model_reads_the_handbook_and_code_adds_the_standing_rubrics(editing):
    model = ScriptedModel(replies=[f"<think>{{hm}}</think>Here:\n```json\n{reply(RED)}\n```"])
    rubrics = write_with_model(model, editing, Brief('Say "done".\n# Rules', "image-edit"))
    assert (rubrics[0].category, rubrics[0].shows) == ("Visual Editing", "a red cup")
    assert "Same Scene" in [rubric.criterion for rubric in rubrics]
    system, prompt = model.prompts[0]
    assert all(criterion.name in system for criterion in editing.criteria)
    assert r'"Say \"done\".\n# Rules"' in prompt[0]


@pytest.mark.parametrize(
    ("bad", "told"),
    [
        ("Sorry, no.", "no JSON"),
        ('{"rubrics": [{"question": "Is it?"}]}', "rubrics.0.criterion"),
        (reply(), "between 1 and 14"),
        (reply(*[RED] * 15), "not 15"),
        (reply(RED, RED), "repeats rubric 1"),
        (reply({**RED, "criterion": "Hue"}), "no criterion 'Hue'"),
        (reply({**RED, "criterion": "Pacing"}), "does not apply"),
        (reply({**RED, "question": "What colour is it?"}), "not a yes/no question"),
    ],
)
def test_a_bad_reply_is_sent_back_with_its_fault(editing, bad, told):
    model = ScriptedModel(replies=[bad, reply(RED)])
    assert write_with_model(model, editing, BRIEF)[0].question == RED["question"]
    assert told in model.prompts[1][1][-1]


def test_retries_are_bounded_and_a_failure_is_not_remembered(editing, tmp_path):
    writer = Writer(editing, ScriptedModel(replies=["no"] * 3 + [reply(RED)]), Cache(tmp_path))
    with pytest.raises(ReplyError, match="3 attempts"):
        writer.write(BRIEF)
    assert writer.write(BRIEF)[0].question == RED["question"]


def test_rivals_share_one_writing_across_threads_and_runs(editing, tmp_path):
    model = ScriptedModel(replies=[reply(RED), reply(GONE)])
    with ThreadPoolExecutor(4) as pool:
        written = list(pool.map(Writer(editing, model, Cache(tmp_path)).write, [BRIEF] * 8))
    assert written == [Writer(editing, model, Cache(tmp_path)).write(BRIEF)] * 8
    assert len(model.prompts) == 1


def test_the_fingerprint_follows_handbook_and_model(editing, generation):
    writers = [Writer(editing), Writer(editing), Writer(generation), Writer(editing, ScriptedModel())]
    assert len({writer.fingerprint for writer in writers}) == 3


def test_gap_review_by_grammar(editing):
    [gap] = review_gaps(editing, BRIEF, [Rubric(question="Are the cups red now?")])
    assert (gap.hides, gap.category) == ("a spoon", "Visual Editing")
    assert len(review_gaps(editing, BRIEF, [Rubric(question="Is the cup blue?")])) == 2
    assert review_gaps(editing, BRIEF, write_built_in(editing, BRIEF)) == []


def test_gap_review_by_model(editing):
    model = ScriptedModel(replies=[reply(RED, GONE), reply()])
    assert [r.question for r in review_gaps(editing, BRIEF, [Rubric(question=RED["question"])], model)] == [
        GONE["question"]
    ]
    assert review_gaps(editing, BRIEF, [], model) == []


def test_an_audit_rates_every_rubric():
    def rated(*numbers):
        ratings = [{"rubric": n, "relevance": 5, "reason": "asked"} for n in numbers]
        return json.dumps({"ratings": ratings, "uncovered": ["remove the spoon"]})

    rubrics = [Rubric(question="Is the cup red?"), Rubric(question="Is it sharp?")]
    result = audit(ScriptedModel(replies=[rated(1), rated(1, 2)]), BRIEF, rubrics)
    assert (len(result.ratings), result.uncovered) == (2, ["remove the spoon"])


def test_two_writers_compared(editing):
    by_model = write_with_model(ScriptedModel(replies=[reply(RED)]), editing, BRIEF)
    comparison = compare_rubrics(write_built_in(editing, BRIEF), by_model)
    assert [rubric.hides for rubric in comparison.only_first] == ["a spoon"]
    assert (comparison.only_second, comparison.overlap) == ([], pytest.approx(12 / 13))
