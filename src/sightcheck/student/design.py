"""What a student looks at, and which rubrics it was taught."""

from collections.abc import Container
from pathlib import Path
from typing import Literal

from pydantic import Field, ValidationError

from sightcheck.errors import ModelUnavailableError
from sightcheck.types import Record, Rubric, Task

DESIGN, WEIGHTS = "student.json", "model.safetensors"
FULL_SIDE = 224


class Design(Record):
    format: Literal[1] = 1
    side: int = Field(default=FULL_SIDE, ge=0, le=FULL_SIDE, multiple_of=16)
    """Of the picture that SigLIP is shown. 0 leaves SigLIP out."""
    sees_source: bool = False
    """Whether SigLIP is also shown what was there before the edit."""
    locates: bool = False
    """Whether it crops to the edit as `damage` locates it, which runs SigLIP. Else to the largest change."""
    landmarks: int = Field(default=0, ge=0, le=1024)
    """How many directions in SigLIP's space it took from its teacher's probes."""
    heads: tuple[str, ...] = Field(default=(), max_length=4096)
    offsets: tuple[str, ...] = Field(default=(), max_length=4096)
    left_to_experts: tuple[str, ...] = ()
    """Criteria that its pool had, and that its teacher's model never answered."""

    @classmethod
    def read(cls, folder: Path) -> "Design":
        try:
            return cls.model_validate_json((folder / DESIGN).read_bytes())
        except ValidationError as error:
            fault = error.errors()[0]
            raise ModelUnavailableError(
                f"{folder / DESIGN} cannot be used: {'.'.join(map(str, fault['loc']))} {fault['msg']}. "
                "Upgrade Sightcheck if the student is newer."
            ) from None


def is_student(name: str | None) -> bool:
    return name is not None and (Path(name).expanduser() / DESIGN).is_file()


def fixed_head(task: Task, rubric: Rubric) -> str:
    return f"{task}: question {rubric.question}"


def criterion_of(task: Task, rubric: Rubric) -> str:
    return f"{task}: {rubric.criterion}"


def head_and_offset(task: Task, rubric: Rubric, fixed: Container[str]) -> tuple[str, str]:
    """A fixed rubric has a head of its own. Others share their category's, with an offset by criterion."""
    if (own := fixed_head(task, rubric)) in fixed:
        return own, own
    return f"{task}: {rubric.category}", criterion_of(task, rubric)
