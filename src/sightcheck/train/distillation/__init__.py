"""Teach a small student to answer as a judge does."""

from sightcheck.train.distillation.run import Distilled, distill
from sightcheck.train.distillation.settings import DistillSettings

__all__ = ["DistillSettings", "Distilled", "distill"]
