"""Verdicts on labelled samples under many folders, with nothing asked twice."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, closing, contextmanager
from functools import partial
from typing import Any, cast

from sightcheck.align.agreement import Said
from sightcheck.align.labels import Label
from sightcheck.cache import digest, shared_cache
from sightcheck.errors import SampleError
from sightcheck.judge import Judge, JudgeFolder
from sightcheck.judge.path import ScoringPath
from sightcheck.media import Media
from sightcheck.models import Ask, Model, Part
from sightcheck.runs import Scorer, Settings
from sightcheck.types import Verdict

Progress = Callable[[int, str], AbstractContextManager[Callable[[int], None]]]
"""Takes a total and a verb, and yields `advance(count)`."""


@contextmanager
def quietly(total: int, verb: str) -> Iterator[Callable[[int], None]]:
    yield lambda count: None


class Remembering:
    """A model whose every answer is cached on its own, and with `replies` every reply.

    So a patch pays only for the questions that it changes, and a search that was interrupted retraces its
    steps without the model.
    """

    def __init__(self, model: Model, isolated: bool, replies: bool) -> None:
        self._model, self._isolated, self._replies = model, isolated, replies

    def __getattr__(self, name: str) -> Any:
        return getattr(self._model, name)

    @property
    def fingerprint(self) -> str:
        # Answers gathered piecemeal can differ in their last digits, so `score` never reads them.
        return digest(self._model.fingerprint, "by question")

    def ask(self, asks: Sequence[Ask]) -> list[list[float] | SampleError]:
        if not self._isolated or self._model.hard_answers:
            return self._model.ask(asks)
        cache = shared_cache()
        keys = [
            {q: digest(prefix, q) for q in ask.questions}
            for ask in asks
            for prefix in [self._key(ask.prefix)]
        ]
        known = [{q: p for q, key in each.items() if (p := cache.get(key)) is not None} for each in keys]
        rest = {
            n: Ask(ask.prefix, missing)
            for n, ask in enumerate(asks)
            if (missing := [question for question in ask.questions if question not in known[n]])
        }
        errors = {}
        for n, answers in zip(rest, self._model.ask(list(rest.values())) if rest else (), strict=True):
            if isinstance(answers, SampleError):
                errors[n] = answers
                continue
            for question, answer in zip(rest[n].questions, answers, strict=True):
                known[n][question] = answer
                if 0 <= answer <= 1:
                    cache.set(keys[n][question], answer)
        return [errors.get(n) or [known[n][q] for q in ask.questions] for n, ask in enumerate(asks)]

    def generate(self, prompt: Sequence[Part], *, system: str = "", max_tokens: int = 1024) -> str:
        reply = partial(self._model.generate, prompt, system=system, max_tokens=max_tokens)
        if not self._replies:
            return reply()
        return shared_cache().remember(digest("reply", self._key(prompt), system, max_tokens), reply)

    def _key(self, parts: Sequence[Part]) -> str:
        heard = [p.footage.digest for p in parts if isinstance(p, Media) and p.footage and self._model.hears]
        return digest(self.fingerprint, [p if isinstance(p, str) else p.digest for p in parts], heard)


def remembering(model: Model, *, isolated: bool = True, replies: bool = False) -> Model:
    return cast(Model, Remembering(model, isolated, replies))


def sees_one_picture(judge: Judge) -> bool:
    return ScoringPath(judge.folder, judge.model, shared_cache()).one_picture


class Scores:
    """The judge's models under any folder. It is a `Score` for the loop."""

    def __init__(self, judge: Judge, settings: Settings | None = None, progress: Progress = quietly) -> None:
        model = remembering(judge.model, isolated=judge.folder.layout == "isolated")
        self.judge = Judge(judge.folder, model, judge.writer_model)
        self._settings, self._progress = settings, progress
        self._verdicts: dict[str, dict[str, Verdict]] = {}

    def __call__(self, folder: JudgeFolder, labels: Sequence[Label]) -> Said:
        return self.by(self.judge.with_folder(folder), labels, "Scoring")

    def by(self, judge: Judge, labels: Sequence[Label], verb: str) -> Said:
        known = self._verdicts.setdefault(judge.fingerprint, {})
        pairs = (pair for label in labels for pair in zip(label.keys, label.samples, strict=True))
        if missing := {key: sample for key, sample in pairs if key not in known}:
            keys = list(missing)
            with closing(Scorer(judge, self._settings)) as scorer, self._progress(len(keys), verb) as advance:
                for batch in scorer.score(enumerate(missing.values())):
                    known.update((keys[n], verdict) for n, verdict in batch)
                    advance(len(batch))
        return [[known[key] for key in label.keys] for label in labels]
