import json
import re
import sys
from pathlib import Path

import pytest
import torch
from PIL import Image
from torchvision.transforms.functional import to_pil_image

sys.path.append(str(Path(__file__).parents[2]))

from recipes.flow_editor import grpo
from recipes.flow_editor.__main__ import main
from recipes.flow_editor.judges import count_pairs
from recipes.flow_editor.scenes import PAINTS, SIDE, Scenes


def seeded(seed=0):
    return torch.Generator().manual_seed(seed)


class Dimmer(torch.nn.Module):
    """An editor whose every picture is one shade of grey."""

    def __init__(self):
        super().__init__()
        self.shade = torch.nn.Parameter(torch.zeros(()))

    def forward(self, noisy, time, sources, words):
        return (noisy - self.shade) / time


def steady(noisy, time, sources, words):
    return torch.ones_like(noisy)


@pytest.mark.parametrize(
    ("step", "mean", "spread", "log_prob"),
    [
        # t = 1, dt = -1/21, variance 0.49 x 21 = 10.29, drift 1 + 10.29 / 2 x 2 = 11.29
        (0, 1.462381, 0.7, -0.780423),
        # t = 8/9, dt = -4/45, variance 0.49 x 8 = 3.92, drift 1 + 3.92 x 9/16 x (2 + 1/9) = 5.655
        (2, 1.497333, 0.590292, -0.746722),
    ],
)
def test_a_step_from_2_at_velocity_1_is_as_worked_by_hand(step, mean, spread, log_prob):
    following = grpo.sde_step(steady, torch.tensor(2.0), step, None, None)
    found = following.mean, following.stddev, following.log_prob(torch.tensor(1.0))
    assert [each.item() for each in found] == pytest.approx([mean, spread, log_prob], abs=1e-4)


def test_a_rollout_records_the_likelihood_of_the_path_that_it_took():
    rollouts = grpo.roll_out(steady, torch.zeros(4, 3, 2, 2), None, seeded())
    before, after = rollouts.path[:, 0], rollouts.path[:, 1]
    mean = before - (1 + 10.29 / 2 * before) / 21
    by_hand = (-((after - mean) ** 2) / (2 * 0.49) - 0.562264).sum(dim=(1, 2, 3))  # ln(0.7 sqrt(2 pi))
    assert rollouts.log_probs[:, 0].tolist() == pytest.approx(by_hand.tolist(), abs=1e-3)
    # The deterministic steps go on from time 0.8.
    assert torch.allclose(rollouts.edits, ((rollouts.path[:, -1] - 0.8) / 2 + 0.5).clamp(0, 1), atol=1e-5)


def test_the_noisy_steps_keep_near_the_marginals_of_the_ode():
    path = grpo.roll_out(Dimmer(), torch.zeros(50, 3, SIDE, SIDE), None, seeded()).path
    assert path.std(dim=(0, 2, 3, 4)).tolist() == pytest.approx([1, 20 / 21, 8 / 9, 0.8], rel=0.15)


def test_advantages_are_relative_to_rivals():
    advantages = grpo.group_advantages(torch.tensor([0.0, 1.0] * 4 + [0.5] * 8))
    half = 0.5 / (2 / 15) ** 0.5
    assert advantages.tolist() == pytest.approx([-half, half] * 4 + [0] * 8, abs=1e-3)


def test_clipping_caps_a_gain_and_never_a_loss():
    gain = grpo.clipped_gain(torch.tensor([2, 0.5, 2, 0.5]), torch.tensor([1, 1, -1, -1]))
    assert gain.tolist() == pytest.approx([1.2, 0.5, -2, -0.8])


@pytest.mark.parametrize("sign", [1, -1])
def test_tuning_follows_the_reward(sign):
    class Drifter(Dimmer):
        def forward(self, noisy, time, sources, words):
            return noisy - self.shade

    def brightness(images, prompts, metadata, ref_images):
        return {"avg": (sign * images.mean(dim=(1, 2, 3))).tolist()}, {}

    editor = Drifter()
    assert len(list(grpo.tune(editor, brightness, 4, seeded()))) == 4
    assert sign * editor.shade > 6 * grpo.LEARNING_RATE  # of 8 steps


@pytest.fixture
def scene():
    """On white: a red block that should turn blue, and a green one."""
    masks = torch.zeros(1, 2, SIDE, SIDE)
    masks[0, 0, :4, :4] = masks[0, 1, -4:, -4:] = 1
    return Scenes(torch.ones(1, 3), masks, torch.tensor([[0, 1]]), torch.tensor([1]), torch.tensor([2]))


def painted(named, other, background=1.0):
    picture = torch.full((1, 3, SIDE, SIDE), background)
    picture[0, :, :4, :4], picture[0, :, -4:, -4:] = named[:, None, None], other[:, None, None]
    return picture


RED, GREEN, BLUE, _ = PAINTS


@pytest.mark.parametrize(
    ("edit", "errors", "success", "followed", "preserved"),
    [
        (painted(BLUE, GREEN), [0, 0, 0], True, True, True),
        (painted(BLUE + 0.14, GREEN), [0.14, 0, 0], True, True, True),
        (painted(BLUE - 0.16, GREEN), [0.16, 0, 0], False, False, True),
        # Red to blue is (180, 40, 180) of 255, and green to blue (0, 90, 160).
        (painted(RED, GREEN), [0.583422, 0, 0], False, False, True),
        (painted(BLUE, BLUE), [0, 0.415637, 0], False, True, False),
        (painted(BLUE, GREEN, 0.8), [0, 0, 0.2], False, True, False),
    ],
)
def test_true_success_is_as_worked_by_hand(scene, edit, errors, success, followed, preserved):
    assert scene.instructions == ["Make the square blue."]
    assert scene.errors(edit)[0].tolist() == pytest.approx(errors, abs=1e-4)
    found = {name: right.item() for name, right in scene.measure(edit).items()}
    assert found == {"success": success, "followed": followed, "preserved": preserved}


def test_a_source_never_succeeds_and_36_percent_of_demonstrations_do():
    scenes = Scenes.draw(2000, seeded())
    assert not scenes.measure(scenes.sources)["success"].any()
    success = scenes.measure(scenes.demonstrations(seeded(1)))["success"]
    assert success.float().mean().item() == pytest.approx(0.6 * 0.6, abs=0.03)


def test_only_rivals_are_paired_and_a_tie_is_not_right():
    rewards = torch.tensor([[0.5, 0.5, 0.1], [0.9, 0.8, 0.7]])
    success = torch.tensor([[True, False, False], [False, False, False]])
    assert count_pairs(rewards, success) == {"pairs": 2, "right": 1}


def test_a_folder_of_other_sizes_is_refused(tmp_path, capsys):
    (tmp_path / "sizes.json").write_text('{"pool": 3}')
    with pytest.raises(SystemExit):
        main([str(tmp_path), "--quick"])
    assert "other sizes" in capsys.readouterr().err


@pytest.mark.real
def test_the_quick_run_goes_through_every_stage_and_resumes(tmp_path, capsys, monkeypatch):
    command = [str(tmp_path), "--quick", "--seeds", "7"]
    main(command)
    report, folder = capsys.readouterr().out, tmp_path / "seed-7"
    assert "| Tuned, weight 12 |" in report
    with Image.open(tmp_path / "curve.png") as picture:
        assert picture.width > picture.height
    pool = [json.loads(line) for line in (folder / "pool.jsonl").read_text().splitlines()]
    assert {key for row in pool for key in row} == {"instruction", "source", "candidate"}

    usual, raised = (json.loads((folder / f"weight-{w}.json").read_text())[1] for w in ("1.5", "12"))
    assert usual["sightcheck/failed"] == raised["sightcheck/failed"] == 0
    # The first rollouts are the same, so only the weight sets their rewards apart.
    kept = "sightcheck/Content Preservation"
    assert usual[kept] == raised[kept]
    assert abs(raised["avg"] - raised[kept]) < abs(usual["avg"] - usual[kept])

    (folder / "weight-12.json").unlink()
    done = [folder / name for name in ("pretrained.safetensors", "student/CARD.md", "weight-1.5.json")]
    times = [path.stat().st_mtime_ns for path in done]
    main(command)
    assert capsys.readouterr().out == report
    assert [path.stat().st_mtime_ns for path in done] == times

    monkeypatch.chdir(folder)
    page = (Path(__file__).parents[2] / "docs/flow-grpo.md").read_text(encoding="utf-8")
    scenes = Scenes.draw(2, seeded())
    sources = list(map(to_pil_image, scenes.sources))
    names = {"edits": scenes.answers, "instructions": scenes.instructions, "sources": sources}
    exec(re.search(r"```python\n(.*?)```", page, re.DOTALL)[1], names)
    assert [0 < reward < 1 for reward in names["rewards"]] == [True, True]
