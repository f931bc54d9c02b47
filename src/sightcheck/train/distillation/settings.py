"""The choices in a distillation."""

from pydantic import Field

from sightcheck.student.design import FULL_SIDE
from sightcheck.types import Record


class DistillSettings(Record):
    side: int = Field(default=FULL_SIDE, ge=0, le=FULL_SIDE, multiple_of=16)
    """Of the picture that SigLIP is shown. 0 leaves SigLIP out."""
    sees_source: bool = False
    imitate: tuple[str, ...] = ()
    """Experts whose findings the student learns, so that they need not run."""
    held_out: float = Field(default=0.2, ge=0, le=0.5)
    epochs: int = Field(default=20, ge=1)
    batch_size: int = Field(default=32, ge=1)
    learning_rate: float = Field(default=2e-3, gt=0)
    seed: int = Field(default=0, ge=0, lt=2**32)
