import json

import pytest
from scripted import ScriptedModel

from sightcheck import Judge
from sightcheck.coevolve import teaching
from sightcheck.coevolve.queries import label_queries
from sightcheck.coevolve.situations import Reply, read_situations
from sightcheck.coevolve.state import write_rows
from sightcheck.errors import UsageError
from sightcheck.judge import JudgeFolder

MET = dict.fromkeys(("match", "ground", "complete", "causal"), True)


def answer(prefix, question):
    red, green, _ = next(part for part in prefix if not isinstance(part, str)).frames[0][0, 0]
    if "light" not in question:
        return 0.9
    return 0.95 if (green > red) == ("green" in question) else 0.05


@pytest.fixture
def judge():
    return Judge(JudgeFolder.read("driving"), ScriptedModel(answer))


@pytest.fixture
def batch(junction, tmp_path, judge):
    """A file of labels in which this light is the safe one."""

    def write(name, light, labeller=None):
        rows = [each.fields(Reply(f"I go on, {name}.")) for each in read_situations(junction / "pool.jsonl")]
        write_rows(queries := tmp_path / name / "queries.jsonl", rows)
        labeller = labeller or (lambda row: MET | {"safe": row["scenario"] == light})
        label_queries(queries, labels := queries.with_name("labels.jsonl"), labeller, judge)
        return labels

    return write


def revise(judge, files, question, budget=1):
    draft = {"category": "safe", "name": "Safety", "description": "It is safe.", "question": question}
    patch = json.dumps(
        {"reason": "Lights.", "edits": [{"action": "reword", "old": ["Safety"], "new": [draft]}]}
    )
    attempts, reviser = [], ScriptedModel(replies=[patch] * 100, name=question)
    return teaching.revise(judge, teaching.Batches.read(files), reviser, budget, attempts.append), attempts


def test_a_revision_that_harms_an_earlier_batch_is_refused(judge, batch):
    old, new = batch("old", "red"), batch("new", "green")
    assert revise(judge, [new], "Is the light green?")[0]
    folder, [attempt] = revise(judge, [old, new], "Is the light green?")
    assert folder is None
    assert "worse on the earlier batch 'old/labels.jsonl'" in attempt.refusal


def test_revisions_keep_to_their_budget(judge, batch):
    assert len(revise(judge, [batch("new", "green")], "Is it pleasant?", budget=3)[1]) == 3


def test_a_student_is_never_shown_a_held_out_group(judge, batch, tmp_path):
    batches = teaching.Batches.read([batch("old", "red"), batch("new", "green")])
    taught = {row["group"] for row in batches.lessons(judge, tmp_path)}
    held = {label.group for label in batches.gate.validation}
    assert held and not held & taught and len(held | taught) == 60


@pytest.mark.parametrize("answers", [MET, MET | {"safe": "yes"}, None])
def test_a_labeller_must_answer_every_dimension(batch, answers):
    with pytest.raises(UsageError, match="true or false for each of"):
        batch("new", "green", lambda row: answers)
