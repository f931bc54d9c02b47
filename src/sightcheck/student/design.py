"""What a student looks at, and which rubrics it was taught."""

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
    landmarks: int = Field(default=0, ge=0, le=1024)
    """How many directions in SigLIP's space it took from its teacher's probes."""
    heads: tuple[str, ...] = Field(default=(), max_length=4096)
    criteria: tuple[str, ...] = Field(default=(), max_length=4096)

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


def head_of(task: Task, rubric: Rubric) -> str:
    """A fixed rubric has a head of its own. Those written from an instruction share their category's."""
    return f"{task}: {rubric.category if rubric.shows or rubric.hides else rubric.criterion}"


def criterion_of(task: Task, rubric: Rubric) -> str:
    return f"{task}: {rubric.criterion}"
