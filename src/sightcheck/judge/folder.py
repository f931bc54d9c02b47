"""The judge folder: everything about a judge but its model's weights, as readable text."""

import os
import shutil
from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any, Literal, Self, get_args

import tomli_w
from pydantic import Field, ValidationError, model_validator

from sightcheck.errors import UsageError
from sightcheck.judge.calibration import Calibration
from sightcheck.judge.contained import leads_out, own_model, read_toml
from sightcheck.judge.formula import Formula, Thresholds
from sightcheck.judge.probes import Probe
from sightcheck.media import Sampling
from sightcheck.models import Layout, Model, is_hosted
from sightcheck.models.structured import list_faults
from sightcheck.responses import Move
from sightcheck.rubrics import Handbook, Library
from sightcheck.types import REASONING, Omitted, Record, Task

FOLDER_FORMAT = 1
BUILT_IN = Path(__file__).parent / "builtin"
PARTS = ("editing", "generation", "reasoning", "routes", "probes", "calibration")
"""Each is a file of its own, beside judge.toml."""

WRITERS = ("built-in", "model")
"""Any other writer is a model's name."""

ModelName = Annotated[str, Field(max_length=255, pattern=r"^[^\x00]*$")]
Kind = Literal["editing", "generation", "reasoning"]
Setting = Literal["single", "v1", "v4"]
Check = Literal["claims", "decision", "hazards", "omissions", "cause", "progress"]


class Lookout(Record):
    """What a one-picture model is asked to look for, since it cannot weigh a response itself."""

    thing: str = Field(min_length=1)
    """As a statement: "there is a stop sign"."""
    forbids: tuple[Move, ...] = ()
    """The actions that are unsafe while that holds."""
    words: tuple[str, ...] = ()
    """While it holds, a complete response uses one of these. With none, it need not be mentioned."""


class Route(Record):
    """Who answers the rubrics of some criteria."""

    criteria: tuple[str, ...] = ()
    mentions: tuple[str, ...] = ()
    """A clip's rubric whose criterion has no route takes this one if its question has one of these words."""
    experts: tuple[str, ...] = ()
    model: Literal["also", "fallback", "if-it-hears"] = "also"
    """Asked beside the experts, and all must agree; or only where they cannot tell; or that, if it hears."""
    probes: tuple[str, ...] = ()
    """What a calibration may choose from. Without one, a one-picture model is asked the first."""
    floor: float = Field(default=0, ge=0, lt=1)
    """The least that the model's answer can be, for a matter of taste that must not reject a sample alone."""
    pre_check: bool = False
    hard: bool = False
    """First in line for a close look."""
    defect: str = ""
    """What a close look searches for, as a question to which yes means that the rubric fails."""
    checks: Annotated[tuple[Check, ...], Omitted] = ()
    """How a rubric about a response is broken down. `probes` are then the ways to ask if a thing is there."""


class JudgeFolder(Record):
    format: int
    task: Annotated[Literal["driving", "navigation"] | None, Omitted] = None
    """Makes it a judge of responses, by its `reasoning` handbook."""
    model: ModelName | None = None
    writer: ModelName = "built-in"
    """Or "model" for the judge's own model, or another model's name."""
    setting: Setting = "v1"
    layout: Layout = "isolated"
    sound: bool = True
    """False declares that the editor makes no sound."""
    sampling: Sampling = Sampling()
    one_picture_models: tuple[str, ...] = ()
    """Parts of the names of models that mix pictures up, and so are shown one at a time."""
    key_frames: int = Field(default=2, ge=1, le=64)
    close_looks: int = Field(default=2, ge=0, le=14)
    formulas: dict[Kind, Formula] = {}
    thresholds: Thresholds | None = None
    """For every task and model, in place of the calibrated ones."""

    editing: Annotated[Handbook | None, Omitted] = None
    generation: Annotated[Handbook | None, Omitted] = None
    reasoning: Annotated[Handbook | None, Omitted] = None
    routes: dict[str, Route] = {}
    probes: dict[str, Probe] = {}
    lookouts: Annotated[tuple[Lookout, ...], Omitted] = ()
    calibration: Calibration | None = None
    library: Library = Library()
    """Kept in library/. A folder's own takes the place of the one that it extends."""
    own_weights: Path | None = Field(default=None, exclude=True)
    """The model's folder, where that is inside the judge's. It is found on reading, never stored."""

    @model_validator(mode="after")
    def _names_exist(self) -> Self:
        tasks = self.calibration.tasks.values() if self.calibration else ()
        pools = [(name, pool) for task in tasks for name, pool in task.pools.items()]
        if unknown := {name for name, _ in pools} - set(self.routes):
            raise ValueError(f"the calibration names routes that do not exist: {', '.join(sorted(unknown))}")
        used = {"question"}.union(*(r.probes for r in self.routes.values()), *(p.weights for _, p in pools))
        if unknown := used - set(self.probes):
            raise ValueError(f"these probes are used but not defined: {', '.join(sorted(unknown))}")
        return self

    @model_validator(mode="after")
    def _has_its_handbooks(self) -> Self:
        needed = ["reasoning"] if self.task else ["editing", "generation"]
        if list(self.handbooks) != needed:
            what = f"the task {self.task}" if self.task else "no task"
            raise ValueError(f"with {what}, it must have {' and '.join(needed)} as its only handbooks")
        if self.task:
            dimensions = self.formula(self.task).dimensions
            asked = {each.category for each in self.handbook(self.task).criteria if each.question}
            if not dimensions:
                raise ValueError("formulas.reasoning needs parts")
            if unasked := [name for name in dimensions if name not in asked]:
                raise ValueError(f"no criterion has a question for the dimension {unasked[0]}")
        return self

    @classmethod
    def read(cls, judge: str | Path) -> "JudgeFolder":
        """A built-in judge by name, or a folder by path."""
        home = find_folder(judge)
        folder = cls._validate(_read_files(home), f"The judge {judge}")
        own_model(folder.writer, home)  # `align` copies it, whichever writer is in use
        weights, fitted = own_model(folder.model, home), folder.calibration
        if weights is None or weights == home.resolve():
            return folder
        if fitted and fitted.model == str(weights):  # as release 0.1 stored it
            fitted = fitted.model_copy(update={"model": folder.model})
        return folder.model_copy(update={"own_weights": weights, "calibration": fitted})

    def name_of(self, model: Model) -> str:
        """Its own weights go by the folder's name for them, which holds wherever the folder is moved."""
        return self.model if self.model and Path(model.name) == self.own_weights else model.name

    def write(self, folder: Path, *, weights: bool = True) -> None:
        """Write every file, so that the folder stands alone whatever later releases ship."""
        folder.mkdir(parents=True, exist_ok=True)
        if weights and self.model and self.own_weights and not (folder / self.model).exists():
            shutil.copytree(self.own_weights, folder / self.model)
        self.library.write(folder / "library")
        data = self.model_dump(mode="json", exclude_none=True, exclude={*PARTS, "library"})
        parts = self.model_dump(mode="json", exclude_defaults=True, include=set(PARTS))
        files = {"judge": data, **parts}
        for name in ("judge", *PARTS):
            path = folder / f"{name}.toml"
            if path.is_symlink() or name not in files:  # Nothing is written through a link.
                path.unlink(missing_ok=True)
            if name in files:
                path.write_text(tomli_w.dumps(files[name]), encoding="utf-8")

    def changed(self, **changes: Any) -> "JudgeFolder":
        """A validated copy. A dict is merged into the table of that name; None changes nothing."""
        weights = self.own_weights if changes.get("model") in (None, self.model) else None
        return self._validate(_merged(self.model_dump() | {"own_weights": weights}, changes), "That setting")

    @property
    def handbooks(self) -> dict[Kind, Handbook]:
        return {kind: book for kind in get_args(Kind) if (book := getattr(self, kind))}

    @property
    def tasks(self) -> tuple[Task, ...]:
        """Those that it can judge."""
        return (self.task,) if self.task else tuple(t for t in get_args(Task) if t not in REASONING)

    def handbook(self, task: Task) -> Handbook:
        return self.handbooks[kind_of(task)]

    def formula(self, task: Task) -> Formula:
        return self.formulas.get(kind_of(task)) or Formula()

    @classmethod
    def _validate(cls, data: dict[str, Any], what: str) -> "JudgeFolder":
        try:
            return cls.model_validate(data)
        except ValidationError as error:
            raise UsageError(f"{what} cannot be used. {list_faults(error, 'folder')}.") from None


def kind_of(task: Task) -> Kind:
    return "reasoning" if task in REASONING else "editing" if task.endswith("-edit") else "generation"


def built_in_names() -> list[str]:
    return sorted(path.parent.name for path in BUILT_IN.glob("*/judge.toml"))


def find_folder(judge: str | Path) -> Path:
    if isinstance(judge, str) and judge in built_in_names():
        return BUILT_IN / judge
    if not (Path(judge) / "judge.toml").is_file():
        names = ", ".join(built_in_names())
        raise UsageError(f"{judge} is neither a built-in judge ({names}) nor a folder with a judge.toml.")
    return Path(judge)


def named_by_folder(name: str | None, judge: str | Path, *, served: bool = False) -> str | None:
    """A folder may come from a stranger, so it cannot send media away or point at other files.

    A name that is not a folder inside it is the Hub's or, when `served`, the server's.
    """
    if name is None:
        return None
    home = find_folder(judge)
    if is_hosted(name):
        raise UsageError(f"The judge {home} asks for the hosted model {name}. Name it yourself to use it.")
    if not name.startswith("~") and (inside := own_model(name, home)):
        return str(inside)
    in_working_folder = os.path.isdir(name) and not served  # noqa: PTH112
    if name.startswith("~") or leads_out(home / name, home) or in_working_folder:
        raise UsageError(
            f"The judge {home} asks for {name}, which is outside it. Name it yourself to use it."
        )
    return name


def _read_files(folder: Path) -> dict[str, Any]:
    data = _read_toml(folder, "judge")
    if data.get("format") != FOLDER_FORMAT:
        raise UsageError(
            f"{folder / 'judge.toml'} has format = {data.get('format')}, and this release reads format = "
            f"{FOLDER_FORMAT}. Upgrade Sightcheck if the folder is newer."
        )
    data |= {name: _read_toml(folder, name) for name in PARTS if (folder / f"{name}.toml").exists()}
    if (folder / "library").exists():
        data["library"] = Library.read(folder / "library")
    if (base := data.pop("extends", None)) is None:
        return data
    if base not in built_in_names():
        raise UsageError(f"{folder} extends {base!r}. It can extend: {', '.join(built_in_names())}.")
    # A calibration belongs to one model, so two are never mixed.
    inherited = {k: v for k, v in _read_files(BUILT_IN / base).items() if k != "calibration" or k not in data}
    return _merged(inherited, data)


def _read_toml(folder: Path, name: str) -> dict[str, Any]:
    path = folder / f"{name}.toml"
    if folder.parent != BUILT_IN and leads_out(path, folder):
        raise UsageError(f"{path} is a link that leads out of the judge folder. Copy the file in.")
    return read_toml(path)


def _merged(base: Mapping[str, Any], changes: Mapping[str, Any]) -> dict[str, Any]:
    merged = dict(base)
    for key, value in changes.items():
        if isinstance(value, dict):
            merged[key] = _merged(old if isinstance(old := base.get(key), dict) else {}, value)
        elif value is not None:
            merged[key] = value
    return merged
