"""The real packages, with a live server. verl and ms-swift have pins, so they run only where installed."""

import asyncio
import os
import zlib
from types import SimpleNamespace

import numpy as np
import pytest
from serving import INSTRUCTION, SOURCE, edit
from text_policy import swift_plugin

from sightcheck.rewards import Reward
from sightcheck.rewards.trl import TRLReward

pytestmark = pytest.mark.slow

WORDS = ["<pad>", "<end>", "<unk>", "crash", "0", "1", "2", "3", "4", "5"]


@pytest.fixture(autouse=True)
def no_usage_reports(monkeypatch):
    monkeypatch.setenv("HF_HUB_DISABLE_TELEMETRY", "1")
    monkeypatch.setenv("RAY_USAGE_STATS_ENABLED", "0")
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_DISABLE_TELEMETRY", True)
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_OFFLINE", True)


@pytest.fixture
def source(tmp_path):
    SOURCE.save(path := tmp_path / "source.png")
    return os.fspath(path)


@pytest.fixture
def tokenizer():
    from tokenizers import Tokenizer, models, pre_tokenizers
    from transformers import PreTrainedTokenizerFast

    words = Tokenizer(models.WordLevel({word: n for n, word in enumerate(WORDS)}, "<unk>"))
    words.pre_tokenizer = pre_tokenizers.Whitespace()
    return PreTrainedTokenizerFast(tokenizer_object=words, pad_token="<pad>", eos_token="<end>")


def draw(completion):
    return edit(zlib.crc32(completion.encode()) % 1000)


@pytest.mark.parametrize(
    "others", [[], [lambda completions, **_: [1.0] * len(completions)]], ids=["alone", "beside"]
)
def test_grpo_trains_on_a_live_servers_rewards(url, judge, source, tokenizer, tmp_path, others):
    trl = pytest.importorskip("trl")
    import torch
    from datasets import Dataset
    from transformers import LlamaConfig, LlamaForCausalLM

    completions, steps = [], []

    def render(completion, row):
        completions.append(completion)
        if len(completions) % 4 == 2:
            raise OSError("the renderer broke")
        return draw(completion)

    class Watched(trl.GRPOTrainer):
        def _calculate_rewards(self, *arguments):
            rewards = super()._calculate_rewards(*arguments)
            steps.append({"rewards": rewards[:, 0].tolist()})
            return rewards

        def _generate_and_score_completions(self, inputs):
            output = super()._generate_and_score_completions(inputs)
            steps[-1]["advantages"] = output["advantages"].tolist()
            return output

    torch.manual_seed(0)
    sizes = {"hidden_size": 16, "intermediate_size": 32, "num_hidden_layers": 1, "num_attention_heads": 2}
    model = LlamaForCausalLM(LlamaConfig(vocab_size=len(WORDS), pad_token_id=0, eos_token_id=1, **sizes))
    before = model.lm_head.weight.detach().clone()
    config = trl.GRPOConfig(
        tmp_path / "run", max_steps=3, per_device_train_batch_size=4, num_generations=4, learning_rate=0.01,
        max_completion_length=4, generation_kwargs={"suppress_tokens": [0, 1, 2]}, logging_steps=1,
        use_cpu=True, bf16=False, report_to="none", save_strategy="no",
    )  # fmt: skip
    trainer = Watched(
        model,
        reward_funcs=[TRLReward(Reward(url), render), *others],
        args=config,
        train_dataset=Dataset.from_list([{"prompt": INSTRUCTION, "source": source}] * 4),
        processing_class=tokenizer,
    )
    trainer.train()

    direct = [judge.score(INSTRUCTION, source=SOURCE, candidate=draw(text)).score for text in completions]
    for step, expected in zip(steps, np.reshape(direct, (3, 4)), strict=True):
        assert np.delete(step["rewards"], 1) == pytest.approx(np.delete(expected, 1))
        assert np.isnan(step["rewards"][1]) == (not others)
        assert step["advantages"][1] == pytest.approx(0, abs=1e-3) and max(step["advantages"]) > 0.5
    assert trainer.state.log_history[0]["sightcheck/failed"] == 0.25
    assert model.lm_head.weight.isfinite().all() and not model.lm_head.weight.equal(before)


def test_verl_loads_the_adapter_and_its_manager_calls_it(url, judge, source, tokenizer):
    verl = pytest.importorskip("verl")
    import torch
    from omegaconf import OmegaConf
    from verl.experimental.reward_loop.reward_manager.naive import NaiveRewardManager
    from verl.trainer.ppo.reward import get_custom_reward_fn

    weights = {"Content Preservation": 4}
    options = {
        "reward": {"judge": url, "weights": weights},
        "render": "text_policy:render",
        "categories": ["Visual Editing"],
    }
    function = {"path": "pkg://sightcheck.rewards.verl", "name": "compute_score", "reward_kwargs": options}
    config = OmegaConf.create({"reward": {"custom_reward_function": function}})
    row = {
        "data_source": "x",
        "reward_model": {"ground_truth": INSTRUCTION},
        "extra_info": {"source": source},
    }
    data = verl.DataProto.from_dict(
        {
            "responses": torch.tensor([[WORDS.index("2")]]),
            "attention_mask": torch.ones(1, 1, dtype=torch.long),
        },
        {name: np.array([value], object) for name, value in row.items()},
    )

    async def run():
        return await NaiveRewardManager(config, tokenizer, get_custom_reward_fn(config)).run_single(data)

    result, direct = (
        asyncio.run(run()),
        judge.with_formula(weights).score(INSTRUCTION, source=SOURCE, candidate=edit(2)),
    )
    assert result["reward_score"] == direct.score
    assert result["reward_extra_info"]["Visual Editing"] == direct.categories["Visual Editing"]


def test_ms_swift_registers_the_snippet_and_its_loop_calls_it(url, judge, source):
    pytest.importorskip("swift")
    from swift.rewards import orms
    from swift.rl_core.data import GRPOSample
    from swift.rl_core.grpo_algorithm import compute_rewards_per_func

    exec(swift_plugin(url), {})
    asked = {"role": "user", "content": INSTRUCTION}
    samples = [
        GRPOSample.from_row({"messages": [asked, {"role": "assistant", "content": text}], "source": source})
        for text in ("0", "1", "crash")
    ]
    rewards = compute_rewards_per_func(samples, [orms["sightcheck"](args=SimpleNamespace())], None, "cpu")
    direct = [judge.score(INSTRUCTION, source=SOURCE, candidate=edit(n)).score for n in (0, 1)]
    assert rewards[:, 0].tolist() == pytest.approx([*direct, np.mean(direct)])
