"""Text through the server, the client and each adapter. Every reward must equal `Judge.score`."""

import sys
from types import SimpleNamespace

import numpy as np
import pytest
from responding import BRAKING, GOAL, GROUNDED, RESPONSES, direct, small, street
from serving import data_uri, png, serving
from text_policy import swift_plugin

from sightcheck import Sample
from sightcheck.rewards import Reward, RewardError, verl
from sightcheck.rewards.trl import TRLReward
from sightcheck.runs import Dataset

FRAME, N = street("van"), len(RESPONSES)


@pytest.fixture(scope="module")
def live(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("SIGHTCHECK_CACHE", str(tmp_path_factory.mktemp("cache")))
        judge = small()
    with serving(judge) as live:
        yield live


@pytest.fixture(params=["local", "remote"])
def reward(request, live):
    return Reward(small() if request.param == "local" else live.url)


@pytest.fixture
def scores():
    found = [verdict.score for verdict in direct(small())]
    assert found[0] > found[1] > found[2] > 0 and found[3:] == [0, 0, 0]
    return found


def test_the_json_api(live):
    row = {"instruction": GOAL, "source": data_uri(FRAME), "action": BRAKING}
    reply = live.post("/v1/score", {"samples": [row | {"response": each} for each in RESPONSES]})
    assert reply.json()["verdicts"] == [verdict.model_dump(mode="json") for verdict in direct(small())]
    assert live.post("/v1/score", {"samples": [row]}).status == 422


def test_the_client_takes_any_form_of_action(reward, scores):
    actions = [BRAKING, np.array(BRAKING), {"speeds": BRAKING}, "8,6,4,2", "slow down"]
    samples = [Sample(GOAL, sources=[FRAME], response=GROUNDED, action=each) for each in actions]
    assert reward(samples).rewards == scores[:1] * 5


def test_trl_with_strings_and_with_messages(reward, scores):
    adapter, actions = TRLReward(reward), [BRAKING] * N
    assert adapter(prompts=[GOAL] * N, completions=RESPONSES, image=[FRAME] * N, action=actions) == scores
    prompt = [{"role": "user", "content": [{"type": "image"}, {"type": "text", "text": GOAL}]}]
    for contents in (RESPONSES, [[{"type": "text", "text": each}] for each in RESPONSES]):
        messages = [[{"role": "assistant", "content": each}] for each in contents]
        got = adapter(prompts=[prompt] * N, completions=messages, images=[[FRAME]] * N, action=actions)
        assert got == scores


def test_the_policys_faults_earn_zero_and_ours_earn_nothing(reward):
    nothing = ["", " ", [], [{"role": "assistant", "content": None}], "I stop. " * 3000]
    assert TRLReward(reward)(prompts=[GOAL] * 5, completions=nothing, source=[FRAME] * 5) == [0] * 5
    got = TRLReward(reward)(prompts=[GOAL] * 3, completions=["", "", GROUNDED], source=[None, b"x", None])
    assert got == [None] * 3


def test_verl(reward, scores):
    def call(text, **info):
        return verl.compute_score("x", text, GOAL, info, reward=reward, categories=["ground"])

    results = [
        call(each, source=np.array([png(FRAME)], object), action=np.array(BRAKING)) for each in RESPONSES
    ]
    assert [result["score"] for result in results] == scores
    assert [result["ground"] for result in results] == [v.categories["ground"] for v in direct(small())]
    with pytest.raises(RewardError, match="needs a source"):
        call(GROUNDED)


def test_the_ms_swift_snippet_without_its_renderer(live, scores, monkeypatch):
    swift = SimpleNamespace(ORM=object, orms={})
    monkeypatch.setitem(sys.modules, "swift.rewards", swift)
    exec(swift_plugin(live.url).replace(" render,", ""), {})
    messages = [[{"role": "user", "content": GOAL}, {"role": "assistant", "content": c}] for c in RESPONSES]
    images = [[{"bytes": png(FRAME), "path": None}]] * N
    assert (
        swift.orms["sightcheck"]()(RESPONSES, messages=messages, images=images, action=[BRAKING] * N)
        == scores
    )


def test_logged_rollouts_score_the_same_again(tmp_path, scores):
    reward = Reward(small(), log_to=tmp_path, log_share=1)
    reward([Sample(GOAL, sources=[FRAME], response=each, action=BRAKING) for each in RESPONSES])
    samples = [row.samples()[0] for row in Dataset(tmp_path / "rollouts.jsonl")]
    assert [verdict.score for verdict in small().score_batch(samples)] == scores
