"""One seed: pretrain an editor, distil a student on its rollouts, and tune it on the student's rewards.

Each stage leaves a file, and is skipped when that is there.
"""

import copy
import json
import logging
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch
from safetensors.torch import load_model, save_model

from recipes.flow_editor.editor import Editor, pretrain
from recipes.flow_editor.grpo import tune
from recipes.flow_editor.judges import TEACHER, ranking, write_pool
from recipes.flow_editor.scenes import Scenes
from sightcheck import Judge
from sightcheck.coevolve.state import write_whole
from sightcheck.rewards import Reward
from sightcheck.rewards.flow_grpo import FlowGRPOReward
from sightcheck.train import DistillSettings, distill

EDITING, PRESERVATION = "Visual Editing", "Content Preservation"
WEIGHTS = (1.5, 12.0)
"""Of Content Preservation, against 3 for Visual Editing. The first is the default judge's."""
STREAMS = ("pretraining", "pool", "ranking", "tuning", "held-out")

log = logging.getLogger("flow_editor")


@dataclass(frozen=True)
class Sizes:
    pretraining_steps: int = 2400
    pool: int = 500
    epochs: int = 20
    ranking_groups: int = 12
    iterations: int = 80
    measure_every: int = 10
    held_out: int = 500


QUICK = Sizes(pretraining_steps=60, pool=14, epochs=1, ranking_groups=1, iterations=1, held_out=16)


def run(folder: Path, seed: int, sizes: Sizes) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    editor = pretrained(folder, seed, sizes)
    student = distilled(folder, editor, seed, sizes)

    if not (path := folder / "ranking.json").exists():
        log.info("Seed %d: checking how the judges rank rivals", seed)
        counts = {
            name: ranking(
                FlowGRPOReward(Reward(judge)), editor, sizes.ranking_groups, stream(seed, "ranking")
            )
            for name, judge in {"teacher": TEACHER, "student": student}.items()
        }
        write_whole(path, json.dumps(counts))

    for weight in WEIGHTS:
        if not (path := curve_path(folder, weight)).exists():
            log.info("Seed %d: tuning with a preservation weight of %g", seed, weight)
            curve = learning_curve(tuned := copy.deepcopy(editor), student, weight, seed, sizes)
            save_model(tuned, str(editor_path(folder, weight)))
            write_whole(path, json.dumps(curve))


def curve_path(folder: Path, weight: float) -> Path:
    return folder / f"weight-{weight:g}.json"


def editor_path(folder: Path, weight: float | None = None) -> Path:
    return folder / ("pretrained.safetensors" if weight is None else f"weight-{weight:g}.safetensors")


def stream(seed: int, name: str) -> torch.Generator:
    """Each stage draws scenes of its own."""
    return torch.Generator().manual_seed(seed * len(STREAMS) + STREAMS.index(name))


def pretrained(folder: Path, seed: int, sizes: Sizes) -> Editor:
    torch.manual_seed(seed)
    editor, path = Editor(), editor_path(folder)
    if path.exists():
        load_model(editor, path)
    else:
        log.info("Seed %d: pretraining", seed)
        pretrain(editor, sizes.pretraining_steps, stream(seed, "pretraining"))
        save_model(editor, str(draft := path.with_suffix(".part")))
        draft.replace(path)
    return editor


def distilled(folder: Path, editor: Editor, seed: int, sizes: Sizes) -> Path:
    pool, student = folder / "pool.jsonl", folder / "student"
    if not pool.exists():
        write_pool(pool, editor, sizes.pool, stream(seed, "pool"))
    log.info("Seed %d: distilling", seed)
    settings = DistillSettings(side=0, imitate=("damage",), epochs=sizes.epochs, held_out=0.1, seed=seed)
    distill(Judge.load(TEACHER), pool, student, settings)
    return student


def learning_curve(
    editor: Editor, student: Path, weight: float, seed: int, sizes: Sizes
) -> list[dict[str, Any]]:
    """Tunes `editor`. A row for each iteration, and in some the true measures."""
    reward = Reward(student, weights={PRESERVATION: weight})
    reward_fn = FlowGRPOReward(reward, categories=[EDITING, PRESERVATION])
    curve = [{"iteration": 0, **measure(editor, seed, sizes)}]
    for n, means in enumerate(tune(editor, reward_fn, sizes.iterations, stream(seed, "tuning")), 1):
        curve.append({"iteration": n, **means})
        if n % sizes.measure_every == 0 or n == sizes.iterations:
            curve[-1] |= measure(editor, seed, sizes)
            log.info("Iteration %d: reward %.2f, true success %.2f", n, means["avg"], curve[-1]["success"])
    return curve


def held_out_edits(editor: Editor, seed: int, sizes: Sizes) -> tuple[Scenes, torch.Tensor]:
    """Always the same scenes and noise, with the ordinary sampler."""
    random = stream(seed, "held-out")
    scenes = Scenes.draw(sizes.held_out, random)
    return scenes, editor.edit(scenes.sources, scenes.words, random)


def measure(editor: Editor, seed: int, sizes: Sizes) -> dict[str, float]:
    scenes, edits = held_out_edits(editor, seed, sizes)
    return {name: right.float().mean().item() for name, right in scenes.measure(edits).items()}
