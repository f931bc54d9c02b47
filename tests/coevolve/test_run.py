"""Whole runs, through TRL, with a random policy of a real architecture."""

import base64
import json
import sys

import pytest
import torch
from browser import chromium, page  # noqa: F401
from PIL import Image
from reviewing import queue_of
from safetensors.torch import load_file
from scripted import ScriptedModel
from tiny_models import save_tiny_model

from sightcheck import Judge
from sightcheck.cli import main
from sightcheck.coevolve import Coevolution, NeedsLabels, State, rounds
from sightcheck.coevolve.situations import Reply, judged
from sightcheck.coevolve.update import Learner
from sightcheck.errors import UsageError
from sightcheck.serve.review import LabelFile
from sightcheck.serve.review.items import Label
from sightcheck.student import Student


def reword(question):
    draft = {"category": "safe", "name": "Safety", "description": "It is safe.", "question": question}
    return json.dumps(
        {"reason": "<i>Lights</i>.", "edits": [{"action": "reword", "old": ["Safety"], "new": [draft]}]}
    )


def revising(monkeypatch, *questions):
    replies = [reply for each in questions for reply in (reword(each), *["Nothing to add."] * 3)]
    monkeypatch.setattr(rounds, "load_model", lambda *_, **__: ScriptedModel(replies=replies))
    return {"rounds": 1, "reviser": "scripted", "revisions": 2 * len(questions) - 1}


def weights(folder):
    return torch.cat([each.flatten() for _, each in sorted(load_file(folder / "model.safetensors").items())])


def rows(path):
    return [json.loads(line) for line in path.read_text().splitlines()]


def command(monkeypatch, config):
    monkeypatch.setattr(sys, "argv", ["sightcheck", "coevolve", str(config)])
    with pytest.raises(SystemExit) as ended:
        main()
    return ended.value.code


def review(queries, labels, rate):
    """One sitting. It gives how many questions were put."""
    with LabelFile(labels) as file:
        queue = queue_of(queries, file)
        for item in queue.items[queue.start :]:
            safe = rate(item.samples[0].sources[0].name)
            file.save(item, Label(rating=0.7 + 0.3 * safe, ratings={"safe": float(safe)}))
    return len(queue.items) - queue.start


@pytest.mark.parametrize("update", [{"at_once": 1}, pytest.param({"lora_rank": 2}, marks=pytest.mark.slow)])
def test_grpo_gives_the_same_policy_after_crashes(configure, junction, tmp_path, monkeypatch, update):
    whole = Coevolution(configure(update=update)).run()
    assert [check.step for check in whole.checks] == [0, 1, 2]
    assert not torch.equal(weights(tmp_path / "out/policy"), weights(junction / "policy"))

    save, crashed = Learner.save, set()

    def save_and_crash(self, path):
        save(self, path)
        if path not in crashed:
            crashed.add(path)
            raise KeyboardInterrupt

    monkeypatch.setattr(Learner, "save", save_and_crash)
    config = configure(update=update, output="again")
    for _ in range(2):
        with pytest.raises(KeyboardInterrupt):
            Coevolution(config).run()
    assert Coevolution(config).run() == whole
    assert torch.equal(weights(tmp_path / "out/policy"), weights(tmp_path / "again/policy"))
    with pytest.raises(UsageError, match="differs in: seed"):
        Coevolution(configure(update=update, seed=1)).run()


@pytest.mark.slow
@pytest.mark.parametrize("method", ["grpo", "sft"])
@pytest.mark.parametrize("family", ["smolvlm", "gemma3", "qwen3-vl"])
def test_other_architectures_learn(configure, tmp_path, family, method):
    save_tiny_model(family, tmp_path / "start")
    Coevolution(configure(policy="start", update={"method": method, "steps": 1})).run()
    assert not torch.equal(weights(tmp_path / "out/policy"), weights(tmp_path / "start"))


def test_a_reply_without_the_action_asked_for_scores_nothing(configure):
    run = Coevolution(configure(prompt=None))
    assert run.learner.policy.read("Red, so I stop. Action: halt") == Reply("Red, so I stop.", "halt")
    strict = Coevolution(configure(actions=["stop"])).learner.policy
    assert strict.read("Red, so I stop. Action: stop").action == "stop"
    replies = [run.learner.policy.read("Red, so I stop."), strict.read("Red, so I stop. Action: halt")]
    [verdicts] = judged(run.judge, run.pool[:1], [replies])
    assert [verdict.score for _, verdict in verdicts] == [0, 0]


@pytest.mark.slow
def test_clips_and_embedded_frames_go_through_a_whole_run(configure, junction, tmp_path):
    pool = rows(junction / "pool.jsonl")[:4]
    for row in pool[:2]:
        picture = base64.b64encode((junction / row["source"]).read_bytes()).decode()
        row["source"] = f"data:image/png;base64,{picture}"
    for row in pool[2:]:
        frames = [Image.open(junction / name) for name in (row["source"], "red1.png", "green0.png")]
        row["source"] = f"{row['id']}.gif"
        frames[0].save(tmp_path / row["source"], save_all=True, append_images=frames[1:], duration=500)
    (tmp_path / "pool.jsonl").write_text("\n".join(map(json.dumps, pool)))
    state = Coevolution(configure(pool="pool.jsonl", update={"prompts": 4})).run()  # each row comes twice
    assert (state.step, sum(state.selections[0].mix.values())) == (2, 8)


def test_sft_learns_only_what_the_judge_keeps(configure, junction, tmp_path):
    pool = [
        row | {"source": str(junction / row["source"]), "action": "stop"}
        | {"response": "The light is red, so I stop." if row["scenario"] == "red" else "I stop or I go left."}
        for row in rows(junction / "pool.jsonl")
    ]  # fmt: skip
    (tmp_path / "pool.jsonl").write_text("\n".join(map(json.dumps, pool)))
    changes = {"pool": "pool.jsonl", "update": {"method": "sft", "steps": 1, "prompts": 8}}
    Coevolution(configure(**changes)).run()
    kept = {row["response"] for row in rows(tmp_path / "out/curricula/step-0.jsonl")}
    assert "The light is red, so I stop." in kept
    assert "I stop or I go left." not in kept
    assert not torch.equal(weights(tmp_path / "out/policy"), weights(junction / "policy"))
    with pytest.raises(UsageError, match="nothing to learn from"):
        Coevolution(configure(**changes, output="strict", curriculum={"min_quality": 1})).run()


def test_it_pauses_for_a_person_and_goes_on_after_review(configure, tmp_path, monkeypatch, capsys):
    config = configure(teaching=revising(monkeypatch, "Is it pleasant?", "Is the light green?"))
    folder = tmp_path / "out/round-1"
    assert command(monkeypatch, config) == 3
    assert f"sightcheck review {folder}/queries.jsonl -o {folder}/labels.jsonl" in capsys.readouterr().err
    assert (tmp_path / "out/report.html").exists()

    def slips(name):
        return name.startswith("green") and not name.endswith("0.png")

    assert review(folder / "queries.jsonl", folder / "labels.jsonl", slips) == 60
    with pytest.raises(NeedsLabels, match="disputes") as pause:
        Coevolution(config).run()
    slipped = [row for row in rows(pause.value.queries) if row["verdict"]["score"]]  # the rest fail a guard
    assert all(row["source"].endswith("0.png") for row in slipped)
    asked = review(pause.value.queries, pause.value.labels, lambda name: name.startswith("green"))
    assert asked >= len(slipped) > 0

    assert command(monkeypatch, config) == 0
    state = State.model_validate_json((tmp_path / "out/state.json").read_text())
    [done] = state.rounds
    assert (state.step, done.step, done.labels, done.judge) == (2, 1, 60, "round-1/judge")
    assert (
        Judge.load(folder / "judge").folder.handbook("driving").find("Safety").question
        == "Is the light green?"
    )
    assert [(check.step, check.round) for check in state.checks] == [(0, 0), (1, 0), (1, 1), (2, 1)]


def test_the_revised_teacher_teaches_a_student(configure, junction, tmp_path, monkeypatch, page):  # noqa: F811
    teaching = revising(monkeypatch, "Is the light green?") | {
        "labeller": f"{junction / 'own.py'}:label",
        "teacher": "driving",
        "teacher_labels": 20,
        "student": {"side": 0, "epochs": 6, "batch_size": 8},
    }
    run = Coevolution(configure(teaching=teaching))
    [done] = run.run().rounds
    assert (done.teacher, done.judge, done.teacher_labels) == ("round-1/teacher", "round-1/student-1", 20)
    assert isinstance(run.judge.model, Student)
    green, red = (
        run.judge.score("Cross.", source=junction / name, response="I go on.").categories["safe"]
        for name in ("green60.png", "red61.png")
    )
    assert red < 0.5 < green

    page.goto((tmp_path / "out/report.html").as_uri())
    drawn = ["#scores polyline.c0", "#scores polyline.c1", "#scores .trigger", "#labels polyline", "i"]
    assert [page.locator(each).count() for each in drawn] == [2, 1, 1, 1, 0]
    assert page.locator("#curriculum rect:not(.others)").count() >= 2
    assert "60 labels" in page.inner_text("header")
    with pytest.raises(UsageError, match="Name the judge that teaches it"):
        Coevolution(configure(judge="out/round-1/student-1", teaching={"rounds": 1}))
