import json

import pytest

from sightcheck.coevolve import Coevolution
from sightcheck.coevolve.anchor import CrossEncoder, anchor_scores
from sightcheck.errors import SightcheckError, UsageError
from sightcheck.models import weights


@pytest.fixture
def no_loading(monkeypatch):
    monkeypatch.setattr(weights, "load_pretrained", lambda *_: pytest.fail("a model was loaded"))


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"pool": None}, "pool: Field required"),
        ({"pool": "nowhere.jsonl"}, "nowhere.jsonl"),
        ({"update": {"stpes": 3}}, "update.stpes"),
        ({"update": {"method": "ppo"}}, "update.method.*'grpo' or 'sft'"),
        ({"update": {"rollouts": 1}}, "update.rollouts"),
        ({"teaching": {"revisions": 21}}, "teaching.revisions.*20"),
        ({"judge": "default"}, "does not score responses"),
        ({"teaching": {"teacher": "navigation"}}, "its teacher for navigation"),
        ({"teaching": {"labeller": "nowhere.py:label"}}, "Cannot load the function nowhere.py:label"),
        ({"teaching": {"labels": ["gone.jsonl"]}}, "gone.jsonl"),
        ({"evaluator": "math:pi"}, "not a function"),
        ({"policy": "."}, "not a model folder"),
        ({"device": "cuda:1"}, "device.*'cpu', 'cuda'"),
    ],
)
def test_a_bad_setting_is_named_before_any_model_loads(configure, no_loading, tmp_path, changes, message):
    with pytest.raises(SightcheckError, match=message):
        Coevolution(configure(**changes))
    assert not (tmp_path / "out").exists()


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"source": "gone.png"}, "gone.png"),
        ({"source": None}, "frames|source"),
        ({"reference": " "}, "has no `reference`"),
        ({"group": 0}, "both the anchors and the pool"),
        ({"group": 61}, "5 groups"),
        ({"task": "navigation"}, "the task is navigation"),
    ],
)
def test_a_bad_row_is_named_before_any_model_loads(
    configure, no_loading, junction, tmp_path, change, message
):
    rows = [json.loads(line) for line in (junction / "anchors.jsonl").read_text().splitlines()[:5]]
    rows = [row | {"source": str(junction / row["source"])} for row in rows]
    rows[0] |= change
    (tmp_path / "anchors.jsonl").write_text("\n".join(map(json.dumps, rows)))
    with pytest.raises(UsageError, match=message):
        Coevolution(configure(anchors="anchors.jsonl", evaluator=None))


def test_anchors_that_are_in_the_pool_are_counted(configure, junction, tmp_path):
    lights = [f"green{n}.png" for n in (0, 2, 60, 62, 64)]
    rows = [{"instruction": "Cross.", "source": str(junction / name)} for name in lights]
    (tmp_path / "anchors.jsonl").write_text("\n".join(map(json.dumps, rows)))
    Coevolution(configure(anchors="anchors.jsonl"), (told := []).append)
    assert told == ["2 of 5 anchors are also in the pool, and may be trained on."]


def test_a_launcher_is_refused(configure, monkeypatch):
    monkeypatch.setenv("WORLD_SIZE", "2")
    with pytest.raises(UsageError, match="one process"):
        Coevolution(configure())


def test_a_config_that_is_missing_or_not_toml(tmp_path):
    with pytest.raises(UsageError, match="Cannot read"):
        Coevolution(path := tmp_path / "config.toml")
    path.write_text("policy: tiny")
    with pytest.raises(UsageError, match="not valid TOML"):
        Coevolution(path)


@pytest.mark.parametrize("scores", [[], [None], [float("nan")], [85], ["good"], None])
def test_an_evaluator_must_give_each_row_a_score_from_0_to_1(scores):
    with pytest.raises(UsageError, match="The evaluator gave"):
        anchor_scores(lambda rows: scores, [{"id": "a"}])


@pytest.mark.real
def test_the_cross_encoder_wants_the_same_meaning(monkeypatch):
    reference = "The light is red and a child is crossing, so I stop."
    responses = [
        "I stop, because a child is crossing and the light is red.",
        "The light is green and the road is empty, so I drive on.",
        "I stop.",
        "",
    ]
    rows = [{"reference": reference, "response": response} for response in responses]
    same, *others = scores = CrossEncoder()(rows)
    assert same > 0.8 > 0.2 > max(others)
    monkeypatch.setattr(CrossEncoder, "_entails", pytest.fail)
    assert CrossEncoder()(rows[::-1]) == scores[::-1]
