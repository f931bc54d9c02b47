"""All that a run has done. It is replaced whole, so a crash leaves the last good one."""

from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

from sightcheck.align import Attempt
from sightcheck.coevolve.boundary import Finding, Scored
from sightcheck.coevolve.curriculum import Weakness
from sightcheck.runs import to_json
from sightcheck.types import Record


class Check(Record):
    step: int
    round: int
    """How many judge loops had run."""
    scored: Scored
    weaknesses: list[Weakness]
    finding: Finding | None = None


class Selection(Record):
    step: int
    round: int
    steps: int
    """How many it is for."""
    mix: dict[str, int]
    """Rows, by scenario."""


class Round(Record):
    """One run of the judge loop."""

    step: int
    labels: int
    teacher_labels: int = 0
    attempts: list[Attempt]
    judge: str | None = None
    """The new judge's folder, inside the output. None when nothing passed the gate."""
    teacher: str | None = None


class State(Record):
    format: int = 1
    step: int = 0
    checks: list[Check] = []
    selections: list[Selection] = []
    rounds: list[Round] = []

    @property
    def history(self) -> list[Check]:
        """The checks since the last judge loop."""
        return [check for check in self.checks if check.round == len(self.rounds)]

    def latest(self, role: str, output: Path) -> Path | None:
        """The folder of the newest `judge` or `teacher`, if a round made one."""
        names = [name for each in self.rounds if (name := getattr(each, role))]
        return output / names[-1] if names else None


def write_whole(path: Path, text: str) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_name(f".{path.name}.part")
    draft.write_text(text, encoding="utf-8", errors="backslashreplace")
    draft.replace(path)


def write_rows(path: Path, rows: Iterable[Mapping[str, Any]]) -> None:
    write_whole(path, "".join(f"{to_json(dict(row))}\n" for row in rows))
