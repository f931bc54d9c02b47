"""Change a judge's model. Nothing here imports torch until it trains."""

from sightcheck.train.card import Card
from sightcheck.train.loop import Batch, Schedule, fit
from sightcheck.train.workspace import Workspace

__all__ = ["Batch", "Card", "Schedule", "Workspace", "fit"]
