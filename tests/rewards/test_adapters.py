"""Each adapter under its trainer's exact call. Every reward must equal `Judge.score`."""

import re
import sys
from concurrent.futures import ThreadPoolExecutor
from importlib import import_module
from types import SimpleNamespace

import numpy as np
import pytest
import torch
from serving import INSTRUCTION, SOURCE, edit, frames
from text_policy import render, swift_plugin

from sightcheck import Pixels, Sample
from sightcheck.errors import UsageError
from sightcheck.rewards import RewardError, verl
from sightcheck.rewards.flow_grpo import FlowGRPOReward
from sightcheck.rewards.trl import TRLReward

TONE = np.sin(np.arange(20_000, dtype=np.float32) / 9)[None]


def chw(picture):
    return torch.from_numpy(np.array(picture)).movedim(-1, -3)


def floats(*pictures):
    return torch.stack([chw(picture) for picture in pictures]) / 255


@pytest.fixture
def scores(judge):
    return [judge.score(INSTRUCTION, source=SOURCE, candidate=edit(n)).score for n in range(3)]


class Trainer:
    """As much of TRL's as a reward sees."""

    def __init__(self, *reward_funcs):
        self.reward_funcs, self.logged = reward_funcs, {}

    def log_metric(self, name, value):
        self.logged[name] = value

    def call(self, completions, prompts=None, **columns):
        return self.reward_funcs[0](
            prompts=prompts or [INSTRUCTION] * len(completions),
            completions=completions,
            completion_ids=[[1]] * len(completions),
            trainer_state=None,
            log_extra=print,
            log_metric=self.log_metric,
            **{"source": [SOURCE] * len(completions)} | columns,
        )


def test_trl_plain_and_conversational(reward, scores):
    trainer = Trainer(TRLReward(reward, render, name="look"))
    assert trainer.call(["0", "1", "2", "nothing", " "]) == [*scores, 0, 0]
    assert trainer.logged["look/forfeit"] == 0.4 and 0 < trainer.logged["look/Visual Editing"] < 1

    asked = [{"type": "image", "image": SOURCE}, {"type": "text", "text": INSTRUCTION}]
    prompt = [{"role": "system", "content": "Draw."}, {"role": "user", "content": asked}]
    assert trainer.call([[{"role": "assistant", "content": "2"}]], [prompt]) == scores[2:]
    assert trainer.call(["1"], ["Answer with a number."], instruction=[INSTRUCTION]) == scores[1:2]
    with pytest.raises(UsageError, match="equally long"):
        trainer.call(["0", "1"], source=[SOURCE])


def test_trl_abstains_only_where_none_is_not_a_penalty(reward, scores):
    adapter, group = TRLReward(reward, render), ["0", "crash", "1", "2"]
    assert Trainer(adapter).call(group) == [scores[0], None, *scores[1:]]
    assert Trainer(adapter).call(["crash"] * 4) == [None] * 4
    Trainer(adapter).call(["7"], ["Not a rival."])
    assert Trainer(adapter, len).call(group)[1] == pytest.approx(np.mean(scores))


def test_render_may_give_a_whole_sample(reward, scores):
    adapter = TRLReward(reward, lambda text, row: Sample(row["goal"], edit(int(text)), [SOURCE]))
    assert adapter(prompts=["?"], completions=["1"], goal=[INSTRUCTION]) == scores[1:2]


def test_the_ms_swift_snippet_in_the_docs(url, scores, monkeypatch):
    swift = SimpleNamespace(ORM=type("ORM", (), {"__init__": lambda self, args: None}), orms={})
    monkeypatch.setitem(sys.modules, "swift.rewards", swift)
    exec(swift_plugin(url), {})
    completions = ["0", "crash", "1", "2"]
    messages = [
        [{"role": "user", "content": INSTRUCTION}, {"role": "assistant", "content": c}] for c in completions
    ]
    got = swift.orms["sightcheck"](args=None)(
        completions, messages=messages, source=[SOURCE] * 4, trainer_state=1
    )
    assert got == pytest.approx([scores[0], np.mean(scores), *scores[1:]])


def test_verl(where, scores):
    options = {
        "reward": {"judge": where},
        "render": "text_policy:render",
        "categories": ["Visual Editing", "Motion"],
    }

    def call(text):
        info = {"source": np.array([SOURCE, None], object)[:1], "num_turns": None}
        return verl.compute_score(
            data_source="x", solution_str=text, ground_truth=INSTRUCTION, extra_info=info, **options
        )

    results = list(map(call, ["0", "1", "2", "nothing"]))
    assert [result["score"] for result in results] == [*scores, 0]
    assert {tuple(result) for result in results} == {("score", "forfeit", "Visual Editing", "Motion")}
    with pytest.raises(RewardError, match="render raised"):
        call("crash")


def test_verl_omni(reward, judge, scores):
    def call(pixels, info, **options):
        return verl.compute_visual_score(
            data_source="x",
            solution_image=pixels,
            ground_truth=INSTRUCTION,
            extra_info=info,
            reward=reward,
            **options,
        )["score"]

    assert call(chw(edit(1)), {"source": SOURCE}, model_name="unused") == scores[1]
    clip, info = chw(frames(1, count=3)), {"audio": torch.from_numpy(TONE), "audio_sample_rate": 16_000}
    direct = judge.score(INSTRUCTION, candidate=Pixels(clip, "TCHW", fps=2, sound=TONE, sample_rate=16_000))
    assert call(clip, info, layout="TCHW", fps=2) == direct.score
    assert call(clip.transpose(0, 1), info, layout="CTHW", fps=2) == direct.score
    with pytest.raises(RewardError, match="does not describe"):
        call(clip, info, fps=2)
    with pytest.raises(RewardError, match="range cannot be told"):
        call(floats(edit(1))[0], {})


def test_flow_grpo_with_reference_images(reward, scores):
    images = floats(edit(0), edit(1), edit(2), edit(3))
    images[3, 0, 5, 5] = torch.nan
    reward_fn = FlowGRPOReward(reward, categories=["Content Preservation"])
    with ThreadPoolExecutor(8) as pool:
        call = (images, np.array([INSTRUCTION] * 4), [{}] * 4, [SOURCE] * 4)
        results = [
            each.result() for each in [pool.submit(reward_fn, *call, only_strict=True) for _ in range(4)]
        ]
    for details, extra in results:
        assert details["avg"] == details["sightcheck"] == [*scores, 0] and extra == {}
        assert all(torch.as_tensor(v).shape == (4,) and np.isfinite(v).all() for v in details.values())
    with pytest.raises(UsageError, match="equally long"):
        reward_fn(images, [INSTRUCTION] * 3, [{}] * 4)


def test_flow_grpo_gives_a_failure_its_rivals_mean(reward, scores):
    images = floats(edit(0), edit(3), edit(1), edit(2))
    metadata = [{"source": SOURCE}, {"source": SOURCE, "task": "video-edit"}, *[{"source": SOURCE}] * 2]
    details, _ = FlowGRPOReward(reward)(images, [INSTRUCTION] * 4, metadata, True)
    assert details["avg"] == pytest.approx([scores[0], np.mean(scores), *scores[1:]])
    assert details["sightcheck/failed"] == [0, 1, 0, 0]


def test_flow_grpo_keeps_shuffled_clips_with_their_prompts(reward, judge):
    order = [2, 0, 1]
    clips, prompts = (
        floats(*(frames(n, count=3) for n in order)).bfloat16(),
        [f"A square, take {n}." for n in order],
    )
    details, _ = FlowGRPOReward(reward, layout="NTCHW", fps=2)(clips, prompts, [{}] * 3)
    direct = [
        judge.score(p, candidate=Pixels(c, "TCHW", (0, 1), 2)) for c, p in zip(clips, prompts, strict=True)
    ]
    assert details["avg"] == [verdict.score for verdict in direct] and len(set(details["avg"])) == 3


def test_flow_grpo_and_diffusion_nft_beside_their_own_rewards(reward, scores):
    def newer(images, prompts, metadata, ref_images=None, only_strict=True):
        return {"similar": [len(ref_images)], "avg": [torch.tensor(0.25)]}, {}

    def older(images, prompts, metadata, only_strict=True):
        return {"strict": [only_strict], "avg": [0.25]}, {}

    call = (floats(edit(0)), [INSTRUCTION], [{"source": SOURCE}])
    first, _ = FlowGRPOReward(reward).beside(newer, weight=2)(*call, [SOURCE], only_strict=True)
    second, _ = FlowGRPOReward(reward).beside(older, weight=2)(*call, False)
    assert first["avg"] == second["avg"] == [0.25 + 2 * scores[0]]
    assert (first["similar"], second["strict"]) == ([1], [False])


@pytest.fixture
def flow_factory(monkeypatch):
    class PointwiseRewardModel:
        def __init__(self, config, accelerator):
            self.device = "cpu"

    module = SimpleNamespace(PointwiseRewardModel=PointwiseRewardModel, RewardModelOutput=SimpleNamespace)
    monkeypatch.setitem(sys.modules, "flow_factory.rewards", module)
    yield lambda **config: import_module("sightcheck.rewards.flow_factory").SightcheckReward(
        SimpleNamespace(**config), None
    )
    sys.modules.pop("sightcheck.rewards.flow_factory")


def test_flow_factory(flow_factory, where, judge, scores):
    model = flow_factory(reward={"judge": where}, fps=4, sample_rate=16_000)
    model(prompt=["Not a rival."], image=floats(edit(7)))
    images = [*floats(edit(0), edit(1), edit(2)), torch.zeros(5, 8, 8)]
    output = model(prompt=[INSTRUCTION] * 4, image=images, condition_images=[floats(SOURCE)] * 4)
    assert output.rewards.tolist() == pytest.approx([*scores, np.mean(scores)])

    clips = {"video": list(floats(frames(1))), "condition_videos": [floats(frames(5))]}
    output = model(prompt=[INSTRUCTION], audio=[torch.from_numpy(TONE)], **clips)
    candidate = Pixels(frames(1), fps=4, sound=TONE, sample_rate=16_000)
    direct = judge.score(INSTRUCTION, source=Pixels(frames(5), fps=4), candidate=candidate)
    assert output.rewards.tolist() == pytest.approx([direct.score])
    with pytest.raises(UsageError, match=re.escape("`reward`")):
        flow_factory()
