"""The student that gives the rewards, and how well a judge ranks rivals."""

from pathlib import Path

import torch
from torch import Tensor
from torchvision.transforms.functional import to_pil_image

from recipes.flow_editor.editor import Editor
from recipes.flow_editor.grpo import RIVALS, RewardFunction, roll_out, score
from recipes.flow_editor.scenes import COLOURS, Scenes, instruction
from sightcheck.coevolve.state import write_rows

TEACHER = Path(__file__).parent / "teacher"


def write_pool(path: Path, editor: Editor, count: int, random: torch.Generator) -> None:
    """The editor's own rollouts, without labels.

    Each is listed under every colour. The teacher's cost is in seeing the picture, so the rest are cheap.
    """
    scenes = Scenes.draw(count, random)
    edits = roll_out(editor, scenes.sources, scenes.words, random).edits
    (path.parent / "pool").mkdir(exist_ok=True)
    rows = []
    for n, (source, edit, shape) in enumerate(zip(scenes.sources, edits, scenes.shape, strict=True)):
        media = {"source": f"pool/{n}-source.png", "candidate": f"pool/{n}-candidate.png"}
        to_pil_image(source).save(path.parent / media["source"])
        to_pil_image(edit).save(path.parent / media["candidate"])
        rows += [{"instruction": instruction(shape, colour), **media} for colour in range(len(COLOURS))]
    write_rows(path, rows)


def ranking(
    reward_fn: RewardFunction, editor: Editor, groups: int, random: torch.Generator
) -> dict[str, int]:
    scenes = Scenes.draw(groups, random).repeat(RIVALS)
    edits = roll_out(editor, scenes.sources, scenes.words, random).edits
    rewards = torch.tensor(score(reward_fn, scenes, edits)["avg"])
    return count_pairs(rewards.view(groups, -1), scenes.measure(edits)["success"].view(groups, -1))


def count_pairs(rewards: Tensor, success: Tensor) -> dict[str, int]:
    """Pairs of a true success and a failure in one row, and those in which the success earns more."""
    pairs = success[:, :, None] & ~success[:, None]
    ahead = rewards[:, :, None] > rewards[:, None]
    return {"pairs": int(pairs.sum()), "right": int((pairs & ahead).sum())}
