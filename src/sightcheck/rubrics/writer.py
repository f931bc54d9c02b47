"""Either writer behind one call, so that rivals get the same rubrics and each brief is written once."""

import threading
from collections.abc import Callable, Sequence
from dataclasses import asdict
from functools import cache, cached_property, lru_cache
from pathlib import Path

from sightcheck.cache import Cache, digest
from sightcheck.models import Model
from sightcheck.rubrics.built_in import write_built_in
from sightcheck.rubrics.handbook import Brief, Handbook
from sightcheck.rubrics.model_writer import write_with_model
from sightcheck.rubrics.review import review_gaps
from sightcheck.types import Rubric


class Writer:
    """The built-in writer, or `model` when one is given. Safe to share between threads."""

    def __init__(self, handbook: Handbook, model: Model | None = None, cache: Cache | None = None) -> None:
        self.handbook, self.model, self.cache = handbook, model, cache
        self._remembered = lru_cache(maxsize=4096)(self._write)
        self._locks = [threading.Lock() for _ in range(256)]

    @cached_property
    def fingerprint(self) -> str:
        """A hash of all that moves a rubric."""
        model = self.model.fingerprint if self.model else None
        return digest(self.handbook.model_dump(mode="json"), model, _code_digest())

    def write(self, brief: Brief) -> list[Rubric]:
        # Rivals that arrive together wait for the first, since a model may not answer the same twice.
        with self._locks[hash(brief) % len(self._locks)]:
            return list(self._remembered(brief))

    def gaps(self, brief: Brief, rubrics: Sequence[Rubric]) -> list[Rubric]:
        """Extra rubrics for the requirements that `rubrics` leave uncovered."""
        blind = [rubric.model_dump(exclude={"label"}) for rubric in rubrics]
        with self._locks[hash(brief) % len(self._locks)]:
            return self._stored(brief, blind, lambda: review_gaps(self.handbook, brief, rubrics, self.model))

    def _write(self, brief: Brief) -> list[Rubric]:
        if (model := self.model) is None:
            return write_built_in(self.handbook, brief)
        return self._stored(brief, None, lambda: write_with_model(model, self.handbook, brief))

    def _stored(self, brief: Brief, given: object, write: Callable[[], list[Rubric]]) -> list[Rubric]:
        if self.model is None or self.cache is None:
            return write()
        key = digest("rubrics", self.fingerprint, asdict(brief), given)
        stored = self.cache.remember(key, lambda: [rubric.model_dump() for rubric in write()])
        return [Rubric.model_validate(fields) for fields in stored]


@cache
def _code_digest() -> str:
    """The grammar and the prompts are code, and a version number would be forgotten."""
    folder = Path(__file__).parent
    return digest({path.name: path.read_text(encoding="utf-8") for path in folder.rglob("[!_]*.py")})
