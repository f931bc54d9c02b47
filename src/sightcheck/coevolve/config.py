"""config.toml. It is the user's own file, so unlike a judge folder it may name code."""

import runpy
import sys
import tomllib
from collections.abc import Callable
from pathlib import Path
from pkgutil import resolve_name
from typing import Any, Literal, Self

from pydantic import Field, ValidationError, model_validator

from sightcheck.coevolve import anchor
from sightcheck.coevolve.boundary import Boundary
from sightcheck.coevolve.policy import PROMPT
from sightcheck.coevolve.update import Update
from sightcheck.errors import UsageError
from sightcheck.judge import Judge
from sightcheck.judge.folder import built_in_names
from sightcheck.student import Student
from sightcheck.train.distillation import DistillSettings
from sightcheck.types import Probability, Record


class JudgeChoice(Record):
    """A name or a folder, or a table that also says which model runs it."""

    name: str
    model: str | None = None
    base_url: str | None = None

    @model_validator(mode="before")
    @classmethod
    def _from_name(cls, value: object) -> object:
        return {"name": value} if isinstance(value, str) else value

    def load(self, home: Path, device: str | None, folder: Path | None = None) -> Judge:
        """`folder` is a later version of this judge."""
        named = self.name if self.name in built_in_names() else home / self.name
        model = self.model and local(self.model, home)
        judge = Judge.load(folder or named, model=model, base_url=self.base_url, device=device)
        if judge.folder.task is None:
            raise UsageError(f"The judge {self.name} does not score responses. Use driving or navigation.")
        return judge


class Curriculum(Record):
    ranked: Probability = 0.5
    """The share of rows. The rest are random, since on hard rows alone a policy unlearns the easy."""
    every: int = Field(default=4, ge=1)
    """Checks from one selection to the next. A new judge also starts one."""
    candidates: float = Field(default=3, ge=1)
    """Rows appraised for each row that is needed."""
    rollouts: int = Field(default=4, ge=1)
    min_quality: Probability = 0.6
    """SFT keeps only targets that score at least this."""


class Teaching(Record):
    rounds: int = Field(default=3, ge=0)
    """The most times that the judge loop runs. 0 fixes the judge."""
    queries: int = Field(default=200, ge=20)
    labeller: str | None = None
    """A function in place of the person."""
    labels: tuple[str, ...] = ()
    """Files of earlier labels."""
    revisions: int = Field(default=20, ge=0, le=20)
    reviser: str | None = None
    reviser_base_url: str | None = None
    teacher: JudgeChoice | None = None
    """With one, it is the teacher that is revised, and the judge is its student."""
    teacher_labels: int = Field(default=2000, ge=0)
    """Fresh rollouts that the teacher labels each round."""
    students: int = Field(default=2, ge=1)
    """The most that are trained in a round, until one passes the gate."""
    student: DistillSettings = DistillSettings()


class Config(Record):
    policy: str
    judge: JudgeChoice
    pool: str
    anchors: str
    output: str
    prompt: str = PROMPT
    actions: tuple[str, ...] = ()
    """All that the policy may take. Without them, any words will do."""
    evaluator: str = anchor.DEFAULT
    device: Literal["cpu", "cuda", "mps"] | None = None
    """TRL takes the first GPU, so another is chosen with CUDA_VISIBLE_DEVICES."""
    seed: int = Field(default=0, ge=0, lt=2**32)
    update: Update = Update()
    curriculum: Curriculum = Curriculum()
    boundary: Boundary = Boundary()
    teaching: Teaching = Teaching()

    def load_judge(self, home: Path) -> Judge:
        """The first judge, once it is known to fit the way it will be taught. No weights load."""
        judge, teaching = self.judge.load(home, self.device), self.teaching
        teacher = teaching.teacher.load(home, self.device) if teaching.teacher else judge
        if teacher.folder.task != judge.folder.task:
            raise UsageError(
                f"The judge is for {judge.folder.task}, and its teacher for {teacher.folder.task}."
            )
        if teaching.rounds and isinstance(teacher.model, Student):
            raise UsageError(
                "A student learns only by being distilled again. Name the judge that teaches it as "
                "teaching.teacher, or fix it with teaching.rounds = 0."
            )
        return judge

    @classmethod
    def read(cls, path: Path) -> Self:
        try:
            return cls.model_validate(tomllib.loads(path.read_text(encoding="utf-8-sig")))
        except ValidationError as error:
            faults = (f"{'.'.join(map(str, e['loc']))}: {e['msg']}" for e in error.errors())
            raise UsageError(f"{path} cannot be used. {'; '.join(faults)}.") from None
        except OSError as error:
            raise UsageError(f"Cannot read {path}: {error.strerror}.") from None
        except ValueError as error:
            raise UsageError(f"{path} is not valid TOML: {error}") from None


def local(name: str, home: Path) -> str:
    """A model's folder, where the name is one; else the name."""
    return str(home / name) if (home / name).is_dir() else name


def function(name: str, home: Path) -> Callable[..., Any]:
    """`file.py:function` or `module:function`."""
    place, _, attribute = name.rpartition(":")
    try:
        if place.endswith(".py"):
            if (folder := str((home / place).parent)) not in sys.path:
                sys.path.append(folder)  # as when it is run as a script, it can import its neighbours
            found = runpy.run_path(str(home / place))[attribute]
        else:
            found = resolve_name(name)
    except Exception as error:  # the user's code may raise anything
        raise UsageError(f"Cannot load the function {name} ({type(error).__name__}: {error}).") from error
    if not callable(found):
        raise UsageError(f"{name} is not a function. Write file.py:function or module:function.")
    return found  # type: ignore[no-any-return]
