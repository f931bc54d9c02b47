"""One seed: pretrain an editor, distil a student on its rollouts, and tune it on the student's rewards."""

import logging
from dataclasses import dataclass
from pathlib import Path

import torch
from safetensors.torch import load_model, save_model

from recipes.flow_editor.editor import Editor, pretrain

EDITING, PRESERVATION = "Visual Editing", "Content Preservation"
WEIGHTS = (1.5, 12.0)
"""Of Content Preservation, against 3 for Visual Editing. The first is the default judge's."""
STREAMS = ("pretraining", "pool", "agreement", "tuning", "held-out")

log = logging.getLogger("flow_editor")


@dataclass(frozen=True)
class Sizes:
    pretraining_steps: int = 3000
    pool: int = 1000
    epochs: int = 30
    agreement: int = 200
    iterations: int = 80
    measure_every: int = 10
    held_out: int = 500


QUICK = Sizes(20, 24, 1, 12, 2, 1, 16)


def stream(seed: int, name: str) -> torch.Generator:
    """Each stage draws scenes of its own."""
    return torch.Generator().manual_seed(seed * len(STREAMS) + STREAMS.index(name))


def pretrained(folder: Path, seed: int, sizes: Sizes) -> Editor:
    torch.manual_seed(seed)
    editor, path = Editor(), folder / "pretrained.safetensors"
    if path.exists():
        load_model(editor, path)
    else:
        log.info("Seed %d: pretraining", seed)
        pretrain(editor, sizes.pretraining_steps, stream(seed, "pretraining"))
        folder.mkdir(parents=True, exist_ok=True)
        save_model(editor, str(path))
    return editor
