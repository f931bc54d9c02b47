"""Change a judge's model. Nothing here imports torch until it trains."""

from sightcheck.train.card import Card
from sightcheck.train.distillation import Distilled, DistillSettings, distill
from sightcheck.train.loop import Batch, Schedule, fit
from sightcheck.train.training import Training
from sightcheck.train.verifier import train
from sightcheck.train.workspace import Workspace

__all__ = [
    "Batch",
    "Card",
    "DistillSettings",
    "Distilled",
    "Schedule",
    "Training",
    "Workspace",
    "distill",
    "fit",
    "train",
]
