"""One row of a dataset: its samples, its labels, and the result it becomes."""

import json
import os
import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import Any, TypeVar, get_args

from pydantic import ValidationError

from sightcheck.cache import digest
from sightcheck.errors import SampleError, UsageError
from sightcheck.media import content_digest
from sightcheck.runs import cells
from sightcheck.runs.columns import MEDIA
from sightcheck.runs.formats import to_json
from sightcheck.types import MediaInput, Rubric, Sample, Task, Verdict

T = TypeVar("T")

VERDICT_KEYS = ("verdict", "verdict_a", "verdict_b")
_TASKS = get_args(Task)
_NOT_A_PATH = re.compile(r"data:|\w\w+://")


@dataclass(frozen=True, slots=True)
class Row:
    """A label that is absent is None; one that makes no sense raises UsageError with its line."""

    fields: dict[str, Any]
    """Exactly as read."""
    names: Mapping[str, str]
    """Our column names, each with its key in `fields`."""
    folder: Path
    """Where relative paths start."""
    number: int = 1
    line: int = 1
    """In the file; for Parquet, the same as `number`."""
    error: str = ""
    """Why the line could not be read."""
    need_candidate: bool = True

    def get(self, name: str) -> Any:
        """A column by our name for it. None when it is absent, blank or NaN."""
        value = self.fields.get(self.names.get(name))  # type: ignore[arg-type]
        return None if value != value or (isinstance(value, str) and not value.strip()) else value

    @property
    def id(self) -> str:
        return cells.name(self.get("id")) or str(self.number)

    @property
    def is_pair(self) -> bool:
        """Whether this is a preference row, with two candidates."""
        return self.get("candidate_a") is not None or self.get("candidate_b") is not None

    @property
    def response(self) -> Any:
        """The text to judge, which may be empty. Beside a candidate it is only another column."""
        if self.is_pair or self.get("candidate") is not None:
            return None
        value = self.fields.get(self.names.get("response"))  # type: ignore[arg-type]
        return value if isinstance(value, str) and "candidate" not in self.names else self.get("response")

    def samples(self) -> list[Sample]:
        """One sample, or two for a preference row. Raises SampleError, with the line, for a bad row."""
        try:
            return self._samples()
        except ValueError as error:
            raise SampleError(f"line {self.line}: {cells.explain(error)}") from error

    def _samples(self) -> list[Sample]:
        if self.error:
            raise ValueError(self.error)
        instruction, task = self.get("instruction"), self.get("task")
        if not isinstance(instruction, str):
            raise ValueError("no instruction" if instruction is None else "the instruction is not text")
        if task is not None and (task := str(task).strip().lower().replace("_", "-")) not in _TASKS:
            raise ValueError(f"task {task!r} is not one of {', '.join(_TASKS)}; --column task= ignores it")
        sources, references, mask = self._media("source"), self._media("references"), self._one("mask")
        rubrics = cells.rubrics(self.get("rubrics"))
        if (response := self.response) is not None:
            given = sources, references, mask, task, rubrics
            return [Sample(instruction.strip(), None, *given, response, self.get("action"))]
        samples = []
        for name in ("candidate_a", "candidate_b") if self.is_pair else ("candidate",):
            candidate = self._one(name)
            if candidate is None and self.need_candidate:
                either = "candidate" not in self.names and not self.is_pair
                raise ValueError("no candidate or response" if either else f"no {name}")
            samples.append(Sample(instruction.strip(), candidate, sources, references, mask, task, rubrics))
        return samples

    def _one(self, name: str) -> MediaInput | None:
        media = self._media(name)
        if len(media) > 1:
            raise ValueError(f"{name} lists {len(media)} files; give one")
        return media[0] if media else None

    def _media(self, name: str) -> list[MediaInput]:
        value = cells.unpacked(self.get(name))
        media = []
        for item in value if isinstance(value, list) else [] if value is None else [value]:
            if isinstance(item, dict) and item.keys() & {"bytes", "path"}:  # as Hugging Face stores media
                item = item.get("bytes") or item.get("path")
                if not item:
                    continue
            if not isinstance(item, str | bytes) or not item:
                raise ValueError(f"{name} should be a path or embedded media, not {item!r:.60}")
            is_path = isinstance(item, str) and not _NOT_A_PATH.match(item)
            media.append(self.folder / self._path(str(item)) if is_path else item)
        return media

    def _path(self, text: str) -> str:
        typed = text.strip().replace("\\", "/")  # as typed by hand, or on Windows
        return text if typed == text or os.path.lexists(self.folder / text) else typed

    @property
    def rating(self) -> float | None:
        return self._label("rating", cells.number)

    @property
    def ratings(self) -> dict[str, float]:
        return self._label("ratings", cells.numbers) or {}

    @property
    def usable(self) -> bool | None:
        return self._label("usable", cells.truth)

    @property
    def preference(self) -> cells.Preference | None:
        return self._label("preference", lambda value: cells.preference(value, self.get("comparison_type")))

    @property
    def rubrics(self) -> list[Rubric] | None:
        """The user's own, with any labels."""
        return self._label("rubrics", cells.rubrics)

    @property
    def note(self) -> str:
        return cells.name(self.get("note")) or ""

    @property
    def group(self) -> str | None:
        return cells.name(self.get("group"))

    def group_of(self, sample: Sample) -> str:
        """Without a `group`, what shares its sources' content, or else its instruction, stays together."""
        return self.group or digest(list(map(content_digest, sample.sources)) or sample.instruction)

    def _label(self, name: str, parse: Callable[[Any], T]) -> T | None:
        value = self.get(name)
        if value is None or (isinstance(value, str) and value.strip().lower() in cells.NO_LABEL):
            return None
        try:
            return parse(value)
        except ValueError as error:
            raise UsageError(f"line {self.line}: {name} is {value!r:.60}: {cells.explain(error)}") from error

    @property
    def verdicts(self) -> list[Verdict]:
        """What a result row holds: one verdict, or two for a preference row. Empty for a row not scored."""
        stored = (stored_verdict(self.fields.get(key)) for key in self._verdict_keys)
        try:
            return [Verdict.model_validate(verdict) for verdict in stored if verdict]
        except ValidationError as error:
            raise UsageError(f"line {self.line}: the verdict is damaged: {cells.explain(error)}") from error

    @property
    def _verdict_keys(self) -> tuple[str, ...]:
        return VERDICT_KEYS[1:] if self.is_pair else VERDICT_KEYS[:1]

    def moved_to(self, folder: Path) -> dict[str, Any]:
        """The fields, with relative media paths rewritten to start at another folder."""
        fields, route = dict(self.fields), _route(folder.absolute(), self.folder)
        for name in MEDIA if route != "." else ():
            if self.get(name) is not None:
                fields[self.names[name]] = self._moved(self.get(name), route)
        return fields

    def _moved(self, value: Any, route: str) -> Any:
        if isinstance(value, list):
            return [self._moved(item, route) for item in value]
        if isinstance(value, dict) and value.get("path") and not value.get("bytes"):
            return value | {"path": self._moved(value["path"], route)}
        if not isinstance(value, str) or not value or _NOT_A_PATH.match(value):
            return value
        if (unpacked := cells.unpacked(value)) is not value:
            return json.dumps(self._moved(unpacked, route), ensure_ascii=False)
        path = self._path(value)
        return value if os.path.isabs(path) else os.path.normpath(f"{route}/{path}")  # noqa: PTH117

    def result(self, verdicts: Sequence[Verdict], folder: Path) -> str:
        """This row with its verdicts, in place of any it had, as a line of a file in `folder`."""
        fields = self.moved_to(folder)
        for key in VERDICT_KEYS:
            old = fields.pop(key, None)
            if old not in (None, "") and not stored_verdict(old):
                fields[f"input_{key}"] = old  # The user's own column of that name.
        pairs = zip(self._verdict_keys, verdicts, strict=True)
        added = ", ".join(f'"{key}": {verdict.model_dump_json()}' for key, verdict in pairs)
        return f"{to_json(fields)[:-1]}{', ' if fields else ''}{added}}}\n"


def stored_verdict(value: Any) -> dict[str, Any] | None:
    """The value, if it is a verdict and not something else in a column of that name."""
    value = cells.unpacked(value)
    return value if isinstance(value, dict) and {"status", "score"} <= value.keys() else None


@lru_cache(16)
def _route(start: Path, end: Path) -> str:
    return os.path.relpath(end.resolve(), start.resolve())
