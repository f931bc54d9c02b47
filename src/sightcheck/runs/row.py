"""One row of a dataset: its samples, its labels, and the result it becomes."""

import json
import math
import os
import re
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import Any, Literal, TypeVar, get_args

from pydantic import ValidationError

from sightcheck.errors import SampleError, UsageError
from sightcheck.runs.columns import MEDIA
from sightcheck.runs.formats import to_json
from sightcheck.types import MediaInput, Rubric, Sample, Task, Verdict

T = TypeVar("T")
Preference = Literal["a", "b", "tie"]

VERDICT_KEYS = ("verdict", "verdict_a", "verdict_b")
_TASKS = get_args(Task)
_NOT_A_PATH = re.compile(r"data:|\w\w+://")
_NO_LABEL = ("na", "n/a", "#n/a", "nan", "null", "none", "-")
_TRUTH = {
    **dict.fromkeys(("true", "yes", "y", "t", "1", "1.0"), True),
    **dict.fromkeys(("false", "no", "n", "f", "0", "0.0"), False),
}
_VOTES: dict[str, Preference] = {
    "a": "a",
    "b": "b",
    "tie": "tie",
    "leftvote": "a",
    "rightvote": "b",
    "tievote": "tie",
    "bothbad_vote": "tie",
}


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
        return _name(self.get("id")) or str(self.number)

    @property
    def is_pair(self) -> bool:
        """Whether this is a preference row, with two candidates."""
        return self.get("candidate_a") is not None or self.get("candidate_b") is not None

    def samples(self) -> list[Sample]:
        """One sample, or two for a preference row. Raises SampleError, with the line, for a bad row."""
        try:
            return self._samples()
        except ValueError as error:
            raise SampleError(f"line {self.line}: {_explain(error)}") from error

    def _samples(self) -> list[Sample]:
        if self.error:
            raise ValueError(self.error)
        instruction, task = self.get("instruction"), self.get("task")
        if not isinstance(instruction, str):
            raise ValueError("no instruction" if instruction is None else "the instruction is not text")
        if task is not None and (task := str(task).strip().lower().replace("_", "-")) not in _TASKS:
            raise ValueError(f"task {task!r} is not one of {', '.join(_TASKS)}; --column task= ignores it")
        sources, references, mask = self._media("source"), self._media("references"), self._one("mask")
        rubrics = _rubrics(self.get("rubrics"))
        samples = []
        for name in ("candidate_a", "candidate_b") if self.is_pair else ("candidate",):
            candidate = self._one(name)
            if candidate is None and self.need_candidate:
                text = "; a text response cannot be judged yet" if self.get("response") else ""
                raise ValueError(f"no {name}{text}")
            samples.append(Sample(instruction, candidate, sources, references, mask, task, rubrics))
        return samples

    def _one(self, name: str) -> MediaInput | None:
        media = self._media(name)
        if len(media) > 1:
            raise ValueError(f"{name} lists {len(media)} files; give one")
        return media[0] if media else None

    def _media(self, name: str) -> list[MediaInput]:
        value = _unpacked(self.get(name))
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
        return self._label("rating", _number)

    @property
    def ratings(self) -> dict[str, float]:
        return self._label("ratings", _numbers) or {}

    @property
    def usable(self) -> bool | None:
        return self._label("usable", _truth)

    @property
    def preference(self) -> Preference | None:
        return self._label("preference", lambda value: _preference(value, self.get("comparison_type")))

    @property
    def rubrics(self) -> list[Rubric] | None:
        """The user's own, with any labels."""
        return self._label("rubrics", _rubrics)

    @property
    def note(self) -> str:
        return _name(self.get("note")) or ""

    @property
    def group(self) -> str | None:
        return _name(self.get("group"))

    def _label(self, name: str, parse: Callable[[Any], T]) -> T | None:
        value = self.get(name)
        if value is None or (isinstance(value, str) and value.strip().lower() in _NO_LABEL):
            return None
        try:
            return parse(value)
        except ValueError as error:
            raise UsageError(f"line {self.line}: {name} is {value!r:.60}: {_explain(error)}") from error

    @property
    def verdicts(self) -> list[Verdict]:
        """What a result row holds: one verdict, or two for a preference row. Empty for a row not scored."""
        stored = (stored_verdict(self.fields.get(key)) for key in self._verdict_keys)
        try:
            return [Verdict.model_validate(verdict) for verdict in stored if verdict]
        except ValidationError as error:
            raise UsageError(f"line {self.line}: the verdict is damaged: {_explain(error)}") from error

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
        if (unpacked := _unpacked(value)) is not value:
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
    value = _unpacked(value)
    return value if isinstance(value, dict) and {"status", "score"} <= value.keys() else None


@lru_cache(16)
def _route(start: Path, end: Path) -> str:
    return os.path.relpath(end.resolve(), start.resolve())


def _unpacked(value: Any) -> Any:
    """A list or object that a CSV cell holds as JSON; any other value as it is."""
    if isinstance(value, str) and value.lstrip().startswith(("[", "{")):
        with suppress(ValueError, RecursionError):
            return json.loads(value)
    return value


def _explain(error: ValueError) -> str:
    if not isinstance(error, ValidationError):
        return str(error)
    first = error.errors()[0]
    return f"{error.title.lower()} {'.'.join(map(str, first['loc']))}: {first['msg']}"


def _name(value: Any) -> str | None:
    # A column of whole numbers with a gap in it comes back from pandas as floats.
    whole = isinstance(value, float) and value.is_integer()
    return None if value is None else str(int(value) if whole else value).strip()


def _number(value: Any) -> float:
    text = str(value).strip()
    if re.fullmatch(r"[1-9]\d{0,2},\d{3}", text):
        raise ValueError("the comma could mark decimals or thousands; write it with a point, or neither")
    with suppress(ValueError):
        if math.isfinite(number := float(text.replace(",", "."))):
            return number
    raise ValueError("write a number")


def _numbers(value: Any) -> dict[str, float]:
    if not isinstance(value := _unpacked(value), dict):
        raise ValueError('write a JSON object, such as {"quality": 0.8}')
    return {name: _number(number) for name, number in value.items() if number is not None}


def _truth(value: Any) -> bool:
    if (truth := _TRUTH.get(str(value).strip().lower())) is None:
        raise ValueError("write true or false")
    return truth


def _preference(value: Any, comparison: Any) -> Preference:
    text = str(value).replace(" ", "").lower()
    if text in _VOTES:
        return _VOTES[text]
    # EditReward-Bench ranks a whole set ("B>A=C") and names the two that the row compares ("AvsC").
    places = {name: place for place, tied in enumerate(text.split(">")) for name in tied.split("=")}
    a, _, b = str(comparison or "AvsB").replace(" ", "").lower().partition("vs")
    if a not in places or b not in places:
        raise ValueError("write a, b or tie")
    return "tie" if places[a] == places[b] else "a" if places[a] < places[b] else "b"


def _rubrics(value: Any) -> list[Rubric] | None:
    if (value := _unpacked(value)) is None:
        return None
    if not isinstance(value, list) or not all(isinstance(item, str | dict) for item in value):
        raise ValueError('rubrics should be a JSON list, such as [{"question": "Is the cup red?"}]')
    items = ({"question": item} if isinstance(item, str) else item for item in value)
    # Parquet fills in, as null, every key that any row has.
    return [Rubric(**{k: v for k, v in item.items() if v is not None}) for item in items] or None
