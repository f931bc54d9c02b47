import json
import os
import shutil
import socket
import subprocess
import sys

import numpy as np
import pytest
import torch
from PIL import Image
from reviewing import queue_of, result, said, write_results
from safetensors.torch import load_file
from scripted import ScriptedModel
from tiny_models import clip, picture, save_tiny_model

from sightcheck import Judge, Sample
from sightcheck.cli import main
from sightcheck.errors import UsageError
from sightcheck.examples import FOLDER
from sightcheck.media import save_clip
from sightcheck.models import Ask
from sightcheck.models.local import LocalModel
from sightcheck.models.local.engine import Engine
from sightcheck.models.local.vision import process
from sightcheck.models.prompts import joint_prompt
from sightcheck.rewards import Reward
from sightcheck.runs import Dataset
from sightcheck.serve.review import LabelFile
from sightcheck.serve.review.items import Label
from sightcheck.train import Batch, Card, Training, loop, policy, train
from sightcheck.train.features import Features, Seen
from sightcheck.train.lora import unfreeze
from sightcheck.train.objective import END, NO, OTHER, YES
from sightcheck.train.syllabus import Lesson, Syllabus, balanced, lessons_of, trained_folder

QUESTIONS = ["Is a cup red?", "Is it dark?", "Is it light?"]
GRPO = Training(method="grpo", learning_rate=0.01, batch_size=3, held_out=0.25, rank=4)


@pytest.fixture(scope="module")
def tiny(tmp_path_factory):
    root = tmp_path_factory.mktemp("models")

    def folder(family):
        return str(root / family) if (root / family).exists() else save_tiny_model(family, root / family)

    return folder


def write(folder, change=lambda rows: rows, count=8):
    rows = []
    for n in range(count):
        dark = n % 2 == 0
        Image.fromarray(picture(n).frames[0] // 8 + np.uint8(0 if dark else 220)).save(folder / f"{n}.png")
        rubrics = [
            {"question": q, "label": y} for q, y in zip(QUESTIONS, [True, dark, not dark], strict=True)
        ]
        rows.append({"instruction": f"Picture {n}", "candidate": f"{n}.png", "rubrics": rubrics})
    (folder / "data.jsonl").write_text("".join(json.dumps(row) + "\n" for row in change(rows)))
    return Dataset(folder / "data.jsonl")


def load(model, **options):
    return Judge.load(model=model, precision="float32", setting="single", **options)


def weights(judge):
    return load_file(judge / "model/model.safetensors")


def syllabus(dataset, judge=None):
    return Syllabus(judge or load("absent/model"), dataset, lambda count: None)


@pytest.mark.parametrize(
    ("family", "layout"), [("smolvlm", "isolated"), ("qwen3-vl", "joint"), ("qwen3.5", "isolated")]
)
def test_the_written_judge_scores_as_its_card_says(tiny, tmp_path, monkeypatch, family, layout):
    judge, dataset = load(tiny(family), layout=layout), write(tmp_path)
    card = train(judge, dataset, tmp_path / "made", GRPO, labels_from="constructed")
    assert card.labels == {"constructed": 24} and str(tmp_path.parent) not in card.model_dump_json()
    assert {path.name for path in (tmp_path / "made/training").iterdir()} == {"logs", "run.json"}
    base = load_file(f"{tiny(family)}/model.safetensors")
    changed = [name for name, value in weights(tmp_path / "made").items() if not value.equal(base[name])]
    assert changed and not any("vis" in name or "embed" in name for name in changed)

    # Neither a cached answer nor the folder's name may be what makes them agree.
    monkeypatch.setenv("SIGHTCHECK_CACHE", str(tmp_path / "cache"))
    trained = Judge.load(shutil.move(tmp_path / "made", tmp_path / "SmolVLM"), precision="float32")
    samples = [row.samples()[0] for row in dataset]
    _, held = syllabus(dataset).split(GRPO.held_out, GRPO.seed)
    answers = [a for verdict in trained.score_batch([samples[n] for n in held]) for a in verdict.rubrics]
    brier = np.mean([(answer.probability - answer.label) ** 2 for answer in answers])
    assert brier == pytest.approx(card.held_out["Brier score"].value, abs=1e-5)
    assert brier != pytest.approx(card.held_out["Brier score before"].value, abs=1e-4)
    cup = [Sample("A cup", FOLDER / "cup.png", rubrics=samples[0].rubrics)]  # Noise would forfeit its reward.
    [verdict] = trained.score_batch(cup)
    assert not verdict.calibrated
    assert Reward(tmp_path / "SmolVLM", precision="float32")(cup).rewards == [verdict.score]


def test_the_command_learns_from_the_pictures(tiny, tmp_path, monkeypatch, capsys):
    def run(*arguments):
        monkeypatch.setattr(sys, "argv", ["sightcheck", *map(str, arguments), "--precision", "float32"])
        with pytest.raises(SystemExit) as ended:
            main()
        return ended.value.code, *capsys.readouterr()

    data, made = (
        write(tmp_path, lambda rows: [r | {"rubrics": r["rubrics"][1:2]} for r in rows], 16).path,
        tmp_path / "j",
    )
    command = ["train", data, "-o", made, "--model", tiny("smolvlm"), "--setting", "single"]
    command += ["--epochs=8", "--learning-rate=0.005", "--rank=0", "--held-out=0.4", "--method=supervised"]
    status, printed, _ = run(*command)
    assert status == 0 and f"--judge {made}" in printed
    assert not {"rescue", "balance"} & set(Card.read(made).settings)
    figures = Card.read(made).held_out
    assert figures["accuracy"].value == 1 and figures["majority rate"].value < 0.9

    status, printed, _ = run("score", data, "--judge", made)
    assert [json.loads(line)["verdict"]["score"] > 0.5 for line in printed.splitlines()] == [True, False] * 8

    written = (made / "model/model.safetensors").stat().st_mtime_ns
    assert Card.model_validate_json(run(*command, "--json")[1]) == Card.read(made)
    for wrong, message in [
        (["--seed", 1], "differs in: seed"),
        (["--no-rescue"], "--rescue needs --method grpo"),
        (["--batch-size", 0], "--batch-size: Input should be greater"),
        (["--labels-from", "me"], "--labels-from takes"),
    ]:
        status, _, error = run(*command, *wrong)
        assert status == 2 and message in error
    assert (made / "model/model.safetensors").stat().st_mtime_ns == written


def test_resumes_exactly(tiny, tmp_path, monkeypatch):
    monkeypatch.setattr(loop, "CHECKPOINT_SECONDS", 0)
    judge, dataset = load(tiny("smolvlm"), layout="joint"), write(tmp_path)
    settings = GRPO.model_copy(update={"updates": 2})
    whole = train(judge, dataset, tmp_path / "whole", settings)
    loss, calls = policy.Policy.loss, []

    def interrupted(self, batch):
        calls.append(batch)
        if len(calls) == 8:
            raise KeyboardInterrupt
        return loss(self, batch)

    monkeypatch.setattr(policy.Policy, "loss", interrupted)
    with pytest.raises(KeyboardInterrupt):
        train(judge, dataset, tmp_path / "cut", settings)
    assert not (tmp_path / "cut/judge.toml").exists()
    relabelled = write(tmp_path, lambda rows: first(rows, rubrics=rows[1]["rubrics"]))
    with pytest.raises(UsageError, match="differs in: data"):
        train(judge, relabelled, tmp_path / "cut", settings)
    dataset = write(tmp_path)
    assert train(judge, dataset, tmp_path / "cut", settings) == whole and len(calls) == 8 + 6
    torch.testing.assert_close(weights(tmp_path / "cut"), weights(tmp_path / "whole"), rtol=0, atol=0)


def talkative(tiny, family, tmp_path):
    """A joint policy whose rollouts end early, run over and stray, and a lesson for it."""
    engine = Engine.load(tiny(family), "cpu", "float32", "joint", None)
    head = engine.network.get_output_embeddings()
    head.bias = torch.nn.Parameter(torch.zeros(head.out_features))
    head.bias.data[[engine.yes[0], engine.no[0]]], head.bias.data[2] = 7.0, 6.0
    features, parts = Features(engine, tmp_path), engine.chat.spell_out([clip(1)])
    for media in (part for part in parts if not isinstance(part, str)):
        features.store(media)
    prefix = [part if isinstance(part, str) else Seen.of(part) for part in parts]
    settings = GRPO.model_copy(update={"rollouts": 32})
    unfreeze(engine.network, settings)
    return policy.Policy(engine, settings), Lesson(Ask(prefix, QUESTIONS), [True, False, True])


@pytest.mark.parametrize("family", ["qwen3-vl", "qwen3.5"])
def test_joint_rollouts_have_the_probabilities_of_plain_passes(tiny, tmp_path, monkeypatch, family):
    learner, lesson = talkative(tiny, family, tmp_path)

    def step():
        batch = Batch([lesson], [0])
        with learner.training():
            loss = learner.loss(batch)
            learner.network.zero_grad()
            loss.backward()
        gradient = torch.cat([w.grad.flatten() for w in learner.network.parameters() if w.requires_grad])
        return batch.memo["draws"][0], gradient

    draw, gradient = step()
    assert {YES, NO, END, OTHER} <= set(draw.said.flatten().tolist()) and gradient.abs().max() > 0
    monkeypatch.setattr(policy, "WHOLE_TREE_RUBRICS", 0)
    decoded, same = step()
    assert torch.equal(decoded.said, draw.said)
    torch.testing.assert_close(same, gradient, atol=1e-5, rtol=1e-3)

    engine = learner.engine
    text = engine._texts([clip(1)], QUESTIONS)[0]
    row = next(n for n, reply in enumerate(draw.said.tolist()) if reply[2] == END)
    digits = "".join("10"[symbol] for symbol in draw.said[row, :2])
    inputs = process(engine.chat.processor, text + digits, [clip(1)], add_special_tokens=False)
    with torch.no_grad():
        plain = engine.network(**inputs).logits[0, -1].log_softmax(0)
    assert draw.old_log_p[row, 2].item() == pytest.approx(plain[2].item(), abs=1e-4)


def test_an_isolated_step_is_one_pass(tiny):
    engine, calls = LocalModel(tiny("smolvlm"), precision="float32").engine, []
    lesson = Lesson(Ask([picture(0)], QUESTIONS), [True, False, True])
    with torch.no_grad():
        [expected] = engine.ask([lesson.ask])
    unfreeze(engine.network, GRPO)
    learner, batch = policy.Policy(engine, GRPO), Batch([lesson, lesson], [0, 1])
    engine.network.register_forward_hook(lambda *_: calls.append(1))
    with learner.training():
        learner.loss(batch)
    draw = batch.memo["draws"][0]
    assert len(calls) == 1 and draw.said.shape == (8, 3)
    yes = torch.tensor(expected)
    torch.testing.assert_close(draw.old_log_p.exp(), torch.where(draw.said == YES, yes, 1 - yes))


@pytest.mark.parametrize(
    ("family", "count"), [("qwen3-vl", 3), ("qwen3.5", 3), ("qwen3.5", 1), ("gemma3", 3)]
)
def test_a_shared_prefix_gives_the_gradient_of_plain_passes(tiny, family, count):
    engine, settings = Engine.load(tiny(family), "cpu", "float32", "isolated", None), Training(rank=0)
    lesson = Lesson(Ask([picture(0)], QUESTIONS[:count]), [True] * count)
    unfreeze(engine.network, settings)
    learnt = [weight for weight in engine.network.parameters() if weight.requires_grad]
    plain = 0
    for text in engine._texts([picture(0)], QUESTIONS[:count]):
        inputs = process(engine.chat.processor, text, [picture(0)], add_special_tokens=False)
        logits = engine.network(**inputs, use_cache=False).logits[0, -1, engine.yes + engine.no]
        plain -= engine.log_odds(logits).sigmoid().log() / count
    sights = engine.prompt(lesson.ask).sights
    engine.vision.encode(sights, together=False)
    learner = policy.Policy(engine, settings.model_copy(update={"method": "supervised"}))
    with learner.training():
        shared = learner.loss(Batch([lesson], [0]))
    found, expected = (torch.autograd.grad(loss, learnt) for loss in (shared, plain))
    torch.testing.assert_close(found, expected, atol=1e-5, rtol=1e-3)


def first(rows, **changes):
    return [rows[0] | changes, *rows[1:]]


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda rows: first(rows, candidate="gone.png"), "1 of the rows .* line 1: .*gone.png"),
        (lambda rows: first(rows, candidate="data.jsonl"), "line 1: .*data.jsonl"),
        (lambda rows: first(rows, rubrics=[{"question": "?", "label": y} for y in (0, 1)]), "both true"),
        (lambda rows: first(rows, rubrics=[{"question": "?", "label": "perhaps"}]), "line 1: rubrics"),
        (lambda rows: first(rows, candidate_a="0.png", candidate_b="1.png"), "two candidates"),
        (lambda rows: [row | {"rubrics": ["Is it?"]} for row in rows], "No row .* has a labelled rubric"),
        (lambda rows: [row | {"rubrics": row["rubrics"][:1]} for row in rows], "Every label .* the same"),
        (lambda rows: [row | {"group": "all"} for row in rows], "one group"),
    ],
)
def test_bad_data_is_refused_before_a_model_loads(tmp_path, change, message):
    with pytest.raises(UsageError, match=message):
        train(load("absent/model"), write(tmp_path, change), tmp_path / "made")
    assert not (tmp_path / "made").exists()


def test_what_cannot_be_trained_is_refused(tiny, tmp_path):
    dataset = write(tmp_path)
    with pytest.raises(UsageError, match="library/"):
        train(Judge.load("strong", model="absent/model"), dataset, tmp_path / "made")
    with pytest.raises(UsageError, match="on this machine"):
        train(Judge.load(model="openai:gpt-5"), dataset, tmp_path / "made")
    long = write(tmp_path, lambda rows: first(rows, rubrics=[{"question": "Why? " * 400, "label": True}]))
    with pytest.raises(UsageError, match="line 1: The prompt takes"):
        train(load(tiny("smolvlm")), long, tmp_path / "made")


def test_a_picture_or_a_group_never_lies_on_both_sides(tmp_path):
    def tied(rows):
        shutil.copy(tmp_path / "0.png", tmp_path / "1.png")
        return [row | {"group": (n + 1) // 2} for n, row in enumerate(rows)]

    groups = syllabus(write(tmp_path, tied)).groups
    assert [groups.index(group) for group in groups] == [0, 0, 0, 3, 3, 5, 5, 7]


def test_lessons_are_what_the_judge_asks(tmp_path):
    save_clip(tmp_path / "clip.mp4", clip(1).frames, fps=2)
    rubrics = [
        {"question": "Is the cup red?", "criterion": "Subject", "shows": "a red cup", "label": True},
        {"question": "Is the music loud?", "criterion": "Music", "label": False},
        {"question": "Is it unlabelled?"},
    ]
    dataset = write(tmp_path, lambda rows: first(rows, candidate="clip.mp4", rubrics=rubrics), 3)
    for name, prompts in [("absent/SmolVLM", 2), ("absent/large", 1)]:
        found = syllabus(dataset, load(name))
        lessons = lessons_of([next(iter(found))])
        assert [(each.ask.questions, each.labels) for each in lessons] == [
            (["Is the cup red?"], [True])
        ] * prompts
        assert found.counts["labels_never_asked"] == 1


def test_a_balanced_prompt_keeps_its_shuffled_order(tiny, tmp_path):
    learner, lesson = talkative(tiny, "qwen3-vl", tmp_path)
    truth = dict(zip(lesson.ask.questions, lesson.labels, strict=True))
    shuffled = [e for e in balanced([lesson] * 20, 0) if e.ask.questions != sorted(e.ask.questions)]
    assert shuffled and all(each.labels == [truth[q] for q in each.ask.questions] for each in shuffled)
    tokenizer, ask = learner.engine.chat.processor.tokenizer, shuffled[0].ask
    listed = tokenizer.encode(joint_prompt(ask.questions), add_special_tokens=False)[1:-1]
    assert str(listed)[1:-1] in str(learner._draw(shuffled[0], 0).prompt.trunk)


def test_labels_from_a_review_are_trainable(tmp_path):
    rows = [result(f"r{n}", 0, said(n / 4), group=n // 2) for n in range(4)]
    with LabelFile(tmp_path / "labels.jsonl") as file:
        for item in queue_of(write_results(tmp_path / "in", rows), file).items:
            if len(item.rows) == 2:
                file.save(item, Label(preference="a"))
            else:
                answer = {"rubrics": {"Is it so?": item.id == "r1"}}
                file.save(item, Label(rating=1) if item.id == "r3" else Label(**answer))
    found = syllabus(Dataset(tmp_path / "labels.jsonl"), Judge.load(model="absent/SmolVLM"))
    lessons = sorted((each.ask.questions, each.labels) for each in lessons_of(list(found)))
    assert lessons == [(["Is it so?"], [label]) for label in (False, False, True)]


@pytest.mark.parametrize("name", ["default", "driving"])
def test_the_trained_judge_asks_what_was_taught(tmp_path, name):
    """Untrained, a one-picture model is asked probes or checks in place of these rubrics."""
    rubric = {"question": "Is the cup red?", "criterion": "Subject", "shows": "a red cup"}
    if name == "driving":
        rubric = {"question": "Is the action safe?", "criterion": "Safety"}

    def change(rows):
        for n, row in enumerate(rows):
            row["rubrics"] = [rubric | {"label": n == 0}]
            if name == "driving":
                row |= {"source": row.pop("candidate"), "response": "The light is red, so I stop."}
        return rows

    judge, dataset = Judge.load(name, model="absent/SmolVLM"), write(tmp_path, change, 2)
    [lesson, _] = lessons_of(list(syllabus(dataset, judge)))

    def seen(prefix):
        return [part if isinstance(part, str) else part.digest for part in prefix]

    taught = seen(lesson.ask.prefix), lesson.ask.questions
    model = ScriptedModel(lambda prefix, question: 0.8 if (seen(prefix), [question]) == taught else 0.1)
    [verdict] = Judge(trained_folder(judge), model).score_batch(next(iter(dataset)).samples())
    assert [a.probability for a in verdict.rubrics if a.label] == [pytest.approx(0.8)]


@pytest.mark.slow
def test_two_processes_make_the_update_that_one_does(tiny, tmp_path):
    # Seven prompts in batches of three: shares are unequal, and in the last batch one process has none.
    dataset = write(tmp_path, count=9)
    settings = GRPO.model_copy(update={"updates": 2, "held_out": 0.22})
    one = train(load(tiny("smolvlm"), layout="joint"), dataset, tmp_path / "one", settings)
    assert one.data["training_prompts"] == 7
    with socket.socket() as free:
        free.bind(("127.0.0.1", 0))
        port = free.getsockname()[1]
    command = [sys.executable, "-m", "torch.distributed.run", "--nproc-per-node=2", "--master-addr=127.0.0.1"]
    command += [
        f"--master-port={port}",
        "--no-python",
        sys.executable,
        "-c",
        "from sightcheck.cli import *; main()",
    ]
    command += ["train", dataset.path, "-o", tmp_path / "two", "--model", tiny("smolvlm"), "--layout=joint"]
    command += ["--precision=float32", "--setting=single", "--device=cpu"]
    command += [f"--{k.replace('_', '-')}={getattr(settings, k)}" for k in settings.model_fields_set]
    loopback = {"GLOO_SOCKET_IFNAME": "lo", "SIGHTCHECK_CACHE": str(tmp_path / "cache")}
    subprocess.run(command, check=True, timeout=500, env=os.environ | loopback)

    base = load_file(f"{tiny('smolvlm')}/model.safetensors")
    assert max((value - base[name]).abs().max() for name, value in weights(tmp_path / "one").items()) > 0.01
    torch.testing.assert_close(weights(tmp_path / "two"), weights(tmp_path / "one"), rtol=0, atol=1e-4)
    brier = Card.read(tmp_path / "two").held_out["Brier score"].value
    assert brier == pytest.approx(one.held_out["Brier score"].value, abs=1e-4)
