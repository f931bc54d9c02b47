import subprocess
import sys

import pytest
import torch
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

from sightcheck.errors import UsageError
from sightcheck.metrics import Estimate
from sightcheck.train import Card, Schedule, Workspace, fit, loop, workspace

POINTS = [torch.tensor([n / 10, (n % 3) / 3]) for n in range(10)]
SCHEDULE = Schedule(epochs=3, batch_size=4, learning_rate=0.05, updates=2)
CARD = Card(
    method="Test",
    base_model="a`|<b>",
    data={"rows": 3},
    labels={"model-labelled": 7},
    settings={},
    held_out={"accuracy": Estimate(value=0.5, low=0.25, high=0.75)},
)


def train(folder, schedule=SCHEDULE, dropout=0.0, data="points", scores=None, **options):
    with loop.seeded(0):
        module = torch.nn.Sequential(torch.nn.Linear(2, 8), torch.nn.Dropout(dropout), torch.nn.Linear(8, 1))

    def loss(batch):
        points = torch.stack(batch.examples)
        noise = torch.tensor([seed % 7 / 70 for seed in batch.seeds])
        return (module(points)[:, 0] - points.sum(1) - noise).square().mean()

    def weights():
        return torch.nn.utils.parameters_to_vector(module.parameters()).detach()

    validate = scores and (lambda: scores(weights()))
    with Workspace(folder, {"data": data}).held() as held:
        return fit(module, POINTS, loss, schedule, held, validate=validate, **options), weights()


def stop_at(step):
    def progress(done, total):
        if done == step:
            raise KeyboardInterrupt

    return progress


@pytest.mark.parametrize("step", [2, 3, 7])
def test_resumes_exactly(tmp_path, monkeypatch, step):
    monkeypatch.setattr(loop, "CHECKPOINT_SECONDS", 0)
    options = {"dropout": 0.3, "scores": lambda weights: weights.sum()}
    whole, expected = train(tmp_path / "whole", **options)
    with pytest.raises(KeyboardInterrupt):
        train(tmp_path / "cut", progress=stop_at(step), **options)
    steps = []
    resumed, found = train(tmp_path / "cut", progress=lambda done, _: steps.append(done), **options)
    assert steps == list(range(step + 1, 10))
    assert resumed == whole and torch.equal(found, expected)


def test_dividing_a_batch_changes_nothing(tmp_path):
    torch.testing.assert_close(train(tmp_path / "a", at_once=3)[1], train(tmp_path / "b")[1])


def test_keeps_the_best_state_and_logs(tmp_path):
    seen = []
    fitted, weights = train(tmp_path, scores=lambda w: [0.1, 0.9, 0.5][seen.append(w) or len(seen) - 1])
    assert (fitted.steps, fitted.best_epoch) == (9, 2) and torch.equal(weights, seen[1])
    events = EventAccumulator(str(tmp_path / "training/logs")).Reload()
    assert [event.step for event in events.Scalars("validation")] == [3, 6, 9]
    assert events.Scalars("loss")[-1].value < events.Scalars("loss")[0].value


def test_refuses_another_run(tmp_path):
    train(tmp_path)
    with pytest.raises(UsageError, match="differs in: data"):
        train(tmp_path, data="others")
    with pytest.raises(UsageError, match="differs in: seed"):
        train(tmp_path, SCHEDULE.model_copy(update={"seed": 1}))
    (tmp_path / "training/checkpoint.safetensors").write_bytes(b"half")
    with pytest.raises(UsageError, match="damaged"):
        train(tmp_path)


def test_refuses_a_folder_that_is_not_its_own(tmp_path):
    (tmp_path / "judge.toml").write_text("mine")
    with pytest.raises(UsageError, match="not empty"):
        train(tmp_path)
    assert [path.name for path in tmp_path.iterdir()] == ["judge.toml"]
    with Workspace(tmp_path / "new", {}).held(), pytest.raises(UsageError, match="Another command"):
        train(tmp_path / "new")


def test_a_run_that_made_nothing_gives_way(tmp_path):
    with pytest.raises(KeyboardInterrupt):
        train(tmp_path, progress=stop_at(1))
    assert train(tmp_path, data="others")[0].steps == 9


def test_divergence_is_an_error(tmp_path):
    with pytest.raises(UsageError, match="diverged"):
        train(tmp_path, Schedule(epochs=9, learning_rate=1e30))


def test_the_card_finishes_a_run(tmp_path):
    train(tmp_path)
    with Workspace(tmp_path, {"data": "points"}).held() as held:
        assert not held.finished
        CARD.write(tmp_path)
    assert held.finished and not held.checkpoint.exists() and Card.read(tmp_path) == CARD
    text = (tmp_path / "CARD.md").read_text()
    assert "0.500 (0.250 to 0.750)" in text and "| model-labelled | 7 |" in text and "a`" not in text


def test_a_missing_extra_names_the_remedy(tmp_path, monkeypatch):
    monkeypatch.setattr(workspace, "find_spec", lambda name: None if name == "peft" else name)
    with pytest.raises(UsageError, match=r'needs peft. In the Sightcheck folder, .* install "\.\[train\]"'):
        Workspace(tmp_path, {})


def test_importing_is_light():
    code = "import sys, sightcheck.train; sys.exit('torch' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0
