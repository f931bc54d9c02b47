"""Whether a judge works here: what is installed, how its model answers, and whether it answers rightly."""

import platform
import uuid
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from importlib import metadata
from typing import Any, cast

import numpy as np
from PIL import Image, ImageDraw

from sightcheck.errors import SampleError
from sightcheck.examples import examples
from sightcheck.judge.judge import Judge
from sightcheck.media import Media
from sightcheck.models import Ask, Model
from sightcheck.models.local import LocalModel
from sightcheck.models.remote import RemoteModel
from sightcheck.student import Student

_PACKAGES = ("sightcheck", "torch", "transformers", "av", "rapidocr", "openai")
_EXTRAS = {"gemini": "google-genai", "ray": "ray", "train": "trl"}

_EASY = {"Is the circle red?": True, "Is the circle blue?": False}
_OPEN = "Is the picture cheerful?"
"""A probability near 0 or 1 hardly moves when something is wrong; this one does."""

FLOAT32_TOLERANCE = 1e-3
HALF_TOLERANCE = 0.05
"""Servers and GPUs round to 16 bits, and differently in each batch."""


@dataclass(frozen=True)
class Check:
    name: str
    finding: str
    passed: bool | None = None
    """None for a fact that is neither right nor wrong."""


def check_installation() -> Iterator[Check]:
    versions = (f"{package} {_version(package)}" for package in _PACKAGES)
    yield Check("Installed", ", ".join([f"Python {platform.python_version()}", *versions]))
    extras = (f"{extra} ({package} {_version(package)})" for extra, package in _EXTRAS.items())
    yield Check("Extras", ", ".join(extras))


def check_judge(judge: Judge) -> Iterator[Check]:
    """Each check as soon as it is made, since a model on a CPU takes a while."""
    yield from _describe(judge)
    if isinstance(judge.model, Student):
        # It knows only its own pool's kind of sample, so neither the circle nor the examples can test it.
        judge.model.warm_up()
        yield Check("Weights", "load; CARD.md in its folder says how well it answers", True)
        return
    try:
        yield from check_answers(judge.model)
    except SampleError as error:
        yield Check("Answers", str(error), False)
    yield from _check_examples(judge)
    if isinstance(judge.model, RemoteModel):
        used = judge.model.usage
        tokens = f"{used.prompt_tokens:,} in ({used.cached_tokens:,} cached), {used.completion_tokens:,} out"
        yield Check("Tokens", f"{tokens}, over {used.requests} requests")


def _describe(judge: Judge) -> Iterator[Check]:
    model = judge.model
    if isinstance(model, LocalModel):
        yield Check("Model", f"{model.name} on {model.device} in {model.precision}")
    elif isinstance(model, Student):
        yield Check("Model", f"a student of {' and '.join(model.tasks)}")
    elif isinstance(model, RemoteModel):
        for server in model.servers:
            yield Check("Model", f"{server.model} at {server.address.url} ({server.kind})")
            yield Check("Logprobs", "work" if server.logprobs else "not given, or not at the first word")
    writer = judge.writer_model.name if judge.writer_model else "built-in"
    answers = "hard answers" if model.hard_answers else "probabilities"
    yield Check("Path", f"setting {judge.folder.setting}, writer {writer}, {answers}")


def check_answers(model: Model) -> Iterator[Check]:
    """Ask plainly, then as a run does, and compare."""
    questions = [*_EASY] if model.hard_answers else [*_EASY, _OPEN]
    tolerance = HALF_TOLERANCE
    if isinstance(model, LocalModel):
        ask = Ask([_red_circle(512, seed=0)], questions)
        plain, (shared,) = model.ask_plainly(ask), _answers(model, [ask])
        tolerance = FLOAT32_TOLERANCE if model.precision == "float32" else tolerance
    else:
        # A server's cache cannot be turned off, so each question first comes alone with an unseen picture.
        # It is large because some servers cache nothing under a thousand tokens.
        asks = [Ask([_red_circle(1024, seed=None)], questions) for _ in questions]
        plain = [_answers(model, [Ask(ask.prefix, [questions[n]])])[0][0] for n, ask in enumerate(asks)]
        before = model.usage if isinstance(model, RemoteModel) else None
        shared = [answers[n] for n, answers in enumerate(_answers(model, asks))]
        if before and isinstance(model, RemoteModel):
            cached = model.usage.cached_tokens - before.cached_tokens
            yield _prefix_cache(cached / max(model.usage.prompt_tokens - before.prompt_tokens, 1))

    gap = max(abs(a - b) for a, b in zip(plain, shared, strict=True))
    yield Check("Shared prefix", f"within {gap:.2g} of plain answers (limit {tolerance:g})", gap <= tolerance)
    easy = list(zip(_EASY.items(), shared, strict=False))
    right = all(p > 0.5 if truth else p < 0.5 for (_, truth), p in easy)
    found = "; ".join(
        f"{question} {p:.2f} ({'yes' if truth else 'no'} is right)" for (question, truth), p in easy
    )
    yield Check("Easy questions", found, right)


def _prefix_cache(share: float) -> Check:
    """A missing cache is slow, not wrong, so it fails nothing."""
    finding = f"{share:.0%} of a repeated prompt's tokens were reported as cached"
    return Check("Prefix cache", finding, True) if share >= 0.5 else Check("Prefix cache", f"only {finding}")


def _check_examples(judge: Judge) -> Iterator[Check]:
    if judge.folder.task:
        return  # The examples are pictures and clips.
    fresh = Judge(judge.folder, cast(Model, _NeverCached(judge.model)), judge.writer_model)
    for example in examples():
        (verdict,) = fresh.score_batch([example.sample])
        wanted = "usable" if example.usable else "not usable"
        if verdict.status == "error":
            yield Check(example.name, verdict.error, False)
        else:
            finding = f"{verdict.decision} at {verdict.score:.2f} (it is {wanted})"
            yield Check(example.name, finding, (verdict.decision == "keep") == example.usable)


class _NeverCached:
    """The model under a new fingerprint, so that today's answers are checked and not remembered ones."""

    def __init__(self, model: Model) -> None:
        self._model, self.fingerprint = model, uuid.uuid4().hex

    def __getattr__(self, name: str) -> Any:
        return getattr(self._model, name)


def _answers(model: Model, asks: Sequence[Ask]) -> list[list[float]]:
    answers = []
    for result in model.ask(asks):
        if isinstance(result, SampleError):
            raise result
        answers.append(result)
    return answers


def _red_circle(side: int, seed: int | None) -> Media:
    left, top, shade = np.random.default_rng(seed).uniform(0.1, 0.4, 3)
    picture = Image.new("RGB", (side, side), "white")
    box = [side * edge for edge in (left, top, left + 0.5, top + 0.5)]
    ImageDraw.Draw(picture).ellipse(box, fill=(255 - round(100 * shade), 0, 0))
    return Media([np.array(picture)])


def _version(package: str) -> str:
    try:
        return metadata.version(package)
    except metadata.PackageNotFoundError:
        return "not installed"
